"""Examples as word ids, and batches of them as tensors.

Shapes use B for examples, M for turns, K for speakers, J for a persona's items, T for words and H for
hidden units. Speaker 0 is the responder (the paper's P_1); the others follow, the most recent first.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, Self, TypeVar

import numpy as np
import torch
from torch import Tensor

NOBODY = -1
Words = tuple[int, ...]
Key = TypeVar("Key", bound=Hashable)


class Example(NamedTuple):
    """One reply with its context, as word ids and speaker indices."""

    turns: tuple[Words, ...]
    speakers: tuple[int, ...]  # of each turn; NOBODY for a stage direction
    addressees: tuple[int, ...]  # of each turn and then of the reply, for SIRNN
    personas: tuple[tuple[Words, ...], ...]  # each speaker's items; none where the speaker has no persona
    reply: Words
    names: tuple[str | None, ...] = ()  # of the speakers
    key: int = 0  # seeds this example's sampling
    label: int = NOBODY  # the reply's addressee, if the corpus names one of the other speakers


class Padded(NamedTuple):
    """Rows of ids of unequal length. Padding is NOBODY."""

    ids: Tensor

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]]) -> Self:
        ids = np.full((len(rows), max([1, *map(len, rows)])), NOBODY)
        for place, row in enumerate(rows):
            ids[place, : len(row)] = row
        return cls(torch.from_numpy(ids))

    @property
    def mask(self) -> Tensor:
        return self.ids != NOBODY

    @property
    def lengths(self) -> Tensor:
        return self.mask.sum(1)

    def pick(self, table: Tensor) -> Tensor:
        """The rows of ``table`` at these ids, with zeros for padding."""
        return torch.nn.functional.embedding(self.ids.clamp(min=0), table) * self.mask[..., None]


class Context(NamedTuple):
    """The input of a model at test time. Each distinct text and persona is stored and encoded once."""

    utterances: Padded  # (distinct utterances, T) words
    turns: Padded  # (B, M) rows of utterances
    speakers: Tensor  # (B, M)
    items: Padded  # (distinct items, T) words
    personas: Padded  # (distinct personas, J) rows of items
    cast: Padded  # (B, K) rows of personas
    addressees: Tensor  # (B, M)


class Gold(NamedTuple):
    """The targets, which only training and scoring may read."""

    reply: Padded  # (B, T) words
    addressee: Tensor  # (B,) as labelled, or else the last other speaker
    label: Tensor  # (B,) as labelled, or else NOBODY


class Batch(NamedTuple):
    """Collated examples, with each example's speaker names and sampling seed."""

    context: Context
    gold: Gold
    names: list[tuple[str | None, ...]]
    keys: list[int]


def collate(examples: Sequence[Example]) -> Batch:
    utterances, turns = _distinct([example.turns for example in examples])
    personas, cast = _distinct([example.personas for example in examples])
    items, persona_items = _distinct(personas)
    context = Context(
        utterances=Padded.of(utterances),
        turns=turns,
        speakers=Padded.of([example.speakers for example in examples]).ids,
        # A dummy item keeps the persona encoder in the autograd graph when no speaker has a persona.
        items=Padded.of(items or [(0,)]),
        personas=persona_items,
        cast=cast,
        addressees=Padded.of([example.addressees[:-1] for example in examples]).ids,
    )
    gold = Gold(
        reply=Padded.of([example.reply for example in examples]),
        addressee=torch.tensor([example.addressees[-1] for example in examples]),
        label=torch.tensor([example.label for example in examples]),
    )
    return Batch(context, gold, [e.names for e in examples], [e.key for e in examples])


def _distinct(rows: Sequence[Sequence[Key]]) -> tuple[list[Key], Padded]:
    places: dict[Key, int] = {}
    numbered = [[places.setdefault(value, len(places)) for value in row] for row in rows]
    return list(places), Padded.of(numbered)
