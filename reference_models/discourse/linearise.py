"""A thread as one token sequence.

A turn is ``<u2> <s2> <act> <u1> text [sep]``: its id, its speaker, its act and the turn that it answers.
The source ends with the cue ``<s3> <u2> text``: who speaks next, the turn to answer, and that turn's text.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from reference_models.corpora.conversation import Turn


@dataclass(frozen=True)
class Markers:
    """The control tokens. They follow the tokeniser's vocabulary and are not in it, so no text yields one."""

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


def _shares(lengths: Sequence[int], room: int) -> list[int]:
    """Share ``room`` evenly; what a short text leaves goes to the longer ones."""
    shares = [0] * len(lengths)
    for done, index in enumerate(sorted(range(len(lengths)), key=lengths.__getitem__)):
        shares[index] = min(lengths[index], room // (len(lengths) - done))
        room -= shares[index]
    return shares


@dataclass(frozen=True)
class Lineariser:
    markers: Markers
    separator: int
    limit: int
    with_acts: bool

    def source(self, turns: Sequence[Turn], texts: Sequence[Sequence[int]], position: int) -> list[int]:
        """At most ``limit`` tokens that ask for turn ``position``. Only its speaker and parent are read."""
        markers, parent = self.markers, turns[position].reply_to
        kept, cue_length = self._fit(turns, texts, position)
        utterances: dict[int | None, int] = {}
        speakers: dict[str | int, int] = {}

        def speaker(index: int) -> int:
            # Every nameless turn is somebody new.
            return markers.speaker(speakers.setdefault(turns[index].speaker or index, len(speakers)))

        tokens: list[int] = []
        for index in sorted(kept):
            turn = turns[index]
            utterances[index] = markers.utterance(len(utterances))
            tokens += [utterances[index], speaker(index)]
            tokens += [markers.act(turn.act)] if self.with_acts else []
            tokens += [
                utterances.get(turn.reply_to, markers.start),
                *texts[index][: kept[index]],
                self.separator,
            ]
        tokens += [speaker(position), utterances.get(parent, markers.start)]
        return tokens if parent is None else [*tokens, *texts[parent][:cue_length]]

    def _fit(
        self, turns: Sequence[Turn], texts: Sequence[Sequence[int]], position: int
    ) -> tuple[dict[int, int], int]:
        """The turns that stay, each with its number of text tokens, and that number for the cue.

        What goes first: turns off the reply chain, oldest first; the parent's text in the history, which the
        cue repeats; the ends of the chain's texts; the chain's oldest turns.
        """
        frame, room = 5 if self.with_acts else 4, self.limit - 2
        chain: list[int] = []
        index = turns[position].reply_to
        while index is not None and len(chain) < self.markers.turns:
            chain.append(index)
            index = turns[index].reply_to
        if sum(frame + len(texts[index]) for index in chain) > room:
            del chain[max(1, room // 2 // frame) :]
        room -= frame * len(chain)
        kept, cue = {}, 0
        if chain:
            parent, *ancestors = chain
            cue = min(len(texts[parent]), room // 2)
            wanted = [len(texts[parent]) - cue, *(len(texts[index]) for index in ancestors)]
            more, *shares = _shares(wanted, room - cue)
            cue += more
            room -= cue + sum(shares)
            kept = dict(zip(chain, [min(len(texts[parent]), room), *shares], strict=True))
            room -= kept[parent]
        for index in reversed(range(position)):
            if room < frame + bool(texts[index]) or len(kept) == self.markers.turns:
                break
            if index not in kept:
                kept[index] = min(len(texts[index]), room - frame)
                room -= frame + kept[index]
        return kept, cue
