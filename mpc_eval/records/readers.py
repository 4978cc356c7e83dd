"""Choosing the reader for a file."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from mpc_eval.records import json_tables
from mpc_eval.records.delimited import delimited_tables
from mpc_eval.records.lines import MAX_LINE, line_blocks, text_tables
from mpc_eval.records.memory import arrow_tables, memory_tables
from mpc_eval.records.table import BLOCK_ROWS, Table
from mpc_eval.support.errors import InputError
from mpc_eval.support.files import open_input, uncompressed

SUFFIXES = {
    ".jsonl": "json",
    ".ndjson": "json",
    ".json": "json",
    ".csv": "csv",
    ".tsv": "csv",
    ".parquet": "parquet",
    ".pq": "parquet",
}
_HEAD_BYTES = 4096


@dataclass(frozen=True)
class Reader:
    field: str
    """What a line of plain text is: ``prediction`` or ``reference``."""
    known: Callable[[str], bool]
    """Whether a cell names a column that we read."""
    encoding: str = "utf-8"
    input_format: str | None = None

    def tables(self, path: Path, name: str, advance: Callable[[float], None]) -> Iterator[Table]:
        """``advance`` is told how many bytes each block took."""
        with open_input(path) as stream:
            done = 0
            for table in self._tables(stream, path, name):
                yield table
                advance(stream.tell() - done)
                done = stream.tell()

    def _tables(self, stream: BinaryIO, path: Path, name: str) -> Iterator[Table]:
        kind = self.input_format or SUFFIXES.get(uncompressed(path).suffix.lower())
        magic = stream.read(_HEAD_BYTES)
        stream.seek(0)
        if kind == "parquet" or (kind is None and magic.startswith(b"PAR1\x15")):
            return _parquet_tables(stream, name)
        if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise InputError(f"{name}: a workbook or zip archive; save the sheet as CSV, or unpack it")
        # An array is often one long line.
        may_be_array = kind in ("json", None) and re.match(rb"[\s\0\x80-\xff]*\[", magic)
        blocks = line_blocks(stream, name, self.encoding, json_tables.MAX_ARRAY if may_be_array else MAX_LINE)
        first = next(blocks, (1, ""))
        if not first[1]:
            return iter(())
        blocks, head = chain([first], blocks), first[1][:_HEAD_BYTES]
        kind = kind or self._sniff(head)
        if kind == "csv":
            return delimited_tables(blocks, name, self.known)
        if kind == "text":
            return text_tables(blocks, name, self.field)
        if re.match(r"\s*(\[|\{\s*\n)", head):
            return memory_tables(json_tables.array_items(blocks, name), name, self.field)
        return json_tables.line_tables(blocks, name)

    def _sniff(self, head: str) -> str:
        """Standard input and unknown suffixes are plain text unless they open with a record or a header."""
        if re.match(r"""\s*(\[\s*)?\{\s*["']""", head) or len(re.findall(r'(?m)^\{".*\}\r?$', head)) > 1:
            return "json"
        cells = [cell.strip(' "\r') for cell in re.split("[,;\t|]", head.partition("\n")[0])]
        return "csv" if sum(map(self.known, set(cells))) > 1 else "text"


def _parquet_tables(stream: BinaryIO, name: str) -> Iterator[Table]:
    import pyarrow.parquet

    try:
        yield from arrow_tables(pyarrow.parquet.ParquetFile(stream).iter_batches(BLOCK_ROWS), name)
    except (pyarrow.ArrowException, UnicodeError) as error:
        raise InputError(f"{name}: not a readable Parquet file ({error})") from None
