"""Each form that the contract allows for a value, turned into one form.

A converter raises ValueError with what it expected; the caller adds file, line and field.
"""

import ast
import json
import math
import re
from collections.abc import Mapping
from typing import Any

import msgspec

Key = int | str


class Turn(msgspec.Struct, gc=False):
    text: str | None = ""
    speaker: Key | None = None
    reply_to: Key | None = None
    act: Key | None = None


def plain(value: Any) -> Any:
    """numpy's and torch's values as Python's, and NaN, which pandas writes for a gap, as None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    return None if isinstance(value, float) and math.isnan(value) else value


def from_cell(cell: str) -> Any:
    """A list or mapping that was written into a cell as JSON or by pandas; any other cell as it is."""
    if not re.fullmatch(r"""\s*(\[\s*\]|\[\s*["'{\d-].*\]|\{\s*["'\d].*\})\s*""", cell, re.DOTALL):
        return cell
    if re.search(r"""(?:\[|['"],?\s+)(?:'[^']*'|"[^"]*")\s+['"]""", cell) and "', " not in cell:
        # numpy prints arrays without commas, and Python would join the strings into one.
        raise ValueError("a list with commas between its items")
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return cell


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("text")
    return str(value)


def texts(value: Any) -> list[str]:
    if isinstance(value, str):
        return [value]
    if isinstance(value, list | tuple):
        items = [item for item in value if item is not None]
        if all(isinstance(item, str) for item in items):
            return items
    raise ValueError("text or a list of texts")


def persona(value: Any) -> str | None:
    joined = " ".join(texts(value))
    return joined if joined and not joined.isspace() else None


def personas(value: Any) -> dict[str, str]:
    try:
        pairs = value.items() if isinstance(value, Mapping) else value  # Arrow's maps are lists of pairs
        found = {name(speaker): persona(plain(own)) for speaker, own in pairs if own is not None}
    except (TypeError, ValueError):
        raise ValueError("a mapping from each speaker to a persona") from None
    return {speaker: own for speaker, own in found.items() if speaker and own}


def key(value: Any) -> Key | None:
    """An id, such that 1, 1.0 and "1" are equal while "01" stays another."""
    label = name(value)
    digits = label and label.isascii() and label.removeprefix("-").isdigit() and len(label) < 19
    return int(label) if label and digits and str(int(label)) == label else label


def name(value: Any) -> str | None:
    """A speaker, an act or a value to slice by."""
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple | dict):
        raise ValueError("a single name or number")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def number(value: Any) -> float | None:
    if isinstance(value, str) and value.strip().lower() in ("", "nan", "null", "none", "na", "n/a"):
        return None
    try:
        if not isinstance(value, bool):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError("a number")


def log_probabilities(value: Any) -> tuple[float, int]:
    """The negative sum and the count."""
    try:
        items = msgspec.convert(value, list[float], strict=False)
        if max(items, default=0) <= 0 and math.isfinite(total := sum(items)):
            return -total, len(items)
    except msgspec.ValidationError:
        pass
    raise ValueError("a list of log-probabilities, none above 0")


def context(value: Any) -> list[Turn]:
    if isinstance(value, str):
        return [Turn(value)]
    try:
        turns: list[Turn | str] = msgspec.convert(value, list[Turn | str], strict=False)
    except msgspec.ValidationError:
        turns = []
    if len(turns) != len(value if isinstance(value, list | tuple) else [None]):
        raise ValueError("text, a list of texts, or a list of {speaker, text} turns")
    for turn, given in zip(turns, value, strict=True):
        if isinstance(turn, Turn) and "text" not in given:  # a chat message, or a misspelt key
            if not isinstance(given.get("content"), str):
                raise ValueError("turns that each have a text")
            turn.text, turn.speaker = given["content"], given.get("name") or given.get("role")
    return [Turn(turn) if isinstance(turn, str) else turn for turn in turns]
