"""How many distinct n-grams each side has after some units have changed sides."""

from dataclasses import dataclass

import numpy as np

from mpc_eval.arrays import Array, Ints, offsets_of
from mpc_eval.jit import kernel
from mpc_eval.metrics.base import Statistics
from mpc_eval.stats.partition import Partition

# An n-gram in this many units leaves a side with a chance of 2^-64, which is no chance.
_ALWAYS = 64


@dataclass(frozen=True)
class SwappedTypes:
    constant: int
    """The n-grams that both sides have under any swap."""
    uses: Ints
    """For each other n-gram, its units, each as 2 * unit + side."""
    offsets: Ints

    @staticmethod
    def of(baseline: Statistics, system: Statistics, partition: Partition) -> "SwappedTypes | None":
        if baseline.types is None or system.types is None:
            return None
        span, keys = 2 * partition.n_cells, []
        for side, types in enumerate((baseline.types, system.types)):
            units = types.owners() if partition.cell_of_row is None else partition.cell_of_row[types.owners()]
            keys.append(types.values.astype(np.int64) * span + 2 * units + side)
        ordered = np.sort(np.concatenate(keys))
        ngrams, uses = np.divmod(ordered[np.diff(ordered, prepend=-1) > 0], span)
        counts = np.bincount(ngrams)
        fixed = counts >= _ALWAYS
        in_both_outputs = (np.diff(ngrams) == 0) & (np.diff(uses // 2) == 0)
        fixed[ngrams[1:][in_both_outputs]] = True
        return SwappedTypes(int(fixed.sum()), uses[~fixed[ngrams]], offsets_of(counts[~fixed & (counts > 0)]))

    def counts(self, coins: Array) -> Ints:
        """[side, resample] for coins [unit, resample], where 1 swaps."""
        counts = np.full((2, coins.shape[1]), self.constant, np.int32)
        _count(self.uses, self.offsets, coins, np.empty((2, coins.shape[1]), np.uint8), counts)
        return counts


@kernel
def _count(uses: Ints, offsets: Ints, coins: Array, scratch: Array, counts: Ints) -> None:
    all_second, any_second, first, second = scratch[0], scratch[1], counts[0], counts[1]
    for ngram in range(len(offsets) - 1):
        for r in range(len(first)):
            all_second[r], any_second[r] = 1, 0
        for position in range(offsets[ngram], offsets[ngram + 1]):
            swaps, side = coins[uses[position] >> 1], np.uint8(uses[position] & 1)
            for r in range(len(first)):
                all_second[r] &= swaps[r] ^ side
                any_second[r] |= swaps[r] ^ side
        for r in range(len(first)):
            first[r] += 1 - all_second[r]
            second[r] += any_second[r]
