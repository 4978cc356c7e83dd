"""Many short sequences of integers in one flat array."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from mpc_eval.support.arrays import Bools, Growing, Ints, offsets_of
from mpc_eval.support.kernels import kernel


@dataclass(frozen=True)
class Ragged:
    """Sequence i is ``values[offsets[i]:offsets[i + 1]]``; values are int32, offsets int64."""

    values: Ints
    offsets: Ints

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @staticmethod
    def each(indices: Ints) -> "Ragged":
        """One sequence for each index, which is empty for -1."""
        return Ragged(indices[indices >= 0].astype(np.int32), offsets_of(indices >= 0))

    @staticmethod
    def of_lists(rows: Sequence[Sequence[str]], encode: Callable[[list[str]], Ints]) -> "Ragged":
        return Ragged(encode(list(chain.from_iterable(rows))), offsets_of(list(map(len, rows))))

    @staticmethod
    def concatenate(parts: Sequence["Ragged"]) -> "Ragged":
        lengths = np.concatenate([np.diff(part.offsets) for part in parts])
        return Ragged(np.concatenate([part.values for part in parts]), offsets_of(lengths))

    def owners(self) -> Ints:
        """The sequence that each value is in."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    def expand(self, table: "Ragged") -> "Ragged":
        """Replace each value v by the table's sequence v."""
        out = np.empty(_expanded_size(self.values, table.offsets) + 2, np.int32)
        bounds = np.zeros(len(self.offsets), np.int64)
        _expand(self.values, self.offsets, table.values, table.offsets, out, bounds)
        return Ragged(out[: bounds[-1]], bounds)

    def take(self, indices: Ints) -> "Ragged":
        return Ragged.each(indices).expand(self)

    def filter(self, keep: Bools) -> "Ragged":
        return Ragged(self.values[keep], offsets_of(keep)[self.offsets])

    def distinct(self) -> "Ragged":
        """Each sequence without its repeats."""
        out, bounds = np.empty(len(self.values), np.int32), np.zeros(len(self.offsets), np.int64)
        _distinct(self.values, self.offsets, np.zeros(self.values.max(initial=0) + 1, np.int32), out, bounds)
        return Ragged(out[: bounds[-1]], bounds)


class GrowingRagged:
    """A table for ``Ragged.expand`` that gains sequences as a vocabulary gains words."""

    def __init__(self) -> None:
        self._values, self._offsets = Growing(np.zeros(0, np.int32)), Growing(np.zeros(1, np.int64))

    def extend(self, more: Ragged) -> None:
        self._offsets.extend(more.offsets[1:] + len(self._values.array))
        self._values.extend(more.values)

    def view(self) -> Ragged:
        return Ragged(self._values.array, self._offsets.array)


@kernel
def _expanded_size(values: Ints, starts: Ints) -> int:
    size = 0
    for value in values:
        size += starts[np.uint32(value) + np.uint64(1)] - starts[np.uint32(value)]
    return size


@kernel
def _expand(values: Ints, offsets: Ints, table: Ints, starts: Ints, out: Ints, bounds: Ints) -> None:
    """Most sequences of a table hold one or two values. Always copying two avoids a mispredicted branch."""
    one, two, size, last = np.uint64(1), np.uint64(2), np.uint64(0), np.uint64(len(table) - 1)
    for row in range(len(offsets) - 1 if len(table) else 0):
        for value in values[offsets[row] : offsets[row + 1]]:
            start, end = np.uint64(starts[np.uint32(value)]), np.uint64(starts[np.uint32(value) + one])
            out[size], out[size + one] = table[min(start, last)], table[min(start + one, last)]
            for index in range(start + two, end):
                out[size + index - start] = table[index]
            size += end - start
        bounds[row + 1] = size


@kernel
def _distinct(values: Ints, offsets: Ints, last_seen: Ints, out: Ints, bounds: Ints) -> None:
    size = 0
    for row in range(1, len(offsets)):
        for position in range(offsets[row - 1], offsets[row]):
            out[size] = values[position]
            size += last_seen[values[position]] != row
            last_seen[values[position]] = row
        bounds[row] = size
