"""Whole generated conversations: a record with ``turns`` becomes one row a turn."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from mpc_eval.data import values
from mpc_eval.data.columns.field_map import FieldMap
from mpc_eval.data.mapped import MappedTable
from mpc_eval.data.schema import FIELDS
from mpc_eval.data.table import BLOCK_ROWS, Table
from mpc_eval.support.errors import InputError

_SPOKEN = "spoken turns"
# A block ends once its contexts, if a metric reads them, would hold this many turns in all.
_BLOCK_TURNS = 2_000_000
_FEWEST_ROWS = 500
_RENAMED = {
    "prediction": "text",
    "speaker": "speaker",
    "reply_to": "reply_to",
    "act": "act",
    "addressee": "addressee",
}
_OF_THE_RECORD = ("id", "dialogue_id", "system", "run", "context", "turns", "personas")


@dataclass(frozen=True, eq=False)
class Conversation:
    """One record. All its rows share it, so that no turn is copied unless a metric reads the contexts."""

    name: values.Key
    dialogue_id: values.Key
    record: int
    """Its row in the block of records."""
    turns: list[values.Turn]
    """Those of the context, then the generated ones."""
    generated: dict[int, Mapping[str, Any]]
    """By index in ``turns``, each turn that is a row, with whatever else the file says of it."""

    @cached_property
    def turn_counts(self) -> Counter[str]:
        """By speaker."""
        return Counter(name for turn in self.turns if (name := values.person(turn.speaker)))


Spoken = tuple[Conversation, int]
"""A row: its conversation, and its turn's index there."""


def spoken_turns(part: MappedTable) -> list[Spoken] | None:
    """None unless the rows are turns of whole conversations."""
    return part.table.column(_SPOKEN) if part.table.is_turns else None


def pass_on_cleaned(part: MappedTable, replies: Sequence[str], changed: Iterable[int]) -> None:
    """Give later turns these replies as their context. It must come before any context of the block is read."""
    rows = spoken_turns(part) or []
    for row in changed:
        conversation, index = rows[row]
        turn = conversation.turns[index]  # the block keeps this one, as the file has it
        conversation.turns[index] = values.Turn(replies[row], turn.speaker, turn.reply_to, turn.act)


def repeats_of_the_record(part: MappedTable, column: str) -> list[int]:
    """The rows whose value in ``column`` is their conversation's, and has stood in its first row."""
    name = column if column in part.table.names else column.partition(".")[0]
    return [
        row
        for row, (conversation, index) in enumerate(spoken_turns(part) or ())
        if name not in conversation.generated[index] and index != next(iter(conversation.generated))
    ]


def turn_blocks(parts: Sequence[MappedTable], seen: int, fields: FieldMap) -> Iterator[list[MappedTable]]:
    """``parts`` is a block of records, after ``seen`` of the same author, and their rows of the gold files."""
    parts = [replace(part, table=part.table.cached()) for part in parts]
    rows: list[Spoken] = []
    earlier_turns = 0
    for conversation in _conversations(parts, seen, fields):
        for index in conversation.generated:
            rows.append((conversation, index))
            earlier_turns += index
            if len(rows) >= BLOCK_ROWS or (earlier_turns > _BLOCK_TURNS and len(rows) >= _FEWEST_ROWS):
                yield _block(rows, parts)
                rows, earlier_turns = [], 0
    if rows:
        yield _block(rows, parts)


def _conversations(parts: Sequence[MappedTable], seen: int, fields: FieldMap) -> Iterator[Conversation]:
    def read(field: str, convert: Any) -> list[Any]:
        part = next((part for part in reversed(parts) if field in part.columns), None)
        return part.read(field, convert) if part else [None] * own.table.size

    own = parts[0]
    listed = own.read("turns", partial(_as_mappings, fields=fields))
    ids, dialogue_ids = read("id", values.key), read("dialogue_id", values.key)
    for record, opening in enumerate(read("context", values.context)):
        names = [name for name in (dialogue_ids[record], ids[record]) if name is not None] or [seen + record]
        opening = opening or []
        given = listed[record] or []
        try:
            turns = [values.turn(turn, index) for index, turn in enumerate(given)]
        except ValueError:
            raise own.fault(record, "turns", "a list of texts, or of {speaker, text} turns") from None
        _link_by_id(given, turns, len(opening))
        generated = {
            len(opening) + index: turn for index, turn in enumerate(given) if values.is_spoken(turn, index)
        }
        if not generated:
            _check_has_no_reply(own, record)
            # A failed conversation is one empty reply, so that it counts and its dialogue pairs.
            generated = {len(opening) + len(turns): {}}
            turns.append(values.Turn(None))
        yield Conversation("/".join(map(str, names)), names[0], record, opening + turns, generated)


def _as_mappings(turns: Any, fields: FieldMap) -> list[Mapping[str, Any]]:
    """The user's options may name the keys of a turn."""
    if not isinstance(turns, list | tuple):
        raise ValueError("a list of turns")
    renamed = {field: key for field, key in fields.requested.items() if key and field in _RENAMED}
    mappings = []
    for turn in map(values.plain, turns):
        if isinstance(turn, list | tuple) and len(turn) == 2:
            turn = {"speaker": turn[0], "text": turn[1]}
        elif not isinstance(turn, Mapping):
            turn = {"text": turn}
        for field, key in renamed.items():
            if key in turn:
                turn = {**turn, _RENAMED[field]: turn[key]}
                fields.found.add(field)
        mappings.append(turn)
    return mappings


def _link_by_id(given: Sequence[Mapping[str, Any]], turns: Sequence[values.Turn], first: int) -> None:
    """Where turns have ids, ``reply_to`` names one. Otherwise it is an index that counts the context first."""
    indices = {
        values.key(turn["id"]): first + index
        for index, turn in enumerate(given)
        if isinstance(turn.get("id"), int | str)
    }
    for turn in turns:
        if turn.reply_to is not None:
            turn.reply_to = indices.get(values.key(turn.reply_to), turn.reply_to)


def _check_has_no_reply(own: MappedTable, record: int) -> None:
    if "prediction" in own.columns and own.table.values(own.columns["prediction"])[record] is not None:
        raise InputError(
            f"{own.table.place(record)}: has one reply where other records have turns; keep them in separate files"
        )


def _block(rows: list[Spoken], parts: Sequence[MappedTable]) -> list[MappedTable]:
    """The turns, then the rest of each file, which still holds the personas and the fields to slice by."""
    records = [conversation.record for conversation, _ in rows]
    own = parts[0].table.take(records)
    turns = [conversation.turns[index] for conversation, index in rows]
    given = [conversation.generated[index] for conversation, index in rows]
    keys = {key for key in set().union(*given) if isinstance(key, str)}
    makers: dict[str, Callable[[], list[Any]]] = {
        "prediction": lambda: [turn.text for turn in turns],
        "speaker": lambda: [turn.speaker for turn in turns],
        "reply_to": lambda: [turn.reply_to for turn in turns],
        "context": lambda: [conversation.turns[:index] for conversation, index in rows],
        "id": lambda: [f"{conversation.name}/{index}" for conversation, index in rows],
        "dialogue_id": lambda: [conversation.dialogue_id for conversation, _ in rows],
    }
    columns = {field: field for field in (*makers, *sorted(keys & FIELDS.keys() - {*_OF_THE_RECORD}))}

    def column(name: str) -> list[Any]:
        shared = [None] * len(rows) if name in columns else own.values(name)
        return [turn.get(name, value) for turn, value in zip(given, shared, strict=True)]

    def place(row: int) -> str:
        conversation, index = rows[row]
        return f"{own.place(row)}, turn {index - next(iter(conversation.generated)) + 1}"

    table = Table(len(rows), frozenset({*own.names, *keys, *columns}), column, place, is_turns=True)
    rest = [
        MappedTable(
            part.table.take(records).hiding(table.names),
            {field: name for field, name in part.columns.items() if field == "personas"},
        )
        for part in parts
    ]
    return [MappedTable(table.adding({**makers, _SPOKEN: lambda: rows}), columns), *rest]
