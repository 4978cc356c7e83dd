"""Reading GloVe, word2vec and fastText files, a block of words at a time."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np

from mpc_eval.support.arrays import Floats
from mpc_eval.support.errors import InputError
from mpc_eval.support.files import open_input

Block = tuple[list[bytes], Floats]

_BLOCK_BYTES = 1 << 22
_MAX_LINE = 1 << 20
_FORMATS = "GloVe, word2vec (text or binary) or fastText .vec"


def read_vectors(path: Path) -> Iterator[Block]:
    """Words stay bytes: word2vec truncates long ones in the middle of a character."""
    with open_input(path) as stream:
        first = stream.readline(_MAX_LINE).removeprefix(b"\xef\xbb\xbf")
        header = re.fullmatch(rb"\s*(\d{1,10})\s+(\d{1,5})\s*", first)
        promised, found = None, 0
        if header is None:
            blocks = _text(stream, path, [first], 1, len(first.split()) - 1)
        else:
            promised, dimensions = map(int, header.groups())
            second = stream.readline(_MAX_LINE)
            if re.fullmatch(rb"\s*|\S+(?:\s+[-+.\deE]+){%d}\s*" % dimensions, second):
                blocks = _text(stream, path, [second], 2, dimensions)
            else:
                blocks = _binary(stream, path, second, dimensions)
        for words, matrix in blocks:
            if not np.isfinite(matrix).all():
                word = words[int(np.isfinite(matrix).all(axis=1).argmin())]
                raise InputError(f"{path}: the vector of {word.decode(errors='replace')!r} is not finite")
            found += len(words)
            yield words, matrix
    if not found:
        raise InputError(f"{path}: holds no vectors; expected {_FORMATS}")
    if promised not in (None, found):
        raise InputError(f"{path}: cut off or damaged: the header declares {promised:,} words, not {found:,}")


def _text(stream: BinaryIO, path: Path, head: list[bytes], number: int, dimensions: int) -> Iterator[Block]:
    def more() -> list[bytes]:
        return (stream.read(_BLOCK_BYTES) + stream.readline(_MAX_LINE)).splitlines()

    for lines in chain([head], iter(more, [])):
        try:
            if filled := [line for line in lines if line.strip()]:
                yield _parse(filled, dimensions)
        except ValueError:
            for index, line in enumerate(lines):
                try:
                    if line.strip():
                        yield _parse_odd(line, dimensions)
                except ValueError:
                    raise InputError(
                        f"{path}, line {number + index}: expected a word and {max(dimensions, 1)} numbers; "
                        f"the file is cut off, or is not {_FORMATS}"
                    ) from None
        number += len(lines)


def _parse(lines: list[bytes], dimensions: int) -> Block:
    words, numbers = zip(*(line.split(None, 1) for line in lines), strict=True)
    matrix = np.loadtxt(numbers, dtype=np.float32, comments=None, ndmin=2)
    if matrix.shape != (len(words), dimensions):
        raise ValueError
    return list(words), matrix


def _parse_odd(line: bytes, dimensions: int) -> Block:
    """GloVe 840B has words with spaces in them, such as ``. . .``; no token can match those."""
    word, *numbers = line.rsplit(None, max(dimensions, 1))
    if len(numbers) != dimensions or not numbers or re.search(rb"\s-?\d+\.\d+$", word):
        raise ValueError
    return [word], np.array([list(map(float, numbers))], np.float32)


def _binary(stream: BinaryIO, path: Path, data: bytes, dimensions: int) -> Iterator[Block]:
    entry = re.compile(rb"\n?([^ ]{0,1000}) (.{%d})" % (4 * dimensions), re.DOTALL)
    while True:
        more = stream.read(_BLOCK_BYTES)
        data, position, words, rows = data + more, 0, [], []
        while match := entry.match(data, position):
            words.append(match[1])
            rows.append(match[2])
            position = match.end()
        if not words:
            break
        yield words, np.frombuffer(b"".join(rows), "<f4").reshape(len(words), dimensions)
        data = data[position:]
    if data.strip():
        raise InputError(f"{path}: cut off in the middle of a vector, or not {_FORMATS}")
