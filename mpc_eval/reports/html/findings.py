"""The slices in which a system differs significantly from the first system, the worst first."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, sqrt

from mpc_eval.reports import cells
from mpc_eval.reports.plots import MAX_DRAWN
from mpc_eval.result import Comparison, Result

MAX_FINDINGS = 200
_MAX_SLICE_VALUES = 50
_MAX_SLICE_POINTS = 40_000
_RANKS = {"worse": 0, "better": 1, "higher": 2, "lower": 2}


@dataclass(frozen=True)
class Finding:
    """One verdict on one system in one slice."""

    field: str
    value: str
    rows: int
    system: str
    verdict: str
    comparisons: list[Comparison]
    """One for each metric with that verdict, the largest effect first."""


def findings(result: Result) -> list[Finding]:
    """Trivial baselines are excluded, because they are worse in every slice."""
    verdicts, baseline = cells.verdicts(result), result.systems[0].name
    systems = {system.name: system for system in result.systems if not system.floor}

    def rows(tested: Comparison) -> int:
        field, value = tested.where
        part = systems[tested.system].slices[field].get(value)
        return part.rows if part else 0

    decided = [
        each
        for each in result.comparisons
        if each.slice and each.decided and each.baseline == baseline and each.system in systems
    ]
    decided.sort(key=lambda each: (_RANKS[each.verdict], -_effect(each, rows(each))))
    found: dict[tuple[tuple[str, str], str, str], Finding] = {}
    for each in decided:
        if (
            verdicts.pop((each.where, each.system, each.metric), None) == each.verdict
        ):  # once, of several tests
            new = Finding(*each.where, rows(each), each.system, each.verdict, [])
            found.setdefault((each.where, each.system, each.verdict), new).comparisons.append(each)
    return list(found.values())


def _effect(tested: Comparison, rows: int) -> float:
    """The difference in proportion to its spread among rows.

    It is comparable across metrics. Unlike the p-value, it does not favour a large slice with a small difference.
    """
    if tested.low is None or tested.high is None or tested.low == tested.high:
        return inf
    return abs(tested.difference or 0) / (tested.high - tested.low) / sqrt(max(rows, 1))


def charted(result: Result, found: Sequence[Finding]) -> dict[str, list[str]]:
    """For each field the values to draw, in their natural order: the significant ones, then the largest."""
    first, systems = result.systems[0], result.systems[:MAX_DRAWN]
    points = len(systems) * len(cells.metric_names(result.systems)) * max(1, len(first.slices))
    room = max(1, min(_MAX_SLICE_POINTS // points, _MAX_SLICE_VALUES))
    chosen = {}
    for field in first.slices:
        sizes = {value: part.rows for system in systems for value, part in system.slices[field].items()}
        significant = [each.value for each in found if each.field == field]
        ranked = dict.fromkeys([*significant, *sorted(sizes, key=sizes.__getitem__, reverse=True)])
        kept = set(list(ranked)[:room])
        chosen[field] = [value for value in sizes if value in kept]
    return chosen
