"""A file of references. It is held in memory, because a system's rows may be in any order."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate, chain, takewhile
from typing import Any

from mpc_eval.data import values
from mpc_eval.data.adapters.shapes import reshaped
from mpc_eval.data.chats import without_reply
from mpc_eval.data.columns.field_map import FieldMap, requested_fields
from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.mapped import MappedTable
from mpc_eval.data.schema import FIELDS, ORDER, ROWS, Owner, option, owner_of
from mpc_eval.data.sources import Source
from mpc_eval.data.table import INDEX, Table
from mpc_eval.data.turns import parse_context
from mpc_eval.support.errors import InputError, excerpts


class ReferenceFile:
    """A source that supplies the fields of the test set. It never supplies a system's output."""

    def __init__(self, source: Source, requested: Mapping[str, str], encoding: str) -> None:
        self.label, self.in_memory = source.label, not source.paths
        self.order = requested.get(ORDER)
        """The column of the systems' files by which the references are sorted, if the user named one."""
        own = {
            name: column
            for name, column in requested_fields(requested).items()
            if owner_of(name) != Owner.SYSTEM
        }
        wanted = Wanted("reference", {**own, ROWS: requested.get(ROWS, "")}, encoding)
        tables = list(reshaped(source.tables(wanted), wanted))
        turned_off = {name: "" for name, field in FIELDS.items() if field.owner == Owner.SYSTEM}
        self.fields = FieldMap(self.label, own | turned_off, side="reference")
        self.whole = without_reply(self.fields.apply(_concatenate(tables)))
        if not self.whole.columns.keys() - {"id"}:
            raise self._without_fields()
        self.size = self.whole.table.size
        self.needed = self.size - sum(
            table.size for table in takewhile(lambda table: table.padding, tables[::-1])
        )
        """The number of rows, without the blank lines at the end of the file."""
        self.remarks: Counter[str] = Counter()
        for table in tables:
            self.remarks.update(table.remarks)
        self._rows: dict[tuple[str, ...], dict[Any, int]] = {}

    def _without_fields(self) -> InputError:
        names = sorted(self.fields.names - {INDEX})
        texts = [
            name for name in self.fields.unused() if isinstance(self.whole.table.first(name), str | list)
        ]
        return InputError(
            f"{self.label}: none of its fields ({excerpts(names)}) is a reference, context or "
            f"persona; name one with {option('reference', texts[0] if len(texts) == 1 else 'NAME')}"
        )

    def rows_by(self, columns: tuple[str, ...]) -> dict[Any, int]:
        """The first row that has each value of these columns."""
        if columns not in self._rows:
            keys = keys_in(self.whole.table, columns)
            self._rows[columns] = dict(zip(reversed(keys), range(len(keys) - 1, -1, -1), strict=True))
        return self._rows[columns]

    def is_keyed_by(self, columns: tuple[str, ...]) -> bool:
        rows = self.rows_by(columns)
        return len(rows) == self.size and None not in rows

    def check_ids(self) -> None:
        if not self.is_keyed_by((self.whole.columns["id"],)):
            rows = self.rows_by((self.whole.columns["id"],))
            ids = self.whole.keys("id")
            row = next(row for row, key in enumerate(ids) if key is None or rows[key] != row)
            raise self.whole.invalid_value(row, "id", "an id that no other row has")


def keys_in(table: Table, columns: Sequence[str]) -> list[values.Key | None]:
    """One key for each row, from one column or several."""
    keys = [_keys(table, column) for column in columns]
    if len(keys) == 1:
        return keys[0]
    return [None if None in parts else "/".join(map(str, parts)) for parts in zip(*keys, strict=True)]


def _keys(table: Table, column: str) -> list[values.Key | None]:
    """A list of turns is identified by its text."""
    if not isinstance(table.first(column), list):
        return MappedTable(table, {"id": column}).keys("id")
    contexts = MappedTable(table, {"context": column}).read("context", parse_context)
    return [values.key("\n".join(turn.text for turn in turns or ())) for turns in contexts]


def _concatenate(tables: list[Table]) -> Table:
    starts = [0, *accumulate(table.size for table in tables)]

    def place(row: int) -> str:
        index = bisect_right(starts, row) - 1
        return tables[index].place(row - starts[index])

    @cache
    def column(name: str) -> list[object]:
        return list(chain.from_iterable(table.values(name) for table in tables))

    return replace(
        tables[0],
        size=starts[-1],
        names=frozenset().union(*(table.names for table in tables)),
        hidden=frozenset().union(*(table.hidden for table in tables)),
        implied={field: name for table in tables for field, name in table.implied.items()},
        column=column,
        place=place,
        undecoded=lambda _: None,
        few=lambda _name, _rows: None,
    )
