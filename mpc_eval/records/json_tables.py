"""JSON Lines and JSON arrays."""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import msgspec

from mpc_eval.errors import InputError, excerpt
from mpc_eval.records.lines import Lines
from mpc_eval.records.table import Table

MAX_ARRAY = 500_000_000

_DECODER = msgspec.json.Decoder(dict[str, Any])
_UNREADABLE = (ValueError, RecursionError)


def line_tables(blocks: Iterable[Lines], name: str) -> Iterator[Table]:
    for first, text in blocks:
        if (table := _line_table(text, name, first)).size:
            yield table


def _line_table(text: str, name: str, first: int) -> Table:
    @cache
    def lines() -> list[tuple[int, str]]:
        return [(number, line) for number, line in enumerate(text.split("\n"), first) if line.strip()]

    try:
        rows = _DECODER.decode_lines(text)
    except _UNREADABLE:
        rows = [_row(line, name, number) for number, line in lines()]
    # The decoder also takes records that share a line or span several, so a row may have no line of its own.
    return Table.of_rows(rows, lambda row: f"{name}, line {lines()[min(row, len(lines()) - 1)][0]}")


def _row(line: str, name: str, number: int) -> dict[str, Any]:
    row = _loads(line, name, number)
    if not isinstance(row, dict):
        raise InputError(f'{name}, line {number}: expected {{"prediction": ...}}, found {excerpt(row)}')
    return row


def array_items(blocks: Iterable[Lines], name: str) -> list[Any]:
    """An array has no line structure to cut at, so it is held whole."""
    pieces, size = [], 0
    for _, piece in blocks:
        pieces.append(piece)
        if (size := size + len(piece)) > MAX_ARRAY:
            raise InputError(f"{name}: a JSON array is limited to {MAX_ARRAY:,} characters; use JSON Lines")
    text = "".join(pieces)
    try:
        items = msgspec.json.decode(text)
    except _UNREADABLE:
        items = _loads(text, name, 1)
    if not isinstance(items, list):
        raise InputError(f"{name}: expected one object on each line or an array, found {excerpt(items)}")
    return items


def _loads(text: str, name: str, first: int) -> Any:
    """The slower decoder: it locates faults, and reads the NaN and lone surrogates that Python writes."""
    try:
        return json.loads(text.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        cut_off = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        remedy = "it looks cut off; write it again" if cut_off else "write one JSON object on each line"
        raise InputError(
            f"{name}, line {first + error.lineno - 1}: not valid JSON "
            f"({error.msg.removesuffix(' at')} at column {error.colno}); {remedy}"
        ) from None
    except RecursionError:
        raise InputError(f"{name}, line {first}: nested beyond the limit of 500 levels") from None
    except ValueError:
        raise InputError(f"{name}, line {first}: holds a number too long to read") from None
