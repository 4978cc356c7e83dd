"""Rules on single characters of any script, applied to a whole batch as array look-ups."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from mpc_eval.support.arrays import Array, Bools, offsets_of
from mpc_eval.text.ragged import Ragged

_SCRIPTS_WITHOUT_SPACES = ("Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan")
_UNSPACED_SCRIPTS = "|".join(rf"\p{{scx={script}}}" for script in _SCRIPTS_WITHOUT_SPACES)
# Letters before Thai, punctuation and symbols, and emoji: English text does not need to import the script tables.
_SPACED = (range(0x0E00), range(0x2000, 0x2E80), range(0xFE00, 0xFE10), range(0x1F300, 0x20000))
_SEEN, _WORD, _MARK, _WHITE, _UNSPACED = 1, 2, 4, 8, 16
_SPACE = 32

_classes = np.zeros(0x110000, np.uint8)  # filled in as characters occur


@cache
def unicode_pattern(pattern: str) -> Any:
    """The standard library's patterns know neither scripts nor categories."""
    import regex

    return regex.compile(pattern)


def _classify(character: str) -> int:
    major, flags = unicodedata.category(character)[0], _SEEN
    if major in "LMN" and character not in "\ufe0e\ufe0f":  # those two only choose how an emoji is drawn
        flags |= _WORD
    if major == "M":
        flags |= _MARK
    if character.isspace():
        flags |= _WHITE
    spaced = any(ord(character) in block for block in _SPACED)
    if not spaced and unicode_pattern(_UNSPACED_SCRIPTS).match(character):
        flags |= _UNSPACED
    return flags


def _decode(text: str) -> tuple[Array, Array]:
    """Code points and their classes."""
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    classes = _classes.take(codes)
    if not classes.all():
        for code in np.flatnonzero(np.bincount(codes[classes == 0])).tolist():
            _classes[code] = _classify(chr(code))
        classes = _classes.take(codes)
    return codes, classes


def _encode(codes: Array, classes: Array) -> str:
    """With a space on both sides of each character of a script that has none; marks stay with their letter."""
    unspaced: Bools = classes >= _UNSPACED
    if unspaced.any():
        gaps = (unspaced[1:] | unspaced[:-1]) & (classes[1:] & _MARK == 0)
        spaced = np.full(len(codes) + np.count_nonzero(gaps), _SPACE, "<u4")
        spaced[np.arange(len(codes)) + np.cumsum(np.r_[False, gaps])] = codes
        codes = spaced
    return codes.astype("<u4", copy=False).tobytes().decode("utf-32-le", "surrogatepass")


def space_out(text: str) -> str:
    """Make each character of Chinese, Japanese, Thai and the like a word."""
    return text if text.isascii() else _encode(*_decode(text))


def keep_words(text: str, separator: str) -> str:
    """Turn all but letters, marks, digits and the separator into spaces, and ``space_out``."""
    codes, classes = _decode(text)
    return _encode(np.where((classes & _WORD > 0) | (codes == ord(separator)), codes, _SPACE), classes)


def code_points(texts: Sequence[str]) -> Ragged:
    codes, _ = _decode("".join(texts))
    return Ragged(codes.astype(np.int32), offsets_of(list(map(len, texts))))


def letters(texts: Sequence[str]) -> Ragged:
    """The code points of all but white space."""
    characters = code_points(texts)
    return characters.filter(_classes.take(characters.values) & _WHITE == 0)
