"""A block of records. Each field is checked and converted when a metric first asks for it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

from mpc_eval.data import values
from mpc_eval.data.acts import ACT_FIELDS, ActTokens
from mpc_eval.data.cleaning.pipeline import (
    ArtefactCleaner,
    Cleaner,
    Column,
    suspect_rows,
    without_usual_reasoning,
)
from mpc_eval.data.cleaning.removals import Removal
from mpc_eval.data.columns.field_map import find_column
from mpc_eval.data.conversation import Turn
from mpc_eval.data.mapped import MappedTable
from mpc_eval.data.schema import Owner, holds_references, owner_of
from mpc_eval.data.silence import NO_MARKERS, SilenceMarkers, Timing, should_reply
from mpc_eval.data.table import Table
from mpc_eval.data.turn_rows import EarlierTurns, spoken_turns
from mpc_eval.data.turns import parse_context
from mpc_eval.support.arrays import Bools, Floats, Ints, offsets_of
from mpc_eval.support.errors import InputError
from mpc_eval.support.names import plain_label

T = TypeVar("T")

_LARGEST_NUMBER = 1e100  # sums of these cannot overflow


class _Side(NamedTuple):
    """Replies or references as they are scored, with the act tokens and other text removed at each position."""

    texts: list[str]
    acts: dict[int, str]
    removed: dict[int, list[Removal]]


class Records:
    """A block of rows. ``parts`` is the system's file and then the reference files, whose fields take priority."""

    def __init__(
        self,
        parts: Sequence[MappedTable],
        act_tokens: ActTokens,
        cleaner: Cleaner | None = None,
        silence: SilenceMarkers = NO_MARKERS,
    ) -> None:
        self.parts, self.act_tokens, self.cleaner, self.silence = parts, act_tokens, cleaner, silence
        self.size = parts[0].table.size
        self.place = parts[0].table.place
        self._people: dict[str, list[str | None] | None] = {}

    def part_with(self, field: str) -> MappedTable | None:
        return next((part for part in reversed(self.parts) if field in part.columns), None)

    def read(self, field: str, convert: Callable[[Any], T | None], ready: Any = None) -> list[T | None]:
        part = self.part_with(field)
        return part.read(field, convert, ready) if part else [None] * self.size

    def names(self, field: str) -> list[str | None]:
        part = self.part_with(field)
        return part.names(field) if part else [None] * self.size

    def keys(self, field: str) -> list[values.Key | None]:
        part = self.part_with(field)
        return part.keys(field) if part else [None] * self.size

    def take(self, rows: Sequence[int]) -> "Records":
        parts = [replace(part, table=part.table.take(rows)) for part in self.parts]
        return Records(parts, self.act_tokens, self.cleaner, self.silence)

    def with_predictions(self, replies: list[str]) -> "Records":
        """The same test set, answered by another system."""
        own = self.parts[0]
        kept = [
            replace(part, columns={f: c for f, c in part.columns.items() if owner_of(f) != Owner.SYSTEM})
            for part in self.parts
        ]
        answers = MappedTable(
            Table.of_columns({"prediction": replies}, own.table.place), {"prediction": "prediction"}
        )
        other = Records([answers, *kept], self.act_tokens)
        other.__dict__["_references"] = self._references
        return other

    def metadata(self, name: str) -> list[str | None] | None:
        """Any column as names, or None if this block has no such column."""
        for part in reversed(self.parts):
            if column := part.columns.get(name) or find_column(part.table, name):
                return replace(part, columns={"": column}).names("")
        return None

    @cached_property
    def ids(self) -> list[values.Key | None]:
        return self.keys("id")

    @cached_property
    def dialogue_ids(self) -> list[values.Key | None]:
        return self.keys("dialogue_id")

    @cached_property
    def given_predictions(self) -> list[str | None]:
        """The replies before cleaning."""
        return self.read("prediction", values.text, str)

    @property
    def predictions(self) -> list[str]:
        """The cleaned replies, without act tokens. A missing reply is empty."""
        return self._predictions.texts

    @cached_property
    def _should_reply(self) -> list[bool | None]:
        return self.read("should_reply", should_reply, bool)

    @cached_property
    def timing(self) -> Timing | None:
        """None unless the block has both ``should_reply`` and a column of replies."""
        if not (self.part_with("should_reply") and self.part_with("prediction")):
            return None
        labels = np.array(self._should_reply, np.float64)  # None becomes NaN
        blank = np.array([not text.strip() for text in self.predictions], bool)
        return Timing(labels == 1, labels == 0, blank & ~np.isnan(labels))

    @property
    def silent(self) -> Bools:
        """The rows in which an empty reply is a decision to stay silent."""
        return self.timing.silent if self.timing else np.zeros(self.size, bool)

    @property
    def removed(self) -> dict[int, list[Removal]]:
        """By row, what cleaning removed from the reply, or would have removed without ``--raw``."""
        return self._predictions.removed

    @property
    def references(self) -> list[str]:
        """All rows' references in one list, cleaned and without act tokens; see ``reference_offsets``."""
        return self._references[0].texts

    @property
    def removed_from_references(self) -> dict[int, list[Removal]]:
        """By position in ``references``."""
        return self._references[0].removed

    @property
    def reference_offsets(self) -> Ints:
        """Row i has the references from ``offsets[i]`` up to ``offsets[i + 1]``."""
        return self._references[1]

    @cached_property
    def _predictions(self) -> _Side:
        def speakers(rows: Sequence[int]) -> list[str | None]:
            both = zip(
                self._speakers("predicted_speaker", rows), self._speakers("speaker", rows), strict=True
            )
            return [predicted or gold for predicted, gold in both]

        # A turn of a generated conversation had no prompt of its own to echo.
        prompted = self.part_with("context") and not self.parts[0].table.is_turns
        named = self.part_with("speaker") or self.part_with("predicted_speaker")
        texts = self.silence.blanked([text or "" for text in self.given_predictions])
        column = Column(texts, speakers if named else None, self._prompts if prompted else None)
        side = self._cleaned(column, "predicted_act", self.cleaner.replies if self.cleaner else None)
        return side._replace(texts=self.silence.blanked(side.texts))  # a marker may follow reasoning

    def _cleaned(self, column: Column, act_field: str, artefacts: ArtefactCleaner | None) -> _Side:
        self._learn_acts()
        removed: dict[int, list[Removal]] = {}
        if artefacts and self.cleaner and not self.cleaner.raw:
            column, removed = without_usual_reasoning(column)
        suspects, texts = suspect_rows(column.texts), column.texts.copy()
        acts: dict[int, str] = {}

        def put(index: int, text: str) -> None:
            texts[index], act = self.act_tokens.split(text, act_field)
            if act:
                acts.setdefault(index, act)

        for index in suspects:
            put(index, texts[index])
        if acts:  # most of those rows were suspect for their act token alone
            suspects = [suspects[index] for index in suspect_rows([texts[row] for row in suspects])]
        drafts = artefacts.clean(replace(column, texts=texts), suspects) if artefacts and texts else {}
        if self.cleaner and not self.cleaner.raw:
            for index, draft in drafts.items():
                put(index, draft.text)  # an act token may follow the removed text
        for index, draft in drafts.items():
            removed.setdefault(index, []).extend(draft.removed)
        return _Side(texts, acts, removed)

    def _speakers(self, field: str, rows: Sequence[int]) -> list[str | None]:
        try:
            names = self.labels(field)
        except InputError:  # a field that no metric reads may hold anything
            names = None
        return [names[row] for row in rows] if names else [None] * len(rows)

    def _prompts(self, rows: Sequence[int]) -> list[list[str]]:
        try:
            contexts = self.take(rows).contexts
        except InputError:  # a field that no metric reads may hold anything
            return [[]] * len(rows)
        return [[turn.text or "" for turn in turns or ()] for turns in contexts]

    @cached_property
    def _references(self) -> tuple[_Side, Ints]:
        fields = [(part, field) for part in self.parts for field in filter(holds_references, part.columns)]
        fields = [(part, field) for part, field in fields if part is not self.parts[0]] or fields
        columns: list[list[Any]] = [part.read(field, values.texts, str | list[str]) for part, field in fields]
        if self.part_with("should_reply"):  # where the gold behaviour is silence, there is no gold reply
            columns = [
                [
                    None if label is False else cell
                    for cell, label in zip(column, self._should_reply, strict=True)
                ]
                for column in columns
            ]
        if len(columns) == 1 and set(map(type, columns[0])) == {str}:
            flat, offsets = columns[0], np.arange(self.size + 1)
        else:
            rows = [_pooled(cells) for cells in zip(*columns, strict=True)] or [[]] * self.size
            flat, offsets = list(chain.from_iterable(rows)), offsets_of(list(map(len, rows)))

        def owners(positions: Sequence[int]) -> list[int]:
            return list((np.searchsorted(offsets, positions, side="right") - 1).tolist())

        def speakers(positions: Sequence[int]) -> list[str | None]:
            return self._speakers("speaker", owners(positions))

        column = Column(flat, speakers if self.part_with("speaker") else None)
        side = self._cleaned(column, "act", self.cleaner.references if self.cleaner else None)
        if side.acts:
            last_first = sorted(side.acts, reverse=True)  # so that a row keeps the act of its first reference
            acts = [side.acts[position] for position in last_first]
            side = side._replace(acts=dict(zip(owners(last_first), acts, strict=True)))
        return side, offsets

    def _learn_acts(self) -> None:
        for field, labels in self._given_acts.items():
            if labels:
                self.act_tokens.learn(labels, field)

    @cached_property
    def _given_acts(self) -> dict[str, list[str | None] | None]:
        return {field: self._labels(field) for field in ACT_FIELDS}

    def _labels(self, field: str) -> list[str | None] | None:
        return list(map(plain_label, self.names(field))) if self.part_with(field) else None

    def labels(self, field: str) -> list[str | None] | None:
        """Acts, speakers or addressees, gold or predicted; None if the block has none."""
        if field not in ACT_FIELDS:
            if field not in self._people:
                self._people[field] = self._labels(field)
            return self._people[field]
        given = self._given_acts[field]
        tokens = self._references[0].acts if field == "act" else self._predictions.acts
        if not tokens:
            return given
        return [act or tokens.get(row) for row, act in enumerate(given or [None] * self.size)]

    @cached_property
    def contexts(self) -> Sequence[Sequence[Turn] | None]:
        if rows := spoken_turns(self.parts[0]):
            return [EarlierTurns(record.conversation.turns, position) for record, position in rows]
        return self.read("context", parse_context, list[Turn])

    @cached_property
    def _listed_personas(self) -> list[tuple[str | None, dict[str, values.Persona]]]:
        """For each row, the responder's key (or None) and the personas by speaker."""
        rows = self.read("personas", values.personas, dict[str, values.Persona])
        listed = []
        for speaker, everyone in zip(self.names("speaker"), rows, strict=True):
            if everyone and speaker not in everyone:
                speaker = next(
                    (name for name in everyone if values.person(name) == values.person(speaker)),
                    None,
                )
            listed.append((speaker, everyone or {}))
        return listed

    @cached_property
    def own_personas(self) -> list[str | None]:
        given = self.read("persona", values.texts, values.Persona)
        return [
            values.joined(own) or (values.joined(everyone.get(speaker)) if speaker else None)
            for own, (speaker, everyone) in zip(given, self._listed_personas, strict=True)
        ]

    @cached_property
    def other_personas(self) -> list[list[str]]:
        return [
            [
                text
                for name, persona in everyone.items()
                if name != speaker and (text := values.joined(persona))
            ]
            for speaker, everyone in self._listed_personas
        ]

    def numbers(self, field: str, whole: bool = False) -> Floats:
        """A field that cannot be negative, with NaN where a row lacks it."""
        part = self.part_with(field)
        if part is None:
            return np.full(self.size, np.nan)
        floats = np.array(part.read(field, values.number, float), np.float64)
        wrong = (floats < 0) | (floats > _LARGEST_NUMBER)
        if whole:
            wrong |= floats > np.floor(floats)
        if wrong.any():
            kind = "a whole number" if whole else "a finite negative log-likelihood"
            raise part.invalid_value(int(wrong.argmax()), field, f"{kind} of 0 or more")
        return floats


def _pooled(cells: Sequence[str | list[str] | None]) -> list[str]:
    """One row's references from several columns or files, without blanks and duplicates."""
    groups = [[cell] if isinstance(cell, str) else cell for cell in cells if cell is not None]
    if len(groups) == 1:
        return groups[0]
    pooled = list(dict.fromkeys(chain.from_iterable(groups)))
    return [text for text in pooled if text.strip()] or pooled[:1]
