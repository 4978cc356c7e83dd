"""The linearisation: which turns of a thread fit into the source, and their form as control tokens.

A turn is ``<u2> <s2> <act> <u1> text [sep]``: its id, its speaker, its act and the turn that it answers.
The source ends with the cue ``<s3> <u2> text``: who speaks next, the turn to answer, and that turn's text.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from reference_models.corpora.conversation import Turn


@dataclass(frozen=True)
class Markers:
    """The control tokens. Their ids follow the tokeniser's vocabulary, so no text can produce one."""

    first: int
    acts: tuple[str, ...]
    turns: int
    """How many utterance ids there are; speakers have one more, for a newcomer in the cue."""

    @cached_property
    def act_ids(self) -> dict[str, int]:
        return {act: self.first + offset for offset, act in enumerate(self.acts)}

    @property
    def unknown_act(self) -> int:
        return self.first + len(self.acts)

    @property
    def start(self) -> int:
        """The parent of a turn that has none in the source."""
        return self.unknown_act + 1

    def act(self, label: str | None) -> int:
        return self.act_ids.get(label or "", self.unknown_act)

    def utterance(self, number: int) -> int:
        return self.start + 1 + number

    def speaker(self, number: int) -> int:
        return self.utterance(self.turns) + number

    @property
    def end(self) -> int:
        """One past the last control token."""
        return self.speaker(self.turns + 1)


class Entry(NamedTuple):
    """One turn of a source, or its cue. Turns and speakers are numbered from 0, in order of appearance."""

    number: int
    speaker: int
    act: str | None
    parent: int | None
    """The number of the turn that it answers, if that turn is in the source."""
    turn: int | None
    """The position in the conversation of the turn whose text is shown. The cue shows its parent's text."""
    tokens: int
    """How many tokens of that text are shown."""


class Layout(NamedTuple):
    """What a source contains, however it is written."""

    history: list[Entry]
    cue: Entry
    speakers: dict[str, int]
    """The number of each named speaker in the history."""


def share(lengths: Sequence[int], room: int) -> list[int]:
    """Divide ``room`` evenly among texts. What a short text does not use goes to the longer ones."""
    shares = [0] * len(lengths)
    for done, index in enumerate(sorted(range(len(lengths)), key=lengths.__getitem__)):
        shares[index] = min(lengths[index], room // (len(lengths) - done))
        room -= shares[index]
    return shares


def arrange(
    turns: Sequence[Turn],
    lengths: Sequence[int],
    position: int,
    parent: int | None,
    room: int,
    frame: int,
    most_turns: int,
) -> Layout:
    """The source that asks for the turn at ``position``, of which only the speaker is read.

    The history and the cue's text take at most ``room`` tokens. Each turn takes ``frame`` tokens and its text.
    """
    kept, cue_tokens = _fit(turns, lengths, position, parent, room, frame, most_turns)
    numbers: dict[int | None, int] = {}
    speakers: dict[str | int, int] = {}

    def speaker(index: int) -> int:
        # Every turn without a speaker counts as a new person.
        return speakers.setdefault(turns[index].speaker or index, len(speakers))

    history = []
    for number, index in enumerate(sorted(kept)):
        turn, numbers[index] = turns[index], number
        history.append(
            Entry(number, speaker(index), turn.act, numbers.get(turn.reply_to), index, kept[index])
        )
    named = {name: number for name, number in speakers.items() if isinstance(name, str)}
    cue = Entry(len(history), speaker(position), None, numbers.get(parent), parent, cue_tokens)
    return Layout(history, cue, named)


def _fit(
    turns: Sequence[Turn],
    lengths: Sequence[int],
    position: int,
    parent: int | None,
    room: int,
    frame: int,
    most_turns: int,
) -> tuple[dict[int, int], int]:
    """The turns that are kept, each with its number of text tokens, and that number for the cue.

    These are removed in order: turns outside the reply chain, oldest first; the parent's text in the history,
    which the cue repeats; the ends of the chain's texts; the chain's oldest turns.
    """
    chain: list[int] = []
    ancestor = parent
    while ancestor is not None and len(chain) < most_turns:
        chain.append(ancestor)
        ancestor = turns[ancestor].reply_to
    if sum(frame + lengths[index] for index in chain) > room:
        del chain[max(1, room // 2 // frame) :]
    room -= frame * len(chain)
    kept, cue = {}, 0
    if parent is not None:
        cue = min(lengths[parent], room // 2)
        more, *shares = share([lengths[parent] - cue, *(lengths[index] for index in chain[1:])], room - cue)
        cue += more
        room -= cue + sum(shares)
        kept = dict(zip(chain, [min(lengths[parent], room), *shares], strict=True))
        room -= kept[parent]
    for index in reversed(range(position)):
        if room < frame + bool(lengths[index]) or len(kept) == most_turns:
            break
        if index not in kept:
            kept[index] = min(lengths[index], room - frame)
            room -= frame + kept[index]
    return kept, cue


@dataclass(frozen=True)
class Lineariser:
    """Writes a source with control tokens, as the paper does."""

    markers: Markers
    separator: int
    limit: int
    with_acts: bool

    def source(self, turns: Sequence[Turn], texts: Sequence[Sequence[int]], position: int) -> list[int]:
        """At most ``limit`` tokens that ask for turn ``position``. Only its speaker and parent are read."""
        markers, lengths = self.markers, [len(text) for text in texts[:position]]
        frame = 5 if self.with_acts else 4
        layout = arrange(
            turns, lengths, position, turns[position].reply_to, self.limit - 2, frame, markers.turns
        )

        def parent_and_text(entry: Entry) -> list[int]:
            parent = markers.start if entry.parent is None else markers.utterance(entry.parent)
            return [parent] if entry.turn is None else [parent, *texts[entry.turn][: entry.tokens]]

        tokens: list[int] = []
        for entry in layout.history:
            tokens += [markers.utterance(entry.number), markers.speaker(entry.speaker)]
            tokens += [markers.act(entry.act)] if self.with_acts else []
            tokens += [*parent_and_text(entry), self.separator]
        return [*tokens, markers.speaker(layout.cue.speaker), *parent_and_text(layout.cue)]
