"""Converting texts to token ids, tokenising each distinct chunk of a run only once.

A chunk is the text between ASCII white space. Two million lines of dialogue hold about a hundred thousand.
"""

from collections.abc import Sequence

import numpy as np

from mpc_eval.support.arrays import Array, Bools, Codes
from mpc_eval.text.interning import END, KeyTable, Vocabulary, split_batch, split_texts
from mpc_eval.text.ragged import GrowingRagged, Ragged
from mpc_eval.text.tokenisers import Tokeniser

# Text without spaces never repeats a chunk, so the cache of chunks is cleared at this many characters.
_MAX_REMEMBERED = 30_000_000


class Texts:
    """One column of a block."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        self.words = split_texts(texts)
        self.chunks: dict[Vocabulary, Ragged] = {}

    def hashes(self) -> Array:
        return self.words.text_hashes()

    def blank(self) -> Bools:
        """Only a text that ends in a byte outside printable ASCII can consist of other white space."""
        words = self.words
        blank = np.diff(words.offsets) == 0
        filled = np.flatnonzero(~blank)
        last_bytes = words.data[words.spans[words.offsets[filled + 1] - 1, 1] - 1]
        for row in filled[(last_bytes < 32) | (last_bytes > 127)].tolist():
            blank[row] = self.texts[row].isspace()
        return np.asarray(blank)


class _Splits:
    """One tokeniser's tokens for every chunk so far."""

    def __init__(self) -> None:
        self.table = GrowingRagged()
        self.batches_done = 0


class Lexicon:
    """Shared by all systems of a run, so that a token or an n-gram has one number in all of them."""

    def __init__(self) -> None:
        self._chunks = Vocabulary()
        self._splits: dict[Tokeniser, _Splits] = {}
        self._tokens: dict[Tokeniser, Vocabulary] = {}
        self._pairs: dict[tuple[Tokeniser, int], KeyTable] = {}

    def vocabulary(self, tokeniser: Tokeniser) -> Vocabulary:
        if tokeniser not in self._tokens:
            self._tokens[tokeniser] = Vocabulary()
        return self._tokens[tokeniser]

    def tokenise(self, texts: Texts, tokeniser: Tokeniser) -> Ragged:
        if tokeniser.by_character:
            return tokeniser.by_character(texts.texts)
        if not tokeniser.prepare or not tokeniser.needs_preparing(texts.words.joined):
            return self._cut(texts, tokeniser)
        if not tokeniser.trigger:
            return self._cut(Texts(list(map(tokeniser.prepare, texts.texts))), tokeniser)
        # Few texts have the trigger, and the others are split into chunks already.
        rows = [row for row, text in enumerate(texts.texts) if tokeniser.needs_preparing(text)]
        prepared = Texts([tokeniser.prepare(texts.texts[row]) for row in rows])
        places = np.arange(len(texts.texts))
        places[rows] = len(places) + np.arange(len(rows))
        return Ragged.concatenate([self._cut(texts, tokeniser), self._cut(prepared, tokeniser)]).take(places)

    def _cut(self, texts: Texts, tokeniser: Tokeniser) -> Ragged:
        if sum(map(len, self._chunks.additions)) > _MAX_REMEMBERED:
            self._chunks, self._splits = Vocabulary(), {}
        if self._chunks not in texts.chunks:
            texts.chunks[self._chunks] = self._chunks.encode(texts.words)
        splits = self._splits.setdefault(tokeniser, _Splits())
        if pending := "".join(self._chunks.additions[splits.batches_done :]):
            tokens = self.vocabulary(tokeniser).encode(split_batch(tokeniser.split(pending)))
            splits.table.extend(tokens)
            splits.batches_done = len(self._chunks.additions)
        return texts.chunks[self._chunks].expand(splits.table.view())

    def bigrams(self, tokens: Ragged, tokeniser: Tokeniser, order: int = 2) -> Ragged:
        """A number for each pair of neighbours within a text. Two n-grams make one of the next ``order``."""
        is_first = np.zeros(len(tokens.values) + 1, bool)
        is_first[tokens.offsets] = True
        values = tokens.values.astype(np.uint64)
        keys = (values[:-1] << np.uint64(32) | values[1:])[~is_first[1:-1]]
        numbers, _ = self._pairs.setdefault((tokeniser, order), KeyTable()).intern(keys)
        return Ragged(numbers, tokens.offsets - np.cumsum(np.r_[0, tokens.lengths > 0]))


def fingerprints(texts: Sequence[str | None]) -> Array:
    """A hash of each of many texts that repeat, and 0 for None."""
    distinct: Codes[str] = Codes()
    codes = distinct.encode(texts)
    return np.append(split_texts(distinct.values()).text_hashes(), np.uint64(0))[codes]


def new_words(vocabulary: Vocabulary, batches_done: int) -> list[str]:
    """The words that a vocabulary gained after its first ``batches_done`` additions."""
    return "".join(vocabulary.additions[batches_done:]).split(END)[:-1]
