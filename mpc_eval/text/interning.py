"""Mapping words to consecutive integers, without a Python object for each word.

A word is identified by a 64-bit hash of its bytes. Among a million distinct words, the chance that any two
share a hash is 3 in 100 million.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mpc_eval.support.arrays import Array, Ints
from mpc_eval.support.kernels import kernel
from mpc_eval.text.ragged import Ragged

END = "\x1e"
"""Ends each text of a batch. It is white space to Python, so inside a text other white space can replace it."""

_END = ord(END)
_IN_WORD = np.array([chr(byte) not in f" \t\n\v\f\r{END}" for byte in range(256)], np.uint8)
# The signatures of saved results hold hashes of references, so the hash is part of their format.
_SEED = np.uint64(0x243F6A8885A308D3)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Words(NamedTuple):
    """A batch of texts, split at ASCII white space."""

    joined: str
    data: Array
    spans: Array
    """[word, start and end] in ``data``."""
    hashes: Array
    offsets: Ints

    def text_hashes(self) -> Array:
        """One hash for each text, which ignores how its words are spaced."""
        return fold(self.hashes, self.offsets)


def split_texts(texts: Sequence[str]) -> Words:
    words = split_batch(END.join([*texts, ""]))
    if len(words.offsets) != len(texts) + 1:
        return split_texts([text.replace(END, "\x1f") for text in texts])
    return words


def split_batch(joined: str) -> Words:
    """``joined`` is texts that are each closed by ``END``."""
    padded = np.frombuffer(joined.encode("utf-8", "surrogatepass") + bytes(8), np.uint8)
    data = padded[:-8]
    edges = np.empty(len(data) + 1, np.uint32)
    offsets = np.zeros(np.count_nonzero(data == _END) + 1, np.int64)
    _find_edges(data, edges, offsets)
    spans = edges[: 2 * offsets[-1]].reshape(-1, 2)
    hashes = np.empty(len(spans), np.uint64)
    _hash_words(padded, spans, hashes)
    return Words(joined, data, spans, hashes, offsets)


def fold(hashes: Array, offsets: Ints) -> Array:
    """One hash for each run of 64-bit numbers."""
    folded = np.empty(len(offsets) - 1, np.uint64)
    _fold(hashes, offsets, folded)
    return folded


class KeyTable:
    """Numbers 64-bit keys in order of first appearance."""

    def __init__(self) -> None:
        self._size = np.zeros(1, np.int64)
        self._slots = np.zeros((1 << 10, 2), np.uint64)  # the key, and its number plus one

    def __len__(self) -> int:
        return int(self._size[0])

    def intern(self, keys: Array) -> tuple[Ints, Ints]:
        """Each key's number, and the positions at which new keys first occur."""
        numbers, firsts = np.empty(len(keys), np.int32), np.empty(len(keys), np.int64)
        before, done = len(self), 0
        while (done := _intern(keys, done, self._slots, self._size, before, numbers, firsts)) < len(keys):
            old, self._slots = self._slots, np.zeros((4 * len(self._slots), 2), np.uint64)
            _rehash(old, self._slots)
        return numbers, firsts[: len(self) - before]


class Vocabulary:
    """Numbers for words, in order of first appearance."""

    def __init__(self) -> None:
        self._table = KeyTable()
        self.additions: list[str] = []
        """The words in order of their numbers, as one batch for each call that added words."""

    def __len__(self) -> int:
        return len(self._table)

    def encode(self, words: Words) -> Ragged:
        numbers, firsts = self._table.intern(words.hashes)
        if len(firsts):
            spelt = np.empty(len(words.data), np.uint8)
            size = _spell(words.data, words.spans, firsts, spelt)
            self.additions.append(spelt[:size].tobytes().decode("utf-8", "surrogatepass"))
        return Ragged(numbers, words.offsets)


@kernel
def _mix(state: np.uint64, value: np.uint64) -> np.uint64:
    state = (state ^ value) * _MULTIPLIER
    return (state << np.uint64(29)) | (state >> np.uint64(35))


@kernel
def _find_edges(data: Array, edges: Array, offsets: Ints) -> None:
    """Branch-free, since word boundaries are unpredictable: each slot is overwritten until a boundary occurs."""
    count = text = inside = np.uint64(0)
    for position in range(len(data)):
        byte = data[position]
        letter = np.uint64(_IN_WORD[byte])
        edges[count] = position
        count += letter ^ inside
        inside = letter
        if byte == _END:
            text += np.uint64(1)
            offsets[text] = count >> np.uint64(1)


@kernel
def _eight_bytes(data: Array, position: np.uint64) -> np.uint64:
    """Little-endian. This compiles to a single load."""
    value = np.uint64(0)
    for index in range(8):
        value |= np.uint64(data[position + np.uint64(index)]) << np.uint64(8 * index)
    return value


@kernel
def _hash_words(padded: Array, spans: Array, hashes: Array) -> None:
    for word in range(len(spans)):
        position, end = np.uint64(spans[word, 0]), np.uint64(spans[word, 1])
        state = _mix(_SEED, end - position)
        while end - position > np.uint64(8):
            state = _mix(_mix(state, _eight_bytes(padded, position)), _SEED)
            position += np.uint64(8)
        beyond = np.uint64(64) - np.uint64(8) * (end - position)
        hashes[word] = _mix(state, _eight_bytes(padded, position) << beyond >> beyond)


@kernel
def _fold(hashes: Array, offsets: Ints, folded: Array) -> None:
    for text in range(len(folded)):
        state = _SEED
        for position in range(offsets[text], offsets[text + 1]):
            state = _mix(state, hashes[position])
        folded[text] = _mix(state, _SEED)


@kernel
def _spell(data: Array, spans: Array, words: Ints, out: Array) -> int:
    size = 0
    for word in words:
        for position in range(spans[word, 0], spans[word, 1]):
            out[size] = data[position]
            size += 1
        out[size] = _END
        size += 1
    return size


@kernel
def _slot(slots: Array, key: np.uint64) -> np.uint64:
    """Linear probing: the key's slot, or the empty one where it belongs."""
    mask = np.uint64(len(slots) - 1)
    slot = ((key * _MULTIPLIER) >> np.uint64(32)) & mask
    while slots[slot, 0] != key and slots[slot, 1]:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _intern(
    keys: Array, start: int, slots: Array, size: Ints, before: int, numbers: Ints, firsts: Ints
) -> int:
    """Return the number of keys processed. It stops early when the table is half full."""
    for position in range(start, len(keys)):
        slot = _slot(slots, keys[position])
        if not slots[slot, 1]:
            if 2 * size[0] >= len(slots):
                return position
            firsts[size[0] - before] = position
            size[0] += 1
            slots[slot, 0], slots[slot, 1] = keys[position], size[0]
        numbers[position] = np.int64(slots[slot, 1]) - 1
    return len(keys)


@kernel
def _rehash(old: Array, new: Array) -> None:
    for index in range(len(old)):
        if old[index, 1]:
            slot = _slot(new, old[index, 0])
            new[slot, 0], new[slot, 1] = old[index, 0], old[index, 1]
