"""LangChain's messages, and LangGraph's states: live, or from ``model_dump``, ``messages_to_dict`` or ``dumpd``."""

from collections.abc import Mapping
from typing import Any

from mpc_eval.data.adapters.agent_logs import Framework, Run, dumped
from mpc_eval.data.schema import MESSAGE_LISTS
from mpc_eval.data.speech import Skipped
from mpc_eval.data.table import follow

_KINDS = ("human", "ai", "system", "tool", "function", "chat", "remove")


def _fields(given: Any) -> tuple[Any, str | None]:
    """A message without its wrapper, and its kind if it is LangChain's."""
    message = dumped(given)
    if not isinstance(message, Mapping):
        return message, None
    kind = message.get("type")
    fields: Any = message
    if kind == "constructor":
        kind, fields = follow(message, ["id", "-1"]), message.get("kwargs")
    elif isinstance(message.get("data"), Mapping):
        fields = message["data"]
    kind = str(kind).removesuffix("Chunk").removesuffix("Message").lower()
    return (
        (fields, kind)
        if kind in _KINDS and isinstance(fields, Mapping) and "content" in fields
        else (message, None)
    )


def _is_message(given: Any) -> bool:
    fields, kind = _fields(given)
    return kind is not None and (
        kind in ("human", "ai") or "additional_kwargs" in fields or fields is not given
    )


def _translate(given: Any) -> Mapping[str, Any] | Skipped:
    """A state without a reducer may also hold the shorter forms that LangChain accepts."""
    if isinstance(given, str):
        given = ("human", given)
    if isinstance(given, list | tuple) and len(given) == 2:
        given = {"role": given[0], "content": given[1]}
    message, kind = _fields(given)
    if kind is None:
        return message  # type: ignore[no-any-return]
    if kind == "remove":
        return Skipped.DELETED
    content = message["content"]
    if isinstance(content, list):
        content = [{"type": "text", "text": part} if isinstance(part, str) else part for part in content]
    others = message.get("additional_kwargs") or {}
    calls = [
        message.get(key) or others.get(key) for key in ("tool_calls", "invalid_tool_calls", "function_call")
    ]
    role, name = message.get("role") or kind, message.get("name") or others.get("name")
    return {
        **message,
        "role": role,
        "name": name,
        "content": content,
        "tool_calls": next(filter(None, calls), None),
    }


def _run(value: Any) -> Run:
    """A snapshot or a checkpoint wraps the state."""
    return (value.get("messages") if isinstance(value, Mapping) else value), []


_LANGCHAIN = Framework(
    "LangChain messages", _is_message, _translate, ("turns", *MESSAGE_LISTS, "values", "channel_values"), _run
)
SHAPES = (_LANGCHAIN.runs, _LANGCHAIN.rows)
