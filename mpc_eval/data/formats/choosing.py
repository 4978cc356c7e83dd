"""Detecting a file's format from the option, its suffix or its first lines."""

import re
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from mpc_eval.data.formats import fairseq
from mpc_eval.data.formats.arrow import parquet_tables
from mpc_eval.data.formats.delimited import delimited_tables
from mpc_eval.data.formats.json_document import MAX_DOCUMENT, json_tables
from mpc_eval.data.formats.lines import Lines, line_blocks
from mpc_eval.data.formats.text import are_printed_lists, list_tables, refuse_other_layouts, text_tables
from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.formats.workbook import workbook_tables
from mpc_eval.data.schema import names_a_text
from mpc_eval.data.table import Table
from mpc_eval.support.files import open_input, uncompressed

SUFFIXES = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
}
WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_HEAD = 4096


def file_tables(path: Path, name: str, wanted: Wanted, advance: Callable[[float], None]) -> Iterator[Table]:
    """``advance`` is called with the size of each block in bytes."""
    with open_input(path) as stream:
        done = 0
        for table in _tables(stream, path, name, wanted):
            yield table
            advance(stream.tell() - done)
            done = stream.tell()


def _tables(stream: BinaryIO, path: Path, name: str, wanted: Wanted) -> Iterator[Table]:
    kind = wanted.input_format or SUFFIXES.get(uncompressed(path).suffix.lower())
    start = stream.read(_HEAD)
    stream.seek(0)
    if kind == "parquet" or (kind is None and start.startswith(b"PAR1\x15")):
        return parquet_tables(stream, name)
    if kind == "excel" or start.startswith(WORKBOOK_STARTS):
        return workbook_tables(stream, name, wanted.is_title, wanted.rows)
    # A JSON document is often one long line.
    may_be_json = kind in ("json", None) and re.match(rb"[\s\0\x80-\xff]*[\[{]", start)
    blocks = line_blocks(stream, name, wanted.encoding, longest_first=MAX_DOCUMENT if may_be_json else 0)
    first = next(blocks, None)
    if first is None:
        return iter(())
    blocks = chain([first], blocks)
    kind = kind or _sniff(first[1], name, wanted)
    if kind == "csv":
        return delimited_tables(blocks, _reread(path, name, wanted.encoding), name, wanted.is_title)
    if kind == "text":
        return text_tables(blocks, name, wanted.side)
    if kind == "lists":
        return list_tables(blocks, name, wanted.side)
    if kind == "fairseq":
        return fairseq.log_tables(blocks, name)
    return json_tables(blocks, name, wanted)


def _reread(path: Path, name: str, encoding: str) -> Iterator[Lines]:
    with open_input(path) as stream:
        yield from line_blocks(stream, name, encoding)


def _sniff(text: str, name: str, wanted: Wanted) -> str:
    """Standard input and unknown suffixes are plain text unless they start with a record or a header."""
    if are_printed_lists(text):
        return "lists"
    head = text[:_HEAD]
    opens_json = re.match(r"""\s*(\[\s*){0,2}\{\s*["']|\s*(\[\s*){1,2}"[^\n]*"\s*[,\]]""", head)
    if opens_json or len(re.findall(r'(?m)^\{".*\}\r?$', head)) > 1:
        return "json"
    if fairseq.is_log(text):
        return "fairseq"
    cells = {cell.strip(' "\r') for cell in re.split("[,;\t|]", head.partition("\n")[0])}
    are_names = len(cells) > 1 and all(map(str.isidentifier, cells)) and ", " not in head.partition("\n")[0]
    if sum(map(wanted.is_known, cells)) > 1 or (are_names and any(map(names_a_text, cells))):
        return "csv"
    refuse_other_layouts(text, name, wanted)
    return "text"
