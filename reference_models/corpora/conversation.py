"""Conversations as every reader gives them and every model takes them."""

import hashlib
from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec import Struct

from mpc_eval.support.names import plain_label

Split = Literal["train", "dev", "test"]
SPLITS: tuple[Split, ...] = ("train", "dev", "test")
SPLIT_NAMES = {str(split): split for split in SPLITS} | dict.fromkeys(
    ["val", "valid", "validation"], SPLITS[1]
)


class Turn(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """One post or spoken line."""

    text: str
    speaker: str | None = None
    """None is nobody in particular: a deleted account or a stage direction, never one person."""
    reply_to: int | None = None
    """Position, from 0, of the earlier turn that this one answers."""
    act: str | None = None
    model_labelled: bool = False
    """The act comes from a parser, not from the corpus."""
    addressee: str | None = None
    """Left out, it is the speaker of the turn answered."""
    target: bool = True
    """False keeps the turn as context only."""


class Conversation(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """A thread or a scene."""

    id: str
    turns: list[Turn]
    split: Split | None = None
    personas: dict[str, list[str]] = {}
    """Speaker to tags; ``Corpus.explanations`` says what the tags mean."""
    meta: dict[str, str] = {}
    """Copied to each prediction, to slice by: show, episode, subreddit."""
    dialogue_id: str | None = None
    """Shared by conversations that overlap, so that tests of significance count them as one unit."""

    @property
    def unit(self) -> str:
        """Its ``dialogue_id``, or else its own id: what is split, and tested, as one."""
        return self.dialogue_id or self.id


class Explanation(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """What a persona tag means, in one sentence and at length."""

    sentence: str = ""
    document: str = ""


class Target(NamedTuple):
    """One turn to predict from the turns before it."""

    conversation: Conversation
    position: int

    @property
    def id(self) -> str:
        return f"{self.conversation.id}/{self.position}"

    @property
    def turn(self) -> Turn:
        return self.conversation.turns[self.position]

    @property
    def parent(self) -> Turn | None:
        return None if self.turn.reply_to is None else self.conversation.turns[self.turn.reply_to]

    @property
    def addressee(self) -> str | None:
        """As labelled, or else the speaker of the turn answered."""
        return self.turn.addressee or (self.parent.speaker if self.parent else None)

    @property
    def by_opener(self) -> bool:
        """Whether the speaker is known to be the one who opened the conversation."""
        return self.turn.speaker is not None and self.turn.speaker == self.conversation.turns[0].speaker

    def context(self, window: int | None = None) -> list[Turn]:
        """The turns before this one, or the last ``window`` of them."""
        start = 0 if window is None else max(0, self.position - window)
        return self.conversation.turns[start : self.position]


class Corpus(Struct):
    name: str
    conversations: list[Conversation]
    explanations: dict[str, Explanation] = {}
    """Keyed by tag, spelled as in ``Conversation.personas``."""

    def split(self, name: Split) -> list[Conversation]:
        return [conversation for conversation in self.conversations if conversation.split == name]

    def turns(self, split: Split) -> Iterator[Target]:
        """Every turn of a split, whether or not it is an example."""
        for conversation in self.split(split):
            for position in range(len(conversation.turns)):
                yield Target(conversation, position)

    def targets(self, split: Split) -> list[Target]:
        """The replies to learn or predict: marked as targets, not blank, and with a turn before them."""
        return [t for t in self.turns(split) if t.position and t.turn.target and t.turn.text.strip()]

    def acts(self) -> list[str]:
        """The act labels of the training split."""
        return sorted({target.turn.act for target in self.turns("train") if target.turn.act})


def stable_fraction(key: str) -> float:
    """A number in [0, 1) that depends on the key alone, on every machine."""
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:6]) / 2**48


def hash_split(key: str, dev: float = 0.1, test: float = 0.15) -> Split:
    """The split of a thread or episode. Adding others to the corpus never moves it."""
    fraction = stable_fraction(key)
    return "test" if fraction >= 1 - test else "dev" if fraction >= 1 - test - dev else "train"


def act_label(text: str | None) -> str | None:
    """An act as the scorer reads it: case and angle brackets do not count, and ``unk`` is no label."""
    return None if (label := plain_label(text)) == "unk" else label
