"""A block of rows as they were read, before the columns are mapped to fields."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cache
from itertools import repeat
from typing import Any

import msgspec

from mpc_eval.data.speech import Skipped
from mpc_eval.data.values import from_cell, plain

BLOCK_ROWS = 10_000
BLOCK_CHARACTERS = 1 << 22
INDEX = "index"
"""The column for pandas' row labels, and for the keys of rows that JSON holds by number."""
_FEW = 16
JSON_NULL = msgspec.Raw(b"null")


class Order(Enum):
    """How the order of the rows relates to the order of the test set."""

    KEPT = auto()
    """The orders are the same."""
    NUMBERED = auto()
    """The order may differ, but a row's id is its position in the test set, counted from 0."""
    LOST = auto()
    """The order is arbitrary."""


@dataclass(frozen=True)
class Table:
    """Some rows of one file, by column. A column is made only when it is asked for."""

    size: int
    names: frozenset[str]
    """The file's own columns."""
    column: Callable[[str], list[Any]]
    """The values under one of ``names`` or ``hidden``, with None where a row has none."""
    place: Callable[[int], str]
    """The location of a row, for messages: ``a.jsonl, line 7``."""
    cells: bool = False
    """Whether every value is a spreadsheet cell, so that lists and numbers arrive as text."""
    decimal_comma: bool = False
    undecoded: Callable[[str], list[msgspec.Raw] | None] = lambda _: None
    """A column's JSON, if the format has not decoded it yet."""
    few: Callable[[str, Sequence[int]], list[Any] | None] = lambda _name, _rows: None
    """A column's values in a few rows, if those can be made without the others."""
    hidden: frozenset[str] = frozenset()
    """Derived columns, which users do not see."""
    implied: Mapping[str, str] = field(default_factory=dict)
    """The column of each field that an adapter determines."""
    order: Order = Order.KEPT
    remarks: Mapping[str, int] = field(default_factory=dict)
    """Warnings for the user, each with a count. ``{count}`` is replaced by the sum over all blocks."""
    skipped: Mapping[Skipped, int] = field(default_factory=dict)
    """The entries of a log that were skipped because they are not speech."""
    served: Collection[str] = ()
    """The fields of ``--field`` options that an adapter has already read."""
    file: str = ""
    """The label of the file or the object that the rows come from."""
    is_turns: bool = False
    """Whether the rows are the turns of whole conversations, whose contexts are costly to read."""
    padding: bool = False
    """Whether these are the blank lines at the end of a file, which are rows only if references remain for them."""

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

        def column(name: str) -> list[Any]:
            alone = self.few(name, rows) if len(rows) <= _FEW else None
            return alone or some(self.column(name))

        def undecoded(name: str) -> list[msgspec.Raw] | None:
            whole = self.undecoded(name)
            return None if whole is None else some(whole)

        return replace(
            self,
            size=len(rows),
            column=column,
            few=lambda name, chosen: self.few(name, [rows[row] for row in chosen]),
            place=lambda row: self.place(rows[row]),
            undecoded=undecoded,
        )

    def cached(self) -> "Table":
        """The same table with cached columns, for repeated access."""
        return replace(self, column=cache(self.column), undecoded=cache(self.undecoded))

    def adding(self, makers: Mapping[str, Callable[[], list[Any]]]) -> "Table":
        """The table with further hidden columns, each computed on first access."""
        made = {name: cache(make) for name, make in makers.items()}
        return replace(
            self,
            hidden=self.hidden.union(made),
            column=lambda name: made[name]() if name in made else self.column(name),
            undecoded=lambda name: None if name in made else self.undecoded(name),
            few=lambda name, rows: None if name in made else self.few(name, rows),
        )

    def deriving(self, name: str, derive: Callable[["Table"], list[Any]]) -> "Table":
        """The table with a hidden column whose value in each row depends only on that row."""
        return replace(
            self.adding({name: lambda: derive(self)}),
            few=lambda other, rows: derive(self.take(rows)) if other == name else self.few(other, rows),
        )

    def hiding(self, names: Iterable[str]) -> "Table":
        gone = self.names.intersection(names)
        return replace(self, names=self.names - gone, hidden=self.hidden | gone)

    def remarking(self, remarks: Mapping[str, int]) -> "Table":
        return replace(self, remarks={**self.remarks, **remarks})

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
        """A column, or the values at a dotted path such as ``output.text`` or ``messages.-1.content``."""
        if path in self.names or path in self.hidden:
            return self.column(path)
        name, *steps = path.split(".")
        if name not in self.names and name not in self.hidden:
            return [None] * self.size
        return [follow(value, steps) for value in self.parsed(name)]

    def parsed(self, path: str) -> list[Any]:
        """The values as Python's own types, with lists and mappings parsed from the text of cells."""
        if self.cells:
            return [from_cell(cell, lambda value: value) for cell in self.values(path)]
        return list(map(plain, self.values(path)))

    def rows(self) -> list[dict[str, Any]]:
        """Each row as a mapping from all column names."""
        names = sorted(self.names)
        return [dict(zip(names, row, strict=True)) for row in zip(*map(self.column, names), strict=True)]

    def first(self, path: str) -> Any:
        """The first value that is not None, or None."""
        # The first row nearly always has one, which avoids decoding a whole column of contexts.
        value = plain(self.take([0]).values(path)[0])
        if value is None:
            value = next((value for value in map(plain, self.values(path)) if value is not None), None)
        return from_cell(value, lambda parsed: parsed) if self.cells else value

    def filled(self, name: str) -> list[bool]:
        """Whether each row has a value."""
        raw = self.undecoded(name)
        if raw is not None:
            return [value != JSON_NULL for value in raw]
        return [type(value) is str or plain(value) is not None for value in self.values(name)]


def numbered(name: str, noun: str, numbers: Sequence[int]) -> Callable[[int], str]:
    """A ``Table.place`` for rows whose numbers are known."""
    return lambda row: f"{name}, {noun} {numbers[row]}"


@cache
def _column_of(kind: Any) -> Any:
    return list[kind | None]


def follow(value: Any, steps: Iterable[str]) -> Any:
    """The value at a path of keys and indices, or None. The index -1 is the last."""
    for step in steps:
        if isinstance(value, dict):
            value = plain(value.get(step))
        elif isinstance(value, list | tuple) and _is_index(step, len(value)):
            value = plain(value[int(step)])
        else:
            return None
    return value


def _is_index(step: str, length: int) -> bool:
    return step.removeprefix("-").isdecimal() and int(step) in range(-length, length)
