"""The paired bootstrap and the permutation test.

A resample is a weight for each unit, so the totals of all metrics and systems under a batch of resamples are
one matrix product. No resample is scored in Python, and memory does not grow with their number.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mpc_eval.metrics.base import Statistics
from mpc_eval.metrics.distinct import Entropy
from mpc_eval.metrics.formula import Formula
from mpc_eval.stats.frequencies import SwappedFrequencies
from mpc_eval.stats.partition import Partition
from mpc_eval.stats.swapped_types import SwappedTypes
from mpc_eval.support.arrays import Array, Floats, Ints
from mpc_eval.support.kernels import kernel

_BATCH_WEIGHTS, _MAX_WEIGHTS = 1 << 23, 1 << 27
_TILE_WEIGHTS = 1 << 17


@dataclass(frozen=True)
class Contrast:
    """Two systems' statistics for one metric on the same rows, with their observed difference."""

    formula: Formula
    baseline: Statistics
    system: Statistics
    difference: float
    error: float
    deviations: Floats
    """The jackknife's, for each unit."""


class _Columns:
    """The per-unit numbers whose weighted sums are wanted. A system's are kept once, however often it is compared."""

    def __init__(self, partition: Partition) -> None:
        self._partition = partition
        self._parts: list[Array] = []
        self._known: dict[int, slice] = {}

    def add(self, columns: Array) -> slice:
        start = sum(map(len, self._parts))
        self._parts.append(columns)
        return slice(start, start + len(columns))

    def of(self, statistics: Statistics) -> slice:
        if id(statistics) not in self._known:
            first = self.add(self._partition.by_cell(statistics.counted[None]))
            self._known[id(statistics)] = slice(
                first.start, self.add(self._partition.by_cell(statistics.values)).stop
            )
        return self._known[id(statistics)]

    def table(self) -> Floats:
        return np.concatenate(self._parts, dtype=np.float64)


def _batches(resamples: int, units: int, advance: Callable[[float], None]) -> Iterator[int]:
    """Their size depends on the units alone, so that a seed gives a metric one p whatever else is tested."""
    size = min(max(_BATCH_WEIGHTS // units, 512), max(_MAX_WEIGHTS // units, 64), 10_000)
    for start in range(0, resamples, size):
        yield min(size, resamples - start)
        advance(units * min(size, resamples - start))


def _weighted_sums(table: Floats, resamples: int, weights: Callable[[slice], Array]) -> Floats:
    """[column, unit] times [unit, resample]. ``weights`` gives those of some units, a tile that fits the cache."""
    sums, step = np.zeros((len(table), resamples)), max(_TILE_WEIGHTS // resamples, 64)
    for start in range(0, table.shape[1], step):
        units = slice(start, start + step)
        sums += table[:, units] @ weights(units).astype(np.float64)
    return sums


def _coins(bits: Array, resamples: int, units: slice) -> Array:
    octets = bits[units].astype("<u8", copy=False).view(np.uint8)
    return np.unpackbits(octets, axis=1, count=resamples, bitorder="little")


def _p_value(extreme: int, resamples: int) -> float:
    """The observed data counts as one more resample, so p is never 0."""
    return (extreme + 1) / (resamples + 1)


def _at_least(resampled: Floats, observed: float) -> int:
    """Ties count, and so does a resample whose score is undefined."""
    return int(np.count_nonzero(~(abs(resampled) < abs(observed) * (1 - 1e-9) - 1e-12)))


def permutation(
    contrasts: Sequence[Contrast],
    partition: Partition,
    resamples: int,
    seed: int,
    advance: Callable[[float], None] = lambda _: None,
) -> list[float]:
    """Two-sided p-values. In each resample, each unit's two outputs are swapped with probability 0.5."""
    columns, random = _Columns(partition), np.random.default_rng(seed)
    places = [(columns.of(contrast.baseline), columns.of(contrast.system)) for contrast in contrasts]
    types = [_swapped(contrast, partition) for contrast in contrasts]
    table, extreme = columns.table(), [0] * len(contrasts)
    totals = table.sum(axis=1, keepdims=True)
    for size in _batches(resamples, partition.n_cells, advance):
        bits = random.integers(0, 1 << 64, (partition.n_cells, -(-size // 64)), np.uint64)
        swapped = _weighted_sums(table, size, partial(_coins, bits, size))
        kept = totals - swapped
        for index, (contrast, (a, b), distinct) in enumerate(zip(contrasts, places, types, strict=True)):
            sides = [_add(kept[a], swapped[b]), _add(kept[b], swapped[a])]
            if distinct is not None:
                sides = [np.vstack(pair) for pair in zip(sides, distinct.counts(bits)[:, :size], strict=True)]
            with np.errstate(all="ignore"):
                differences = contrast.formula.score(sides[1]) - contrast.formula.score(sides[0])
            extreme[index] += _at_least(differences, contrast.difference)
    return [_p_value(count, resamples) for count in extreme]


def _swapped(contrast: Contrast, partition: Partition) -> SwappedTypes | SwappedFrequencies | None:
    """For the total that is not a sum over rows, if the metric has one."""
    kind = SwappedFrequencies if isinstance(contrast.formula, Entropy) else SwappedTypes
    return kind.of(contrast.baseline, contrast.system, partition)


def _add(a: Floats, b: Floats) -> Floats:
    """A system that was read later may have columns for labels that an earlier one does not have."""
    short, long = sorted((a, b), key=len)
    total = long.copy()
    total[: len(short)] += short
    return total


def bootstrap(
    contrasts: Sequence[Contrast],
    partition: Partition,
    resamples: int,
    seed: int,
    advance: Callable[[float], None] = lambda _: None,
) -> list[tuple[float, float]]:
    """Two-sided p and the half-width of the 95% interval, by the symmetric bootstrap-t.

    A resample's error comes from the jackknife deviations of the units that it drew.
    """
    columns, random, units = _Columns(partition), np.random.default_rng(seed), partition.n_cells
    places = [
        (
            columns.of(each.baseline),
            columns.of(each.system),
            columns.add(each.deviations ** np.array([[1], [2]])),
        )
        for each in contrasts
    ]
    table = columns.table()
    studentised: list[list[Floats]] = [[] for _ in contrasts]
    for size in _batches(resamples, units, advance):
        weights, step = np.zeros((size, units), np.uint8), max(_TILE_WEIGHTS // units, 1)
        for start in range(0, size, step):
            rows = weights[start : start + step]
            _tally(random.integers(0, units, rows.shape, np.uint32), rows)
        sums = _weighted_sums(table, size, weights.T.__getitem__)
        for contrast, (a, b, moments), found in zip(contrasts, places, studentised, strict=True):
            with np.errstate(all="ignore"):
                first, second = sums[moments]
                error = contrast.error * np.sqrt((second - first**2 / units) / table[moments][1].sum())
                difference = contrast.formula.score(sums[b]) - contrast.formula.score(sums[a])
                found.append(np.nan_to_num(abs(difference - contrast.difference) / error, nan=np.inf))
    results = []
    for contrast, found in zip(contrasts, studentised, strict=True):
        t = np.concatenate(found)
        critical = float(np.quantile(t, 0.95, method="higher"))
        p = _p_value(_at_least(t, contrast.difference / contrast.error), resamples)
        results.append((p, critical * contrast.error if critical < 1e6 else np.nan))
    return results


@kernel
def _tally(draws: Ints, weights: Array) -> None:
    for resample in range(len(draws)):
        for unit in draws[resample]:
            weights[resample, unit] += 1
