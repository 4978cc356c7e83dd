"""What a report shows: a result, with the default slices and the comparisons against other baselines."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from mpc_eval.data.system_runs import MAX_SYSTEMS
from mpc_eval.evaluation.collect import scan_sources
from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.pipeline import complete
from mpc_eval.evaluation.plan import Plan
from mpc_eval.evaluation.row_lookup import reread
from mpc_eval.evaluation.significance import check_tests, compared
from mpc_eval.evaluation.summary import summarise
from mpc_eval.metrics.block import Block
from mpc_eval.metrics.slices import slice_values
from mpc_eval.options import Testing
from mpc_eval.reports.plots import MAX_DRAWN
from mpc_eval.result import Result
from mpc_eval.support.arrays import Codes
from mpc_eval.support.errors import InputError

USUAL_SLICES = ("party_size", "context_length", "reference_length", "reply_distance", "act", "speaker")
_FEWEST_USUAL_VALUES, _MOST_USUAL_VALUES = 300, 5_000
_MAX_USUAL_ESTIMATES = 300_000
_MAX_FURTHER_TESTS = 5_000
_MAX_FURTHER_WORK = 100_000_000
"""Rows times tests: a few seconds."""
_RESAMPLES_PER_T_TEST = 10
_UNPAIRED = (
    "the systems have no conversation id in common, so their differences are not tested; "
    "to test them, give conversations on the same task the same dialogue_id"
)


@dataclass(frozen=True)
class Study:
    """All the numbers of a report, and the evaluation that links them to the rows."""

    result: Result
    evaluation: Evaluation
    rebased: list[Result]
    """The comparison with each other system named first, unless that is too much work."""
    unsliced: list[str]
    """A sentence on each usual field that has too many values."""
    testing: Testing


def study(plan: Plan, testing: Testing) -> Study:
    scanned = scan_sources(plan)
    if (systems := len(scanned.systems())) > MAX_SYSTEMS:
        raise InputError(f"a report holds at most {MAX_SYSTEMS:,} systems, not {systems:,}; name fewer files")
    check_tests(scanned, testing)
    paired = not _unrelated_conversations(scanned)
    evaluation = complete(scanned if paired else scanned.noting([_UNPAIRED]), paired, testing.common_rows)
    unsliced: list[str] = []
    if not evaluation.slices and not evaluation.by_dialogue:
        evaluation, unsliced = _with_usual_slices(evaluation)
    result = compared(evaluation, testing) if systems > 1 and paired else summarise(evaluation)
    cautions = {metric.slice_caution for metric in evaluation.metrics.values()}  # said beside their charts
    result.warnings = [each for each in result.warnings if each not in cautions] + unsliced
    return Study(result, evaluation, _rebased(evaluation, result, testing), unsliced, testing)


def _unrelated_conversations(evaluation: Evaluation) -> bool:
    """Whether several systems wrote whole conversations, and no conversation id occurs in all of them."""
    scans = [runs[0] for runs in evaluation.systems().values() if not runs[0].floor]
    if not all(scan.source and scan.source.whole_conversations for scan in scans):
        return False
    return not len(reduce(np.intersect1d, [scan.dialogues for scan in scans]))


def _with_usual_slices(evaluation: Evaluation) -> tuple[Evaluation, list[str]]:
    """These fields describe the test set, so their values in the first system's file apply to all systems."""
    scans = evaluation.scans
    affordable = _MAX_USUAL_ESTIMATES // max(1, sum(len(scan.statistics) for scan in scans))
    most = min(max(affordable, _FEWEST_USUAL_VALUES), _MOST_USUAL_VALUES)
    rows = np.arange(scans[0].rows)
    fields: dict[str, Codes[str]] = {field: Codes() for field in USUAL_SLICES}
    columns = {field: np.full(len(rows), -1, np.int32) for field in fields}
    for _, places, records in reread(scans[:1], [rows]):
        block = Block(records, evaluation.shared)
        for field, codes in fields.items():
            columns[field][places] = codes.encode(slice_values(block, field))
        fields = {field: codes for field, codes in fields.items() if len(codes) <= most}
    unsliced = [
        f"{field} has over {most:,} values, so it is sliced only if you ask: pass --by {field}"
        for field in USUAL_SLICES
        if field not in fields
    ]
    fields = {field: codes for field, codes in fields.items() if len(codes) > 1}
    slices = {field: columns[field] for field in fields}
    scans = [replace(scan, slices=slices) for scan in scans]
    return replace(evaluation, slices=fields, scans=scans), unsliced


def _rebased(evaluation: Evaluation, result: Result, testing: Testing) -> list[Result]:
    names = [system.name for system in result.systems[1:MAX_DRAWN] if not system.floor]
    tests = len(names) * sum(each.slice is None for each in result.comparisons)
    work = tests * sum(scan.rows for scan in evaluation.scans) // len(result.systems)
    if testing.names != ["ttest"]:
        work *= 1 + testing.resamples // _RESAMPLES_PER_T_TEST
    if (
        len(names) < 2
        or not tests
        or testing.all_pairs
        or tests > _MAX_FURTHER_TESTS
        or work > _MAX_FURTHER_WORK
    ):
        return []
    whole = [replace(scan, slices={}) for scan in evaluation.scans]
    orders = [sorted(whole, key=lambda scan: scan.name != name) for name in names]
    return [compared(replace(evaluation, scans=scans, slices={}), testing) for scans in orders]
