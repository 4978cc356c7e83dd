"""Separating speech from the other entries of a log, and reporting those entries."""

import re
from collections.abc import Mapping
from enum import Enum
from typing import Any


class Skipped(Enum):
    """The kinds of entries that are not speech. The value is the singular noun for messages."""

    TOOL_CALL = "tool call"
    TOOL_RESULT = "tool result"
    THOUGHT = "private thought"
    SYSTEM_PROMPT = "system prompt"
    NOTICE = "notice"
    MEDIA = "message without text"
    DELETED = "deleted message"
    EDIT = "edit record"


_ROLES: dict[str | None, Skipped] = {
    **dict.fromkeys(("system", "developer"), Skipped.SYSTEM_PROMPT),
    **dict.fromkeys(("tool_call", "function_call"), Skipped.TOOL_CALL),
    **dict.fromkeys(("tool", "function", "tool_response", "observation"), Skipped.TOOL_RESULT),
}
_CALL_PARTS = ("tool_use", "tool_call", "function_call")
_CODE_OUTPUT = re.compile(r"exitcode: -?\d+ \(execution (succeeded|failed)\)")
"""How the code executors of AutoGen 0.2 and AG2 begin their messages."""


def silent_role(message: Mapping[str, Any], role: str | None, index: int) -> Skipped | None:
    """The kind of a message whose role is not a participant's.

    Task-oriented corpora call the agent "system", but they have no key ``content``.
    """
    kind = _ROLES.get(role)
    return None if kind is Skipped.SYSTEM_PROMPT and index > 0 and "content" not in message else kind


def why_not_speech(message: Mapping[str, Any], role: str | None, text: str, index: int) -> Skipped | None:
    """The kind of a chat message that no participant said, or None. An empty reply is still a reply."""
    if kind := silent_role(message, role, index):
        return kind
    if text and not text.isspace() and text != "None":  # AG2 prints the missing content of a tool call
        return Skipped.TOOL_RESULT if text.startswith("exitcode") and _CODE_OUTPUT.match(text) else None
    content = message.get("content")
    parts = [part.get("type") for part in content if isinstance(part, dict)] if type(content) is list else []
    if (
        _has(message, "tool_calls")
        or _has(message, "function_call")
        or any(part in _CALL_PARTS for part in parts)
    ):
        return Skipped.TOOL_CALL
    if _has(message, "tool_responses") or "tool_result" in parts:
        return Skipped.TOOL_RESULT
    if "thinking" in parts or "reasoning" in parts:
        return Skipped.THOUGHT
    return Skipped.MEDIA if any(part not in (None, "text", "output_text") for part in parts) else None


def _has(message: Mapping[str, Any], key: str) -> bool:
    """Tables fill a missing value with None, NaN or an empty list."""
    value = message.get(key)
    return hasattr(value, "__len__") and len(message[key]) > 0 and str(value) != "[]"


def skipped_note(counts: Mapping[Skipped, int]) -> str:
    """One line that says how many entries were skipped, by kind."""
    total = sum(counts.values())
    kinds = [f"{counts[kind]:,} {_noun(kind, counts[kind])}" for kind in Skipped if counts.get(kind)]
    return f"skipped {total:,} {'entry that is' if total == 1 else 'entries that are'} not speech: {', '.join(kinds)}"


def _noun(kind: Skipped, count: int) -> str:
    head, without, rest = kind.value.partition(" without")
    return kind.value if count == 1 else f"{head}s{without}{rest}"
