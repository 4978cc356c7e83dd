"""Lists of chat messages, whose last message is often the reply and no part of its context."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mpc_eval.data.mapped import MappedTable
from mpc_eval.data.schema import CHATS, FIELDS, holds_references, view_name
from mpc_eval.data.table import Table
from mpc_eval.data.turns import parse_turn, role
from mpc_eval.support.names import plain_name

_MODEL_ROLES = ("assistant", "gpt", "model", "bot")
# What a file keeps under these names ends before the reply, even if the reply repeats its last turn.
_HISTORIES = {plain_name(name) for name in ("context", *FIELDS["context"].aliases) if name not in CHATS}


def last_reply(messages: Any) -> str | None:
    """The text of the last message, if a model wrote it."""
    if not isinstance(messages, list | tuple) or not messages or role(messages[-1]) not in _MODEL_ROLES:
        return None
    try:
        return parse_turn(messages[-1], len(messages) - 1).text
    except ValueError:
        return None


def last_path(column: str, messages: Sequence[Any]) -> str:
    """The path to the text of the last message, for ``--field``."""
    key = next((key for key in ("content", "value", "text") if key in messages[-1]), "content")
    return f"{column}.-1.{key}"


def without_reply(block: MappedTable) -> MappedTable:
    """The context loses its last message where that is the row's own reply or reference."""
    column = block.columns.get("context")
    if column is None or plain_name(column) in _HISTORIES or "turns" in block.columns:
        return block
    replies = [
        name for field, name in block.columns.items() if field == "prediction" or holds_references(field)
    ]

    def earlier(table: Table) -> list[Any]:
        contexts = table.parsed(column)
        columns = [table.values(name) for name in replies]
        for row, messages in enumerate(contexts):
            last = last_reply(messages)
            if last is not None and any(_holds(texts[row], last) for texts in columns):
                contexts[row] = messages[:-1]
        return contexts

    name = view_name(column, "context")
    return replace(
        block, table=block.table.deriving(name, earlier), columns={**block.columns, "context": name}
    )


def _holds(cell: Any, text: str) -> bool:
    texts = cell if isinstance(cell, list) else [cell or ""]
    return any(isinstance(each, str) and each.strip() == text.strip() for each in texts)
