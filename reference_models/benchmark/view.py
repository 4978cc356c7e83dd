"""What a prompt may show of one example in one setting."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from reference_models.benchmark.context import one_line, positions_in_window, renamed
from reference_models.benchmark.items import Item
from reference_models.benchmark.options import Design, Setting
from reference_models.corpora.conversation import Turn

NOBODY = "Someone"
# The abbreviations of Molweni and STAC.
_ACT_WORDS = {"qap": "answer", "question answer pair": "answer", "q elab": "follow-up question"}


@dataclass(frozen=True)
class View:
    """The turns of an example under the names that the model sees. A task picks its template variables from it."""

    item: Item
    design: Design
    setting: Setting
    names: Mapping[str, str]
    """Each speaker's alias, if the speakers are anonymous."""
    persona: list[str]

    @cached_property
    def _indices(self) -> dict[int, int]:
        """For each position in the context window, its index there."""
        return {
            position: index
            for index, position in enumerate(positions_in_window(self.item.target, self.design))
        }

    @property
    def _shows_links(self) -> bool:
        return self.setting.structure in ("links", "both")

    def name(self, speaker: str | None) -> str:
        return NOBODY if speaker is None else one_line(self.names.get(speaker, speaker))

    def _text(self, turn: Turn) -> str:
        text = one_line(turn.text, self.design.characters)
        return renamed(text, self.names) if self.names else text

    @cached_property
    def turns(self) -> list[Turn]:
        """The context as an agent receives it. Reply links count from its first turn."""
        turns = []
        for position in self._indices:
            turn = self.item.target.conversation.turns[position]
            addressees = tuple(self.names.get(name, name) for name in turn.addressees)
            turns.append(
                replace(
                    turn,
                    text=self._text(turn),
                    speaker=self.name(turn.speaker),
                    reply_to=None if turn.reply_to is None else self._indices.get(turn.reply_to),
                    addressee=addressees[0] if len(addressees) == 1 else addressees or None,
                    target=True,
                )
            )
        return turns

    def shown(self, position: int) -> dict[str, Any]:
        """One turn of the conversation, as a template variable."""
        turn = self.item.target.conversation.turns[position]
        parent = self._indices.get(turn.reply_to) if self._shows_links and turn.reply_to is not None else None
        return {
            "number": self._indices.get(position, len(self._indices)) + 1,
            "speaker": self.name(turn.speaker),
            "text": self._text(turn),
            "reply_to": None if parent is None else parent + 1,
            "act": act_words(turn.act) if turn.act and self.setting.structure in ("acts", "both") else None,
        }

    def context(self) -> dict[str, Any]:
        """The template variables that hold the earlier turns."""
        turns = [self.shown(position) for position in self._indices]
        return {
            "turns": turns,
            "transcript": "\n".join(f"{self._label(turn)} {turn['text']}" for turn in turns),
        }

    def responder(self, with_link: bool) -> dict[str, Any]:
        """The template variables about the member whose turn is due. The act of that turn is never shown."""
        turn = self.shown(self.item.target.position) | {"speaker": self.name(self.item.speaker), "act": None}
        if not with_link:
            turn["reply_to"] = None
        return {"speaker": turn["speaker"], "persona": self.persona, "cue": self._label(turn)}

    def _label(self, turn: Mapping[str, Any]) -> str:
        """``Bob:``, or with links and acts, ``#2 Bob (answer to #1):``."""
        notes = []
        if turn["act"]:
            notes.append(turn["act"])
        if turn["reply_to"]:
            notes.append(f"to #{turn['reply_to']}")
        label = f"#{turn['number']} {turn['speaker']}" if self._shows_links else turn["speaker"]
        return f"{label} ({' '.join(notes)}):" if notes else f"{label}:"


def act_words(act: str) -> str:
    """An act label in ordinary words."""
    words = one_line(act.replace("_", " ").replace("-", " "))
    return _ACT_WORDS.get(words, words)
