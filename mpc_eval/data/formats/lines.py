"""Decoding bytes into blocks of whole lines."""

import codecs
from collections.abc import Iterator
from typing import BinaryIO

from mpc_eval.data.table import BLOCK_CHARACTERS
from mpc_eval.support.errors import InputError

MAX_LINE = 8_000_000
MAX_LINES = 20_000_000

Lines = tuple[int, str]
"""The number of a block's first line, and its text."""


def line_blocks(
    stream: BinaryIO, name: str, encoding: str, longest: int = MAX_LINE, longest_first: int = 0
) -> Iterator[Lines]:
    """Split a stream at line feeds only. U+2028 and similar characters are text."""
    number, limit = 1, max(longest, longest_first)
    pending: list[str] = []
    for text in _decoded(stream, name, encoding):
        head, feed, tail = text.rpartition("\n")
        if sum(map(len, pending)) + (text.find("\n") if feed else len(text)) > limit:
            raise InputError(f"{name}, line {number}: longer than the limit of {limit:,} characters")
        if feed:
            block = "".join([*pending, head, feed])
            lines = block.count("\n")
            if number - 1 + lines > MAX_LINES:
                raise InputError(f"{name}: above the limit of {MAX_LINES:,} lines; split it into shards")
            yield number, block
            number += lines
            pending = []
            if not block.isspace():
                limit = longest
        pending.append(tail)
    if rest := "".join(pending):
        # A file without a single line feed may end its lines with carriage returns.
        yield number, rest.replace("\r", "\n") if number == 1 else rest


def _decoded(stream: BinaryIO, name: str, encoding: str) -> Iterator[str]:
    hint = "specify its encoding with --encoding, such as cp1252 or utf-16"
    try:
        "".encode(encoding)  # refuses codecs that are not text encodings
        codec = codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}; try utf-8, cp1252 or utf-16") from None
    decoder = codecs.getincrementaldecoder("utf-8-sig" if codec == "utf-8" else codec)()
    start = stream.tell()
    while True:
        data = stream.read(BLOCK_CHARACTERS)
        try:
            text = decoder.decode(data, final=not data)
        except UnicodeError as error:
            before = stream.tell() - start - len(data) + getattr(error, "start", 0)
            stream.seek(start)
            pieces = (stream.read(min(1 << 20, before - at)) for at in range(0, before, 1 << 20))
            line = 1 + sum(piece.count(b"\n") for piece in pieces)
            raise InputError(f"{name}, line {line}: not valid {encoding}; {hint}") from None
        if stream.tell() - start == len(data) and "\0" in text[:64]:
            raise InputError(f"{name}, line 1: holds NUL bytes; if it is text, {hint}")
        if not data:
            return
        yield text
