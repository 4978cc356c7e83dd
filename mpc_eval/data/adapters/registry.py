"""The list of input adapters. A module is imported only when an input may come from its producer."""

from collections.abc import Collection, Iterator
from importlib import import_module

from mpc_eval.data.adapters.base import Shape
from mpc_eval.data.schema import CHATS

RECORD_ADAPTERS = {
    "batch_apis": ("custom_id",),
    "lm_eval": ("filtered_resps",),
    "opencompass": ("origin_prompt",),
    "mpceval": ("next_message", "prediction"),
    "transformers_pipeline": ("generated_text",),
    "parlai": ("dialog",),
    "openai_chat": CHATS,
}
"""Modules that define ``SHAPES``, each with columns of which its records have at least one. The first match wins."""


def candidate_shapes(columns: Collection[str]) -> Iterator[Shape]:
    """The shapes that a table with these columns may have."""
    for module, triggers in RECORD_ADAPTERS.items():
        if any(trigger in columns for trigger in triggers):
            yield from import_module(f"{__package__}.{module}").SHAPES
