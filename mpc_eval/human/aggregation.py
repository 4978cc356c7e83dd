"""``human score``. Ratings are pooled within each item first, so that more raters do not inflate the sample size."""

from collections.abc import Iterator, Sequence
from math import isfinite

import numpy as np

from mpc_eval import choices
from mpc_eval.evaluation.ratings.key import SheetKey, load_key
from mpc_eval.evaluation.ratings.reading import Ratings, read_ratings
from mpc_eval.human_result import FORMAT_VERSION, Agreement, Judgements, MeanDifference, Preference
from mpc_eval.metrics.base import Statistics
from mpc_eval.metrics.formula import Formula
from mpc_eval.options import Testing
from mpc_eval.result import Estimate
from mpc_eval.stats.agreement import krippendorff_alpha, sign_test
from mpc_eval.stats.intervals import estimates
from mpc_eval.stats.jackknife import Jackknife, jackknife
from mpc_eval.stats.paired import Difference, holm
from mpc_eval.stats.partition import Partition
from mpc_eval.support.arrays import Floats
from mpc_eval.support.errors import InputError, check_choice
from mpc_eval.support.files import PathLike

_MEAN = Formula()


def score_ratings(
    sheets: Sequence[PathLike], key: PathLike, alpha: float, level: str | None, encoding: str
) -> Judgements:
    """The arguments are those of ``mpc_eval.human_score``."""
    alpha = Testing(alpha=alpha).alpha
    if not sheets:
        raise InputError("there is nothing to score; name the ratings files or the filled sheets")
    loaded = load_key(key)
    level = level or ("interval" if loaded.scale else "nominal")
    check_choice("level", level, choices.LEVELS)
    ratings = read_ratings(sheets, loaded, encoding)
    means: dict[str, dict[str, Estimate]] = {}
    comparisons: list[Preference] = []
    if loaded.scale:
        for criterion, table in zip(loaded.criteria, _item_means(loaded, ratings), strict=True):
            for system, own in zip(loaded.systems, table, strict=True):
                means.setdefault(system, {})[criterion] = _mean(own, *loaded.scale)
            direction = -1 if criterion in loaded.lower_is_better else 1
            comparisons += _differences(criterion, loaded.systems, table, direction)
    else:
        comparisons += _preferences(loaded, ratings)
    _decide([each for each in comparisons if each.p is not None], alpha, loaded.lower_is_better)
    agreement = [_agreement(*each, level) for each in zip(loaded.criteria, ratings.values, strict=True)]
    return Judgements(
        FORMAT_VERSION,
        ratings.warnings,
        ratings.raters,
        loaded.scale,
        alpha,
        means,
        comparisons,
        agreement,
        loaded.lower_is_better,
    )


def _tally(signs: Floats) -> tuple[int, int, int]:
    return int((signs > 0).sum()), int((signs == 0).sum()), int((signs < 0).sum())


def _preferences(key: SheetKey, ratings: Ratings) -> Iterator[Preference]:
    """An item goes to the answer with the most votes, and is a tie when two answers share the lead."""
    contenders = np.array([line.replies[key.contender(line)].system for line in key.lines.values()])
    for criterion, votes in zip(key.criteria, ratings.values, strict=True):
        won, tied, lost = ((votes == vote).sum(axis=1) for vote in (1, 0, -1))
        outcomes = 1.0 * (won > np.maximum(tied, lost)) - (lost > np.maximum(tied, won))
        for system in key.systems[1:]:
            win, tie, lose = _tally(outcomes[(contenders == system) & (won + tied + lost > 0)])
            p = sign_test(win, lose) if win + tie + lose else None
            yield Preference(criterion, key.systems[0], system, win, tie, lose, p)


def _item_means(key: SheetKey, ratings: Ratings) -> Floats:
    """The mean over raters, with the shape [criterion, system, sampled row]."""
    numbers = {system: number for number, system in enumerate(key.systems)}
    systems = [numbers[line.replies[0].system] for line in key.lines.values()]
    samples = [line.sample for line in key.lines.values()]
    table = np.full((len(key.criteria), len(key.systems), max(samples) + 1), np.nan)
    table[:, systems, samples] = ratings.means()
    return table


def _left_out(values: Floats) -> Jackknife:
    return jackknife(_MEAN, Statistics.of_scores(values), Partition.of(len(values)))


def _mean(items: Floats, low: int, high: int) -> Estimate:
    """The interval is computed as a percentage of the scale, which keeps it within the scale."""
    step = (high - low) / 100
    [found] = estimates(_MEAN, _left_out((items - low) / step), "item")
    if not found.rows:
        return Estimate(None, None, None, 0, "no item is rated")
    bounds = [None if end is None else low + step * end for end in (found.low, found.high)]
    return Estimate(float(np.nanmean(items)), bounds[0], bounds[1], found.rows, found.reason)


def _differences(
    criterion: str, systems: list[str], table: Floats, direction: int
) -> Iterator[MeanDifference]:
    for system, own in zip(systems[1:], table[1:], strict=True):
        gaps = own - table[0]
        first, second = (_left_out(np.where(np.isnan(gaps), np.nan, side)) for side in (table[0], own))
        found = Difference.between(_MEAN, first, second, abs(gaps.round(9)) > 0)
        value, p, margin = (float(each[0]) for each in (found.value, found.p(), found.margin()))
        yield MeanDifference(
            criterion,
            systems[0],
            system,
            *_tally(direction * gaps.round(9)),
            p=p if isfinite(p) else None,
            difference=value if isfinite(value) else None,
            low=value - margin if isfinite(margin) else None,
            high=value + margin if isfinite(margin) else None,
        )


def _decide(family: list[Preference], alpha: float, lower_is_better: list[str]) -> None:
    for each, p in zip(family, holm([each.p or 0.0 for each in family]), strict=True):
        each.p_adjusted = p
        lead = each.difference if isinstance(each, MeanDifference) else each.win - each.lose
        if p < alpha and lead:
            each.verdict = "better" if (lead > 0) != (each.criterion in lower_is_better) else "worse"


def _agreement(criterion: str, ratings: Floats, level: str) -> Agreement:
    given = ~np.isnan(ratings)
    alpha = krippendorff_alpha(np.nonzero(given)[0], ratings[given], level)
    return Agreement(criterion, level, alpha, int((given.sum(axis=1) > 1).sum()))
