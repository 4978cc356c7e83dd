"""How many distinct n-grams each side has after some units have changed sides."""

from dataclasses import dataclass

import numpy as np

from mpc_eval.metrics.base import Statistics
from mpc_eval.stats.partition import Partition
from mpc_eval.support.arrays import Array, Ints, offsets_of
from mpc_eval.support.kernels import kernel

# An n-gram in this many units disappears from a side with probability 2^-64, which is negligible.
_ALWAYS = 64
_LOW_BITS = np.uint64(0x0101010101010101)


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
            units = partition.cells_of(types.owners())
            keys.append(types.values.astype(np.int64) * span + 2 * units + side)
        ordered = np.sort(np.concatenate(keys))
        ngrams, uses = np.divmod(ordered[np.diff(ordered, prepend=-1) > 0], span)
        counts = np.bincount(ngrams)
        fixed = counts >= _ALWAYS
        in_both_outputs = (np.diff(ngrams) == 0) & (np.diff(uses // 2) == 0)
        fixed[ngrams[1:][in_both_outputs]] = True
        return SwappedTypes(int(fixed.sum()), uses[~fixed[ngrams]], offsets_of(counts[~fixed & (counts > 0)]))

    def counts(self, coins: Array) -> Ints:
        """[side, resample] for coins [unit, word] with one bit for each resample, where 1 swaps."""
        counts = np.full((2, 64 * coins.shape[1]), self.constant, np.int32)
        _count(self.uses, self.offsets, coins, np.zeros((coins.shape[1], 16), np.uint64), counts)
        return counts


@kernel
def _count(uses: Ints, offsets: Ints, coins: Array, tallies: Array, counts: Ints) -> None:
    """Byte j of ``tallies[word, 8 * side + k]`` counts for the word's bit 8j + k. It is emptied before it overflows."""
    for start in range(0, len(offsets) - 1, 255):
        for ngram in range(start, min(start + 255, len(offsets) - 1)):
            for word in range(len(tallies)):
                first = second = np.uint64(0)
                for position in range(np.uint64(offsets[ngram]), np.uint64(offsets[ngram + 1])):
                    on_second = coins[np.uint64(uses[position] >> 1), word] ^ np.uint64(-(uses[position] & 1))
                    first, second = first | ~on_second, second | on_second
                for k in range(8):
                    tallies[word, k] += (first >> np.uint64(k)) & _LOW_BITS
                for k in range(8):
                    tallies[word, 8 + k] += (second >> np.uint64(k)) & _LOW_BITS
        for word in range(len(tallies)):
            for lane in range(16):
                for j in range(8):
                    counts[lane // 8, 64 * word + 8 * j + lane % 8] += np.uint8(
                        tallies[word, lane] >> np.uint64(8 * j)
                    )
                tallies[word, lane] = 0
