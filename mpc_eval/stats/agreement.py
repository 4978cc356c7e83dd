"""Inter-rater agreement, ranks and the sign test."""

import numpy as np

from mpc_eval.support.arrays import Array, Floats, Ints


def sign_test(wins: int, losses: int) -> float:
    """The exact two-sided p-value. Ties are excluded."""
    total, counts = wins + losses, np.arange(min(wins, losses))
    log_ways = np.r_[0, np.log2((total - counts) / (counts + 1)).cumsum()]
    return min(1.0, float(np.exp2(log_ways + 1 - total).sum()))


def midranks(values: Array) -> Floats:
    """For each value, the number of smaller values plus half the number of equal ones, including itself."""
    return weight_below(values, np.ones(len(values)))


def weight_below(values: Array, weights: Array) -> Floats:
    """For each value, the weight of those below it plus half the weight of those equal to it."""
    codes = np.unique(values, return_inverse=True)[1]
    totals = np.bincount(codes, weights)
    return np.asarray((np.cumsum(totals) - totals / 2)[codes])


def krippendorff_alpha(units: Ints, values: Floats, level: str) -> float | None:
    """1 - observed / expected disagreement, from each rating's unit and value.

    ``level`` is nominal, ordinal or interval. A unit with one rating does not count. None where no unit has two
    ratings, or all ratings are the same. Krippendorff's ordinal distance is the interval one between midranks.
    """
    shared = np.bincount(units)[units] > 1
    units, values = np.unique(units[shared], return_inverse=True)[1], values[shared]
    if len(np.unique(values)) < 2:
        return None
    if level == "ordinal":
        values = midranks(values)
    disagreement = _unequal_pairs if level == "nominal" else _squared_gaps
    observed = (disagreement(units, values) / (np.bincount(units) - 1)).sum()
    expected = disagreement(np.zeros_like(units), values)[0] / (len(values) - 1)
    return float(1 - observed / expected)


def _unequal_pairs(units: Ints, values: Floats) -> Floats:
    """In each unit, the ordered pairs of ratings that differ."""
    kinds, codes = np.unique(values, return_inverse=True)
    cells, counts = np.unique(units * len(kinds) + codes, return_counts=True)
    return np.asarray(np.bincount(units) ** 2 - np.bincount(cells // len(kinds), counts**2))


def _squared_gaps(units: Ints, values: Floats) -> Floats:
    """In each unit, the squared differences summed over ordered pairs of ratings."""
    sizes = np.bincount(units)
    deviations = values - (np.bincount(units, values) / sizes)[units]
    return np.asarray(2 * sizes * np.bincount(units, deviations**2))
