"""95% intervals for scores.

The jackknife error is transformed to an unbounded scale (logit, or log if there is one bound), so that an
interval stays in range and is skewed away from the nearer bound. Scores of short replies are mostly zero with a few
large values; Satterthwaite's degrees of freedom, from the kurtosis, widen the interval if few units dominate.
An unbounded score gets the plain t interval.
"""

from math import isfinite

import numpy as np

from mpc_eval.metrics.formula import Formula
from mpc_eval.result import Estimate
from mpc_eval.stats.jackknife import Jackknife
from mpc_eval.stats.runs import Uncertainty
from mpc_eval.support.arrays import Bools, Floats, divide

MIN_EVIDENCE = 5
_BOTH_WAYS = np.array([[-1], [1]])


def negligible(amount: Floats, scale: Floats) -> Bools:
    """Whether an amount is only rounding error beside a score of this size."""
    return np.asarray(abs(amount) <= 1e-11 * abs(scale))


def estimates(formula: Formula, found: Jackknife, unit: str, needs: str = "a value") -> list[Estimate]:
    """One for each group. ``unit`` and ``needs`` are words for the reason why a figure is missing."""
    too_few = found.units < formula.fewest_units
    spreads = [found.spread] if found.spread else []
    with np.errstate(all="ignore"):
        freedom = np.where(too_few, np.nan, _freedom(formula, found))
        margin = Uncertainty(found.error(), freedom, spreads).margin(0.05)
        bounds = _bounds(formula, found.value, margin * _BOTH_WAYS)
    reasons = np.full(len(margin), None, object)
    reasons[(found.evidence < MIN_EVIDENCE) | ~np.isfinite(bounds).all(axis=0)] = (
        "too few matches for an interval"
    )
    reasons[negligible(margin, found.value)] = f"no interval: all {unit}s agree"
    reasons[too_few] = f"too few {unit}s for an interval"
    deviations = np.sqrt(found.spread.variance).tolist() if found.spread else [None] * len(margin)
    results = []
    columns = (found.value.tolist(), *bounds.tolist(), found.rows.astype(int).tolist(), reasons.tolist())
    for group, (score, low, high, rows, reason) in enumerate(zip(*columns, strict=True)):
        if not isfinite(score):
            reason = formula.explain(found.totals[:, group]) if rows else f"no row has {needs}"
            results.append(Estimate(None, None, None, rows, reason))
            continue
        if reason:
            low = high = None
        deviation = deviations[group]
        results.append(
            Estimate(score, low, high, rows, reason, deviation if isfinite(deviation or 0) else None)
        )
    return results


def _freedom(formula: Formula, found: Jackknife) -> Floats:
    most = formula.freedom(found.units, found.evidence)
    if not isfinite(formula.lowest) and not isfinite(formula.highest):
        return most
    squares = found.deviations**2
    second, fourth = found.partition.by_group(squares) ** 2, found.partition.by_group(squares**2)
    return np.asarray(
        np.clip(divide(2 * second, np.maximum(fourth - second / found.units, 0), np.inf), 1, most)
    )


def _bounds(formula: Formula, value: Floats, margin: Floats) -> Floats:
    lowest, highest = formula.lowest, formula.highest
    if isfinite(lowest) and isfinite(highest):
        span = highest - lowest
        share = (value - lowest) / span
        logits = np.log(share / (1 - share)) + margin / (span * share * (1 - share))
        return np.asarray(lowest + span / (1 + np.exp(-logits)))
    if isfinite(lowest) or isfinite(highest):
        end = lowest if isfinite(lowest) else highest
        return np.asarray(end + (value - end) * np.exp(margin / (value - end)))
    return value + margin
