"""The one pass over the sources: each block of rows is read, tokenised, counted and then released."""

import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from mpc_eval.data.acts import ACT_FIELDS
from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.reader import RecordReader
from mpc_eval.data.records import Records
from mpc_eval.data.references import ReferenceFile
from mpc_eval.data.row import Row, rows_of
from mpc_eval.data.sessions import gap_seconds
from mpc_eval.data.silence import SilenceMarkers
from mpc_eval.data.sources import Source
from mpc_eval.data.system_runs import RunKey
from mpc_eval.data.values import Key
from mpc_eval.evaluation.cleaning_log import is_raw, removal_tallies, repair_notes
from mpc_eval.evaluation.duplicates import item_hashes
from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.overlapping_contexts import OverlapFinder
from mpc_eval.evaluation.plan import Plan
from mpc_eval.evaluation.references import reference_hashes, with_like_references
from mpc_eval.evaluation.run_stats import CONVERSATIONS, TIMED, RunStats, splitting
from mpc_eval.evaluation.trivial_baselines import trivial_baselines
from mpc_eval.metrics.base import Metric, Statistics
from mpc_eval.metrics.block import Block, Shared
from mpc_eval.metrics.slices import DERIVED, slice_values
from mpc_eval.support.arrays import Array, Codes
from mpc_eval.support.errors import InputError, excerpt
from mpc_eval.support.names import unique_names
from mpc_eval.support.progress import progress_bar
from mpc_eval.text.detokenising import Spellings
from mpc_eval.text.stopwords import load_stopwords
from mpc_eval.vectors.loading import load_vectors

MAX_SLICES = 100_000


def scan_sources(plan: Plan) -> Evaluation:
    """A scan for each run of each system."""
    scanning = _Pass(plan, Spellings())
    scans = [scan for source in plan.sources for scan in scanning.scan(source)]
    if scanning.respelt_too_late:
        scanning = _Pass(plan, scanning.shared.spellings)
        scans = [scan for source in plan.sources for scan in scanning.scan(source)]
    _check_requested_fields(scanning.readers)
    scans.sort(key=lambda scan: scan.floor)
    notices = [plan.profile.notice] if plan.profile.notice else []
    notes = [*notices, *(note for reader in scanning.readers for note in reader.notes)]
    evaluation = Evaluation(plan, scans, plan.metrics, scanning.shared, scanning.slices)
    return with_like_references(evaluation).noting([*notes, *repair_notes(evaluation)])


class _Pass:
    """Reads the sources of one plan, so that a token, a dialogue or a slice has one number in all of them."""

    def __init__(self, plan: Plan, spellings: Spellings) -> None:
        options, vectors = plan.options, plan.options.vectors
        self.plan = plan
        self.gold = [ReferenceFile(source, options.fields, options.encoding) for source in plan.gold_sources]
        self.shared = Shared(
            load_stopwords(options.stopwords, options.encoding),
            load_vectors(vectors) if isinstance(vectors, str | os.PathLike) else vectors,
            spellings,
        )
        self.respelt_too_late = False
        """Whether blocks were counted before it became clear that only some texts are tokenised."""
        self._counted_as_spelt = False
        self._respells = not is_raw(plan) and options.tokenize != "none"
        self.dialogues: Codes[Key] = Codes()
        self.slices: dict[str, Codes[str]] = {name: Codes() for name in plan.by}
        self.readers: list[RecordReader] = []
        self.counts = _counts(plan)
        self.keeps_texts = any(metric.scorer for metric in plan.metrics.values())
        self._names: list[str] = []

    def scan(self, source: Source) -> list[RunStats]:
        """The named runs of one source, grouped by system."""
        files = [source]
        if self.plan.options.runs and len(source.paths) > 1:
            files = [replace(source, paths=[path]) for path in source.paths]
        systems: dict[tuple[str, bool], list[RunStats]] = {}
        for file in files:
            with_trivial = self.plan.options.floors and not self.readers
            for scan in self._scan_file(file, with_trivial):
                systems.setdefault((scan.name, scan.floor), []).append(scan)
        scans = []
        for (name, _), runs in systems.items():
            self._names = unique_names([*self._names, name])
            labels = unique_names(scan.run or str(number) for number, scan in enumerate(runs, 1))
            for scan, label in zip(runs, labels, strict=True):
                scans.append(replace(scan, name=self._names[-1], run=label if len(runs) > 1 else None))
        return scans

    def _reader(self, source: Source) -> RecordReader:
        options = self.plan.options
        fields = dict(options.fields)
        # Slicing by systems or by runs keeps the file whole.
        if self.slices.keys() & {"system", "model", fields.get("system")}:
            fields["system"] = ""
        if self.slices.keys() & {"run", fields.get("run")}:
            fields["run"] = ""
        raw, replies_optional = is_raw(self.plan), bool(self.plan.columns)
        silence = SilenceMarkers(options.silence)
        agents = [options.agents] if isinstance(options.agents, str) else list(options.agents or ())
        wanted = Wanted(
            "prediction",
            fields,
            options.encoding,
            options.input_format,
            agents=agents,
            session_gap=gap_seconds(options.session_gap),
            date_order=options.date_order,
        )
        reader = RecordReader(source, self.gold, wanted, raw, replies_optional, silence)
        if self.plan.profile.unknown_is_an_act:
            reader.act_tokens.unknown_is_a_token.update(ACT_FIELDS)
        return reader

    def _scan_file(self, source: Source, with_trivial: bool) -> Iterator[RunStats]:
        reader = self._reader(source)
        self.readers.append(reader)
        collected: dict[tuple[RunKey, bool], _Collected] = {}
        while not collected or reader.learnt_too_late():
            collected = {}
            for run_key, trivial, block in self._blocks(reader, with_trivial):
                collected.setdefault((run_key, trivial), _Collected(self)).add(block)
        info = reader.info()
        several = len({run_key.system for run_key, trivial in collected if not trivial}) > 1
        for (run_key, trivial), rows in collected.items():
            name, label = source.name, source.label
            if trivial:
                name = str(run_key.system)
            elif several:
                name = (
                    f"{source.name}/{run_key.system}" if len(self.plan.sources) > 1 else str(run_key.system)
                )
                label += f" ({run_key.system})"
            if run_key.run is not None:
                label += f" (run {run_key.run})"
            scan = rows.scan(name, label)
            if trivial and not scan.empty.all():
                yield self._finished(replace(scan, floor=True), True)
            elif not trivial:
                self._check_slices(scan, reader)
                scan = replace(scan, run=run_key.run, source=info, author=run_key)
                yield self._finished(scan, reader.has_replies)

    def _blocks(self, reader: RecordReader, with_trivial: bool) -> Iterator[tuple[RunKey, bool, Block]]:
        """Each block with its run, and whether that is a trivial baseline. These answer the first run's rows."""
        first: RunKey | None = None
        with progress_bar(f"Scoring {reader.source.name}", reader.source.size()) as advance:
            for run_key, records in reader.blocks(advance):
                if self._respells:
                    self._learn_spellings((reader, run_key), records)
                yield run_key, False, Block(records, self.shared)
                first = first or run_key
                if with_trivial and run_key == first:
                    for name, answers in trivial_baselines(records):
                        yield RunKey(name), True, Block(answers, self.shared)

    def _learn_spellings(self, system: Hashable, records: Records) -> None:
        spellings = self.shared.spellings
        spellings.learn((system, "replies"), records.predictions)
        spellings.learn((system, "references"), records.references)
        self.respelt_too_late = spellings.differ and self._counted_as_spelt
        self._counted_as_spelt = self._counted_as_spelt or not spellings.differ

    def _finished(self, scan: RunStats, has_replies: bool) -> RunStats:
        statistics = dict(scan.statistics)
        for name, metric in self.plan.metrics.items():
            if metric.reads_reply and not has_replies:
                statistics.pop(name, None)
            elif metric.finish and name in statistics:
                statistics[name] = metric.finish(statistics[name])
        return replace(scan, statistics=statistics, empty=scan.empty & has_replies)

    def _check_slices(self, scan: RunStats, reader: RecordReader) -> None:
        for name, codes in scan.slices.items():
            if codes.max() < 0:
                known = ", ".join(sorted(reader.fields.names)[:30])
                hint = "it is derived from fields that no row has" if name in DERIVED else "no row has it"
                raise InputError(
                    f"{scan.label}: cannot slice by {excerpt(name)}: {hint}. "
                    f"Its fields: {known}. Derived fields: {', '.join(DERIVED)}"
                )
            if len(self.slices[name]) > MAX_SLICES:
                raise InputError(
                    f"{scan.label}: {excerpt(name)} has over {MAX_SLICES:,} values; try --per-row"
                )


def _counts(plan: Plan) -> Mapping[str, Callable[[Block], Statistics | None]]:
    """All that is counted in each block, by name."""
    counts: dict[str, Callable[[Block], Statistics | None]] = {
        name: partial(_statistics, metric) for name, metric in plan.metrics.items()
    }
    for metric in plan.metrics.values():
        counts |= {**metric.extras, **metric.details}
        if metric.basis:
            counts[metric.basis.name] = metric.basis.statistics
    return counts


def _statistics(metric: Metric, block: Block) -> Statistics | None:
    found, timing = metric.statistics(block), block.records.timing
    return found.only(~timing.silent) if found and timing and metric.skips_silence else found


def _check_requested_fields(readers: Sequence[RecordReader]) -> None:
    """A column that the user named must exist in some file."""
    found = {name for reader in readers for fields in reader.field_maps() for name in fields.found}
    for name, column in readers[0].fields.requested.items():
        if column and name not in found:
            raise readers[0].absent(name)


@dataclass
class _Collected:
    """The statistics of one run's blocks so far."""

    scanning: _Pass
    sizes: list[int] = field(default_factory=list)
    statistics: dict[str, list[Statistics | None]] = field(default_factory=dict)
    ids: list[Key | None] = field(default_factory=list)
    columns: list[list[Array]] = field(default_factory=list)
    tallies: Counter[str] = field(default_factory=Counter)
    texts: list[Row] = field(default_factory=list)
    overlaps: OverlapFinder = field(default_factory=OverlapFinder)

    def add(self, block: Block) -> None:
        for name, count in self.scanning.counts.items():
            self.statistics.setdefault(name, []).append(count(block))
        records = block.records
        dialogues = np.full(block.size, -1, np.int32)
        if records.part_with("dialogue_id"):
            dialogues = self.scanning.dialogues.encode(records.dialogue_ids)
        if self.scanning.plan.options.unit != "row":
            self.overlaps.add(records)
        slices = [codes.encode(slice_values(block, name)) for name, codes in self.scanning.slices.items()]
        references = reference_hashes(block.reference_texts, block.pairs.offsets)
        silent = optional = records.silent
        if records.timing:
            optional = silent | records.timing.should_not_reply
            self.tallies[TIMED] += block.size
        items = item_hashes(block, references)
        self.columns.append([dialogues, references, items, block.empty & ~silent, silent, optional, *slices])
        if conversations := len(block.conversations):
            self.tallies[CONVERSATIONS] += conversations
            for name, codes in zip(self.scanning.slices, slices, strict=True):
                self.tallies[splitting(name)] += int((np.diff(codes) != 0)[~block.first_rows[1:]].sum())
        self.sizes.append(block.size)
        self.ids += records.ids
        if self.scanning.keeps_texts:
            self.texts += rows_of(records)
        words = np.diff(block.reference_texts.words.offsets)
        self.tallies.update(removal_tallies(records))
        self.tallies["blank references"] += int((words == 0).sum())
        self.tallies["references"] += len(words)
        self.tallies["reference words"] += int(words.sum())
        self.tallies.update(block.tallies)

    def scan(self, name: str, label: str) -> RunStats:
        statistics = {}
        for counted in self.scanning.counts:
            parts = self.statistics.pop(counted)
            if any(parts) and (joined := Statistics.concatenate(parts, self.sizes)):
                statistics[counted] = joined
        columns = map(np.concatenate, zip(*self.columns, strict=True))
        dialogues, references, items, empty, silent, optional, *codes = columns
        ids = self.ids if any(key is not None for key in self.ids) else None
        slices = dict(zip(self.scanning.slices, codes, strict=True))
        texts = self.texts or None
        return RunStats(
            name,
            label,
            statistics,
            ids,
            dialogues,
            references,
            items,
            slices,
            empty,
            silent,
            optional,
            self.tallies,
            texts=texts,
            overlaps=self.overlaps.groups(),
        )
