"""A block of records as the input of metrics. It is tokenised on demand, and only once."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, wraps
from itertools import pairwise
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import numpy as np

from mpc_eval.data.conversation import Conversation
from mpc_eval.data.records import Records
from mpc_eval.data.turn_rows import spoken_turns
from mpc_eval.options import WordVectors
from mpc_eval.support.arrays import Array, Bools, Codes, Ints
from mpc_eval.support.errors import InputError
from mpc_eval.text.detokenising import Spellings, detokenise
from mpc_eval.text.lexicon import Lexicon, Texts
from mpc_eval.text.overlap import Overlap, overlap
from mpc_eval.text.ragged import Ragged
from mpc_eval.text.tokenisers import Tokeniser

# Matching two texts costs the product of their lengths, so replies have the tighter limit.
MAX_REPLY_TOKENS = 20_000
MAX_REPLY_CHARACTERS = 100_000
MAX_OTHER_TOKENS = 1_000_000
MAX_TEXTS_PER_ROW = 10_000

P = ParamSpec("P")
T = TypeVar("T")


@dataclass
class Shared:
    """What all blocks and systems of one run have in common."""

    stopwords: frozenset[str]
    vectors: WordVectors | None = None
    spellings: Spellings = field(default_factory=Spellings)
    lexicon: Lexicon = field(default_factory=Lexicon)
    acts: Codes[str] = field(default_factory=Codes)
    _kept: dict[Hashable, Any] = field(default_factory=dict)

    def keep(self, make: Callable[..., T], *arguments: Hashable) -> T:
        """``make(self, *arguments)``, made once for the run."""
        if (make, arguments) not in self._kept:
            self._kept[make, arguments] = make(self, *arguments)
        return cast(T, self._kept[make, arguments])


def per_block(function: Callable[Concatenate["Block", P], T]) -> Callable[Concatenate["Block", P], T]:
    """Compute once for each block and set of positional arguments, however many metrics ask."""

    @wraps(function)
    def cached(block: "Block", /, *arguments: P.args, **keywords: P.kwargs) -> T:
        if (function, arguments) not in block.memo:
            block.memo[function, arguments] = function(block, *arguments, **keywords)
        return cast(T, block.memo[function, arguments])

    return cached


def _reply_limit(tokeniser: Tokeniser) -> tuple[int, str]:
    return (MAX_REPLY_CHARACTERS, "characters") if tokeniser.by_character else (MAX_REPLY_TOKENS, "tokens")


class Block:
    """Some rows of one system, with their tokens and other intermediate results that metrics share."""

    def __init__(self, records: Records, shared: Shared) -> None:
        self.records, self.shared, self.size = records, shared, records.size
        self.prediction_texts, self.reference_texts = Texts(records.predictions), Texts(records.references)
        self.memo: dict[Hashable, Any] = {}
        self.tallies: Counter[str] = Counter()
        """Counts for the system's notes."""

    @cached_property
    def pairs(self) -> Ragged:
        """Each row's references."""
        pairs = Ragged(
            np.arange(len(self.records.references), dtype=np.int32), self.records.reference_offsets
        )
        return self._limited(pairs, "references", MAX_TEXTS_PER_ROW, "texts", lambda row: row)

    @cached_property
    def has_reference(self) -> Bools:
        return self.pairs.lengths > 0

    @cached_property
    def everywhere(self) -> Bools:
        return np.ones(self.size, bool)

    @cached_property
    def empty(self) -> Bools:
        return self.prediction_texts.blank()

    @cached_property
    def conversations(self) -> list[Conversation]:
        """The conversations whose scored turns are the rows, in order and cleaned. Empty for single replies."""
        rows = spoken_turns(self.records.parts[0]) or ()
        return [record.conversation for record in dict.fromkeys(record for record, _ in rows)]

    @cached_property
    def first_rows(self) -> Bools:
        """The first row of each conversation."""
        rows, first = spoken_turns(self.records.parts[0]), np.zeros(self.size, bool)
        if rows:
            first[:] = [True, *(one[0] is not other[0] for one, other in pairwise(rows))]
        return first

    @per_block
    def spelt_alike(self, texts: Texts) -> Texts:
        """The texts, detokenised if only some texts of the run are tokenised."""
        return Texts(list(map(detokenise, texts.texts))) if self.shared.spellings.differ else texts

    @per_block
    def predictions(self, tokeniser: Tokeniser) -> Ragged:
        tokens = self.shared.lexicon.tokenise(self.spelt_alike(self.prediction_texts), tokeniser)
        return self._limited(tokens, "prediction", *_reply_limit(tokeniser), lambda text: text)

    @per_block
    def references(self, tokeniser: Tokeniser) -> Ragged:
        tokens = self.shared.lexicon.tokenise(self.spelt_alike(self.reference_texts), tokeniser)
        return self._limited(
            tokens, "reference", *_reply_limit(tokeniser), lambda text: self.pairs.owners()[text]
        )

    def other_texts(
        self, rows: Sequence[Sequence[str]], tokeniser: Tokeniser, name: str
    ) -> tuple[Ragged, Ragged, Array]:
        """For each distinct text in ``rows`` its tokens, then each row's texts, then each text's hash."""
        distinct: Codes[str] = Codes()
        listed = Ragged.of_lists(rows, distinct.encode)
        self._limited(listed, name, MAX_TEXTS_PER_ROW, "texts", lambda row: row)
        texts = Texts(distinct.values())  # personas and turns repeat from row to row
        tokens = self.shared.lexicon.tokenise(self.spelt_alike(texts), tokeniser)
        self._limited(
            tokens, name, MAX_OTHER_TOKENS, "tokens", lambda text: listed.owners()[listed.values == text][0]
        )
        return tokens, listed, texts.hashes()

    def _limited(
        self, tokens: Ragged, name: str, limit: int, unit: str, row_of: Callable[[int], int]
    ) -> Ragged:
        if tokens.lengths.max(initial=0) > limit:
            text = int(np.argmax(tokens.lengths > limit))
            raise InputError(
                f"{self.records.place(row_of(text))}, field {name!r}: {tokens.lengths[text]:,} {unit}, "
                f"above the limit of {limit:,}; shorten it"
            )
        return tokens

    @per_block
    def overlap(self, tokeniser: Tokeniser) -> Overlap:
        return overlap(self.predictions(tokeniser), self.references(tokeniser), self.pairs)

    def for_each_reference(self, per_row: Array) -> Array:
        return per_row if self._one_each else np.repeat(per_row, self.pairs.lengths, axis=-1)

    def best(self, per_reference: Array) -> Ints | slice:
        """An index of each row's first reference with the highest value; any index for a row that has none."""
        if self._one_each:
            return slice(None)
        starts, chosen = self.pairs.offsets[:-1][self.has_reference], np.zeros(self.size, np.int64)
        highest = np.repeat(
            np.maximum.reduceat(per_reference, starts), self.pairs.lengths[self.has_reference]
        )
        candidates = np.where(per_reference == highest, self.pairs.values, len(per_reference))
        chosen[self.has_reference] = np.minimum.reduceat(candidates, starts)
        return chosen

    def highest(self, per_reference: Array) -> Array:
        return per_reference[self.best(per_reference)]

    @cached_property
    def _one_each(self) -> bool:
        return bool((self.pairs.lengths == 1).all())
