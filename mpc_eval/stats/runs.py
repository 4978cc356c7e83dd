"""The mean of a system's runs on the same rows, and its uncertainty.

Runs and units are crossed random effects. The jackknife of the mean over runs gives the units' part of the error.
The variance between the runs' scores gives the runs' part, with far fewer degrees of freedom.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mpc_eval.stats.jackknife import Jackknife, RunSpread
from mpc_eval.stats.student import critical_t, two_sided_p
from mpc_eval.support.arrays import Bools, Floats, divide

SMALLEST_P = 1e-300
_BISECTIONS = 30


def over_runs(runs: Sequence[Jackknife]) -> Jackknife:
    """The mean of the runs' scores, with their spread."""
    if len(runs) == 1:
        return runs[0]
    with np.errstate(invalid="ignore", over="ignore"):
        values = np.array([run.value for run in runs])
        mean = replace(
            runs[0],
            value=values.mean(axis=0),
            rows=np.min([run.rows for run in runs], axis=0),
            shift=np.mean([run.shift for run in runs], axis=0),
            active=np.any([run.active for run in runs], axis=0),
            evidence=np.mean([run.evidence for run in runs], axis=0),
        )
        noise = np.sum([run.minus(mean).error() ** 2 for run in runs], axis=0) / (len(runs) - 1)
        return replace(mean, spread=RunSpread(len(runs), values.var(axis=0, ddof=1), noise))


@dataclass(frozen=True)
class Uncertainty:
    """The uncertainty of a score, or of a difference of two scores. Arrays have one value for each group."""

    error: Floats
    """The standard error over units."""
    freedom: Floats
    spreads: Sequence[RunSpread] = ()
    """One for each system whose runs vary."""

    def margin(self, alpha: float | Floats) -> Floats:
        """The half-width of the two-sided interval at this level.

        With runs, each part of the variance gets the t of its own degrees of freedom (Banerjee 1961). One pooled t
        is overconfident whenever two or three seeds happen to agree.
        """
        t = critical_t(self.freedom, alpha)
        if not self.spreads:
            return np.asarray(t * self.error)
        between_units, between_runs, run_freedom = self._parts
        both = np.sqrt(t**2 * between_units + critical_t(run_freedom, alpha) ** 2 * between_runs)
        return np.asarray(np.maximum(both, t * self.error))

    @cached_property
    def _parts(self) -> tuple[Floats, Floats, Floats]:
        """The variance that only units explain, that between runs, and the degrees of freedom of the second."""
        parts = np.array([spread.variance / spread.count for spread in self.spreads])
        freedoms = np.array([[spread.count - 1] for spread in self.spreads])
        welch = divide(parts.sum(axis=0) ** 2, (parts**2 / freedoms).sum(axis=0), 1)
        counted_twice = np.sum([spread.noise / spread.count for spread in self.spreads], axis=0)
        # Welch's rule alone trusts the system with more runs too much when the other has two.
        freedom = np.minimum(welch, 2 * freedoms.min())
        return np.maximum(self.error**2 - counted_twice, 0), parts.sum(axis=0), freedom

    def p(self, value: Floats) -> Floats:
        """Two-sided: the level at which the interval around ``value`` just reaches zero."""
        if not self.spreads:
            return two_sided_p(self.freedom, value / self.error)
        low, high = np.full(len(value), np.log(1e-100)), np.zeros(len(value))
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            excludes_zero = self.margin(np.exp(middle)) < abs(value)
            low, high = np.where(excludes_zero, low, middle), np.where(excludes_zero, middle, high)
        return np.where(np.isnan(self.margin(0.05) + value), np.nan, np.exp(high))

    def on_more_units(self, growth: float) -> "Uncertainty":
        """The expected uncertainty with ``growth`` times as many units. The variance due to seeds is unchanged."""
        spreads = [
            RunSpread(
                each.count, np.maximum(each.variance - each.noise * (1 - 1 / growth), 0), each.noise / growth
            )
            for each in self.spreads
        ]
        return Uncertainty(self.error / growth**0.5, (self.freedom + 1) * growth - 1, spreads)

    @property
    def none(self) -> Bools:
        """Whether neither units nor runs vary."""
        return np.asarray(self.margin(0.05) == 0) if self.spreads else np.asarray(self.error == 0)


def lent_to_single_run(spread: RunSpread) -> RunSpread:
    """The spread for a difference whose other side is a single run, assumed to vary like these runs."""
    factor = spread.count + 1
    return RunSpread(spread.count, factor * spread.variance, factor * spread.noise)
