"""Reading back the JSON of an earlier run."""

import os
import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from mpc_eval.records.lines import line_blocks
from mpc_eval.result import FORMAT_VERSION, Result
from mpc_eval.support.errors import InputError
from mpc_eval.support.files import PathLike, open_input

T = TypeVar("T")


class _Header(msgspec.Struct):
    format_version: int


def decode_saved(path: PathLike, text: str, kind: type[T], newest: int, noun: str, remedy: str) -> T:
    """The version is read first, since a later format may not fit ``kind`` at all."""
    try:
        if (version := msgspec.json.decode(text, type=_Header).format_version) > newest:
            raise InputError(f"{path}: format version {version} is newer than this mpc-eval; upgrade it")
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: not {noun} ({error}); {remedy}") from None


def load_result(path: PathLike, encoding: str = "utf-8") -> Result:
    """Open what ``--format json`` wrote."""
    with open_input(path) as stream:
        text = "".join(block for _, block in line_blocks(stream, str(path), encoding, longest=1 << 30))
    remedy = "write it again with --format json"
    return decode_saved(path, text, Result, FORMAT_VERSION, "a saved result", remedy)


def as_saved(source: Any) -> Result | None:
    """The result that ``source`` is or names, or None for predictions."""
    if isinstance(source, Result):
        return source
    if isinstance(source, dict) and "format_version" in source:
        return msgspec.convert(source, Result)
    if not isinstance(source, str | os.PathLike) or not Path(source).is_file():
        return None
    with open_input(source) as stream:
        head = stream.read(4096)
    is_result = re.match(rb'\W*\{\s*"(format_version"\s*:\s*\d+\s*,\s*"signature|comparisons)"', head)
    return load_result(source) if is_result else None
