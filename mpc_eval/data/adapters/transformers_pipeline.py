"""The output of a Transformers text-generation pipeline that was given a chat."""

from typing import Any

from mpc_eval.data import chats
from mpc_eval.data.adapters.base import Shape, View


def _reply(messages: Any) -> Any:
    reply = chats.last_reply(messages)
    return messages if reply is None else reply


def _context(messages: Any) -> Any:
    return messages[:-1] if isinstance(messages, list) else None


SHAPES = (
    Shape(
        "chats from a Transformers pipeline",
        ("generated_text",),
        ("generated_text.0.role",),
        {
            "prediction": View("generated_text", _reply),
            "context": View("generated_text", _context),
        },
    ),
)
