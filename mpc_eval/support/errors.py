"""The exception for invalid input, and helpers for its messages."""

import re
from collections.abc import Iterable, Sequence

# Control characters, bidirectional overrides, line separators and lone surrogates.
_UNPRINTABLE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


class InputError(ValueError):
    """Invalid input or usage. The message gives the location and how to fix it. Commands exit with code 2."""


class EvaluationWarning(UserWarning):
    """The category with which the Python functions issue each of ``result.warnings``."""


def printable(text: str) -> str:
    """Escape the characters that could move a cursor or break a line."""
    return re.sub(_UNPRINTABLE, lambda match: ascii(match[0])[1:-1], text)


def excerpt(value: object, width: int = 60) -> str:
    """Quote a user's value briefly."""
    text = repr(value)
    return text if len(text) <= width else text[: width - 3] + "..."


def excerpts(names: Sequence[str], most: int = 30) -> str:
    """The first of a file's fields or columns, each quoted briefly."""
    return ", ".join(map(excerpt, names[:most]))


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among the choices."""
    from difflib import get_close_matches

    names = list(choices)
    close = get_close_matches(name, names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"unknown {kind} {excerpt(name)}.{hint} Choose from: {', '.join(names)}")


def check_choice(kind: str, name: str, allowed: Iterable[str]) -> None:
    if name not in allowed:
        raise unknown(kind, name, allowed)
