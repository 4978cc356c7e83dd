"""Reading back the JSON of an earlier run."""

import os
import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from mpc_eval.data.formats.lines import line_blocks
from mpc_eval.human_result import Correlations, HumanResult, Judgements, MeanDifference
from mpc_eval.result import FORMAT_VERSION, Result
from mpc_eval.support.errors import InputError
from mpc_eval.support.files import PathLike, open_input

T = TypeVar("T")

_NOUN_AND_HINT = ("a saved result", "write it again with --format json")


class _Header(msgspec.Struct):
    """The version, and the keys that distinguish the kinds of result."""

    format_version: int
    raters: list[str] | None = None
    scale: list[int] | None = None
    of_differences: bool | None = None


class _JudgementsOnScale(Judgements):
    comparisons: list[MeanDifference]  # type: ignore[assignment]


def decode_saved(path: PathLike, text: str, kind: type[T], newest: int, noun: str, hint: str) -> T:
    """The version is read first, since a later format may not fit ``kind`` at all."""
    try:
        if (version := msgspec.json.decode(text, type=_Header).format_version) > newest:
            raise InputError(f"{path}: format version {version} is newer than this mpc-eval; upgrade it")
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: not {noun} ({error}); {hint}") from None


def _text(path: PathLike, encoding: str) -> str:
    with open_input(path) as stream:
        return "".join(block for _, block in line_blocks(stream, str(path), encoding, longest=1 << 30))


def load_result(path: PathLike, encoding: str = "utf-8") -> Result:
    """Open what ``score``, ``compare`` or ``gate`` wrote with ``--format json``."""
    return decode_saved(path, _text(path, encoding), Result, FORMAT_VERSION, *_NOUN_AND_HINT)


def load_any_result(path: PathLike, encoding: str = "utf-8") -> Result | HumanResult:
    """Like ``load_result``, but also opens the result of ``human score`` or ``human correlate``."""
    text = _text(path, encoding)
    header = decode_saved(path, text, _Header, FORMAT_VERSION, *_NOUN_AND_HINT)
    kind: type[Result | HumanResult] = Result
    if header.raters is not None:
        kind = _JudgementsOnScale if header.scale else Judgements
    elif header.of_differences is not None:
        kind = Correlations
    return decode_saved(path, text, kind, FORMAT_VERSION, *_NOUN_AND_HINT)


def as_saved(source: Any) -> Result | None:
    """The result that ``source`` is or names, or None for predictions."""
    if isinstance(source, Result):
        return source
    if isinstance(source, dict) and "format_version" in source:
        text = msgspec.json.encode(source).decode()
        return decode_saved("the baseline", text, Result, FORMAT_VERSION, *_NOUN_AND_HINT)
    if not isinstance(source, str | os.PathLike) or not Path(source).is_file():
        return None
    with open_input(source) as stream:
        head = stream.read(4096)
    is_result = re.match(rb'\W*\{\s*"(format_version"\s*:\s*\d+\s*,\s*"signature|comparisons)"', head)
    return load_result(source) if is_result else None
