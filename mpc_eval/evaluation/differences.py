"""The difference between two systems on each metric, as a whole or in slices. Tests and gates start from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations

import numpy as np

from mpc_eval.evaluation.align import aligned
from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.run_stats import RunStats
from mpc_eval.evaluation.slicing import slice_partition, whole_partition
from mpc_eval.metrics.base import Metric
from mpc_eval.stats.jackknife import Jackknife, jackknife
from mpc_eval.stats.paired import Difference, differing_cells
from mpc_eval.stats.partition import Partition
from mpc_eval.stats.runs import over_runs
from mpc_eval.support.arrays import Bools
from mpc_eval.support.names import counted

_LARGEST_SIZE_RATIO = 1.5


@dataclass(frozen=True)
class Question:
    """One metric of two systems, each a list of runs, in all groups of a partition."""

    baseline: list[RunStats]
    system: list[RunStats]
    metric: Metric
    obstacle: str | None
    """Why the systems are not comparable."""
    difference: Difference | None
    """On the scale that is tested: for PPL, the logarithm of the ratio."""
    narrowed: bool = False
    """Whether one of them lacks the metric in some rows, which are then excluded from both."""
    unequal: Bools | None = None
    """The groups in which the systems' numbers of rows differ so much that this alone changes the metric."""


@dataclass(frozen=True)
class Grouping:
    """The differences in the whole test set, or in the slices by one field."""

    field: str | None
    values: list[str]
    """The value of the field in each group."""
    partition: Partition
    questions: list[Question]


class Differences:
    """All differences between paired systems. They are computed once, for both the tests and the gate."""

    def __init__(self, evaluation: Evaluation, all_pairs: bool = False) -> None:
        self.rows = evaluation.scans[0].rows, evaluation.scans[-1].rows
        """The sizes of the first and the last run, before alignment pads whole conversations."""
        self.evaluation = evaluation = aligned(evaluation)
        names, first = list(evaluation.systems()), evaluation.scans[0]
        self.pairs = [pair for pair in combinations(names, 2) if all_pairs or pair[0] == first.name]
        self.whole = self._grouping(None, whole_partition(evaluation, first), [])
        self.sliced = [
            self._grouping(field, *slice_partition(evaluation, first, field)) for field in evaluation.slices
        ]

    def _grouping(self, field: str | None, partition: Partition, values: list[str]) -> Grouping:
        return Grouping(field, values, partition, questions(self.evaluation, self.pairs, partition, field))


def questions(
    evaluation: Evaluation, pairs: Sequence[tuple[str, str]], partition: Partition, field: str | None = None
) -> list[Question]:
    """A question for each pair of systems and each metric that either has. ``field`` defines the groups, if any."""
    systems = evaluation.systems()
    metrics = evaluation.metrics if field is None else evaluation.sliced_metrics(field)

    def left_out(runs: Sequence[RunStats], metric: str) -> Jackknife:
        formula = evaluation.metrics[metric].formula.tested()
        return over_runs([jackknife(formula, scan.statistics[metric], partition) for scan in runs])

    @cache
    def on_all_rows(system: str, metric: str) -> Jackknife:
        return left_out(systems[system], metric)

    found = []
    for baseline, system in pairs:
        scans = systems[baseline] + systems[system]
        for name, metric in metrics.items():
            lacking = [scan for scan in scans if name not in scan.statistics]
            if not metric.tested or len(lacking) == len(scans) or any(scan.floor for scan in lacking):
                continue
            obstacle = None
            if lacking:
                obstacle = f"{lacking[0].title} lacks it: it needs {metric.needs}"
            elif not evaluation.by_dialogue:
                obstacle = _other_basis(metric, scans)
            old, new = systems[baseline], systems[system]
            if obstacle:
                found.append(Question(old, new, metric, obstacle, None))
                continue
            scored = [_scored_rows(scan, name, evaluation.by_dialogue) for scan in scans]
            if narrowed := not all(np.array_equal(scored[0], other) for other in scored[1:]):
                shared = np.logical_and.reduce(scored)
                old, new = _narrowed(old, name, shared), _narrowed(new, name, shared)
                sides = left_out(old, name), left_out(new, name)
            else:
                sides = on_all_rows(baseline, name), on_all_rows(system, name)
            differs = differing_cells([scan.statistics[name] for scan in old + new], partition)
            lend = not any(scan.floor for scan in scans)  # a trivial baseline has no variance between runs
            difference = Difference.between(metric.formula, *sides, differs, lend)
            fewer, more = np.sort([side.rows for side in sides], axis=0)
            unequal = more > _LARGEST_SIZE_RATIO * fewer if metric.depends_on_size else None
            found.append(Question(old, new, metric, None, difference, narrowed, unequal))
    on_all_rows.cache_clear()
    return found


def _scored_rows(scan: RunStats, metric: str, by_dialogue: bool) -> Bools:
    """Whole conversations are paired by dialogue, so a dialogue counts as scored if any of its rows is."""
    rows = scan.statistics[metric].counted
    return np.isin(scan.dialogues, scan.dialogues[rows]) if by_dialogue else rows


def _narrowed(runs: Sequence[RunStats], metric: str, rows: Bools) -> list[RunStats]:
    return [replace(scan, statistics={metric: scan.statistics[metric].only(rows)}) for scan in runs]


def _other_basis(metric: Metric, scans: Sequence[RunStats]) -> str | None:
    if metric.basis is None:
        return None
    first, *others = (scan.basis(metric.basis.name) for scan in scans)
    rows = max(int((first != other).sum()) for other in others)
    return f"the {metric.basis.name} differ in {counted(rows, 'row')}" if rows else None


def in_points(metric: Metric, baseline: float, change: float) -> float:
    """A change on the tested scale, as a change of the baseline's score. ``baseline`` is on that scale too."""
    if metric.formula.log_score is None:
        return change
    with np.errstate(over="ignore", invalid="ignore"):
        return float(np.exp(baseline) * np.expm1(change))
