"""One run: its options turned into metrics and resources, and each source read through them."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from mpc_eval import __version__
from mpc_eval.analysis.floors import floors
from mpc_eval.analysis.options import Options
from mpc_eval.analysis.scan import Collector, Scan, Scanner
from mpc_eval.metrics.block import Block, Shared
from mpc_eval.metrics.catalogue import select_metrics
from mpc_eval.metrics.labels import act_pairs
from mpc_eval.metrics.profiles import choose_profile
from mpc_eval.metrics.slices import DERIVED
from mpc_eval.records.joins import GoldFile
from mpc_eval.records.reader import RecordReader
from mpc_eval.records.sources import Source, as_sources
from mpc_eval.records.values import Key
from mpc_eval.support.arrays import Codes
from mpc_eval.support.errors import InputError, excerpt
from mpc_eval.support.files import PathLike
from mpc_eval.support.names import listed, unique_names
from mpc_eval.support.progress import progress_bar
from mpc_eval.text.stopwords import load_stopwords
from mpc_eval.vectors.loading import load_vectors

ACT_PAIRS = "act pairs"
MAX_SLICES = 100_000


class Run:
    def __init__(self, sources: Iterable[Any], options: Options) -> None:
        self.options, self.sources = options, as_sources(sources)
        if not self.sources:
            raise InputError("there is nothing to score; name a file")
        self.profile = choose_profile(options.profile, options.tokenize, options.stem, options.all_personas)
        self.metrics = select_metrics("default" if options.metrics is None else options.metrics, self.profile)
        self.slices: dict[str, Codes[str]] = {field: Codes() for field in listed(options.by)}
        self.warnings = [self.profile.notice] if self.profile.notice else []
        self._gold_sources = (
            [] if options.references is None else as_sources([options.references], "references")
        )
        self._gold = [GoldFile(source, options.fields, options.encoding) for source in self._gold_sources]
        vectors = options.vectors
        self.shared = Shared(
            load_stopwords(options.stopwords, options.encoding),
            load_vectors(vectors) if isinstance(vectors, str | os.PathLike) else vectors,
        )
        self._dialogues: Codes[Key] = Codes()

    def inputs(self) -> list[PathLike]:
        """Every file that the run reads, so that no output replaces one."""
        named = (self.options.stopwords, self.options.vectors)
        paths = [path for source in (*self.sources, *self._gold_sources) for path in source.paths]
        return [*paths, *(path for path in named if isinstance(path, str | os.PathLike))]

    def reading(self, source: Source) -> RecordReader:
        fields = dict(self.options.fields)
        system_columns = {"system", "model", fields.get("system")}
        if self.slices.keys() & system_columns:  # slicing by it keeps the file whole
            fields["system"] = ""
        return RecordReader(source, self._gold, fields, self.options.encoding, self.options.input_format)

    def scan(self) -> list[Scan]:
        """One for each system, in the order given, with the floors last."""
        scans = [scan for source in self.sources for scan in self._scan(source)]
        readings = [scan.origin[0] for scan in scans if scan.origin]
        found = {field for reading in readings for fields in reading.field_maps() for field in fields.found}
        for field, column in readings[0].fields.requested.items():
            if column and field not in found:
                raise readings[0].absent(field)
        scans.sort(key=lambda scan: scan.floor)
        names = unique_names(scan.name for scan in scans)
        return [replace(scan, name=name) for scan, name in zip(scans, names, strict=True)]

    def _scan(self, source: Source) -> Iterator[Scan]:
        collectors: dict[str, Collector] = {name: metric.statistics for name, metric in self.metrics.items()}
        collectors |= {m.basis.name: m.basis.statistics for m in self.metrics.values() if m.basis}
        if any(name.startswith("act_") for name in self.metrics):
            collectors[ACT_PAIRS] = partial(act_pairs, self.profile)
        reading = self.reading(source)
        scanners: dict[tuple[str | None, bool], Scanner] = {}
        while not scanners or reading.act_tokens.learnt_too_late():
            scanners = {}
            for key, block in self._blocks(reading):
                scanner = scanners.setdefault(key, Scanner(collectors, self._dialogues, self.slices))
                scanner.add(block)
        self.warnings += [note for note in reading.notes if note not in self.warnings]
        several = sum(not floor for _, floor in scanners) > 1
        for (system, floor), scanner in scanners.items():
            name = system if system and (several or floor) else source.name
            prefixed = f"{source.name}/{name}" if several and not floor and len(self.sources) > 1 else name
            scan = scanner.finish(prefixed, f"{source.label} ({name})" if several else source.label, floor)
            if not (floor and scan.empty.all()):
                self._check_slices(scan, reading)
                yield self._finished(replace(scan, origin=None if floor else (reading, system)))

    def _blocks(self, reading: RecordReader) -> Iterator[tuple[tuple[str | None, bool], Block]]:
        """Each block under its system's name and whether that is a floor."""
        first: list[str | None] = []
        with progress_bar(f"Scoring {reading.source.name}", reading.source.size()) as advance:
            for system, records in reading.blocks(advance):
                yield (system, False), Block(records, self.shared)
                first = first or [system]
                if self.options.floors and reading.source is self.sources[0] and system in first:
                    yield from (
                        ((name, True), Block(answers, self.shared)) for name, answers in floors(records)
                    )

    def _finished(self, scan: Scan) -> Scan:
        for name, metric in self.metrics.items():
            if metric.finish and name in scan.statistics:
                scan.statistics[name] = metric.finish(scan.statistics[name])
        return scan

    def _check_slices(self, scan: Scan, reading: RecordReader) -> None:
        for field, codes in scan.slices.items():
            if codes.max() < 0 and not scan.floor:
                known = ", ".join(sorted(reading.fields.names)[:30])
                hint = "it is worked out from fields that no row has" if field in DERIVED else "no row has it"
                raise InputError(
                    f"{scan.label}: cannot slice by {excerpt(field)}: {hint}. "
                    f"Its fields: {known}. Worked out from the record: {', '.join(DERIVED)}"
                )
            if len(self.slices[field]) > MAX_SLICES:
                raise InputError(
                    f"{scan.label}: {excerpt(field)} has over {MAX_SLICES:,} values; try --per-row"
                )

    def signature(self, *scans: Scan) -> str:
        """What changes a score. The hash of the references does not depend on the order of the rows."""
        profile, vectors = self.profile, self.shared.vectors
        references = (
            f"{int(scan.references.sum()):016x}"[:10] if scan.references.any() else "none" for scan in scans
        )
        stopwords = " ".join(sorted(self.shared.stopwords)).encode()
        parts = {
            "version": __version__,
            "profile": profile.name,
            "tok": "+".join(dict.fromkeys((profile.tokeniser.name, profile.rouge_tokeniser.name))),
            "refs": "+".join(dict.fromkeys(references)),
            "vectors": vectors.fingerprint if vectors else "none",
            "stop": hashlib.sha256(stopwords).hexdigest()[:6],
            "persona": "all" if profile.all_personas else "own",
        }
        return "|".join(f"{key}:{value}" for key, value in parts.items())
