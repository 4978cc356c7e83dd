"""AutoGen 0.4 and later: task results, lists of messages, and the saved states of teams and agents."""

from collections.abc import Mapping
from typing import Any

import msgspec

from mpc_eval.data.adapters.agent_logs import Framework, Run, dumped
from mpc_eval.data.schema import MESSAGE_LISTS
from mpc_eval.data.speech import Skipped
from mpc_eval.data.table import follow

_NOT_SPEECH = {
    **dict.fromkeys(("ToolCallRequestEvent", "ToolCallMessage", "CodeGenerationEvent"), Skipped.TOOL_CALL),
    **dict.fromkeys(
        ("ToolCallExecutionEvent", "ToolCallResultMessage", "ToolCallSummaryMessage"), Skipped.TOOL_RESULT
    ),
    **dict.fromkeys(
        ("FunctionExecutionResultMessage", "CodeExecutionEvent", "MemoryQueryEvent"), Skipped.TOOL_RESULT
    ),
    "ThoughtEvent": Skipped.THOUGHT,
    "SystemMessage": Skipped.SYSTEM_PROMPT,
    "StopMessage": Skipped.NOTICE,
}
_MEMBER_STATES = ("ChatAgentContainerState", "TeamState")


def _is_message(given: Any) -> bool:
    message = dumped(given)
    if not isinstance(message, Mapping):
        return False
    kind = str(message.get("type"))
    has_our_type = kind.endswith(("Message", "Event")) or kind.startswith("StructuredMessage")
    if message.get("source") is None:
        return kind in _NOT_SPEECH and "additional_kwargs" not in message
    return has_our_type or "models_usage" in message


def _translate(given: Any) -> Mapping[str, Any] | Skipped:
    message = dumped(given)
    if not isinstance(message, Mapping):
        raise ValueError("a message")
    kind, content = str(message.get("type")), message.get("content")
    if kind in _NOT_SPEECH or kind.endswith("Event"):  # an event is for the application, never for the agents
        return _NOT_SPEECH.get(kind, Skipped.NOTICE)
    if isinstance(content, list):
        if follow(content, ["0", "arguments"]) is not None:
            return Skipped.TOOL_CALL
        if follow(content, ["0", "call_id"]) is not None:
            return Skipped.TOOL_RESULT
        content = "\n".join(part for part in content if isinstance(part, str))  # the other parts are images
    elif isinstance(content, Mapping):
        content = msgspec.json.encode(content, enc_hook=str).decode()
    return {**message, "speaker": message.get("source"), "text": content, "addressee": message.get("target")}


def _run(value: Any) -> Run:
    """A team's state repeats its messages in each agent's context. Only the manager has the whole thread."""
    if not isinstance(value, Mapping):
        return value, []
    if isinstance(value.get("messages"), list):
        return value["messages"], []
    states = {str(key).partition("/")[0]: state for key, state in value.items() if isinstance(state, Mapping)}
    thread = next((state["message_thread"] for state in states.values() if "message_thread" in state), None)
    return thread, [name for name, state in states.items() if state.get("type") in _MEMBER_STATES]


_AUTOGEN = Framework(
    "AutoGen messages",
    _is_message,
    _translate,
    ("turns", "agent_states", "message_thread", "llm_context", "task_result", *MESSAGE_LISTS),
    _run,
)
SHAPES = (_AUTOGEN.runs, _AUTOGEN.rows)
