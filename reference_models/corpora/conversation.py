"""A corpus of conversations, its splits, and the turns that models learn and predict."""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from mpc_eval.data.conversation import Conversation as Conversation
from mpc_eval.data.conversation import Split as Split
from mpc_eval.data.conversation import Turn as Turn
from mpc_eval.support.names import plain_label

SPLITS: tuple[Split, ...] = ("train", "dev", "test")
SPLIT_NAMES = {str(split): split for split in SPLITS} | dict.fromkeys(
    ["val", "valid", "validation"], SPLITS[1]
)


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
        """The labelled addressee, or else the speaker of the turn that it answers."""
        return self.turn.sole_addressee or (self.parent.speaker if self.parent else None)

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
    """The split of a thread or episode. It does not change when others are added to the corpus."""
    fraction = stable_fraction(key)
    return "test" if fraction >= 1 - test else "dev" if fraction >= 1 - test - dev else "train"


def act_label(text: str | None) -> str | None:
    """An act as the scorer reads it: case and angle brackets are ignored, and ``unk`` means unlabelled."""
    return None if (label := plain_label(text)) == "unk" else label
