"""Records with the field ``turns`` as conversations, for the scorer and for corpora."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import structs

from mpc_eval.data import values
from mpc_eval.data.columns.field_map import FieldMap
from mpc_eval.data.conversation import Conversation, Turn
from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.mapped import MappedTable
from mpc_eval.data.schema import ALIASES, TURN_FIELDS
from mpc_eval.data.sessions import pieces, session_starts
from mpc_eval.data.speech import Skipped, why_not_speech
from mpc_eval.data.turns import as_mapping, kept_turns, parse_context, parse_turns, role
from mpc_eval.support.errors import InputError, excerpt, excerpts

_KEY_OF_FIELD = {
    "prediction": "text",
    "speaker": "speaker",
    "reply_to": "reply_to",
    "act": "act",
    "addressee": "addressee",
}
_NOTHING_ELSE: Mapping[str, Any] = {}

TurnFields = list[Mapping[str, Any]]
"""For each turn of a conversation, the other fields that the file gives it."""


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


class ConversationReader:
    """Reads the conversations of one source. Call ``check_agents`` after the last block."""

    def __init__(self, fields: FieldMap, wanted: Wanted) -> None:
        self._fields, self._wanted = fields, wanted
        self._agents = set(map(values.person, wanted.agents))
        self._members: dict[str | None, str] = {}
        self._someone_was_selected = False
        self.skipped: Counter[Skipped] = Counter()

    def records(self, parts: Sequence[MappedTable], seen: int) -> Iterator[ConversationRecord]:
        """``parts`` is a block of records, after ``seen`` of the same run, and their rows of the reference files."""

        def read(field: str, convert: Any) -> list[Any]:
            part = next((part for part in reversed(parts) if field in part.columns), None)
            return part.read(field, convert) if part else [None] * own.table.size

        own = parts[0]
        listed, turn_fields = _listed_turns(own, self._fields), own.table.values(TURN_FIELDS)
        ids, dialogue_ids = read("id", values.key), read("dialogue_id", values.key)
        personas = read("personas", values.personas)
        participants = read("participants", _participants)
        gap = None if ALIASES in own.table.hidden else self._wanted.session_gap
        for record, context in enumerate(read("context", parse_context)):
            names = [name for name in (dialogue_ids[record], ids[record]) if name is not None] or [
                seen + record
            ]
            opening = [structs.replace(turn, target=False) for turn in context or ()]
            try:
                turns, fields = self._turns(opening, listed[record] or [], turn_fields[record])
            except ValueError:
                raise own.invalid_value(
                    record, "turns", "a list of texts, or of {speaker, text} turns"
                ) from None
            if not any(turn.target for turn in turns):
                _check_has_no_reply(own, record)
                # A failed conversation is one empty reply, so that it is counted and can be paired.
                turns.append(Turn(""))
                fields.append(_NOTHING_ELSE)
            starts = session_starts([turn.time for turn in turns], gap) if gap else [0]
            for number, (part, piece) in enumerate(pieces(turns, starts), 1):
                session = [number] if len(starts) > 1 else []
                unit = f"{names[0]}/{number}" if session else names[0]
                conversation = Conversation(
                    "/".join(map(str, [*names, *session])),
                    piece,
                    personas=personas[record] or {},
                    dialogue_id=str(unit),
                    participants=participants[record] or [],
                )
                self._select_agents(conversation)
                described = enumerate(zip(conversation.turns, fields[part], strict=True))
                scored = {position: others for position, (turn, others) in described if turn.target}
                yield ConversationRecord(conversation, unit, record, len(opening) - part.start, scored)

    def _turns(
        self, opening: list[Turn], given: list[Any], fields: TurnFields | None
    ) -> tuple[list[Turn], TurnFields]:
        """Only speech is a turn, but the scorer keeps a system prompt as context."""
        before = [_NOTHING_ELSE] * len(opening)
        if not opening and set(map(type, given)) == {Turn}:
            return list(given), fields or [_NOTHING_ELSE] * len(given)
        turns = opening + parse_turns(given, len(opening))
        fields = before + (fields or [_NOTHING_ELSE if type(turn) is Turn else turn for turn in given])
        removed = set()
        for position, message in enumerate(given, len(opening)):
            if type(message) is Turn or not (
                "role" in message or "from" in message or "tool_calls" in message
            ):
                continue
            if kind := why_not_speech(message, role(message), turns[position].text, position - len(opening)):
                self.skipped[kind] += 1
                if kind is not Skipped.SYSTEM_PROMPT or self._wanted.speech_only:
                    removed.add(position)
        if not removed:
            return turns, fields
        kept = [position for position in range(len(turns)) if position not in removed]
        return kept_turns(turns, kept), [fields[position] for position in kept]

    def _select_agents(self, conversation: Conversation) -> None:
        """Make the turns of all other speakers context only."""
        if self._agents:
            self._members |= {values.person(name): name for name in conversation.roster}
            conversation.turns = [
                turn if values.person(turn.speaker) in self._agents else structs.replace(turn, target=False)
                for turn in conversation.turns
            ]
            self._someone_was_selected |= any(turn.target for turn in conversation.turns)

    def check_agents(self, label: str) -> None:
        """Each name of ``--agent`` must be a member, and one of them must speak."""
        for name in self._wanted.agents:
            if not self._members:
                raise InputError(f"{label}: --agent needs whole conversations whose turns have speakers")
            if values.person(name) not in self._members:
                raise InputError(
                    f"{label}: no speaker is named {excerpt(name)}. "
                    f"The speakers are {excerpts(sorted(self._members.values()))}"
                )
        if self._agents and not self._someone_was_selected:
            raise InputError(
                f"{label}: {excerpts(self._wanted.agents)} never spoke, so there is nothing to score"
            )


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
            f"{own.table.place(record)}: has a single reply, but other records have turns; keep them in separate files"
        )
