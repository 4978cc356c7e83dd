"""The win rate that a system would have if its replies were as long as its rival's.

As in AlpacaEval 2 (Dubois et al. 2024), without its term for each instruction: a logistic regression of the
preference on x = tanh(difference in length / its standard deviation), read at x = 0.

The regression is fitted once for a whole system. Each row then keeps its terms of Newton's step from that fit, so
that the totals of any rows give their own fit to first order. An interval thus includes the error of the fit.
"""

import numpy as np

from mpc_eval.metrics.base import Statistics
from mpc_eval.support.arrays import Floats, divide

# Ridge penalties keep the fit finite if one side always wins. The slope's is weaker, so length is fully used.
_INTERCEPT_RIDGE = 0.05
_SLOPE_RIDGE = 0.001
_MAX_STEPS = 100


def fit(statistics: Statistics) -> Statistics:
    """From the columns (preference from 0 to 1, difference in length, whether the row has a rival at all)."""
    preference, difference, contested = statistics.values
    rows = statistics.counted & (contested > 0)
    spread = difference[rows].std() if rows.any() else 0.0
    x = np.tanh(difference / spread) if spread else np.sign(difference)
    intercept, slope = 0.0, 0.0
    for _ in range(_MAX_STEPS):
        terms = _terms(preference, x, intercept, slope) * rows
        before = intercept, slope
        intercept, slope = map(float, _solve(terms.sum(axis=1)))
        if np.allclose(before, (intercept, slope), rtol=0, atol=1e-10):
            break
    lead = 2 * preference - 1
    flags = [rows, x <= 0, x >= 0, lead != np.sign(x), lead != -np.sign(x)]
    return Statistics.of(statistics.counted, *(flag & rows for flag in flags), *terms)


def controlled_rate(totals: Floats) -> Floats:
    """Undefined where the system is always the longer or always the shorter: x = 0 would be a guess.

    Where length alone decides every verdict, no finite fit exists, and the rate is 50.

    The first system's rows are ties with itself. They stay out of the regression and count as 50, so that a
    permutation test, which mixes two systems' rows, mixes their rates.
    """
    rows, contested, not_longer, not_shorter, against_longer, against_shorter = totals[:6]
    intercept, _ = _solve(totals[6:])
    intercept = np.where((against_longer == 0) | (against_shorter == 0), 0, intercept)
    one_sided = (contested > 0) & ((not_longer == 0) | (not_shorter == 0))
    rate = 50 + 50 * np.tanh(intercept / 2) * divide(contested, rows, np.nan)
    return np.where(one_sided, np.nan, rate)


def _terms(preference: Floats, x: Floats, intercept: float, slope: float) -> Floats:
    """Each row's share of the normal equations of iteratively reweighted least squares."""
    logit = intercept + slope * x
    chance = (1 + np.tanh(logit / 2)) / 2
    weight = chance * (1 - chance)
    target = weight * logit + preference - chance
    return np.stack([weight, weight * x, weight * x**2, target, target * x])


def _solve(sums: Floats) -> tuple[Floats, Floats]:
    weight, weighted_x, weighted_square, target, target_x = sums
    weight = weight + _INTERCEPT_RIDGE
    weighted_square = weighted_square + _SLOPE_RIDGE
    determinant = weight * weighted_square - weighted_x**2
    intercept = (weighted_square * target - weighted_x * target_x) / determinant
    return intercept, (weight * target_x - weighted_x * target) / determinant
