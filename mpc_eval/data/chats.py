"""Lists of chat messages, whose last message is often the reply and not part of the context."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.mapped import MappedTable
from mpc_eval.data.schema import CHATS, FIELDS, holds_references, names_side, view_name
from mpc_eval.data.table import Table
from mpc_eval.data.turns import parse_turn, role
from mpc_eval.support.names import plain_name

_SAMPLE = 100
_MODEL_ROLES = ("assistant", "gpt", "model", "bot")
# A column with one of these names ends before the reply, even if the reply repeats its last turn.
_HISTORIES = {plain_name(name) for name in ("context", *FIELDS["context"].aliases) if name not in CHATS}


def last_reply(messages: Any) -> str | None:
    """The text of the last message, if a model wrote it."""
    if not isinstance(messages, list | tuple) or not messages or role(messages[-1]) not in _MODEL_ROLES:
        return None
    try:
        return parse_turn(messages[-1], len(messages) - 1).text
    except ValueError:
        return None


def are_group_chats(table: Table, column: str, wanted: Wanted) -> bool:
    """Whether the lists of messages are whole conversations, and not contexts that end with one model's reply.

    They are if the user asks for conversations. Otherwise their messages must have names, there must be no
    reference, and the file must be one chat, or have a chat with several models or without a final reply.
    """
    if wanted.side != "prediction":
        return False
    if wanted.wants_conversations:
        return True
    if wanted.requested.get("reference") or any(map(holds_references, wanted.supplied)):
        return False
    if column in CHATS and any(names_side(name, "reference") for name in table.names):
        return False
    chats = [
        chat for chat in table.take(range(min(table.size, _SAMPLE))).parsed(column) if isinstance(chat, list)
    ]
    for chat in chats:
        named = [each for each in chat if _name(each) and role(each) not in ("tool", "function", "system")]
        models = {_name(each) for each in named if role(each) in _MODEL_ROLES}
        if named and (table.size == 1 or len(models) > 1 or column not in CHATS or last_reply(chat) is None):
            return True
    return False


def _name(message: Any) -> str | None:
    name = message.get("name") if isinstance(message, Mapping) else None
    return name if isinstance(name, str) else None


def last_path(column: str, messages: Sequence[Any]) -> str:
    """The path to the text of the last message, for ``--field``."""
    key = next((key for key in ("content", "value", "text") if key in messages[-1]), "content")
    return f"{column}.-1.{key}"


def without_reply(block: MappedTable) -> MappedTable:
    """Remove the context's last message where it is the row's own reply or reference. Its name is the speaker."""
    column = block.columns.get("context")
    if column is None or plain_name(column) in _HISTORIES or "turns" in block.columns:
        return block
    replies = [
        name for field, name in block.columns.items() if field == "prediction" or holds_references(field)
    ]

    def split(table: Table) -> Iterator[tuple[Any, str | None]]:
        columns = [table.values(name) for name in replies]
        for row, messages in enumerate(table.parsed(column)):
            last = last_reply(messages)
            is_reply = last is not None and any(_holds(texts[row], last) for texts in columns)
            yield (messages[:-1], _name(messages[-1])) if is_reply else (messages, None)

    columns = {"context": view_name(column, "context")}
    table = block.table.deriving(columns["context"], lambda rows: [context for context, _ in split(rows)])
    if "speaker" not in block.columns and _has_names(block.table, column):
        columns["speaker"] = view_name(column, "speaker")
        table = table.deriving(columns["speaker"], lambda rows: [name for _, name in split(rows)])
    return replace(block, table=table, columns={**block.columns, **columns})


def _has_names(table: Table, column: str) -> bool:
    first_chats = table.take(range(min(table.size, 16))).parsed(column)
    return any(last_reply(chat) is not None and _name(chat[-1]) for chat in first_chats)


def _holds(cell: Any, text: str) -> bool:
    texts = cell if isinstance(cell, list) else [cell or ""]
    return any(isinstance(each, str) and each.strip() == text.strip() for each in texts)
