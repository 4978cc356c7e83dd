"""Every test of a comparison: each pair of systems, metric and slice, with Holm's correction."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import exp, isfinite

import numpy as np

from mpc_eval.evaluation.differences import Differences, Question, in_points
from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.run_stats import RunStats
from mpc_eval.evaluation.summary import summarise
from mpc_eval.metrics.base import Statistics
from mpc_eval.options import Testing
from mpc_eval.result import NOT_COMPARABLE, UNDECIDED, Comparison, Result
from mpc_eval.stats import resampling
from mpc_eval.stats.paired import holm
from mpc_eval.stats.partition import Partition
from mpc_eval.support.arrays import Floats, Ints
from mpc_eval.support.errors import InputError
from mpc_eval.support.names import counted
from mpc_eval.support.progress import progress_bar

_LARGEST_LOG = 700


@dataclass(frozen=True)
class _Answer:
    """A comparison, with the data that Holm's correction needs."""

    comparison: Comparison
    question: Question
    group: int


def check_tests(evaluation: Evaluation, testing: Testing) -> None:
    resampled = [name for name in testing.names if name != "ttest"]
    if resampled and any(scan.run for scan in evaluation.scans):
        raise InputError(
            f"the {resampled[0]} test resamples rows or dialogues, so it would ignore the variance between "
            "runs; use --ttest, which includes both sources of variance"
        )


def compared(evaluation: Evaluation, testing: Testing) -> Result:
    """The summary of paired systems, with their tests."""
    result = summarise(evaluation)
    add_comparisons(result, Differences(evaluation, testing.all_pairs), testing)
    return result


def add_comparisons(
    result: Result, differences: Differences, testing: Testing, warn_of_power: bool = True
) -> None:
    """Run the tests, and add them to ``result``.

    Each kind of test is corrected separately, over the whole table. All slices together are a second table.
    The gate has its own tests, so it turns off the warning that these have too few units.
    """
    whole, asked = differences.whole.partition, differences.whole.questions
    cells = whole.n_cells + sum(grouping.partition.n_cells for grouping in differences.sliced)
    within: list[_Answer] = []
    with progress_bar(
        "Resampling", cells * testing.resamples * len(set(testing.names) - {"ttest"})
    ) as advance:
        overall = list(_answers(asked, whole, [None], testing, advance))
        for grouping in differences.sliced:
            slices = [{str(grouping.field): value} for value in grouping.values]
            within += _answers(grouping.questions, grouping.partition, slices, testing, advance)
    notes = list(_notes_on_rows(asked, "dialogues" if differences.evaluation.by_dialogue else "rows"))
    for table in (overall, within):
        for test in testing.names:
            family = [
                each for each in table if each.comparison.test == test and each.comparison.p is not None
            ]
            _correct(family, testing.alpha)
            if family and test != "ttest" and len(family) / (testing.resamples + 1) >= testing.alpha:
                notes.append(
                    f"with {testing.resamples:,} resamples no {test} test can be significant after correcting for "
                    f"{len(family):,} comparisons; raise --resamples above {len(family) / testing.alpha:,.0f}"
                )
            elif (
                warn_of_power
                and table is overall
                and not _within_reach(whole.n_cells, len(family), testing.alpha)
            ):
                units = counted(whole.n_cells, result.systems[0].unit)
                notes.append(
                    f"with {units} no test can be significant after correcting for "
                    f"{counted(len(family), 'comparison')}; name fewer metrics with -m, or enlarge the test set"
                )
    result.comparisons = [answer.comparison for answer in overall + within]
    result.alpha = testing.alpha
    result.warnings += dict.fromkeys(notes)


def _within_reach(units: float, comparisons: int, alpha: float) -> bool:
    """Whether the result would be significant if every unit differed in the same direction."""
    return bool(comparisons * 0.5 ** (units - 1) < alpha)


def _notes_on_rows(asked: Sequence[Question], pairs: str) -> Iterator[str]:
    for question in asked:
        if question.narrowed:
            names = f"{question.baseline[0].name} and {question.system[0].name}"
            yield f"{names} have scores for different {pairs} on some metrics; tests use only the shared ones"


def _answers(
    asked: Sequence[Question],
    partition: Partition,
    slices: Sequence[dict[str, str] | None],
    testing: Testing,
    advance: Callable[[float], None],
) -> Iterator[_Answer]:
    outcomes = _outcomes(asked, partition, testing, advance)
    identical = [question.difference and question.difference.identical.tolist() for question in asked]
    for group, where in enumerate(slices):
        for index, question in enumerate(asked):
            for test in testing.names:
                p, margin = outcomes[test][index, :, group].tolist()
                comparison = _comparison(question, test, group, p, margin)
                comparison.slice = where
                if comparison.p is not None and (identical[index] or ())[group]:
                    comparison.reason = "no unit differs"
                yield _Answer(comparison, question, group)


def _outcomes(
    asked: Sequence[Question], partition: Partition, testing: Testing, advance: Callable[[float], None]
) -> dict[str, Floats]:
    """For each test, [question, p and half-width, group].

    The resampling tests start from the t-test's results, which already cover the cases without any variance.
    The permutation test keeps the t interval.
    """
    t_tests = np.full((len(asked), 2, partition.n_groups), np.nan)
    least = np.zeros((len(asked), partition.n_groups))
    for index, question in enumerate(asked):
        if found := question.difference:
            t_tests[index], least[index] = (found.p(), found.margin()), found.least_p
    outcomes = {test: t_tests.copy() for test in testing.names}
    if testing.names == ["ttest"]:
        return outcomes
    for group, (rows, cells, part) in enumerate(_groups(partition)):
        contrasts = _contrasts(asked, group, rows, cells)
        arguments = (part, testing.resamples, testing.seed, advance)
        if contrasts and "permutation" in outcomes:
            p_values = resampling.permutation(list(contrasts.values()), *arguments)
            outcomes["permutation"][list(contrasts), 0, group] = p_values
        varying = {i: each for i, each in contrasts.items() if each.error > 0 and each.baseline.types is None}
        if varying and "bootstrap" in outcomes:
            drawn = np.array(resampling.bootstrap(list(varying.values()), *arguments))
            drawn[np.isnan(t_tests[list(varying), 1, group]), 1] = np.nan
            outcomes["bootstrap"][list(varying), :, group] = drawn
    for outcome in outcomes.values():
        np.maximum(outcome[:, 0], least, out=outcome[:, 0])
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
    asked: Sequence[Question], group: int, rows: Ints | None, cells: Ints | slice
) -> dict[int, resampling.Contrast]:
    """By the question's index, for those that have anything to resample in this group."""
    taken: dict[int, Statistics] = {}

    def statistics(scan: RunStats, metric: str) -> Statistics:
        whole = scan.statistics[metric]
        if id(whole) not in taken:
            taken[id(whole)] = whole if rows is None else whole.take(rows)
        return taken[id(whole)]

    contrasts = {}
    for index, question in enumerate(asked):
        difference, metric = question.difference, question.metric
        if difference is None or not isfinite(difference.value[group]):
            continue
        if difference.left_out.units[group] > 1 and not difference.identical[group]:
            contrasts[index] = resampling.Contrast(
                metric.formula.tested(),
                statistics(question.baseline[0], metric.name),
                statistics(question.system[0], metric.name),
                float(difference.value[group]),
                float(difference.uncertainty.error[group]),
                difference.left_out.deviations[cells],
            )
    return contrasts


def _comparison(question: Question, test: str, group: int, p: float, margin: float) -> Comparison:
    metric, found = question.metric, question.difference
    names = (question.baseline[0].name, question.system[0].name, metric.name, test)
    result = Comparison(*names, None, None, None, None, None, NOT_COMPARABLE)
    if found is None:
        result.reason = question.obstacle
        return result
    baseline, change = float(found.baseline[group]), float(found.value[group])
    changes = (change, change - margin, change + margin)
    difference, low, high = (in_points(metric, baseline, each) for each in changes)
    if not isfinite(difference):
        result.reason = "a score is undefined"
        return result
    result.difference = difference
    if question.unequal is not None and question.unequal[group]:
        result.reason = "the systems have very different numbers of turns"
        return result
    if test == "bootstrap" and question.baseline[0].statistics[metric.name].types is not None:
        result.reason = f"the bootstrap would distort {metric.title}; use the t-test or the permutation test"
        return result
    result.verdict = UNDECIDED
    result.p = p if isfinite(p) else None
    if isfinite(low) and isfinite(high):
        result.low, result.high = low, high
    else:
        result.reason = "too few units or matches for " + ("a test" if result.p is None else "an interval")
    if metric.formula.log_score:
        ratios = [exp(each) if abs(each) < _LARGEST_LOG else None for each in changes]
        result.ratio, result.ratio_low, result.ratio_high = ratios
    return result


def _correct(family: Sequence[_Answer], alpha: float) -> None:
    """Give each comparison its corrected p and its verdict, or else the smallest detectable difference."""
    detectable: dict[int, Floats] = {}
    for answer, p in zip(family, holm([each.comparison.p or 0.0 for each in family]), strict=True):
        result, metric, found = answer.comparison, answer.question.metric, answer.question.difference
        result.p_adjusted = p
        if p < alpha and result.difference:
            words = ("lower", "higher") if metric.neutral else ("worse", "better")
            result.verdict = words[result.difference * metric.direction > 0]
        elif found and result.low is not None:
            if not _within_reach(found.left_out.units[answer.group], len(family), alpha):
                continue
            if id(found) not in detectable:
                detectable[id(found)] = found.detectable(alpha / len(family))
            size = in_points(metric, found.baseline[answer.group], float(detectable[id(found)][answer.group]))
            result.detectable = size if isfinite(size) else None
