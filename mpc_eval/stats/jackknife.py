"""The jackknife: a score, and its change when each unit is left out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mpc_eval.metrics.base import Statistics
from mpc_eval.metrics.distinct import Entropy
from mpc_eval.metrics.formula import Formula
from mpc_eval.stats.frequencies import concentration
from mpc_eval.stats.partition import Partition
from mpc_eval.support.arrays import Array, Bools, Floats, Ints, divide
from mpc_eval.support.kernels import kernel
from mpc_eval.text.ragged import Ragged

_CHUNK_NUMBERS = 1 << 16  # leaving units out in pieces of this size keeps the work in the CPU's cache


@dataclass(frozen=True)
class RunSpread:
    """How the scores of a system's runs vary, in each group."""

    count: int
    variance: Floats
    noise: Floats
    """The part of the variance that is due to the finite number of units, and is also in the jackknife error."""


@dataclass(frozen=True)
class Jackknife:
    """Arrays have one value for each group, except ``shift`` and ``active``, which have one for each cell."""

    partition: Partition
    value: Floats
    totals: Floats
    rows: Floats
    """The number of rows that count."""
    shift: Floats
    """The score without this cell, minus the full score."""
    active: Bools
    """Whether the cell has a row that counts."""
    evidence: Floats
    """The number of cells with at least one of the metric's rarest event."""
    spread: RunSpread | None = None
    """For the mean of several runs."""

    def minus(self, other: "Jackknife") -> "Jackknife":
        with np.errstate(invalid="ignore"):
            value, shift = self.value - other.value, self.shift - other.shift
        evidence = self.evidence + other.evidence
        active = self.active | other.active
        return Jackknife(self.partition, value, self.totals, self.rows, shift, active, evidence)

    @cached_property
    def units(self) -> Floats:
        return self.partition.by_group(self.active)

    @cached_property
    def deviations(self) -> Floats:
        centre = divide(self.partition.by_group(self.shift), self.units)
        return np.asarray((self.shift - self.partition.spread(centre)) * self.active)

    def error(self) -> Floats:
        """The standard error; NaN with fewer than two units."""
        units = self.units
        with np.errstate(over="ignore", invalid="ignore"):
            variance = self.partition.by_group(self.deviations**2) * divide(units - 1, units)
        return np.where((units > 1) & np.isfinite(variance), np.sqrt(abs(variance)), np.nan)


def jackknife(formula: Formula, statistics: Statistics, partition: Partition) -> Jackknife:
    parts = [partition.by_cell(statistics.counted[None]), partition.by_cell(statistics.values)]
    sums: list[Array] = [partition.by_group(part) for part in parts]
    if statistics.types is not None:
        pooled, lost_with_cell = _pooled_total(formula, statistics.types, partition)
        parts.append(lost_with_cell[None])
        sums.append(pooled[None])
    totals = np.concatenate(sums)
    shift, step = np.empty(partition.n_cells), _CHUNK_NUMBERS // len(totals)
    with np.errstate(over="ignore", invalid="ignore"):
        value = formula.score(totals)
        for start in range(0, partition.n_cells, step):
            cells = slice(start, start + step)
            rest = np.concatenate([part[:, cells] for part in parts], dtype=np.float64)
            np.subtract(partition.spread(totals, cells), rest, out=rest)
            shift[cells] = formula.score(rest) - partition.spread(value, cells)
    active = parts[0][0] > 0
    shift[~active] = 0
    if formula.evidence is None:
        evidence = partition.by_group(active)
    else:
        evidence = partition.by_group(parts[1][formula.evidence] != 0)
    return Jackknife(partition, value, totals, totals[0], shift, active, evidence)


def row_scores(formula: Formula, statistics: Statistics) -> Floats:
    """Each row's score taken alone, NaN where the row does not count."""
    parts: list[Array] = [statistics.counted[None], statistics.values]
    if statistics.types is not None:
        each_alone = Partition.of(
            len(statistics.types), None, np.arange(len(statistics.types)), len(statistics.types)
        )
        parts.append(_pooled_total(formula, statistics.types, each_alone)[0][None])
    with np.errstate(over="ignore", invalid="ignore"):
        scores = (formula.row_score or formula.score)(np.concatenate(parts, dtype=np.float64))
    return np.where(statistics.counted & np.isfinite(scores), scores, np.nan)


def _pooled_total(formula: Formula, types: Ragged, partition: Partition) -> tuple[Array, Array]:
    """The total that is not a sum over rows: its value in each group, and its loss when each cell is left out."""
    return concentration(types, partition) if isinstance(formula, Entropy) else _count_types(types, partition)


def _count_types(types: Ragged, partition: Partition) -> tuple[Ints, Ints]:
    """The distinct n-grams of each group, and those that each cell alone has in its group."""
    cells = partition.cells_of(np.arange(len(types)))
    groups = np.zeros(len(types), np.int64)
    if partition.group_of_cell is not None:
        groups[:] = partition.group_of_cell[cells]
    distinct, private = np.zeros(partition.n_groups, np.int64), np.zeros(partition.n_cells, np.int64)
    seen = np.full((int(types.values.max(initial=0)) + 1, 2), -1, np.int32)
    _tally(
        types.values, types.offsets, np.argsort(groups, kind="stable"), groups, cells, seen, distinct, private
    )
    return distinct, private


@kernel
def _tally(
    values: Ints,
    offsets: Ints,
    order: Ints,
    groups: Ints,
    cells: Ints,
    seen: Ints,
    distinct: Ints,
    private: Ints,
) -> None:
    """``order`` lists rows group by group; ``seen`` holds each n-gram's last group, and its only cell or -1."""
    for row in order:
        for position in range(offsets[row], offsets[row + 1]):
            ngram = values[position]
            if seen[ngram, 0] != groups[row]:
                seen[ngram, 0], seen[ngram, 1] = groups[row], cells[row]
                distinct[groups[row]] += 1
                private[cells[row]] += 1
            elif seen[ngram, 1] >= 0 and seen[ngram, 1] != cells[row]:
                private[seen[ngram, 1]] -= 1
                seen[ngram, 1] = -1
