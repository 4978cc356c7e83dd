"""The one error that users are meant to see, and helpers for wording it."""

import re
from collections.abc import Iterable, Sequence

# Control characters, bidirectional overrides, line separators and lone surrogates.
_UNPRINTABLE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


class InputError(ValueError):
    """Bad input or usage. The message names the place and the hint; commands exit 2 with it."""


class EvaluationWarning(UserWarning):
    """One of ``result.warnings``, as the Python functions also issue it."""


def printable(text: str) -> str:
    """Spell out the characters that could move a cursor or break a line."""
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
