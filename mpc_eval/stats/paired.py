"""The paired t-test on the jackknife error, what all three tests share, and Holm's correction."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mpc_eval.stats.intervals import MIN_EVIDENCE, negligible
from mpc_eval.stats.jackknife import Jackknife
from mpc_eval.stats.student import critical_t, two_sided_p
from mpc_eval.support.arrays import Bools, Floats

_SMALLEST_P = 1e-300
_POWER = 0.8
_MIN_UNITS = 5  # fewer than for a score, since the skew of two scores cancels in their difference


@dataclass(frozen=True)
class Difference:
    """System minus baseline, with one value for each group. NaN is undefined."""

    value: Floats
    error: Floats
    units: Floats
    identical: Bools
    """Whether no unit differs."""
    thin: Bools
    """Whether there are too few units or matches for an interval."""
    deviations: Floats
    """For each cell."""

    @staticmethod
    def between(baseline: Jackknife, system: Jackknife) -> "Difference":
        found, scale = system.minus(baseline), abs(baseline.value) + abs(system.value)
        error, units = found.error(), found.units
        error = np.where(negligible(error, scale), 0.0, error)
        value = np.where(
            np.isfinite(found.value), np.where(negligible(found.value, scale), 0, found.value), np.nan
        )
        thin = (units < _MIN_UNITS) | (found.evidence < MIN_EVIDENCE) | ~(error > 0)
        return Difference(value, error, units, (value == 0) & ~(error > 0), thin, found.deviations)

    def t_test(self) -> tuple[Floats, Floats]:
        """The two-sided p, and the half-width of the 95% interval."""
        with np.errstate(all="ignore"):
            p = two_sided_p(self.units - 1, self.value / self.error)
            # The same change in every unit has no spread to test against. It is as rare as one sign in all.
            p = np.where(self.error == 0, 0.5 ** (self.units - 1), p)
        margin = np.where(self.thin, np.nan, critical_t(self.units - 1, 0.05) * self.error)
        return np.where(self.identical, 1.0, np.maximum(p, _SMALLEST_P)), margin


def detectable(error: Floats, units: Floats, alpha: float) -> Floats:
    """The true difference that a t-test at level ``alpha`` finds four times in five."""
    return np.asarray((critical_t(units - 1, alpha) + critical_t(units - 1, 2 * (1 - _POWER))) * error)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, in the order given."""
    order, adjusted = np.argsort(p_values, kind="stable"), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(p_values), 0, -1))
    return [min(1.0, p) for p in adjusted.tolist()]
