"""What a metric is: a few numbers for each row, and a function from their totals to the score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from mpc_eval.support.arrays import Array, Bools, Floats, Ints, divide
from mpc_eval.text.ragged import Ragged

if TYPE_CHECKING:
    from mpc_eval.metrics.block import Block

MIN_UNITS = 10


@dataclass(frozen=True)
class Statistics:
    counted: Bools
    """The rows that have what the metric needs."""
    values: Array
    """[column, row]; zero in rows that are not counted."""
    types: Ragged | None = None
    """Each row's n-grams. The totals then end with the number of distinct ones, which is not a sum."""
    answered: bool = True
    """False where the gold side is there but the system predicts nothing of the kind."""

    @staticmethod
    def of(counted: Bools, *columns: Array) -> "Statistics":
        values = np.stack(columns)
        if values.dtype == np.int64:
            values = values.astype(np.int32)
        return Statistics(counted, values if counted.all() else np.where(counted, values, 0))

    @staticmethod
    def concatenate(parts: Sequence["Statistics | None"], sizes: Sequence[int]) -> "Statistics | None":
        """Join blocks, None standing for one in which no row counts. Later blocks may have more columns."""
        present = [part for part in parts if part is not None]
        if not any(part.answered for part in present) or not any(part.counted.any() for part in present):
            return None
        shape = (max(len(part.values) for part in present), sum(sizes))
        counted, values = np.zeros(shape[1], bool), np.zeros(shape, present[0].values.dtype)
        for part, end, size in zip(parts, np.cumsum(sizes).tolist(), sizes, strict=True):
            if part is not None:
                counted[end - size : end] = part.counted
                values[: len(part.values), end - size : end] = part.values
        types = [part.types for part in present if part.types is not None]
        return Statistics(counted, values, Ragged.concatenate(types) if types else None)

    def take(self, rows: Ints) -> "Statistics":
        types = None if self.types is None else self.types.take(rows)
        return replace(self, counted=self.counted[rows], values=self.values[:, rows], types=types)


def mean(totals: Floats) -> Floats:
    rows, total = totals
    return divide(total, rows, np.nan)


def percentage(totals: Floats) -> Floats:
    _, part, whole = totals
    return 100 * divide(part, whole, np.nan)


@dataclass(frozen=True)
class Basis:
    """What a metric measures against, beside the references. Two systems compare only if they agree on it."""

    name: str
    fingerprints: Callable[["Block"], Array | None]
    """A whole number for each row that is the same in any run, and 0 where the row has nothing."""

    def statistics(self, block: "Block") -> Statistics | None:
        found = self.fingerprints(block)
        return None if found is None else Statistics(found != 0, found.astype(np.uint32)[None])


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    definition: str
    needs: str
    statistics: Callable[["Block"], Statistics | None]
    """None if no row of the block has what it needs."""
    score: Callable[[Floats], Floats] = mean
    """From totals [1 + columns, any], the first being the number of counted rows, to scores [any]."""
    default: bool = False
    direction: Literal[1, -1] = 1
    """Whether higher or lower is better."""
    neutral: bool = False
    """Whether it only describes a system, so that tests say higher or lower, not better or worse."""
    gated: bool = True
    """Whether a gate checks it without being told to."""
    lowest: float = 0
    bounded: bool = True
    """Whether it cannot exceed 100."""
    fewest_units: int = MIN_UNITS
    """Below this, intervals on real outputs covered too seldom; see ``benchmarks/calibration.py``."""
    evidence: int = 0
    """The column that holds the rarest event. An interval needs enough units in which it is not zero."""
    basis: Basis | None = None
    row_score: Callable[[Floats], Floats] | None = None
    """The score of one row, where that differs from ``score``."""
    finish: Callable[[Statistics], Statistics] | None = None
    """A step on the statistics of a whole system."""
    explain: Callable[[Floats], str] = lambda _: "there is nothing to count"
    """Why the score of these totals is undefined."""
