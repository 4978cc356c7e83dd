"""Pearson's and Spearman's correlation, with intervals that account for replies which share a context.

The jackknife standard error over units is transformed to Fisher's z, so that an interval stays within -1 and 1.
Fisher's standard error is its lower limit, since the jackknife is overconfident if few scores are above zero.
"""

from dataclasses import replace

import numpy as np

from mpc_eval.metrics.base import Statistics
from mpc_eval.metrics.formula import MIN_UNITS, Formula
from mpc_eval.result import Estimate
from mpc_eval.stats.agreement import midranks, weight_below
from mpc_eval.stats.intervals import negligible
from mpc_eval.stats.jackknife import jackknife
from mpc_eval.stats.partition import Partition
from mpc_eval.stats.student import critical_t
from mpc_eval.support.arrays import Floats, Ints, divide


def _pearson(totals: Floats) -> Floats:
    """Of standardised values, so that a variance near zero is rounding error."""
    x, y, xx, yy, xy = divide(totals[1:], totals[0], np.nan)
    variances = (xx - x * x) * (yy - y * y)
    return divide(xy - x * y, np.sqrt(np.where(variances > 1e-12, variances, 0)), np.nan)


_CORRELATION = Formula(_pearson, lowest=-1, highest=1)


def correlation(x: Floats, y: Floats, units: Ints, ranked: bool = False) -> Estimate:
    """Pearson's correlation over the rows where neither value is NaN. ``ranked`` gives Spearman's."""
    both = ~(np.isnan(x) | np.isnan(y))
    x, y, rows = x[both], y[both], int(both.sum())
    if rows < 3:
        return Estimate(None, None, None, rows, "too few rated replies")
    for side, name in ((x, "score"), (y, "rating")):
        if negligible(side - side[0], abs(side).max()).all():
            return Estimate(None, None, None, rows, f"every {name} is the same")
    sides = [midranks(side) / rows if ranked else side / abs(side).max() for side in (x, y)]
    u, v = ((side - side.mean()) / side.std() for side in sides)
    partition = Partition.of(rows, units[both])
    found = jackknife(_CORRELATION, Statistics.of(both[both], u, v, u * u, v * v, u * v), partition)
    r = float(np.clip(found.value[0], -1, 1))
    if ranked:
        # Leaving a reply out also lowers the ranks above it. This is that effect on r, to first order.
        moved = weight_below(-x, v - r * u) / sides[0].std() + weight_below(-y, u - r * v) / sides[1].std()
        found = replace(found, shift=found.shift - partition.by_cell(moved[None])[0] / rows**2)
    error = float(found.error()[0])
    if partition.n_cells < MIN_UNITS or not error > 1e-9 or abs(r) > 1 - 1e-9:
        return Estimate(r, None, None, rows, "too few contexts that differ for an interval")
    margin = critical_t(partition.n_cells - 1, 0.05) * max(error / (1 - r * r), (rows - 3) ** -0.5)
    low, high = np.tanh(np.arctanh(r) + np.array([-margin, margin])).tolist()
    return Estimate(r, low, high, rows)
