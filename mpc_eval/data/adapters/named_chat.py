"""Group chats in OpenAI's form, where ``name`` is the speaker. AutoGen 0.2 and AG2 write these too."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mpc_eval.data.adapters.agent_logs import Framework
from mpc_eval.data.chats import are_group_chats
from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.schema import MESSAGE_LISTS
from mpc_eval.data.speech import Skipped
from mpc_eval.data.table import Table
from mpc_eval.data.turns import role

_CODE_EXECUTOR = "Computer_terminal"
"""The fixed name of the agent that runs code in the teams of AutoGen's AgentBuilder and CaptainAgent."""


def _translate(message: Any) -> Mapping[str, Any] | Skipped:
    if not isinstance(message, Mapping):
        raise ValueError("a message")
    if message.get("name") == _CODE_EXECUTOR:
        return Skipped.TOOL_RESULT
    return message if "role" in message else {**message, "role": role(message)}


def _fits(table: Table, wanted: Wanted) -> bool:
    """With ``--field turns=NAME`` the messages are read as any other turns."""
    column = None if wanted.requested.get("turns") else _CHATS.column(table, wanted)
    return column is not None and (column == "chat_history" or are_group_chats(table, column, wanted))


def _fits_rows(table: Table, _: Wanted) -> bool:
    return table.names.issuperset(("role", "name", "content")) and _CODE_EXECUTOR in table.values("name")


_CHATS = Framework("group chats", lambda message: role(message) is not None, _translate, MESSAGE_LISTS)
SHAPES = (replace(_CHATS.runs, fits=_fits), replace(_CHATS.rows, fits=_fits_rows))
