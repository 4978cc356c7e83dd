"""The lists of input adapters. A module is imported only when an input may come from its producer.

In each list, the first adapter that fits is used.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

from mpc_eval.data.adapters.base import Shape
from mpc_eval.data.schema import CHATS, MESSAGE_LISTS, MESSAGE_TEXTS, TRANSCRIPTS
from mpc_eval.support.files import uncompressed
from mpc_eval.support.names import plain_name

RECORD_ADAPTERS = {
    "batch_apis": ("custom_id",),
    "lm_eval": ("filtered_resps",),
    "opencompass": ("origin_prompt",),
    "mpceval": ("next_message", "prediction"),
    "transformers_pipeline": ("generated_text",),
    "parlai": ("dialog",),
    "promptfoo": ("provider",),
    "mt_bench": ("question_id",),
    "openai_chat": CHATS,
}
"""Modules that define ``SHAPES``, each with the columns of which its records have at least one."""

RECORD_KEYS = frozenset({"agent_states", "message_thread", "llm_context", "task_result", "channel_values"})
"""A JSON object with one of these keys is one record, although it has lists of messages inside."""

CONVERSATION_ADAPTERS = {
    "autogen": (*RECORD_KEYS, *MESSAGE_LISTS, "turns", "content"),
    "langchain": (*MESSAGE_LISTS, "turns", "content", "data", "kwargs", "values", "channel_values"),
    "named_chat": (*MESSAGE_LISTS, "content"),
    "transcript": (*TRANSCRIPTS, "text"),
    "message_rows": (*MESSAGE_TEXTS, "value"),
}
"""The same, for whole conversations. These are tried only if no column holds a reply."""

EXPORT_ADAPTERS = {
    "inspect_ai": (".json",),
    "discord": (".json",),
    "telegram": (".json",),
    "slack": (".json",),
    "convokit": ("utterances.jsonl", "utterances.json"),
    "whatsapp": (".txt",),
}
"""Modules that read whole files, folders or archives, each with the endings of its files' names.

Such a module defines ``NAME``, ``recognises(head)`` for the start of a file's text, and
``read(recognised_files, all_files, log)``, which returns tables.
"""

ARCHIVES = (".zip", ".eval")


def adapter(name: str) -> ModuleType:
    return import_module(f"{__package__}.{name}")


def shapes_of(adapters: Mapping[str, Collection[str]], columns: Collection[str] | None) -> Iterator[Shape]:
    """The shapes that a table with these columns may have, or all shapes."""
    spellings = set(map(plain_name, columns or ()))
    for name, triggers in adapters.items():
        if columns is None or not spellings.isdisjoint(map(plain_name, triggers)):
            yield from adapter(name).SHAPES


def has_ending(name: str, endings: Collection[str]) -> bool:
    """A name without a suffix, such as standard input, may be any file."""
    return "." not in name or name.lower().endswith(tuple(endings))


def may_be_export(paths: Sequence[Path]) -> bool:
    endings = [*ARCHIVES, *(ending for own in EXPORT_ADAPTERS.values() for ending in own)]
    return any(has_ending(uncompressed(path).name, endings) or path.is_dir() for path in paths)
