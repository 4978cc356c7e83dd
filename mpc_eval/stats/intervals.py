"""95% intervals for scores.

The jackknife error is carried to a scale without ends (logit, or log for what has no upper bound), so that an
interval stays in range and leans away from the nearer end. Scores of short replies are mostly zero with a few
large values; Satterthwaite's degrees of freedom, from the kurtosis, widen the interval where few units decide.
"""

import numpy as np

from mpc_eval.metrics.base import Metric
from mpc_eval.result import Estimate
from mpc_eval.stats.jackknife import Jackknife
from mpc_eval.stats.student import critical_t
from mpc_eval.support.arrays import Bools, Floats, divide

MIN_EVIDENCE = 5


def negligible(amount: Floats, scale: Floats) -> Bools:
    """Whether an amount is only rounding error beside a score of this size."""
    return np.asarray(abs(amount) <= 1e-11 * abs(scale))


def estimates(metric: Metric, found: Jackknife, unit: str) -> list[Estimate]:
    """One for each group."""
    value, error, units = found.value, found.error(), found.units
    with np.errstate(all="ignore"):
        squares = found.deviations**2
        second, fourth = found.partition.by_group(squares) ** 2, found.partition.by_group(squares**2)
        freedom = np.clip(divide(2 * second, np.maximum(fourth - second / units, 0), np.inf), 1, units - 1)
        margin = (
            critical_t(np.where(units < metric.fewest_units, np.nan, freedom), 0.05)
            * error
            * np.array([[-1], [1]])
        )
        if metric.bounded:
            span = 100 - metric.lowest
            share = (value - metric.lowest) / span
            logits = np.log(share / (1 - share)) + margin / (span * share * (1 - share))
            bounds = metric.lowest + span / (1 + np.exp(-logits))
        else:
            bounds = value * np.exp(margin / value)
    reasons = np.full(len(value), "", object)
    reasons[(found.evidence < MIN_EVIDENCE) | ~np.isfinite(bounds).all(axis=0)] = (
        "too few matches for an interval"
    )
    reasons[negligible(error, value)] = f"no interval: all {unit}s agree"
    reasons[units < metric.fewest_units] = f"too few {unit}s for an interval"
    results = []
    columns = (value.tolist(), *bounds.tolist(), found.totals[0].astype(int).tolist(), reasons.tolist())
    for group, (score, low, high, rows, reason) in enumerate(zip(*columns, strict=True)):
        if not abs(score) < np.inf:
            reason = metric.explain(found.totals[:, group]) if rows else f"no row has {metric.needs}"
            score = None
        results.append(
            Estimate(score, None, None, rows, reason) if reason else Estimate(score, low, high, rows)
        )
    return results
