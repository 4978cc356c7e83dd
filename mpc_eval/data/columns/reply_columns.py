"""Columns of no known name that may hold the system's reply, while a weak name holds the gold one."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from mpc_eval.data.schema import NUMBERED_REFERENCE, names_a_field, option
from mpc_eval.data.table import Table
from mpc_eval.support.errors import InputError, excerpt
from mpc_eval.support.names import plain_name

_SAMPLE = 16
_WRITTEN = re.compile(
    r"(result|output|out|response|completion|generation|gen|generate|decoded?|inference)(text)?s?"
    r"|(chat)?gpt.*|(llama|qwen|claude|gemini|gemma|mistral|deepseek).*"
)
_ASKED = re.compile(
    r"question|query|prompt|instruction|input|problem|context|history|source|src|user|human|^q$"
)
_ABOUT = re.compile(
    r"passage|document|article|evidence|knowledge|title|topic|subject|category|domain|task|scenario|situation"
    r"|description|persona|name|speaker|author|reason|rationale|explanation|think|thought|note|comment|feedback"
    r"|error|date|time|path|file|url"
)
_BARE = ("text", "utterance", "message", "content", "sentence", "post")
_PROSE = re.compile(r"[^\W\d]\W? +[^\W\d]|[\u3040-\u9fff]{4}")


def rival_reply(
    table: Table, names: Iterable[str], any_name: bool, weak_replies: Callable[[Table], Iterable[Any]]
) -> str | None:
    """The first of these columns that reads like replies, and is named so or, under ``any_name``, unexplained.

    ``weak_replies`` gives what some rows hold under the weak name.
    """
    sample = table.take(range(min(table.size, _SAMPLE)))
    has_question = any(_ASKED.search(plain_name(name)) for name in table.names)
    for name in sorted(names, key=lambda name: (not _WRITTEN.fullmatch(plain_name(name)), name)):
        spelling = plain_name(name)
        if any(pattern.search(spelling) for pattern in (_ASKED, _ABOUT, NUMBERED_REFERENCE)):
            continue
        is_question = spelling in _BARE and not has_question
        suspect = _WRITTEN.fullmatch(spelling) or (any_name and not is_question)
        if suspect and not names_a_field(name):
            values = list(map(_sole, sample.parsed(name)))
            if _read_like_replies(values) or any(map(_same_answer, values, weak_replies(sample))):
                return name
    return None


def two_replies(label: str, weak: str, rival: str) -> InputError:
    return InputError(
        f"{label}: {excerpt(weak)} and {excerpt(rival)} could each be the prediction; pass "
        f"{option('prediction', rival)} {option('reference', weak)}, or if there is no gold reply, "
        f"{option('prediction', weak)}"
    )


def _same_answer(one: Any, other: Any) -> bool:
    """Short answers look like labels, but a system gets some of them right."""
    if not isinstance(one, str) or not isinstance(other, str):
        return False
    one, other = (text.strip(" .\n").casefold() for text in (one, other))
    return bool(one and one == other)


def _read_like_replies(values: Iterable[Any]) -> bool:
    """Unlike labels to slice by, they have several words and seldom repeat."""
    texts = [text for text in values if isinstance(text, str)]
    return 2 * len(set(texts)) > len(texts) and any(map(_PROSE.search, texts))


def _sole(value: Any) -> Any:
    return value[0] if isinstance(value, list) and len(value) == 1 else value
