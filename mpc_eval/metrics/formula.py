"""The formula from summed statistics to a score. It is all that intervals and tests need to know of a metric."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from mpc_eval.support.arrays import Floats, divide

MIN_UNITS = 10


def mean(totals: Floats) -> Floats:
    """The mean of the only column, over the counted rows."""
    rows, total = totals
    return divide(total, rows, np.nan)


def percentage(totals: Floats) -> Floats:
    """The first column's total, as a percentage of the second's."""
    _, part, whole = totals
    return 100 * divide(part, whole, np.nan)


@dataclass(frozen=True)
class Formula:
    """How totals become a score, and the range that the score lies in. By default a mean from 0 to 100.

    The range sets the scale of an interval: logit with two bounds, log with one, and linear with none.
    """

    score: Callable[[Floats], Floats] = mean
    """From totals [1 + columns, any], the first being the number of counted rows, to scores [any]."""
    lowest: float = 0
    highest: float = 100
    fewest_units: int = MIN_UNITS
    """With fewer, intervals had too low a coverage on real outputs; see ``benchmarks/experiments/calibration.py``."""
    evidence: int | None = 0
    """The column that holds the rarest event, if there is one. An interval needs enough units that have it."""
    evidence_sets_freedom: bool = False
    """Whether the score is a regression on the units with evidence alone, which then set the degrees of freedom."""
    row_score: Callable[[Floats], Floats] | None = None
    """The score of one row, where that differs from ``score``."""
    log_score: Callable[[Floats], Floats] | None = None
    """The score's logarithm, for one that is compared by ratio."""
    explain: Callable[[Floats], str] = lambda _: "there is nothing to count"
    """Why the score of these totals is undefined."""

    def freedom(self, units: Floats, evidence: Floats) -> Floats:
        """The maximum degrees of freedom of the standard error."""
        return evidence - 2 if self.evidence_sets_freedom else units - 1

    def tested(self) -> "Formula":
        """What two systems are compared on: the score, or its logarithm."""
        return replace(self, score=self.log_score) if self.log_score else self


PLAIN_MEAN = Formula(lowest=-inf, highest=inf, evidence=None)
"""The mean of numbers on an unknown scale."""
