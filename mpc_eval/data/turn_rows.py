"""Whole conversations as rows: a record with ``turns`` becomes one row for each turn that is scored."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from msgspec import structs

from mpc_eval.data.conversation import Turn
from mpc_eval.data.conversation_records import ConversationReader, ConversationRecord
from mpc_eval.data.mapped import MappedTable
from mpc_eval.data.schema import FIELDS
from mpc_eval.data.table import BLOCK_ROWS, Table
from mpc_eval.data.values import person

_SPOKEN = "spoken turns"
_OF_THE_RECORD = {"id", "dialogue_id", "system", "run", "context", "turns", "personas", "participants"}


Spoken = tuple[ConversationRecord, int]
"""A row: its conversation, and the position of its turn."""


@dataclass(frozen=True, slots=True)
class EarlierTurns(Sequence[Turn]):
    """The turns before a position. A copy for each row would take memory quadratic in the conversation's length."""

    turns: list[Turn]
    position: int

    def __len__(self) -> int:
        return self.position

    def __getitem__(self, index: Any) -> Any:
        return (
            self.turns[: self.position][index]
            if isinstance(index, slice)
            else self.turns[range(self.position)[index]]
        )

    def __iter__(self) -> Iterator[Turn]:
        return islice(self.turns, self.position)


class LastTurns:
    """Where each speaker last spoke in a context. For the rows of a conversation, each turn is read only once."""

    def __init__(self) -> None:
        self._turns: Sequence[Turn] = ()
        self._read = 0
        self._positions: dict[str | None, int] = {}

    def of(self, context: Sequence[Turn]) -> Mapping[str | None, int]:
        """The keys are spelt as ``values.person`` spells them. The result is valid until the next call."""
        turns = context.turns if type(context) is EarlierTurns else context
        size = len(context)
        if turns is not self._turns or size < self._read:
            self._turns, self._read, self._positions = turns, 0, {}
        for position, turn in enumerate(turns[self._read : size], self._read):
            self._positions[person(turn.speaker)] = position
        self._positions.pop(None, None)
        self._read = size
        return self._positions


def spoken_turns(part: MappedTable) -> list[Spoken] | None:
    """None unless the rows are turns of whole conversations."""
    return part.table.column(_SPOKEN) if part.table.is_turns else None


def pass_on_cleaned(part: MappedTable, replies: Sequence[str]) -> None:
    """Put the replies as they are scored into their conversations. Call it before any context is read."""
    for (record, position), reply in zip(spoken_turns(part) or (), replies, strict=True):
        turns = record.conversation.turns  # the block keeps the original turn
        if turns[position].text != reply:
            turns[position] = structs.replace(turns[position], text=reply)


def repeats_of_the_record(part: MappedTable, column: str) -> list[int]:
    """The rows whose value in ``column`` belongs to their conversation, except the first row of each."""
    name = column if column in part.table.names else column.partition(".")[0]
    return [
        row
        for row, (record, position) in enumerate(spoken_turns(part) or ())
        if name not in record.scored[position] and position != next(iter(record.scored))
    ]


def turn_blocks(
    parts: Sequence[MappedTable], seen: int, reader: ConversationReader
) -> Iterator[list[MappedTable]]:
    """``parts`` is a block of records, after ``seen`` of the same run, and their rows of the reference files."""
    parts = [replace(part, table=part.table.cached()) for part in parts]
    rows: list[Spoken] = []
    for record in reader.records(parts, seen):
        rows += [(record, position) for position in record.scored]
        if len(rows) >= BLOCK_ROWS:  # no conversation is split, since metrics read all of it at once
            yield _block(rows, parts)
            rows = []
    if rows:
        yield _block(rows, parts)


def _block(rows: list[Spoken], parts: Sequence[MappedTable]) -> list[MappedTable]:
    """The turns, then the rest of each file, which still holds the personas and the fields to slice by."""
    records = [each.record for each, _ in rows]
    own = parts[0].table.take(records)
    turns = [each.conversation.turns[position] for each, position in rows]
    given = [each.scored[position] for each, position in rows]
    keys = {key for key in set().union(*given) if isinstance(key, str)}
    makers: dict[str, Callable[[], list[Any]]] = {
        "prediction": lambda: [turn.text for turn in turns],
        "speaker": lambda: [turn.speaker for turn in turns],
        "reply_to": lambda: [turn.reply_to for turn in turns],
        "context": lambda: [each.conversation.turns[:position] for each, position in rows],
        "id": lambda: [f"{each.conversation.id}/{position}" for each, position in rows],
        "dialogue_id": lambda: [each.dialogue_id for each, _ in rows],
    }
    if any(turn.act for turn in turns):
        makers["act"] = lambda: [turn.act for turn in turns]
    if any(turn.addressee for turn in turns):
        makers["addressee"] = lambda: [turn.sole_addressee for turn in turns]
    if any(turn.time for turn in turns):
        makers["time"] = lambda: [turn.time for turn in turns]
    columns = {field: field for field in (*makers, *sorted(keys - _OF_THE_RECORD)) if field in FIELDS}

    def column(name: str) -> list[Any]:
        shared = [None] * len(rows) if name in columns else own.values(name)
        return [turn.get(name, value) for turn, value in zip(given, shared, strict=True)]

    def place(row: int) -> str:
        each, position = rows[row]
        return f"{own.place(row)}, turn {position - each.opening + 1}"

    table = Table(len(rows), frozenset({*own.names, *keys, *makers}), column, place, is_turns=True)
    rest = [
        MappedTable(
            part.table.take(records).hiding(table.names),
            {field: name for field, name in part.columns.items() if field == "personas"},
        )
        for part in parts
    ]
    return [MappedTable(table.adding({**makers, _SPOKEN: lambda: rows}), columns), *rest]
