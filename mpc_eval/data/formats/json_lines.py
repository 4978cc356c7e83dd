"""JSON Lines: one record on each line."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec

from mpc_eval.data.formats.lines import Lines
from mpc_eval.data.table import JSON_NULL, Table
from mpc_eval.support.errors import InputError, excerpt

_DECODER = msgspec.json.Decoder(dict[str, Any])
_MAX_STRUCT_FIELDS = 200
UNREADABLE = (ValueError, RecursionError)


@lru_cache(maxsize=16)
def _struct_decoder(
    attributes: tuple[tuple[str, str], ...], nested: frozenset[str]
) -> "msgspec.json.Decoder[Any]":
    """``attributes`` pairs each field's name with its attribute."""
    fields = [
        (attribute, msgspec.Raw, JSON_NULL) if name in nested else (attribute, Any, None)
        for name, attribute in attributes
    ]
    rename = {attribute: name for name, attribute in attributes}
    row = msgspec.defstruct("Row", fields, rename=rename, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(row)


class _RowDecoder:
    """A decoder for rows with no other fields than those of a sample.

    Structs decode faster than dicts, and lists and objects stay undecoded until someone asks for their column.
    """

    def __init__(self, sample: list[dict[str, Any]]) -> None:
        self._nested = {
            name for row in sample for name, value in row.items() if isinstance(value, list | dict)
        }
        self._attributes = {
            name: f"f{i}" for i, name in enumerate(dict.fromkeys(chain.from_iterable(sample)))
        }
        if len(self._attributes) > _MAX_STRUCT_FIELDS:
            raise ValueError("too many fields")  # as msgspec does for a name that a struct cannot have
        self._decoder = _struct_decoder(tuple(self._attributes.items()), frozenset(self._nested))

    def table(self, text: str, place: Callable[[int], str]) -> Table:
        rows = self._decoder.decode_lines(text)

        @cache
        def stored(name: str) -> list[Any]:
            return list(map(attrgetter(self._attributes[name]), rows))

        def undecoded(name: str) -> list[msgspec.Raw] | None:
            return stored(name) if name in self._nested else None

        def column(name: str) -> list[Any]:
            values = stored(name)
            if name not in self._nested:
                return values
            try:
                return list(map(msgspec.json.decode, values))
            except UNREADABLE:
                return [_value(bytes(raw).decode(), place(row)) for row, raw in enumerate(values)]

        def few(name: str, chosen: Sequence[int]) -> list[Any] | None:
            values = [getattr(rows[row], self._attributes[name]) for row in chosen]
            try:
                return list(map(msgspec.json.decode, values)) if name in self._nested else values
            except UNREADABLE:
                return None

        return Table(len(rows), frozenset(self._attributes), column, place, undecoded=undecoded, few=few)


def line_tables(blocks: Iterable[Lines], name: str) -> Iterator[Table]:
    decoder: _RowDecoder | None = None
    for first, text in blocks:
        if text.isspace():
            continue
        lines = cache(partial(_numbered_lines, text, first))
        place = partial(_place, name, lines)
        try:
            decoder = decoder or _RowDecoder([_DECODER.decode(text[: text.find("\n") + 1])])
            table = decoder.table(text, place)
        except UNREADABLE:  # a new field, or something that needs a closer look
            try:
                rows = _DECODER.decode_lines(text)
            except UNREADABLE:
                rows = [_row(line, f"{name}, line {number}") for number, line in lines()]
            table = Table.of_rows(rows, place)
            with suppress(ValueError):
                decoder = _RowDecoder(rows)
        if table.size:
            yield table


def _numbered_lines(text: str, first: int) -> list[tuple[int, str]]:
    return [(number, line) for number, line in enumerate(text.split("\n"), first) if line.strip()]


def _place(name: str, lines: Callable[[], list[tuple[int, str]]], row: int) -> str:
    """The decoder also takes records that share a line, so a row may not have its own line."""
    return f"{name}, line {lines()[min(row, len(lines()) - 1)][0]}"


def _value(line: str, place: str) -> Any:
    return located_loads(line, lambda _: place)


def _row(line: str, place: str) -> dict[str, Any]:
    row = _value(line, place)
    if not isinstance(row, dict):
        raise InputError(f'{place}: expected {{"prediction": ...}}, found {excerpt(row)}')
    return row


def located_loads(
    text: str, place: Callable[[int], str], hint: str = "write one JSON object on each line"
) -> Any:
    """The slower decoder, which locates errors and reads the NaN and lone surrogates that Python writes."""
    try:
        return json.loads(text.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        cut_off = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        advice = "it looks cut off; write it again" if cut_off else hint
        raise InputError(
            f"{place(error.lineno)}: not valid JSON "
            f"({error.msg.removesuffix(' at')} at column {error.colno}); {advice}"
        ) from None
    except RecursionError:
        raise InputError(f"{place(1)}: nested beyond the limit of 500 levels") from None
    except ValueError:
        raise InputError(f"{place(1)}: holds a number too long to read") from None
