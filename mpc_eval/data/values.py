"""Converting each allowed form of a value to one standard form.

A converter raises ValueError with what it expected; the caller adds file, line and field.
"""

import ast
import json
import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar

import msgspec

from mpc_eval.support.names import plain_label

T = TypeVar("T")
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""

_WRITTEN_OUT = re.compile(
    r"""\s*(\[\s*\]|\[\s*["'{\[\dn-].*\]|\(["'].*\)|\{\s*(["'\d].*)?\})\s*""", re.DOTALL
)

_INTEGER = re.compile("0|-?[1-9][0-9]{0,98}")
_PLAIN_TYPES = frozenset({str, int, list, dict, bool, type(None)})

Key = int | str
Persona = str | list[str] | None


def plain(value: Any) -> Any:
    """numpy's, torch's and Arrow's values as Python's, and pandas' missing values as None."""
    if type(value) in _PLAIN_TYPES:
        return value
    if hasattr(value, "tolist"):
        value = value.tolist()
    elif hasattr(value, "as_py"):
        value = value.as_py()
    elif type(value).__name__ in ("NAType", "NaTType"):
        return None
    return None if isinstance(value, float) and math.isnan(value) else value


def any_written_out(cells: Sequence[Any]) -> bool:
    """Whether any cell may hold a list or a mapping."""
    return any(_WRITTEN_OUT.fullmatch(cell) for cell in cells if type(cell) is str)


def from_cell(cell: Any, convert: Callable[[Any], T]) -> T:
    """Convert a list or mapping that was written into a cell as JSON or by pandas; any other cell is text."""
    if isinstance(cell, str) and _WRITTEN_OUT.fullmatch(cell):
        for parse in (json.loads, _python_literal):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(parsed := parse(cell), list | tuple | dict):
                    return convert(parsed)
    return convert(cell)


def _python_literal(cell: str) -> Any:
    """pandas writes a missing value as nan. numpy prints strings without commas, which Python would concatenate."""
    if re.fullmatch(rf"\[(?:\s*{_QUOTED})*+\]", cell):
        return [ast.literal_eval(item) for item in re.findall(_QUOTED, cell)]
    return ast.literal_eval(re.sub(rf"({_QUOTED})|\bnan\b", lambda match: match[1] or "None", cell))


def text(value: Any) -> str:
    """A list of one text, as many generators return, is that text."""
    if isinstance(value, list | tuple) and len(value) == 1:
        value = value[0]
    if not isinstance(value, str):
        raise ValueError("text")
    return str(value)


def texts(value: Any) -> list[str]:
    if isinstance(value, str):
        return [value]
    if isinstance(value, list | tuple):
        items = [item for item in value if plain(item) is not None]
        if all(isinstance(item, str) for item in items):
            return items
    raise ValueError("text or a list of texts")


def joined(persona: Persona) -> str | None:
    """One line for each item of a list, since those often lack full stops. None for a blank one."""
    text = "\n".join(persona) if isinstance(persona, list) else persona
    return text if text and not text.isspace() else None


def personas(value: Any) -> dict[str, Persona]:
    try:
        pairs = value.items() if isinstance(value, Mapping) else value  # Arrow's maps are lists of pairs
        return {name(speaker) or "": texts(plain(own)) for speaker, own in pairs if own is not None}
    except (TypeError, ValueError):
        raise ValueError("a mapping from each speaker to a persona") from None


def key(value: Any) -> Key | None:
    """An id, such that 1, 1.0 and "1" are equal, while "01" is different."""
    if type(value) is str and value.isascii() and value.isdigit() and value[0] != "0" and len(value) < 100:
        return int(value)
    label = name(value)
    if label is None or not _INTEGER.fullmatch(label):
        return label
    return int(label)


def plain_keys(texts: list[Any]) -> list[Any] | None:
    """The same texts if ``key`` would leave each as it is, or else None. This avoids a call for each text."""
    try:
        lines = "\n".join(["", *texts, ""])
    except TypeError:
        return None
    keys = lines.split() if lines.isascii() and not re.search(r"\n[-.0-9]+\n", lines) else None
    return keys if keys == texts else None


def name(value: Any) -> str | None:
    """A speaker, an act or a value to slice by."""
    if isinstance(value, str):
        if not value.isascii():  # normalise, and escape lone surrogates
            value = unicodedata.normalize("NFC", value.encode(errors="backslashreplace").decode())
        label: str = value.strip()
        # One missing value in a column of integers makes pandas write 1.0 for 1.
        if label.endswith(".0") and label[:-2].lstrip("-").isdigit():
            return label[:-2]
        return label or None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple | dict):
        raise ValueError("a single name or number")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


@lru_cache(maxsize=1 << 14)
def repeated_name(given: Key | None) -> str | None:
    return None if given is None else name(given)


@lru_cache(maxsize=1 << 14)
def person(given: Key | None) -> str | None:
    """One spelling for a speaker, whether it appears in a field, in a turn or among the personas."""
    return plain_label(repeated_name(given))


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


def message_text(content: Any) -> Any:
    """A message's content may be a list of parts, of which some are images or reasoning."""
    if isinstance(content, list) and all(isinstance(part, dict) for part in content):
        parts = [part for part in content if part.get("type") in (None, "text", "input_text", "output_text")]
        return "\n".join(part["text"] for part in parts if isinstance(part.get("text"), str))
    return content
