"""A block of rows as a reader found them, before any field has a meaning."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import repeat
from typing import Any

import msgspec

ONE_RECORD_A_LINE = 'in pandas, to_json(orient="records", lines=True)'
BLOCK_ROWS = 10_000
BLOCK_CHARACTERS = 1 << 22


@dataclass(frozen=True)
class Table:
    size: int
    names: frozenset[str]
    column: Callable[[str], list[Any]]
    """The values under one of ``names``, with None where a row has none."""
    place: Callable[[int], str]
    """Where a row came from, for messages: ``a.jsonl, line 7``."""
    cells: bool = False
    """Whether every value is a spreadsheet cell, so that lists and numbers arrive as text."""
    decimal_comma: bool = False
    undecoded: Callable[[str], list[msgspec.Raw] | None] = lambda _: None
    """A column's JSON, if the reader put off decoding it."""

    @staticmethod
    def of_rows(rows: Sequence[dict[str, Any]], place: Callable[[int], str]) -> "Table":
        names = frozenset(name for name in set().union(*rows) if isinstance(name, str))
        return Table(len(rows), names, lambda name: list(map(dict.get, rows, repeat(name))), place)

    @staticmethod
    def of_columns(columns: Mapping[str, list[Any]], place: Callable[[int], str]) -> "Table":
        return Table(len(next(iter(columns.values()))), frozenset(columns), columns.__getitem__, place)

    def take(self, rows: Sequence[int]) -> "Table":
        def some(values: list[Any]) -> list[Any]:
            return list(map(values.__getitem__, rows))

        return replace(
            self,
            size=len(rows),
            column=lambda name: some(self.column(name)),
            place=lambda row: self.place(rows[row]),
            undecoded=lambda name: (whole := self.undecoded(name)) and some(whole),
        )

    def typed(self, path: str, kind: Any) -> list[Any] | None:
        """The values if each is None or fits the msgspec type ``kind``, which takes no Python call per row."""
        column = _column_of(kind)
        try:
            if raw := self.undecoded(path):
                return list(msgspec.json.decode(b"[%b]" % b",".join(raw), type=column))
            return list(msgspec.convert(self.values(path), column, strict=not (self.cells and kind is float)))
        except (ValueError, RecursionError):
            return None

    def values(self, path: str) -> list[Any]:
        """A column, or what lies along a dotted path into one: ``output.text``, ``choices.0.text``."""
        if path in self.names:
            return self.column(path)
        name, *steps = path.split(".")
        if name not in self.names:
            return [None] * self.size
        return [_follow(value, steps) for value in self.column(name)]


def numbered(name: str, noun: str, numbers: Sequence[int]) -> Callable[[int], str]:
    """A ``Table.place`` for rows whose numbers are known."""
    return lambda row: f"{name}, {noun} {numbers[row]}"


@cache
def _column_of(kind: Any) -> Any:
    return list[kind | None]


def _follow(value: Any, steps: Iterable[str]) -> Any:
    for step in steps:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value
