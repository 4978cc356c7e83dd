"""The conversation types that the scorer, the input adapters and the corpora share."""

from typing import Literal

from msgspec import Struct

EVERYONE = "@everyone"
"""The addressee of a turn that is explicitly directed at the whole group."""

Split = Literal["train", "dev", "test"]


class Turn(Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """One message, post or spoken line."""

    text: str
    speaker: str | None = None
    """None is no particular person, such as a deleted account, a stage direction or a system prompt."""
    reply_to: int | None = None
    """The position, counted from 0, of the earlier turn that this one answers."""
    act: str | None = None
    """The discourse act."""
    model_labelled: bool = False
    """Whether the act was predicted by a parser."""
    addressee: str | tuple[str, ...] | None = None
    """One name, several names or ``EVERYONE``. Mentions count as addressees."""
    target: bool = True
    """Whether the turn is scored or predicted. If not, it is context only."""
    time: float | None = None
    """When the turn was sent, in seconds since 1970-01-01 UTC."""

    @property
    def addressees(self) -> tuple[str, ...]:
        """``addressee`` as a tuple, which is empty if the turn names nobody."""
        return (self.addressee,) if isinstance(self.addressee, str) else self.addressee or ()

    @property
    def sole_addressee(self) -> str | None:
        """The addressee, if the turn is directed at exactly one person."""
        names = self.addressees
        return names[0] if len(names) == 1 and names[0] != EVERYONE else None


class Conversation(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """A chat session, a thread or a scene."""

    id: str
    turns: list[Turn]
    split: Split | None = None
    personas: dict[str, list[str]] = {}
    """For each speaker, the sentences or tags of the persona."""
    meta: dict[str, str] = {}
    """Further fields to slice by, such as the channel or the show."""
    dialogue_id: str | None = None
    """Shared by conversations that overlap, so that significance tests count them as one unit."""
    participants: list[str] = []
    """The members of the group that the source lists, including those who never speak."""

    @property
    def unit(self) -> str:
        """The name of the independent unit that it belongs to, in splits and in significance tests."""
        return self.dialogue_id or self.id

    @property
    def roster(self) -> list[str]:
        """Everyone in the group: the listed participants, those with a persona, and the speakers."""
        speakers = (turn.speaker for turn in self.turns if turn.speaker is not None)
        return list(dict.fromkeys([*self.participants, *self.personas, *speakers]))
