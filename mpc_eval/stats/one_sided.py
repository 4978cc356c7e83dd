"""One-sided inference on a difference, for a gate: is there a loss, and how large might it be?

``direction`` is 1 where higher is better, so that a loss is minus the direction times the difference.
"""

from math import isfinite, log

import numpy as np

from mpc_eval.metrics.base import Metric
from mpc_eval.stats.paired import MIN_DIFFERING, Difference
from mpc_eval.stats.student import critical_t
from mpc_eval.support.arrays import Floats, divide

_POWER = 0.8
_LARGEST_GROWTH = 1e6


def loss_p(difference: Difference, direction: int, allowed: Floats) -> Floats:
    """The t-test's p against a true loss of no more than ``allowed``."""
    half = difference.p(-direction * allowed) / 2
    return np.where(-direction * difference.value > allowed, half, 1 - half)


def bonferroni_level(least_p: Floats, budget: float) -> float:
    """The level for each test of a family whose false alarms may add up to ``budget``.

    A test that cannot reach the level, because too few units differ, takes no share of it (Tarone 1990).
    """
    shares = np.arange(1, len(least_p) + 1)
    reachable = np.searchsorted(np.sort(least_p), budget / shares, side="right")
    return budget / int(shares[np.argmax(reachable <= shares)])


def largest_loss(difference: Difference, metric: Metric, alpha: float, growth: float = 1) -> Floats:
    """The upper confidence bound of the true loss, as it would be on ``growth`` times as many units.

    Where a loss comes from a few units that lose much, a sample that caught fewer of them also has a smaller
    variance. As in Wilson's interval, the variance is therefore taken at the bound: it grows with the loss at the
    rate of the third moment over the second. Where hardly any unit differs there is no variance to go by, and the
    rule of three applies: about 3 units in n may lose everything without one of them being drawn.
    """
    found, uncertainty, direction = difference.found, difference.uncertainty, metric.direction
    losses = direction * found.deviations
    worst = metric.formula.lowest if direction > 0 else metric.formula.highest
    with np.errstate(all="ignore"):
        rate = divide(found.partition.by_group(losses**3), found.partition.by_group(losses**2)) / growth
        shift = critical_t(uncertainty.freedom, 2 * alpha) ** 2 * np.maximum(rate, 0) / 2
        reach = shift + np.hypot(uncertainty.on_more_units(growth).margin(2 * alpha), shift)
        if isfinite(worst) and metric.formula.log_score is None:
            undrawn = -log(alpha) * abs(difference.baseline - worst) / (growth * found.units)
            reach = np.where(difference.differing < MIN_DIFFERING, np.maximum(reach, undrawn), reach)
    return np.asarray(-direction * difference.value + reach)


def units_to_rule_out(difference: Difference, metric: Metric, room: float, alpha: float) -> float:
    """How many units would, four times in five, put the bound within ``room`` of the loss. Infinite if none."""
    loss = -metric.direction * difference.value[0]
    for growth in np.geomspace(1, _LARGEST_GROWTH, 150).tolist():
        slack = difference.uncertainty.on_more_units(growth).margin(2 * (1 - _POWER))[0]
        if largest_loss(difference, metric, alpha, growth)[0] - loss + slack <= room:
            return float(growth * difference.found.partition.n_cells)
    return np.inf
