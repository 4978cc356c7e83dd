"""What a report shows: a result, slices that nobody had to ask for, and a sample of conversations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mpc_eval.analysis.evaluating import complete
from mpc_eval.analysis.evaluation import Evaluation
from mpc_eval.analysis.exchanges import Exchange, exchanges, reread
from mpc_eval.analysis.plan import Plan
from mpc_eval.analysis.scan import Scan
from mpc_eval.analysis.scanning import scan_sources
from mpc_eval.analysis.significance import check_tests, compared
from mpc_eval.analysis.slicing import slice_names
from mpc_eval.analysis.summary import summarise
from mpc_eval.metrics.base import Metric
from mpc_eval.metrics.block import Block
from mpc_eval.metrics.slices import slice_values
from mpc_eval.options import Testing
from mpc_eval.records.authors import MAX_SYSTEMS
from mpc_eval.records.values import Key
from mpc_eval.reports.plots import MAX_DRAWN
from mpc_eval.result import Result
from mpc_eval.support.arrays import Codes, Floats, Ints
from mpc_eval.support.errors import InputError

USUAL_SLICES = ("party_size", "context_length", "reference_length", "reply_distance", "act", "speaker")
_MAX_USUAL_VALUES = 300
_MAX_SAMPLE = 5_000
_MAX_REPLIES = 30_000
_RANDOM_PER_EXTREME = 9


@dataclass(frozen=True)
class Sampled:
    row: int
    """Counted from 1, among the first system's rows in its file."""
    id: Key | None
    exchange: Exchange
    scores: Floats
    """[metric, system], NaN where the row does not count."""
    slices: dict[str, str]
    extreme: bool
    """Whether it was chosen for its large difference, not at random."""


@dataclass(frozen=True)
class Study:
    result: Result
    metrics: Mapping[str, Metric]
    browsed: list[str]
    """The systems whose replies are in the sample."""
    row_metrics: list[str]
    """The metrics that score a single reply. The first ranks the differences."""
    sample: list[Sampled]
    """In an order such that any start of the list is a sample of the same make-up."""
    seed: int


def study(plan: Plan, testing: Testing) -> Study:
    scanned = scan_sources(plan)
    if (systems := len(scanned.systems())) > MAX_SYSTEMS:
        raise InputError(f"a report holds at most {MAX_SYSTEMS:,} systems, not {systems:,}; name fewer files")
    check_tests(scanned, testing)
    evaluation = complete(scanned, paired=True, common_rows=testing.common_rows)
    if not evaluation.slices and not evaluation.by_dialogue:
        evaluation = _with_usual_slices(evaluation)
    result = compared(evaluation, testing) if systems > 1 else summarise(evaluation)
    cautions = {metric.slice_caution for metric in evaluation.metrics.values()}  # said beside their charts
    result.warnings = [each for each in result.warnings if each not in cautions]
    shown = [scan for scan in evaluation.scans if not scan.floor][
        : 1 if evaluation.by_dialogue else MAX_DRAWN
    ]
    names = [
        name
        for name, metric in evaluation.metrics.items()
        if not metric.pooled and any(name in scan.statistics for scan in shown)
    ]
    names.sort(key=lambda name: (not all(name in scan.statistics for scan in shown), name != "rougeL"))
    sample = _sample(evaluation, shown, names, testing.seed)
    return Study(result, evaluation.metrics, [scan.title for scan in shown], names, sample, testing.seed)


def _with_usual_slices(evaluation: Evaluation) -> Evaluation:
    """They describe the test set, so the first system's file settles them for all."""
    scans = evaluation.scans
    rows = np.arange(scans[0].rows)
    fields: dict[str, Codes[str]] = {field: Codes() for field in USUAL_SLICES}
    columns = {field: np.full(len(rows), -1, np.int32) for field in fields}
    for _, places, records in reread(scans[:1], [rows]):
        block = Block(records, evaluation.shared)
        for field, codes in fields.items():
            columns[field][places] = codes.encode(slice_values(block, field))
        fields = {field: codes for field, codes in fields.items() if len(codes) <= _MAX_USUAL_VALUES}
    fields = {field: codes for field, codes in fields.items() if len(codes) > 1}
    slices = {field: columns[field] for field in fields}
    return replace(evaluation, slices=fields, scans=[replace(scan, slices=slices) for scan in scans])


def _sample(evaluation: Evaluation, scans: Sequence[Scan], names: Sequence[str], seed: int) -> list[Sampled]:
    first = scans[0]
    spread = np.zeros(first.rows)
    if names and len(scans) > 1:
        leading = np.array([scan.row_scores(evaluation.metrics[names[0]]) for scan in scans])
        spread = np.nan_to_num(np.fmax.reduce(leading) - np.fmin.reduce(leading))
    rows, extreme = _choose(spread, min(_MAX_SAMPLE, _MAX_REPLIES // len(scans)), seed)
    scores = np.array([scan.row_scores(evaluation.metrics[name], rows) for name in names for scan in scans])
    scores = scores.reshape(len(names), len(scans), len(rows))
    values = {field: slice_names(codes) for field, codes in evaluation.slices.items()}
    places = first.file_positions()
    return [
        Sampled(
            int(places[row]) + 1,
            first.ids[row] if first.ids else None,
            exchange,
            scores[:, :, index],
            {field: values[field][codes[row]] for field, codes in first.slices.items()},
            row in extreme,
        )
        for index, (row, exchange) in enumerate(zip(rows.tolist(), exchanges(scans, rows), strict=True))
    ]


def _choose(spread: Floats, size: int, seed: int) -> tuple[Ints, set[int]]:
    """Random rows, with every tenth place given to the largest difference that is left.

    A random sample alone would miss the rows that a reader sorts by difference to find.
    """
    shuffled = np.random.default_rng(seed).permutation(len(spread))
    largest = shuffled[np.argsort(-spread[shuffled], kind="stable")[:size]]
    remaining = iter(largest[spread[largest] > 0].tolist())
    chosen: dict[int, bool] = {}
    for count, row in enumerate(shuffled[:size].tolist()):
        if count % _RANDOM_PER_EXTREME == 0:
            top = next((each for each in remaining if each not in chosen), None)
            chosen |= {} if top is None else {top: True}
        chosen.setdefault(row, False)
    return np.array(list(chosen)[:size]), {row for row, is_extreme in chosen.items() if is_extreme}
