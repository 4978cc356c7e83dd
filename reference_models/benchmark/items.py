"""An example of a task, before and after it is turned into a prompt."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

import msgspec

from reference_models.corpora.conversation import Target, Turn

Messages = list[dict[str, str]]

SILENT = "[silent]"
"""The reply with which a model that answers in text stays silent."""


class Style(Enum):
    """How a model receives an example."""

    LIKELIHOOD = "a prompt, after which it scores the options"
    TEXT = "a prompt that lists the options, which it answers in text"
    TURNS = "the turns of the conversation, which it answers as a member"
    CORPUS = "the corpus itself, which it reads as it was trained to"


@dataclass(frozen=True)
class Item:
    """One example of one task."""

    id: str
    target: Target
    """The place in a conversation where the next turn is due."""
    speaker: str | None
    """The member whose turn is due, and whom the model plays."""
    options: tuple[str, ...] = ()
    """The possible answers, as the corpus spells them. A task with a free answer has none."""
    gold: int = 0
    """The index of the correct option."""
    candidates: tuple[Target, ...] = ()
    """If the options are replies, the turn that each comes from."""
    fields: Mapping[str, str | int] = field(default_factory=dict)
    """Further fields of the example's row, to slice by."""

    @staticmethod
    def of(target: Target, options: Sequence[str] = (), gold: int = 0) -> "Item":
        """The example that asks about a real turn."""
        return Item(target.id, target, target.turn.speaker, tuple(options), gold)


@dataclass(frozen=True)
class Question:
    """An item as a model receives it."""

    item: Item
    options: list[str]
    """The options as they are shown. For a written reply, this holds only the reference."""
    messages: Messages = field(default_factory=list)
    """Any few-shot examples with their answers, and then the prompt."""
    names: Mapping[str, str] = field(default_factory=dict)
    """Each speaker's alias, if the speakers are anonymous."""
    blank: Messages = field(default_factory=list)
    """The same messages without the conversation, if the task subtracts the options' prior likelihood."""
    turns: Sequence[Turn] = ()
    """The context as it is shown."""
    speaker: str = ""
    """The item's speaker as it is shown."""
    style: Style = Style.TEXT

    @property
    def digest(self) -> str:
        """A hash of everything that the model receives."""
        content: list[object] = [self.item.id, self.messages, self.options, self.blank]
        if self.style is Style.TURNS:
            content.append(self.turns)
        return hashlib.sha256(msgspec.json.encode(content)).hexdigest()
