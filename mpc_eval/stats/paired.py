"""The paired t-test on the jackknife error, what all three tests share, and Holm's correction."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mpc_eval.metrics.base import Statistics
from mpc_eval.metrics.formula import Formula
from mpc_eval.stats.intervals import MIN_EVIDENCE, negligible
from mpc_eval.stats.jackknife import Jackknife
from mpc_eval.stats.partition import Partition
from mpc_eval.stats.runs import SMALLEST_P, Uncertainty, lent_to_single_run
from mpc_eval.support.arrays import Array, Bools, Floats, run_sums

POWER_LEVEL = 2 * (1 - 0.8)
"""The two-sided level whose margin, added to a test's own margin, gives 80% power."""
MIN_DIFFERING = 5
"""Lower than the minimum number of units for a score, since the skew of two scores cancels in their difference."""


@dataclass(frozen=True)
class Difference:
    """System minus baseline, with one value for each group. NaN is undefined."""

    value: Floats
    uncertainty: Uncertainty
    left_out: Jackknife
    """The jackknife of the difference."""
    differing: Floats
    """The number of units in which the two systems differ."""
    baseline: Floats
    """The baseline's own score."""

    @staticmethod
    def between(
        formula: Formula, baseline: Jackknife, system: Jackknife, differs: Bools, lend: bool = True
    ) -> "Difference":
        """``differs`` marks the cells. With ``lend``, a single run is assumed to vary like the other side's runs."""
        found, scale = system.minus(baseline), abs(baseline.value) + abs(system.value)
        error = found.error()
        error = np.where(negligible(error, scale), 0.0, error)
        value = np.where(negligible(found.value, scale), 0, found.value)
        value = np.where(np.isfinite(found.value), value, np.nan)
        spreads = [side.spread for side in (baseline, system) if side.spread]
        if len(spreads) == 1 and lend:
            spreads = [lent_to_single_run(spreads[0])]
        freedom = formula.freedom(found.units, np.minimum(baseline.evidence, system.evidence))
        uncertainty = Uncertainty(error, freedom, spreads)
        return Difference(value, uncertainty, found, found.partition.by_group(differs), baseline.value)

    @property
    def identical(self) -> Bools:
        """Whether no unit moves the difference from zero."""
        return np.asarray((self.value == 0) & ~(self.uncertainty.error > 0))

    @property
    def least_p(self) -> Floats:
        """The two-sided p if every differing unit had the same sign. This is a lower limit for every test."""
        return np.asarray(np.clip(0.5 ** (self.differing - 1), SMALLEST_P, 1))

    def p(self, null: Floats | float = 0) -> Floats:
        """The t-test's two-sided p against a true difference of ``null``."""
        if self.identical.all():
            return np.ones(len(self.value))
        with np.errstate(all="ignore"):
            # The same change in every unit has no variance, so it gets the p-value of the sign test.
            p = np.where(self.uncertainty.none, 0, self.uncertainty.p(self.value - null))
        return np.where(self.identical, 1.0, np.maximum(p, self.least_p))

    def margin(self) -> Floats:
        """The half-width of the 95% interval; NaN with too few differing units or matches."""
        too_few = (self.differing < MIN_DIFFERING) | (self.left_out.evidence < MIN_EVIDENCE)
        margin = self.uncertainty.margin(0.05)
        return np.where(too_few | ~(margin > 0), np.nan, margin)

    def detectable(self, alpha: float) -> Floats:
        """The true difference that the two-sided t-test at level ``alpha`` detects with 80% power."""
        return np.asarray(self.uncertainty.margin(alpha) + self.uncertainty.margin(POWER_LEVEL))


def differing_cells(runs: Sequence[Statistics], partition: Partition) -> Bools:
    """The cells whose sums are not the same in all of ``runs``."""
    first, differs = runs[0], np.zeros(partition.n_cells, bool)
    for other in runs[1:]:
        short, long = sorted((first.values, other.values), key=len)  # a later system may know more labels
        gaps = [first.counted ^ other.counted, *long[len(short) :]]
        gaps += [np.subtract(a, b, dtype=np.float64) for a, b in zip(short, long, strict=False)]
        if first.types is not None:
            gaps.append(_type_hashes(first) != _type_hashes(other))
        for gap in gaps:
            differs |= partition.by_cell(gap[None])[0] != 0
    return differs


def _type_hashes(statistics: Statistics) -> Array:
    assert statistics.types is not None
    numbers = (statistics.types.values.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return run_sums(numbers ^ (numbers >> np.uint64(31)), statistics.types.offsets)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, in the order given."""
    order, adjusted = np.argsort(p_values, kind="stable"), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(p_values), 0, -1))
    return [min(1.0, p) for p in adjusted.tolist()]
