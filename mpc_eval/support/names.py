"""Normalising names, sorting them, and making duplicates unique."""

import math
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from mpc_eval.support.files import PathLike

Names = str | Iterable[str] | None

UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
)
"""The character ranges of scripts in which no space ends a name.

Thai, Lao, Burmese, Khmer, Chinese and Japanese have no spaces between words, and Korean attaches particles to names.
"""


def listed(names: Names) -> list[str]:
    """``"a,b"`` and ``["a", "b"]`` are the same."""
    pieces = ",".join([names] if isinstance(names, str) else names or ()).split(",")
    return list(dict.fromkeys(filter(None, map(str.strip, pieces))))


def paths_listed(paths: PathLike | Iterable[PathLike]) -> list[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def counted(count: int, noun: str) -> str:
    """``1 row``, ``1,200 rows``."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


@lru_cache(maxsize=1 << 12)
def plain_name(name: str) -> str:
    """One spelling for ``Dialogue ID``, ``dialogue-id`` and ``dialogueId``."""
    return re.sub(r"[\s_-]+", "", name).casefold()


@lru_cache(maxsize=1 << 14)
def plain_label(label: str | None) -> str | None:
    """Acts and speakers ignore case, angle brackets and Unicode's alternative spellings. A blank one is None."""
    return unicodedata.normalize("NFKC", label or "").strip().strip("<> ").casefold() or None


@lru_cache(maxsize=1 << 14)
def natural_order(name: str) -> tuple[float, str, str]:
    """A key that sorts numbers and ranges first, by value, and ``part2`` before ``part10``."""
    number = re.match(r"-?[0-9]+(\.[0-9]+)?\Z|[0-9]+(?=[-+])", name)
    padded = re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name.casefold())
    return float(number[0]) if number else math.inf, padded, name


def unique_names(names: Iterable[str]) -> list[str]:
    seen: Counter[str] = Counter()
    unique: dict[str, None] = {}
    for name in names:
        candidate = name
        while candidate in unique:
            seen[name] += 1
            candidate = f"{name}-{seen[name] + 1}"
        unique[candidate] = None
    return list(unique)


def letter(index: int) -> str:
    """The label of a system or a speaker: A to Z, then AA, AB and so on."""
    return (letter(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)
