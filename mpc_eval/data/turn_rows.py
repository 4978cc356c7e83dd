"""Whole conversations as rows: a record with ``turns`` becomes one row for each turn that is scored."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from msgspec import structs

from mpc_eval.data import values
from mpc_eval.data.columns.field_map import FieldMap
from mpc_eval.data.conversation import Conversation, Turn
from mpc_eval.data.mapped import MappedTable
from mpc_eval.data.schema import FIELDS
from mpc_eval.data.table import BLOCK_ROWS, Table
from mpc_eval.data.turns import as_mapping, parse_context, parse_turns
from mpc_eval.support.errors import InputError, excerpt, excerpts

_SPOKEN = "spoken turns"
_KEY_OF_FIELD = {
    "prediction": "text",
    "speaker": "speaker",
    "reply_to": "reply_to",
    "act": "act",
    "addressee": "addressee",
}
_OF_THE_RECORD = {"id", "dialogue_id", "system", "run", "context", "turns", "personas", "participants"}
_NOTHING_ELSE: Mapping[str, Any] = {}


@dataclass(frozen=True, eq=False)
class ConversationRecord:
    """A conversation with its place in the input. All its rows share it, so that no turn is copied."""

    conversation: Conversation
    """The turns of the record's ``context``, then those of its ``turns``. ``Turn.target`` marks the rows."""
    dialogue_id: values.Key
    record: int
    """Its row in the block of records."""
    opening: int
    """The number of turns that come from ``context``."""
    scored: dict[int, Mapping[str, Any]]
    """The position of each turn that is a row, with the other fields that the file gives that turn."""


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


@dataclass
class Agents:
    """The speakers that ``--agent`` selects, and the members that the input has shown so far."""

    names: Sequence[str] = ()
    members: dict[str | None, str] = field(default_factory=dict)

    def select(self, conversation: Conversation) -> None:
        """Make the turns of all other speakers context only."""
        if self.names:
            self.members |= {values.person(name): name for name in conversation.roster}
            chosen = set(map(values.person, self.names))
            conversation.turns = [
                turn if values.person(turn.speaker) in chosen else structs.replace(turn, target=False)
                for turn in conversation.turns
            ]

    def check(self, label: str) -> None:
        for name in self.names:
            if not self.members:
                raise InputError(f"{label}: --agent needs whole conversations whose turns have speakers")
            if values.person(name) not in self.members:
                raise InputError(
                    f"{label}: no speaker is named {excerpt(name)}. "
                    f"The speakers are {excerpts(sorted(self.members.values()))}"
                )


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
    parts: Sequence[MappedTable], seen: int, fields: FieldMap, agents: Agents
) -> Iterator[list[MappedTable]]:
    """``parts`` is a block of records, after ``seen`` of the same run, and their rows of the reference files."""
    parts = [replace(part, table=part.table.cached()) for part in parts]
    rows: list[Spoken] = []
    for record in _records(parts, seen, fields, agents):
        rows += [(record, position) for position in record.scored]
        if len(rows) >= BLOCK_ROWS:  # no conversation is split, since metrics read all of it at once
            yield _block(rows, parts)
            rows = []
    if rows:
        yield _block(rows, parts)


def _records(
    parts: Sequence[MappedTable], seen: int, fields: FieldMap, agents: Agents
) -> Iterator[ConversationRecord]:
    def read(field: str, convert: Any) -> list[Any]:
        part = next((part for part in reversed(parts) if field in part.columns), None)
        return part.read(field, convert) if part else [None] * own.table.size

    own = parts[0]
    listed = _listed_turns(own, fields)
    ids, dialogue_ids = read("id", values.key), read("dialogue_id", values.key)
    personas, participants = read("personas", values.personas), read("participants", _participants)
    for record, context in enumerate(read("context", parse_context)):
        names = [name for name in (dialogue_ids[record], ids[record]) if name is not None] or [seen + record]
        opening = [structs.replace(turn, target=False) for turn in context or ()]
        given = listed[record] or []
        try:
            turns = opening + parse_turns(given, len(opening))
        except ValueError:
            raise own.fault(record, "turns", "a list of texts, or of {speaker, text} turns") from None
        if not any(turn.target for turn in turns):
            _check_has_no_reply(own, record)
            turns.append(Turn(""))  # a failed conversation is one empty reply, so that it counts and pairs
        conversation = Conversation(
            "/".join(map(str, names)),
            turns,
            personas=personas[record] or {},
            dialogue_id=str(names[0]),
            participants=participants[record] or [],
        )
        agents.select(conversation)
        others = {len(opening) + index: turn for index, turn in enumerate(given) if type(turn) is not Turn}
        scored = {
            position: others.get(position, _NOTHING_ELSE)
            for position, turn in enumerate(conversation.turns)
            if turn.target
        }
        yield ConversationRecord(conversation, names[0], record, len(opening), scored)


def _listed_turns(own: MappedTable, fields: FieldMap) -> list[list[Any] | None]:
    """Each record's turns, as ``Turn`` objects or as mappings. The user's options may name the keys of a turn."""
    renamed = {field: key for field, key in fields.requested.items() if key and field in _KEY_OF_FIELD}

    def with_our_keys(turn: Mapping[str, Any]) -> Mapping[str, Any]:
        for name, key in renamed.items():
            if key in turn:
                turn = {**turn, _KEY_OF_FIELD[name]: turn[key]}
                fields.found.add(name)
        return turn

    def convert(turns: Any) -> list[Any]:
        if not isinstance(turns, list | tuple):
            raise ValueError("a list of turns")
        return [turn if isinstance(turn, Turn) else with_our_keys(as_mapping(turn)) for turn in turns]

    return own.read("turns", convert, None if renamed else list[Turn])


def _participants(value: Any) -> list[str]:
    """A list of names or of objects with a name, or names separated by commas. A number is no roster."""
    if isinstance(value, str) and not value.strip().isdigit():
        value = re.split("[,;]", value)
    if not isinstance(value, list | tuple | Mapping):
        return []
    members = (each.get("name", each.get("id")) if isinstance(each, Mapping) else each for each in value)
    return [name for member in members if member is not None and (name := values.name(member))]


def _check_has_no_reply(own: MappedTable, record: int) -> None:
    if "prediction" in own.columns and own.table.values(own.columns["prediction"])[record] is not None:
        raise InputError(
            f"{own.table.place(record)}: has one reply where other records have turns; keep them in separate files"
        )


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
    columns = {field: field for field in (*makers, *sorted(keys & FIELDS.keys() - _OF_THE_RECORD))}

    def column(name: str) -> list[Any]:
        shared = [None] * len(rows) if name in columns else own.values(name)
        return [turn.get(name, value) for turn, value in zip(given, shared, strict=True)]

    def place(row: int) -> str:
        each, position = rows[row]
        return f"{own.place(row)}, turn {position - each.opening + 1}"

    table = Table(len(rows), frozenset({*own.names, *keys, *columns}), column, place, is_turns=True)
    rest = [
        MappedTable(
            part.table.take(records).hiding(table.names),
            {field: name for field, name in part.columns.items() if field == "personas"},
        )
        for part in parts
    ]
    return [MappedTable(table.adding({**makers, _SPOKEN: lambda: rows}), columns), *rest]
