"""Finding the dialogues of a test set that has no dialogue ids, from the overlap of its contexts.

Row B continues row A if B's context contains the point at which A ends: A's last two lines, or its last line
and its reference. Such a point links rows only if all the contexts that contain it continue in the same way.
A greeting or a system prompt is followed by different conversations, so it links none.

The work is a few passes and sorts over the lines' hashes. No two rows are compared with each other.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import numpy as np

from mpc_eval.data.records import Records
from mpc_eval.support.arrays import Array, Bools, Ints, offsets_of, run_sums
from mpc_eval.support.errors import InputError
from mpc_eval.support.kernels import kernel

_TURN_SEPARATORS = ("|||", "__eou__", "</s>", "[SEP]", "<|endoftext|>")
_SAMPLED_ROWS = 5
_DISTINCTIVE_LENGTH = 20  # in characters; a shorter line identifies nothing without the line before it
_MIN_TEMPLATE_CONTEXTS = 4  # a line that ends this many different contexts may be part of a prompt template
_MAX_TEMPLATE_LINES = 20


class _Lines(NamedTuple):
    """The lines of one text for each row, as hashes."""

    hashes: Array
    distinctive: Bools
    counts: Ints

    @staticmethod
    def of(texts: list[str], counts: Ints) -> "_Lines":
        """Row i has the next ``counts[i]`` texts. Most texts are one line, and need no splitting."""
        if "\n" in "".join(texts) or "" in texts:
            parts = list(map(_split, texts))
            counts = np.diff(offsets_of(list(map(len, parts)))[offsets_of(counts)])
            texts = list(chain.from_iterable(parts))
        hashes = np.fromiter(map(hash, map(str.strip, texts)), np.int64, len(texts)).view(np.uint64)
        return _Lines(
            hashes, np.fromiter(map(len, texts), np.int64, len(texts)) >= _DISTINCTIVE_LENGTH, counts
        )

    def first(self) -> "_Lines":
        """Only the first line of each row."""
        lines = offsets_of(self.counts)[:-1][self.counts > 0]
        return _Lines(self.hashes[lines], self.distinctive[lines], np.minimum(self.counts, 1))

    @staticmethod
    def concatenate(blocks: Sequence["_Lines"]) -> "_Lines":
        return _Lines(*map(np.concatenate, zip(*blocks, strict=True)))


class OverlapFinder:
    """Collects the blocks of one system. ``groups`` then numbers the dialogue of each row."""

    def __init__(self) -> None:
        self._rows = 0
        self._positions: list[Ints] = []
        self._contexts: list[_Lines] = []
        self._references: list[_Lines] = []

    def add(self, records: Records) -> None:
        start, self._rows = self._rows, self._rows + records.size
        if not records.part_with("context") or _has_dialogue_ids(records):
            return
        with suppress(InputError):  # a field that no metric reads may hold anything
            if _may_overlap(records):
                self._contexts.append(_context_lines(records))
                self._references.append(_reference_openings(records))
                self._positions.append(np.arange(start, self._rows))

    def groups(self) -> Ints | None:
        """None if no contexts overlap."""
        if not self._contexts:
            return None
        rows, others = _links(_Lines.concatenate(self._contexts), _Lines.concatenate(self._references))
        positions = np.concatenate(self._positions)
        return connected_rows(self._rows, positions[rows], positions[others]) if len(rows) else None


def _has_dialogue_ids(records: Records) -> bool:
    return bool(records.part_with("dialogue_id")) and records.dialogue_ids.count(None) < records.size


def _split(text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.split("\n"))))


def _context_lines(records: Records) -> _Lines:
    contexts = [turns or () for turns in records.contexts]
    texts, counts = [turn.text for turns in contexts for turn in turns], np.array(list(map(len, contexts)))
    if counts.max() == 1:  # each conversation may be flattened into one text
        for separator in _TURN_SEPARATORS:
            texts = [text.replace(separator, "\n") for text in texts]
    return _Lines.of(texts, counts)


def _reference_openings(records: Records) -> _Lines:
    """The first line of each row's references."""
    return _Lines.of(records.references, np.diff(records.reference_offsets)).first()


def _may_overlap(records: Records) -> bool:
    """Decoding contexts is slow, so a sample decides. Single lines overlap only if most are rows' references."""
    sample = records.take(range(records.size - 1, -1, -records.size // _SAMPLED_ROWS)).contexts
    texts = ["\n".join(turn.text for turn in turns or ()) for turns in sample]
    if any(separator in text for text in texts for separator in ("\n", *_TURN_SEPARATORS)):
        return True
    return 2 * len(set(texts).intersection(records.references)) > len(texts)


def _pair(first: Array, second: Array) -> Array:
    return np.asarray(first * np.uint64(0x9E3779B97F4A7C15) + second)


def _links(contexts: _Lines, references: _Lines) -> tuple[Ints, Ints]:
    """Pairs of rows that belong to one dialogue."""
    hashes, offsets = contexts.hashes, offsets_of(contexts.counts)
    if not len(hashes):
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    whole = run_sums(hashes, offsets)
    ends = _ends_before_template(hashes, offsets, whole)
    previous = np.roll(hashes, 1)
    previous[offsets[:-1][contexts.counts > 0]] = 0  # so the first line of a context is a point by itself
    points = _pair(previous, hashes)
    rows, end_points, is_reference = _end_points(contexts, references, points, ends)
    distinct, end_points = np.unique(end_points, return_inverse=True)

    # Every place at which a context contains an end point.
    owners = np.repeat(np.arange(len(whole)), contexts.counts)
    found = np.searchsorted(distinct, points).clip(max=len(distinct) - 1)
    places = np.flatnonzero((distinct[found] == points) & (np.arange(len(points)) < ends[owners]))
    found, owners = found[places], owners[places]
    following = ends[owners] - 1 - places

    # All contexts continue in the same way if each one ends on a line of the longest continuation.
    longest = np.full(len(distinct), -1)
    np.maximum.at(longest, found, following * len(places) + np.arange(len(places)))
    exists, longest = longest >= 0, longest % len(places)
    disagrees = hashes[places[longest[found]] + following] != hashes[places + following]
    linking = exists & (np.bincount(found[disagrees], minlength=len(distinct)) == 0)

    # Identical contexts alone are no sign of a dialogue: many dialogues open with the same words.
    anchors = owners[longest]
    continued = np.zeros(len(distinct), bool)
    continued[end_points[is_reference | (whole[rows] != whole[anchors[end_points]])]] = True
    members, point_of_member = np.concatenate([rows, owners]), np.concatenate([end_points, found])
    linked = (linking & continued)[point_of_member] & (members != anchors[point_of_member])
    return members[linked], anchors[point_of_member[linked]]


def _end_points(contexts: _Lines, references: _Lines, points: Array, ends: Ints) -> tuple[Ints, Array, Bools]:
    """Each point at which a row ends: the row, the point's hash, and whether it includes the reference."""
    rows = np.flatnonzero(contexts.counts)
    last = ends[rows] - 1
    alone = contexts.distinctive[last]
    found = [(rows, points[last]), (rows[alone], contexts.hashes[last[alone]])]
    without_reference = len(rows) + int(alone.sum())
    rows = np.flatnonzero(references.counts)
    _, replies, copies = np.unique(references.hashes, return_inverse=True, return_counts=True)
    # Contexts of one line share no pair of lines, so a short reference also counts there if no other row has it.
    alone = references.distinctive | ((contexts.counts[rows] == 1) & (copies[replies] == 1))
    found.append((rows[alone], references.hashes[alone]))
    with_context = contexts.counts[rows] > 0
    rows, replies = rows[with_context], references.hashes[with_context]
    for each in (ends, np.cumsum(contexts.counts)):  # what looked like a template may be a common reply
        found.append((rows, _pair(contexts.hashes[each[rows] - 1], replies)))
    rows, hashes = map(np.concatenate, zip(*found, strict=True))
    return rows, hashes, np.arange(len(rows)) >= without_reference


def _ends_before_template(hashes: Array, offsets: Ints, whole: Array) -> Ints:
    """Where each context ends without closing lines that many contexts share, such as ``Assistant:``."""
    ends, rows = offsets[1:].copy(), np.arange(len(whole))
    is_first_copy = np.zeros(len(whole), bool)
    is_first_copy[np.unique(whole, return_index=True)[1]] = True
    for _ in range(_MAX_TEMPLATE_LINES):
        rows = rows[ends[rows] - offsets[rows] > 1]
        lines = np.unique(hashes[ends[rows] - 1], return_inverse=True)[1]
        rows = rows[np.bincount(lines, is_first_copy[rows])[lines] >= _MIN_TEMPLATE_CONTEXTS]
        if not len(rows):
            break
        ends[rows] -= 1
    return ends


def connected_rows(size: int, rows: Ints, others: Ints) -> Ints:
    """A number for each row, which is the same for rows that are linked directly or through other rows."""
    roots = np.arange(size)
    _unite(roots, rows.astype(np.int64), others.astype(np.int64))
    return np.unique(roots, return_inverse=True)[1]


@kernel
def _unite(parents: Ints, rows: Ints, others: Ints) -> None:
    """Union-find with path halving. A row's parent is never a later row, so one last pass finds all roots."""
    for link in range(len(rows)):
        first, second = rows[link], others[link]
        while first != second:
            first, second = max(first, second), min(first, second)
            if parents[first] == first:
                parents[first] = second
            parents[first] = parents[parents[first]]
            first = parents[first]
    for row in range(len(parents)):
        parents[row] = parents[parents[row]]
