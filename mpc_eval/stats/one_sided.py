"""One-sided inference on a difference, for a gate: is there a loss, and how large might it be?

``direction`` is 1 where higher is better, so that a loss is minus the direction times the difference.
"""

from bisect import bisect_left
from math import isfinite

import numpy as np

from mpc_eval.metrics.base import Metric
from mpc_eval.stats.paired import POWER_LEVEL, Difference
from mpc_eval.stats.student import critical_t
from mpc_eval.support.arrays import Floats, divide

_GROWTHS = [1.05**step for step in range(400)]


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


def simes_level(p: Floats, single: float) -> float:
    """The joint level of a family: if k tests reject, each may use k times the level of a ``single`` test.

    The family-wise error rate stays within the budget for independent or positively dependent tests (Simes 1986).
    """
    levels = single * np.arange(1, len(p) + 1)
    return float(levels[np.sort(p) <= levels].max(initial=single))


def largest_loss(difference: Difference, metric: Metric, alpha: float, growth: float = 1) -> Floats:
    """The upper confidence bound of the true loss, as it would be on ``growth`` times as many units.

    Where a loss comes from a few units that lose much, a sample that contains fewer of them also has a smaller
    variance. As in Wilson's interval, the variance is therefore taken at the bound. It grows with the loss at the
    rate of the third moment over the second, and at least as if a unit could lose its whole score, since such
    units may not have been drawn at all.
    """
    found, uncertainty, direction = difference.left_out, difference.uncertainty, metric.direction
    losses = direction * found.deviations
    worst = metric.formula.lowest if direction > 0 else metric.formula.highest
    with np.errstate(all="ignore"):
        rate = divide(found.partition.by_group(losses**3), found.partition.by_group(losses**2))
        whole_unit = abs(difference.baseline - worst) / found.units if isfinite(worst) else 0
        shift = critical_t(uncertainty.freedom, 2 * alpha) ** 2 * np.maximum(rate, whole_unit) / (2 * growth)
        margin = uncertainty.on_more_units(growth).margin(2 * alpha)
        return np.asarray(-direction * difference.value + shift + np.hypot(margin, shift))


def units_to_rule_out(difference: Difference, metric: Metric, room: float, alpha: float) -> float:
    """The number of units that puts the bound within ``room`` of the loss with 80% power, or infinity."""
    loss = -metric.direction * difference.value[0]

    def suffices(growth: float) -> bool:
        slack = difference.uncertainty.on_more_units(growth).margin(POWER_LEVEL)[0]
        return bool(largest_loss(difference, metric, alpha, growth)[0] - loss + slack <= room)

    least = bisect_left(_GROWTHS, True, key=suffices)
    return _GROWTHS[least] * difference.left_out.partition.n_cells if least < len(_GROWTHS) else np.inf
