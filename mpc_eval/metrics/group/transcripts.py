"""The input and the output of a rule that flags turns."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from mpc_eval.data.cleaning.verbatim import Verbatim
from mpc_eval.data.conversation import Conversation
from mpc_eval.metrics.block import Block, Shared, per_block
from mpc_eval.metrics.group.members import Members
from mpc_eval.support.arrays import Bools, Ints, offsets_of

NO_TURN = -1
PLACEHOLDER = "\ufffc"
_COULD_QUOTE = re.compile(r"[^\w .,!?:;()@\n'-]|'(?<!\w')|\n ")  # a fast test that most plain turns fail
_BLOCK_QUOTATION = re.compile(r"^ *>.*", re.MULTILINE)
_ENCLOSING_QUOTES = ('""', "“”", "「」", "«»")


class Transcripts:
    """Several conversations, whose turns are numbered consecutively so that a rule can work on arrays."""

    def __init__(self, conversations: Sequence[Conversation], shared: Shared) -> None:
        self.conversations, self.shared = conversations, shared
        self.turns = [turn for conversation in conversations for turn in conversation.turns]
        self.texts = [turn.text for turn in self.turns]
        self.starts = offsets_of([len(conversation.turns) for conversation in conversations])
        """The number of each conversation's first turn, and then the number of turns."""

    def __iter__(self) -> Iterator[tuple[int, Conversation, Members]]:
        """Each conversation, after the number of its first turn, and with its members."""
        return zip(self.starts.tolist(), self.conversations, self._members, strict=False)

    @cached_property
    def _members(self) -> list[Members]:
        members = cache(Members)  # many conversations have the same team
        return [members(frozenset(conversation.roster)) for conversation in self.conversations]

    @cached_property
    def spoken(self) -> Bools:
        """The turns with any text. In the others, the speaker stayed silent."""
        return np.array([bool(text.strip()) for text in self.texts], bool)

    @cached_property
    def targets(self) -> Bools:
        """The turns that are scored."""
        return np.array([turn.target for turn in self.turns], bool)

    @cached_property
    def positions(self) -> Ints:
        """Each turn's position in its conversation."""
        return np.arange(len(self.turns)) - np.repeat(self.starts[:-1], np.diff(self.starts))

    def for_each_turn(self, per_conversation: Sequence[bool]) -> Bools:
        return np.repeat(np.array(per_conversation, bool), np.diff(self.starts))


@per_block
def transcripts_of(block: Block) -> Transcripts:
    """The block's conversations. Their ``targets`` are the block's rows, in order."""
    return Transcripts(block.conversations, block.shared)


class Flags(NamedTuple):
    """A rule's findings, with one value for each turn of the transcripts."""

    cases: Ints
    """How many cases the rule examined in this turn. The score is the share of all cases that are flagged."""
    flagged: Ints
    related: Ints | None = None
    """The position, within its conversation, of the turn that a flag refers to, or ``NO_TURN``."""


def unquoted(text: str) -> str:
    """The text without quotation marks around all of it, which some models put around their own words."""
    text = text.strip().removeprefix('""').strip()
    if text[:1] + text[-1:] in _ENCLOSING_QUOTES and len(text) > 1:
        inner = text[1:-1]
        closing = inner.find(text[-1])
        # In '"One" is like "two"', the first mark is closed before the end.
        if closing <= 0 or text[0] in inner[:closing] or (text[0] == '"' and inner[closing - 1].isspace()):
            return inner
    return text


def own_words(text: str) -> str:
    """The text with a placeholder character in place of each piece of code and each quotation."""
    if not _COULD_QUOTE.search(text):
        return text
    text = _BLOCK_QUOTATION.sub(PLACEHOLDER, unquoted(text))
    pieces, end = [], 0
    for start, stop in Verbatim(text).spans:
        pieces.append(text[end:start])
        end = stop
    return PLACEHOLDER.join([*pieces, text[end:]])
