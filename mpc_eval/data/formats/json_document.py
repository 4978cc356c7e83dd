"""A JSON file that is one value, such as an array or an object around the rows. It is held in memory."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import msgspec

from mpc_eval.data.formats.json_lines import UNREADABLE, line_tables, located_loads
from mpc_eval.data.formats.layouts import find_rows
from mpc_eval.data.formats.lines import Lines
from mpc_eval.data.formats.objects import object_tables
from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.table import Table, numbered
from mpc_eval.support.errors import InputError

MAX_DOCUMENT = 500_000_000
_FIRST_LINE = re.compile(r"\s*+([^\n]*+)\s*+")


def json_tables(blocks: Iterator[Lines], name: str, wanted: Wanted) -> Iterator[Table]:
    """The file is JSON Lines if its first line is a whole object and another line follows."""
    head: list[Lines] = []
    while block := next((block for block in blocks if not block[1].isspace()), None):
        head.append(block)
        first_line = _FIRST_LINE.match(head[0][1])
        assert first_line is not None
        if len(head) > 1 or first_line.end() < len(head[0][1]):
            if _opens_lines(first_line[1].rstrip(), head[0][1][first_line.end() :][:1]):
                return line_tables(chain(head, blocks), name)
            break
    return _document_tables(chain(head, blocks), head[0][0], name, wanted) if head else iter(())


def _opens_lines(line: str, following: str) -> bool:
    """A damaged first line does not make the rest a document."""
    if line.startswith("[") or line.endswith((",", "{", "[", ":")):
        return False
    return line.endswith("}") or following == "{"


def _document_tables(blocks: Iterable[Lines], first_line: int, name: str, wanted: Wanted) -> Iterator[Table]:
    pieces, size = [], 0
    for _, piece in blocks:
        pieces.append(piece)
        size += len(piece)
        if size > MAX_DOCUMENT:
            raise InputError(
                f"{name}: a JSON document is limited to {MAX_DOCUMENT:,} characters; use JSON Lines"
            )
    document = _decode("".join(pieces), name, first_line)
    if isinstance(document, dict) and "format_version" in document:
        raise InputError(
            f"{name}: a saved result, which only `gate --baseline` reads; pass the file of predictions"
        )
    if not isinstance(document, list | dict):
        raise InputError(
            f'{name}, line {first_line}: expected {{"prediction": ...}} on each line, or an array'
        )
    found = find_rows(document, name, wanted)
    if found is None:
        assert isinstance(document, dict)
        yield Table.of_rows([document], numbered(name, "line", [first_line]))
        return
    for table in object_tables(found.rows, name, wanted):
        yield table.remarking({f"reading the rows under {found.path!r}": 1}) if found.path else table


def _decode(text: str, name: str, first_line: int) -> Any:
    try:
        return msgspec.json.decode(text)
    except UNREADABLE:
        pass
    try:
        # Indented objects, one after another, as `jq` and ParlAI write them.
        return msgspec.json.Decoder(dict[str, Any]).decode_lines(text)
    except UNREADABLE:
        return located_loads(text, lambda line: f"{name}, line {first_line + line - 1}")
