"""Files of references, joined to a system's rows by id or by position."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate, chain

from mpc_eval.records import values
from mpc_eval.records.fields import FieldMap
from mpc_eval.records.mapped import MappedTable
from mpc_eval.records.readers import Reader
from mpc_eval.records.schema import Owner, owner_of
from mpc_eval.records.sources import Source
from mpc_eval.records.table import Table
from mpc_eval.support.errors import InputError, excerpt


class GoldFile:
    """Held whole, since the rows of a system may ask for it in any order."""

    def __init__(self, source: Source, requested: Mapping[str, str], encoding: str) -> None:
        self.label = source.label
        FieldMap(self.label, requested)
        gold = {field: column for field, column in requested.items() if _is_gold(field)}
        self.fields = FieldMap(self.label, {**gold, "system": "", "run": ""}, side="reference")
        tables = list(source.tables(Reader("reference", self.fields.is_known, encoding)))
        for table in tables:
            self.fields.update(table)
        columns = {f: c for f, c in self.fields.columns.items() if _is_gold(f)}
        if not columns.keys() - {"id"}:
            raise InputError(
                f"{self.label}: none of its fields ({', '.join(sorted(self.fields.names))}) is a reference, "
                "context or persona; name one with --field reference=NAME"
            )
        self._whole = MappedTable(_concatenate(tables), columns)
        self.size = self._whole.table.size
        self._rows: dict[values.Key | None, int] = {}
        for row, key in enumerate(self._whole.keys("id") if "id" in columns else ()):
            if key is None or self._rows.setdefault(key, row) != row:
                raise self._whole.fault(row, "id", "an id that no other row has")

    def rows_for(self, own: MappedTable, seen: int) -> Sequence[int]:
        """The rows that go with a block which follows ``seen`` rows of its system."""
        if not self.joins_by_id(own.columns):
            if seen + own.table.size > self.size:
                raise InputError(
                    f"{own.table.place(self.size - seen)}: has no reference, since {self.label} ends after "
                    f"{self.size:,} rows; without ids in both, the files must be equally long, empty lines included"
                )
            return range(seen, seen + own.table.size)
        ids = own.keys("id")
        try:
            return list(map(self._rows.__getitem__, ids))
        except KeyError as error:
            place = own.table.place(ids.index(error.args[0]))
            raise InputError(f"{place}: the id {excerpt(error.args[0])} is not in {self.label}") from None

    def joins_by_id(self, columns: Mapping[str, str]) -> bool:
        return bool(self._rows) and "id" in columns

    def part(self, own: MappedTable, rows: Sequence[int]) -> MappedTable:
        columns = {
            field: column
            for field, column in self._whole.columns.items()
            if owner_of(field) == Owner.TEST_SET or field not in own.columns
        }
        return MappedTable(self._whole.table.take(rows), columns)


def _is_gold(field: str) -> bool:
    return owner_of(field) != Owner.SYSTEM


def _concatenate(tables: list[Table]) -> Table:
    starts = [0, *accumulate(table.size for table in tables)]

    def place(row: int) -> str:
        index = bisect_right(starts, row) - 1
        return tables[index].place(row - starts[index])

    @cache
    def column(name: str) -> list[object]:
        return list(chain.from_iterable(table.values(name) for table in tables))

    names = frozenset().union(*(table.names for table in tables))
    return replace(
        tables[0], size=starts[-1], names=names, column=column, place=place, undecoded=lambda _: None
    )
