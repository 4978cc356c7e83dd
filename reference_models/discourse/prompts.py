"""The planner's linearisation as plain text, so that a causal model needs no new token.

A turn is ``#2 B (answer to #1): text``: its id, its speaker, its act and the turn that it answers.
A target is ``to A: question: reply``: the addressee, the act and the reply.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from mpc_eval.support.names import letter
from reference_models.corpora.conversation import Corpus, Target
from reference_models.corpora.personas import persona_items
from reference_models.discourse.linearise import Entry, Layout, arrange, share
from reference_models.discourse.planner import PlannerSettings

INSTRUCTION = "Write the next turn of this conversation, and nothing else."
_UNKNOWN = "?"


class Text(NamedTuple):
    """A text on one line, which can be truncated to a number of tokens."""

    line: str
    ends: list[int]
    """The offset of the end of each token."""

    def first(self, tokens: int) -> str:
        if tokens >= len(self.ends):
            return self.line
        return self.line[: self.ends[tokens - 1]].rstrip() if tokens else ""


def act_words(act: str) -> str:
    return " ".join(act.replace("_", " ").split())


def act_plan(act: str | None) -> str:
    return f"{act_words(act or _UNKNOWN)}:"


def addressee_plan(speaker: int | None) -> str:
    return f"to {_UNKNOWN if speaker is None else letter(speaker)}:"


class Prompter:
    """Writes the user message that asks for a reply. Turns have ids only if the corpus is ``linked``."""

    def __init__(self, settings: PlannerSettings, tokenizer: Any, acts: Sequence[str], linked: bool) -> None:
        self.settings, self.tokenizer, self.linked = settings, tokenizer, linked
        self.acts = set() if settings.discourse == "none" else set(acts)
        last = settings.turns - 1
        heads = [f"{self._head(Entry(last, last + 1, act, last, 0, 0))}:\n" for act in [None, *self.acts]]
        # An upper bound on the tokens that a turn takes in addition to its text.
        self._frame = max(map(len, tokenizer(heads, add_special_tokens=False).input_ids))
        self._personas: dict[tuple[str, ...], str] = {}

    def texts(self, texts: Sequence[str]) -> list[Text]:
        lines = [" ".join(text.split()) for text in texts]
        # Inside a prompt a text follows a space, which changes how its first word is tokenised.
        spaced = [f" {line}" for line in lines]
        found = self.tokenizer(spaced, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        return [
            Text(line, [max(end - 1, 0) for _, end in offsets])
            for line, offsets in zip(lines, found.offset_mapping, strict=True)
        ]

    def layout(self, target: Target, texts: Sequence[Text]) -> Layout:
        """Unless the addressee is given, the turn to answer must not even decide which turns are kept."""
        given = self.linked and self.settings.addressee == "given"
        return arrange(
            target.conversation.turns,
            [len(text.ends) for text in texts],
            target.position,
            parent=target.turn.reply_to if given else None,
            # However long the labels are, there is room for one turn with some text.
            room=max(self.settings.source_tokens - self._frame, 2 * self._frame),
            frame=self._frame,
            most_turns=self.settings.turns,
        )

    def message(self, corpus: Corpus, target: Target, texts: Sequence[Text], layout: Layout) -> str:
        def text(entry: Entry) -> str:
            return "" if entry.turn is None else texts[entry.turn].first(entry.tokens)

        lines = [f"{self._head(entry)}: {text(entry)}".rstrip() for entry in layout.history]
        cue = f"{self._head(layout.cue, text(layout.cue))}:"
        paragraphs = [INSTRUCTION, self._persona(corpus, target), "\n".join([*lines, cue])]
        return "\n\n".join(filter(None, paragraphs))

    def message_without_context(self) -> str:
        cue = Entry(number=0, speaker=0, act=None, parent=None, turn=None, tokens=0)
        return f"{INSTRUCTION}\n\n{self._head(cue)}:"

    def _head(self, entry: Entry, quoted: str = "") -> str:
        notes = [act_words(entry.act)] if entry.act and entry.act in self.acts else []
        if self.linked and entry.parent is not None:
            notes.append(f"to #{entry.parent + 1}" + (f', "{quoted}"' if quoted else ""))
        head = f"#{entry.number + 1} {letter(entry.speaker)}" if self.linked else letter(entry.speaker)
        return f"{head} ({' '.join(notes)})" if notes else head

    def _persona(self, corpus: Corpus, target: Target) -> str:
        kind, name = self.settings.persona, target.turn.speaker
        if kind == "none" or name is None or not (tags := target.conversation.personas.get(name)):
            return ""
        items = tuple(persona_items(kind, name, tags, corpus.explanations))
        if items not in self._personas:
            texts = self.texts(items)
            # Each item is followed by a separator.
            shares = share(
                [len(text.ends) for text in texts], max(self.settings.persona_tokens - len(items), 1)
            )
            kept = filter(None, (text.first(tokens) for text, tokens in zip(texts, shares, strict=True)))
            self._personas[items] = f"About the next speaker: {'; '.join(kept)}"
        return self._personas[items]
