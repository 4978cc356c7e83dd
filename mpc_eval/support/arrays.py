"""Array types, and the few array idioms that every layer needs."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.signedinteger[Any]]

H = TypeVar("H", bound=Hashable)


def offsets_of(lengths: ArrayLike) -> Ints:
    """The start of each run when runs of these lengths are concatenated, and the end of the last."""
    lengths = np.asarray(lengths, dtype=np.int64)
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def run_sums(hashes: Array, offsets: Ints) -> Array:
    """The sum of each run of 64-bit hashes, modulo 2^64, so that their order does not matter."""
    running = np.zeros(len(hashes) + 1, np.uint64)
    np.cumsum(hashes, out=running[1:])
    return np.diff(running[offsets])


def divide(top: ArrayLike, bottom: ArrayLike, otherwise: float = 0.0) -> Floats:
    """A quotient with a stated value for a zero denominator."""
    if np.count_nonzero(bottom) == np.size(bottom):  # the usual case, and several times faster
        return np.asarray(np.divide(top, bottom), np.float64, order="C")
    out = np.full(np.broadcast(top, bottom).shape, otherwise, np.float64)
    np.divide(top, bottom, out=out, where=np.not_equal(bottom, 0))
    return out


class Codes(Generic[H]):
    """Integer codes for values, in order of first appearance. None is -1."""

    def __init__(self) -> None:
        self._codes: dict[H | None, int] = {None: -1}

    def __len__(self) -> int:
        return len(self._codes) - 1

    def encode(self, values: Sequence[H | None]) -> Ints:
        self.add(dict.fromkeys(values))
        return np.fromiter(map(self._codes.__getitem__, values), np.int32, len(values))

    def add(self, values: Iterable[H | None]) -> None:
        for value in values:
            self._codes.setdefault(value, len(self._codes) - 1)

    def values(self) -> list[H]:
        return [value for value in self._codes if value is not None]


class Growing:
    """An array that is appended to in amortised constant time."""

    def __init__(self, start: Array) -> None:
        self._buffer = self.array = start

    def grow(self, count: int) -> Array:
        """Append ``count`` zeros, and return a view of them."""
        size, end = len(self.array), len(self.array) + count
        if end > len(self._buffer):
            self._buffer = np.zeros((2 * end, *self.array.shape[1:]), self.array.dtype)
            self._buffer[:size] = self.array
        self.array = self._buffer[:end]
        return self.array[size:]

    def extend(self, items: Array) -> None:
        self.grow(len(items))[:] = items
