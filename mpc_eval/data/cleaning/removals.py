"""The kinds of leak, and the record of what cleaning removed from one text."""

from enum import StrEnum
from typing import NamedTuple

PROMPT, REASONING, SPECIAL, TURNS = "the prompt", "reasoning", "special tokens", "extra turns"
WRAPPER, SUBWORDS, SPEAKER = "answer tags", "subword marks", "the speaker's name"
KINDS = (PROMPT, REASONING, WRAPPER, SPECIAL, TURNS, SUBWORDS, SPEAKER)


class Artefact(StrEnum):
    """A systematic artefact: people also write it occasionally, so it is removed only if a system does so often."""

    PLAIN_ECHO = "a reply that starts with the whole prompt, which is a sentence or more"
    SHORT_ECHO = "the same with any prompt, as in 'Hey. Off to work?'"
    OWN_NAME = "a reply that starts with its own speaker's name"
    BARE_HEADERS = "the words of a chat template, left when its special tokens were skipped"
    USER_TURNS = "a further turn labelled 'User:', which may also be part of a transcript"
    EDGE_WORDS = "<start> and <end> around a reply, or a language code before it"
    SPACED_END = "an end token written as a separate word, like a sarcastic </s>"
    WORD_PIECES = "BERT's ##, which also starts the names of IRC channels"
    BYTE_PIECES = "GPT-2's Ġ, which is a letter in Maltese"


class Removal(NamedTuple):
    """A piece that was removed from a text."""

    kind: str
    """One of ``KINDS``."""
    text: str
    artefact: Artefact | None = None


class Draft:
    """A text during cleaning, with the pieces removed so far."""

    __slots__ = ("removed", "text")

    def __init__(self, text: str) -> None:
        self.text = text
        self.removed: list[Removal] = []

    def note(self, kind: str, text: str, artefact: Artefact | None = None) -> None:
        if text := text.strip():
            self.removed.append(Removal(kind, text, artefact))

    def cut_start(self, kind: str, end: int, artefact: Artefact | None = None) -> None:
        self.note(kind, self.text[:end], artefact)
        self.text = self.text[end:]

    def cut_end(self, kind: str, start: int, artefact: Artefact | None = None) -> None:
        self.note(kind, self.text[start:], artefact)
        self.text = self.text[:start]
