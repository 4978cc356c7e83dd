"""The Python objects of agent frameworks, as records. No framework is imported."""

from collections.abc import Mapping
from typing import Any

from mpc_eval.data.adapters.registry import RECORD_KEYS


def live_records(value: Any) -> list[Mapping[str, Any]] | None:
    """One record for a run, or one for each item of a list of runs. None for any other value."""
    if (record := _record(value)) is not None:
        return [record]
    if isinstance(value, list | tuple) and value and _record(value[0]) is not None:
        return [_record(each) or each for each in value]
    return None


def _record(run: Any) -> Mapping[str, Any] | None:
    if isinstance(run, Mapping):  # a saved state of AutoGen, or a state of LangGraph
        messages = run.get("messages")
        is_run = _are_live_messages(messages) or _are_mappings(messages) or not RECORD_KEYS.isdisjoint(run)
        return run if is_run else None
    if _are_live_messages(run):
        return {"messages": run}
    own = getattr(run, "__dict__", {})  # and not attributes, which a table also has for its columns
    if "chat_history" in own:  # AG2's ChatResult
        return {"chat_history": run.chat_history}
    if "messages" in own and "agents" in own:  # AG2's GroupChat
        return {"chat_history": run.messages, "participants": [agent.name for agent in run.agents]}
    if "messages" in own:  # AutoGen's TaskResult, and LangChain's chat histories
        return {"messages": list(run.messages)}
    if isinstance(run, tuple) and "values" in getattr(run, "_fields", ()):  # LangGraph's StateSnapshot
        return _record(run.values)  # type: ignore[attr-defined]
    return None


def _are_live_messages(items: Any) -> bool:
    if not isinstance(items, list | tuple):
        return False
    return any(hasattr(item, "model_dump") and hasattr(item, "content") for item in (*items[:1], *items[-1:]))


def _are_mappings(items: Any) -> bool:
    return isinstance(items, list) and bool(items) and isinstance(items[0], Mapping) and "content" in items[0]
