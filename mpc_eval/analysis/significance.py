"""Every test of a comparison: each pair of systems, metric and slice, with Holm's correction."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from math import isfinite

import numpy as np

from mpc_eval.analysis.options import Testing
from mpc_eval.analysis.plan import Run
from mpc_eval.analysis.scan import Scan
from mpc_eval.analysis.slicing import slice_partition
from mpc_eval.metrics.base import Metric, Statistics
from mpc_eval.result import NOT_COMPARABLE, Comparison
from mpc_eval.stats import resampling
from mpc_eval.stats.jackknife import Jackknife, jackknife
from mpc_eval.stats.paired import Difference, detectable, holm
from mpc_eval.stats.partition import Partition
from mpc_eval.support.arrays import Floats, Ints
from mpc_eval.support.progress import progress_bar


@dataclass
class _Question:
    """One metric of two systems, in all groups of a partition."""

    baseline: Scan
    system: Scan
    metric: Metric
    obstacle: str | None
    difference: Difference | None = None


@dataclass
class _Answer:
    comparison: Comparison
    error: float = np.nan
    units: float = np.nan


def comparisons(run: Run, scans: Sequence[Scan], testing: Testing) -> list[Comparison]:
    """Each test is corrected on its own, over the whole table; all slices together are a second table."""
    pairs = list(combinations(scans, 2)) if testing.all_pairs else [(scans[0], scan) for scan in scans[1:]]
    whole = Partition.of(scans[0].rows, scans[0].units(run.options.unit))
    sliced = {field: slice_partition(run, scans[0], field) for field in run.slices}
    cells = whole.n_cells + sum(partition.n_cells for partition, _ in sliced.values())
    work = cells * testing.resamples * len(set(testing.names) - {"ttest"})
    with progress_bar("Resampling", work) as advance:
        overall = list(_answers(run, pairs, whole, [None], testing, advance))
        within = [
            answer
            for field, (partition, names) in sliced.items()
            for answer in _answers(run, pairs, partition, [{field: name} for name in names], testing, advance)
        ]
    for table in (overall, within):
        for test in testing.names:
            _correct(
                run, [a for a in table if a.comparison.test == test and a.comparison.p is not None], testing
            )
    return [answer.comparison for answer in overall + within]


def _obstacle(run: Run, metric: Metric, baseline: Scan, system: Scan) -> str | None:
    for scan in (baseline, system):
        if metric.name not in scan.statistics:
            return f"{scan.name} lacks it: it needs {metric.needs}"
    a, b = baseline.statistics[metric.name], system.statistics[metric.name]
    if metric.basis:
        first, second = (scan.basis(metric.basis.name) for scan in (baseline, system))
        if rows := int((first != second).sum()):
            return f"the {metric.basis.name} differ in {rows:,} row{'s' * (rows > 1)}"
    if not np.array_equal(a.counted, b.counted):
        warning = (
            f"{baseline.name} and {system.name} count different rows for some metrics; see each one's rows"
        )
        run.warnings += [warning] * (warning not in run.warnings)
    return None


def _answers(
    run: Run,
    pairs: Sequence[tuple[Scan, Scan]],
    partition: Partition,
    slices: Sequence[dict[str, str] | None],
    testing: Testing,
    advance: Callable[[float], None],
) -> Iterator[_Answer]:
    scans = {scan.name: scan for both in pairs for scan in both}

    @cache
    def left_out(system: str, metric: str) -> Jackknife:
        return jackknife(run.metrics[metric], scans[system].statistics[metric], partition)

    questions = [
        _Question(baseline, system, metric, _obstacle(run, metric, baseline, system))
        for baseline, system in pairs
        for name, metric in run.metrics.items()
        if all(name in scan.statistics for scan in (baseline, system) if scan.floor)
        and (name in baseline.statistics or name in system.statistics)
    ]
    for question in questions:
        if not question.obstacle:
            sides = (
                left_out(scan.name, question.metric.name) for scan in (question.baseline, question.system)
            )
            question.difference = Difference.between(*sides)
    left_out.cache_clear()
    outcomes = _outcomes(questions, partition, testing, advance)
    for group, where in enumerate(slices):
        for index, question in enumerate(questions):
            for test in testing.names:
                yield _answer(question, test, group, where, outcomes[test][index, :, group].tolist())


def _outcomes(
    questions: Sequence[_Question], partition: Partition, testing: Testing, advance: Callable[[float], None]
) -> dict[str, Floats]:
    """For each test, [question, p and half-width, group].

    The resampling tests start from the t-test's answers, which already settle the cases without any spread.
    The permutation test keeps the t interval.
    """
    undefined = np.full((2, partition.n_groups), np.nan)
    t_tests = np.array([q.difference.t_test() if q.difference else undefined for q in questions])
    outcomes = {test: t_tests.copy() for test in testing.names}
    if testing.names == ["ttest"]:
        return outcomes
    for group, (rows, cells, part) in enumerate(_groups(partition)):
        contrasts = _contrasts(questions, group, rows, cells)
        arguments = (part, testing.resamples, testing.seed, advance)
        if contrasts and "permutation" in outcomes:
            p_values = resampling.permutation(list(contrasts.values()), *arguments)
            outcomes["permutation"][list(contrasts), 0, group] = p_values
        spread = {i: c for i, c in contrasts.items() if c.error > 0 and c.baseline.types is None}
        if spread and "bootstrap" in outcomes:
            found = np.array(resampling.bootstrap(list(spread.values()), *arguments))
            found[np.isnan(t_tests[list(spread), 1, group]), 1] = np.nan
            outcomes["bootstrap"][list(spread), :, group] = found
    return outcomes


def _groups(partition: Partition) -> Iterator[tuple[Ints | None, Ints | slice, Partition]]:
    """Each group's rows and cells, and the partition of those rows alone."""
    if partition.group_of_cell is None:
        yield None, slice(None), partition
        return
    cell_of_row = np.arange(partition.n_cells) if partition.cell_of_row is None else partition.cell_of_row
    groups = partition.group_of_cell[cell_of_row]
    for rows in np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1]):
        yield rows, np.unique(cell_of_row[rows]), Partition.of(len(rows), cell_of_row[rows])


def _contrasts(
    questions: Sequence[_Question], group: int, rows: Ints | None, cells: Ints | slice
) -> dict[int, resampling.Contrast]:
    taken: dict[tuple[str, str], Statistics] = {}

    def statistics(scan: Scan, metric: str) -> Statistics:
        if (scan.name, metric) not in taken:
            taken[scan.name, metric] = (
                scan.statistics[metric] if rows is None else scan.statistics[metric].take(rows)
            )
        return taken[scan.name, metric]

    return {
        index: resampling.Contrast(
            q.metric,
            statistics(q.baseline, q.metric.name),
            statistics(q.system, q.metric.name),
            float(found.value[group]),
            float(found.error[group]),
            found.deviations[cells],
        )
        for index, q in enumerate(questions)
        if (found := q.difference) and isfinite(found.value[group]) and found.units[group] > 1
        if not found.identical[group]
    }


def _answer(
    question: _Question, test: str, group: int, where: dict[str, str] | None, outcome: list[float]
) -> _Answer:
    names = (question.baseline.name, question.system.name, question.metric.name, test)
    result = Comparison(*names, None, None, None, None, None, NOT_COMPARABLE, slice=where)
    found, (p, margin) = question.difference, outcome
    if found is None or not isfinite(value := float(found.value[group])):
        result.reason = question.obstacle or "a score is undefined"
        return _Answer(result)
    result.difference = value
    if test == "bootstrap" and question.baseline.statistics[question.metric.name].types is not None:
        result.reason = (
            "drawing with replacement would distort Distinct; use the t-test or the permutation test"
        )
        return _Answer(result)
    result.verdict, result.p = "undecided", p if isfinite(p) else None
    if found.identical[group]:
        result.reason = "no unit differs"
    elif not isfinite(margin):
        result.reason = "too few units or matches for " + ("a test" if result.p is None else "an interval")
    else:
        result.low, result.high = value - margin, value + margin
        return _Answer(result, found.error[group], found.units[group])
    return _Answer(result)


def _correct(run: Run, family: Sequence[_Answer], testing: Testing) -> None:
    if not family:
        return
    adjusted = holm([answer.comparison.p or 0.0 for answer in family])
    errors, units = np.array([(answer.error, answer.units) for answer in family]).T
    smallest = detectable(errors, units, testing.alpha / len(family)).tolist()
    for answer, p, size in zip(family, adjusted, smallest, strict=True):
        result, metric = answer.comparison, run.metrics[answer.comparison.metric]
        result.p_adjusted = p
        if p < testing.alpha and result.difference:
            words = ("lower", "higher") if metric.neutral else ("worse", "better")
            result.verdict = words[result.difference * metric.direction > 0]
        elif isfinite(size):
            result.detectable = size
    test = family[0].comparison.test
    if test != "ttest" and len(family) / (testing.resamples + 1) >= testing.alpha:
        run.warnings.append(
            f"with {testing.resamples:,} resamples no {test} p can survive correction over {len(family):,} "
            f"comparisons; raise --resamples above {len(family) / testing.alpha:,.0f}"
        )
