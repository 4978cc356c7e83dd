"""The sum of c log c over the counts c of n-grams, from which their entropy follows.

It is not a sum over rows, so this module computes how it changes when a unit is left out or units are swapped.
"""

from dataclasses import dataclass

import numpy as np

from mpc_eval.metrics.base import Statistics
from mpc_eval.stats.partition import Partition
from mpc_eval.support.arrays import Array, Floats, Ints, offsets_of
from mpc_eval.support.kernels import kernel
from mpc_eval.text.ragged import Ragged


def _c_log_c(counts: Array) -> Floats:
    return np.asarray(counts * np.log(np.maximum(counts, 1)))


def concentration(types: Ragged, partition: Partition) -> tuple[Floats, Floats]:
    """The sum in each group, and how much it falls when each cell is left out."""
    repeated = np.bincount(types.values)[types.values] > 1  # most n-grams occur once, and add nothing
    keys = (
        types.values[repeated].astype(np.int64) * partition.n_cells
        + partition.cells_of(types.owners())[repeated]
    )
    keys, in_cell = np.unique(keys, return_counts=True)
    ngrams, cells = np.divmod(keys, partition.n_cells)
    groups = 0 if partition.group_of_cell is None else partition.group_of_cell[cells]
    keys, places = np.unique(ngrams * partition.n_groups + groups, return_inverse=True)
    in_group = np.bincount(places, in_cell)
    lost = _c_log_c(in_group[places]) - _c_log_c(in_group[places] - in_cell)
    sums = np.bincount(keys % partition.n_groups, _c_log_c(in_group), partition.n_groups)
    return sums.astype(np.float64), np.bincount(cells, lost, partition.n_cells).astype(np.float64)


@dataclass(frozen=True)
class SwappedFrequencies:
    """The sum on each side, after some units have changed sides."""

    uses: Ints
    """For each n-gram that occurs more than once, its uses, each as 2 * unit + side."""
    offsets: Ints

    @staticmethod
    def of(baseline: Statistics, system: Statistics, partition: Partition) -> "SwappedFrequencies":
        assert baseline.types is not None
        assert system.types is not None
        ngrams = np.concatenate([baseline.types.values, system.types.values])
        uses = np.concatenate(
            [
                2 * partition.cells_of(baseline.types.owners()),
                2 * partition.cells_of(system.types.owners()) + 1,
            ]
        )
        counts, order = np.bincount(ngrams), np.argsort(ngrams, kind="stable")
        return SwappedFrequencies(uses[order][counts[ngrams[order]] > 1], offsets_of(counts[counts > 1]))

    def counts(self, coins: Array) -> Floats:
        """[side, resample] for coins [unit, word] with one bit for each resample, where 1 swaps."""
        swaps = np.unpackbits(coins.astype("<u8", copy=False).view(np.uint8), axis=1, bitorder="little")
        sums = np.zeros((2, swaps.shape[1]))
        terms = _c_log_c(np.arange(np.diff(self.offsets).max(initial=0) + 1))
        _sum_terms(self.uses, self.offsets, swaps, terms, np.zeros(swaps.shape[1], np.int32), sums)
        return sums


@kernel
def _sum_terms(uses: Ints, offsets: Ints, swaps: Array, terms: Floats, on_second: Ints, sums: Floats) -> None:
    for ngram in range(len(offsets) - 1):
        on_second[:] = 0
        for use in uses[offsets[ngram] : offsets[ngram + 1]]:
            own = swaps[use >> 1]
            for resample in range(len(on_second)):
                on_second[resample] += own[resample] ^ (use & 1)
        for resample in range(len(on_second)):
            sums[0, resample] += terms[offsets[ngram + 1] - offsets[ngram] - on_second[resample]]
            sums[1, resample] += terms[on_second[resample]]
