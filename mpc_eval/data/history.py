"""Reading any source of whole conversations, for uses other than scoring."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from msgspec import structs

from mpc_eval.data import values
from mpc_eval.data.adapters.shapes import reshaped
from mpc_eval.data.cleaning.reasoning import split_reasoning
from mpc_eval.data.columns.field_map import FieldMap
from mpc_eval.data.columns.messages import of_tables
from mpc_eval.data.conversation import Conversation
from mpc_eval.data.conversation_records import ConversationReader
from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.mapped import MappedTable
from mpc_eval.data.schema import ALIASES, names_a_field
from mpc_eval.data.sessions import gap_seconds
from mpc_eval.data.sources import as_sources
from mpc_eval.data.speech import skipped_note
from mpc_eval.support.errors import InputError
from mpc_eval.support.names import unique_names

_LONGEST_META = 200


@dataclass(frozen=True)
class History:
    """The conversations of one source."""

    conversations: list[Conversation]
    aliases: dict[str, list[str]]
    """For each person whom an export knows, the id and all other names."""
    notes: list[str]
    """What the user should know, such as the number of skipped entries."""


def read_conversations(
    source: Any,
    *,
    agents: Sequence[str] = (),
    session_gap: str | None = None,
    date_order: str | None = None,
    fields: Mapping[str, str] | None = None,
    encoding: str = "utf-8",
) -> History:
    """Read a chat export, an agent log or any other whole conversations that ``mpc_eval.score`` reads.

    Args:
        source: A path, a list of paths, records, or an agent framework's result.
        agents: If given, only these speakers' turns are targets.
        session_gap: The silence that ends a conversation in a channel, such as ``"30m"``.
        date_order: ``"dmy"``, ``"mdy"`` or ``"ymd"``, for an export whose dates are ambiguous.
        fields: The columns of fields that have unusual names.
        encoding: The encoding of the files.

    Returns:
        The conversations, with unique ids. A record's other short fields are in ``meta``.

    Example:
        >>> history = read_conversations([{"speaker": "Ann", "text": "Tea?"}, {"speaker": "Bo", "text": "Yes."}])
        >>> history.conversations[0].roster
        ['Ann', 'Bo']
    """
    (own,) = as_sources([{"conversations": source}])
    requested = dict(fields or {})
    wanted = Wanted("prediction", requested, encoding, agents=agents, date_order=date_order, speech_only=True)
    wanted = replace(wanted, session_gap=gap_seconds(session_gap))
    field_map = FieldMap(own.label, requested)
    reader = ConversationReader(field_map, wanted)
    conversations: list[Conversation] = []
    aliases: dict[str, list[str]] = {}
    remarks: Counter[str] = Counter()
    records = 0
    for table in reshaped(own.tables(wanted), wanted):
        block = field_map.apply(table.cached())
        if "turns" not in block.columns:
            raise InputError(
                f"{own.label}: has no whole conversations; give a chat export, an agent log or records with `turns`. "
                "If a field with another name holds the turns or each message's text, pass --field turns=NAME"
            )
        remarks.update(table.remarks)
        reader.skipped.update(table.skipped)
        aliases |= table.values(ALIASES)[0] or {}
        meta = _meta(block)
        for record in reader.records([block], records):
            conversations.append(_finished(record.conversation, meta[record.record]))
        records += table.size
    reader.check_agents(own.label)
    for conversation, name in zip(
        conversations, unique_names(each.id for each in conversations), strict=True
    ):
        conversation.id = name
    notes = [*of_tables(remarks), *([skipped_note(reader.skipped)] if reader.skipped else [])]
    return History(conversations, aliases, [f"{own.label}: {note}" for note in notes])


def _finished(conversation: Conversation, meta: dict[str, str]) -> Conversation:
    """Without the reasoning that a model wrote before its message."""
    conversation.meta = meta
    conversation.personas = {name: values.texts(own or []) for name, own in conversation.personas.items()}
    if conversation.dialogue_id == conversation.id:
        conversation.dialogue_id = None
    conversation.turns = [
        structs.replace(turn, text=split_reasoning(turn.text).answer.strip())
        if turn.text.startswith(("<", "["))
        else turn
        for turn in conversation.turns
    ]
    return conversation


def _meta(block: MappedTable) -> list[dict[str, str]]:
    """The short values of the columns that are not fields, and those of a column ``meta``."""
    columns = {
        name: block.table.parsed(name) for name in sorted(block.table.names) if not names_a_field(name)
    }
    metas = []
    for row in range(block.table.size):
        own = {name: column[row] for name, column in columns.items()}
        if isinstance(own.get("meta"), dict):
            own |= own["meta"]
        short = (
            name
            for name, value in own.items()
            if isinstance(value, str | int | float) and len(str(value)) <= _LONGEST_META
        )
        metas.append({name: values.name(own[name]) or "" for name in short})
    return metas
