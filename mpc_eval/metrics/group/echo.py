"""Turns that mostly repeat one earlier turn.

A turn of at least eight words is an echo if at least half of its distinct word triples, and at least four, appear
in a single earlier turn of the conversation, by any speaker. Code and quotations in the later turn do not count.
In scripts without spaces, a Chinese character counts as two thirds of a word, and any other letter as a third.
"""

import numpy as np

from mpc_eval.metrics.block import Shared
from mpc_eval.metrics.group.transcripts import NO_TURN, PLACEHOLDER, Flags, Transcripts, own_words
from mpc_eval.support.arrays import Array, Bools, Growing, Ints
from mpc_eval.support.kernels import kernel
from mpc_eval.text.characters import space_out
from mpc_eval.text.interning import KeyTable
from mpc_eval.text.lexicon import Texts, new_words
from mpc_eval.text.ragged import Ragged
from mpc_eval.text.tokenisers import WORDS, Tokeniser

# A contraction is one word. Otherwise "I don't know" would be two triples.
_WORDS = Tokeniser("whole-words", lambda text: WORDS.split(text.replace("'", "").replace("’", "")))
_WORD = 3  # lengths are counted in thirds of a word
_SHORTEST_TURN = 8 * _WORD
_TRIPLE = 3 * _WORD
_FEWEST_TRIPLES = 4  # fewer are a common phrase
# Each triple is looked up in only this many of the latest turns that contain it, which keeps the time linear.
_LATEST_TURNS = 32
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class _TokenLengths:
    """The length of each token of the run's vocabulary, in thirds of a word."""

    def __init__(self, shared: Shared) -> None:
        self._vocabulary, self._batches_done = shared.lexicon.vocabulary(_WORDS), 0
        self._lengths = Growing(np.zeros(0, np.int8))

    def current(self) -> Ints:
        words = new_words(self._vocabulary, self._batches_done)
        self._batches_done = len(self._vocabulary.additions)
        self._lengths.extend(np.array(list(map(_length, words)), np.int8))
        return self._lengths.array


def _length(token: str) -> int:
    first = token[0]
    if first < "\u0e00" or space_out(2 * first) == 2 * first:
        return _WORD
    return 2 if first >= "\u3400" else 1


def find_echoes(transcripts: Transcripts) -> Flags:
    """``related`` is the turn that shares the most triples, and of several such turns the latest."""
    texts, shared = transcripts.texts, transcripts.shared
    written = shared.lexicon.tokenise(Texts(texts), _WORDS)
    sources = _sources(written, written, transcripts.targets, transcripts.starts, shared)
    # Finding quotations is slow, so only the turns that repeat something are examined again without them.
    edited = {turn: own_words(texts[turn]) for turn in np.flatnonzero(sources != NO_TURN).tolist()}
    if edited := {turn: text for turn, text in edited.items() if PLACEHOLDER in text}:
        turns = list(edited)
        places = np.full(len(texts), -1)
        places[turns] = np.arange(len(turns))
        own = shared.lexicon.tokenise(Texts(list(edited.values())), _WORDS).take(places)
        sources[turns] = _sources(own, written, places >= 0, transcripts.starts, shared)[turns]
    return Flags(transcripts.spoken.view(np.int8), (sources != NO_TURN).view(np.int8), sources)


def _sources(later: Ragged, earlier: Ragged, examined: Bools, starts: Ints, shared: Shared) -> Ints:
    """For each examined turn, as ``later`` has it, the position of the turn of ``earlier`` that it repeats."""
    lengths, table = shared.keep(_TokenLengths).current(), KeyTable()

    def triples(tokens: Ragged) -> tuple[Ragged, Ints]:
        keys, offsets = np.empty(len(tokens.values), np.uint64), np.zeros(len(tokens) + 1, np.int64)
        sizes = np.zeros(len(tokens), np.int64)
        _hash_triples(tokens.values, tokens.offsets, lengths, keys, offsets, sizes)
        return Ragged(table.intern(keys[: offsets[-1]])[0], offsets).distinct(), sizes

    queries, sizes = triples(later)
    indexed = queries if earlier is later else triples(earlier)[0]
    sources = np.full(len(later), NO_TURN, np.int32)
    _match(
        *(queries.values, queries.offsets, examined & (sizes >= _SHORTEST_TURN)),
        *(indexed.values, indexed.offsets, indexed.owners(), starts),
        np.full(len(table), -1, np.int32),
        sources,
    )
    return sources


@kernel
def _hash_triples(tokens: Ints, offsets: Ints, lengths: Ints, keys: Array, bounds: Ints, sizes: Ints) -> None:
    """A triple is the shortest run of tokens, from any token on, that is three words long."""
    count = 0
    for turn in range(len(sizes)):
        for first in range(offsets[turn], offsets[turn + 1]):
            sizes[turn] += lengths[tokens[first]]
            key, length, position = np.uint64(1), 0, first
            while length < _TRIPLE and position < offsets[turn + 1]:
                key = ((key ^ (key >> np.uint64(32))) * _MULTIPLIER) + np.uint64(tokens[position])
                key *= _MULTIPLIER
                length += lengths[tokens[position]]
                position += 1
            if length >= _TRIPLE:
                keys[count] = key
                count += 1
        bounds[turn + 1] = count


@kernel
def _match(
    queries: Ints,
    query_at: Ints,
    examined: Bools,
    indexed: Ints,
    indexed_at: Ints,
    owners: Ints,
    starts: Ints,
    latest: Ints,
    sources: Ints,
) -> None:
    """``latest`` holds each triple's last place in ``indexed``, and ``previous`` links that to the one before."""
    previous = np.empty(len(indexed), np.int32)
    shared, counted_for = np.zeros(len(sources), np.int32), np.full(len(sources), -1, np.int32)
    for conversation in range(len(starts) - 1):
        first = starts[conversation]
        for turn in range(first, starts[conversation + 1]):
            best, most = NO_TURN, 0
            for triple in queries[query_at[turn] : query_at[turn + 1] if examined[turn] else 0]:
                place, visited = latest[triple], 0
                while place >= indexed_at[first] and visited < _LATEST_TURNS:
                    owner = owners[place]
                    shared[owner] = shared[owner] + 1 if counted_for[owner] == turn else 1
                    counted_for[owner] = turn
                    if shared[owner] > most or (shared[owner] == most and owner > best):
                        best, most = owner, shared[owner]
                    place, visited = previous[place], visited + 1
            if most >= _FEWEST_TRIPLES and 2 * most >= query_at[turn + 1] - query_at[turn]:
                sources[turn] = best - first
            for place in range(indexed_at[turn], indexed_at[turn + 1]):
                previous[place], latest[indexed[place]] = latest[indexed[place]], place
