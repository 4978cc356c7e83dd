"""One file's share of a block, and the conversion of its columns with messages that name the place."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from mpc_eval.records import values
from mpc_eval.records.schema import FIELDS
from mpc_eval.records.table import ONE_RECORD_A_LINE, Table
from mpc_eval.support.errors import InputError, excerpt

T = TypeVar("T")

_NESTED = {name for name, field in FIELDS.items() if field.nested}


@dataclass(frozen=True)
class MappedTable:
    """Rows, and the column of each field."""

    table: Table
    columns: Mapping[str, str]

    def read(self, field: str, convert: Callable[[Any], T | None], ready: Any = None) -> list[T | None]:
        """Values of the type ``ready`` need no converting, which spares a call per row in clean files."""
        column = self.columns[field]
        nested = self.table.cells and field in _NESTED and values.any_written_out(self.table.values(column))
        if ready and not nested and (clean := self.table.typed(column, ready)) is not None:
            return clean
        if nested:
            convert = partial(values.from_cell, convert=convert)
        converted: list[T | None] = []
        try:
            for value in self.table.values(column):
                if type(value) is not str:
                    value = values.plain(value)
                elif convert is values.number and self.table.decimal_comma:
                    value = value.replace(",", ".")
                converted.append(None if value is None else convert(value))
        except ValueError as error:
            raise self.fault(len(converted), field, str(error)) from None
        return converted

    def keys(self, field: str) -> list[values.Key | None]:
        return values.plain_keys(self.table.values(self.columns[field])) or self.read(field, values.key, int)

    def names(self, field: str) -> list[str | None]:
        """Speakers, acts, systems, or values to slice by."""
        texts = self.table.typed(self.columns[field], str | int)
        return self.read(field, values.name) if texts is None else list(map(values.repeated_name, texts))

    def fault(self, row: int, field: str, expected: str) -> InputError:
        column = self.columns[field]
        found = self.table.values(column)[row]
        hint = f"; to ignore it, pass --field {field}=" if field in ("context", "persona", "personas") else ""
        if field == "prediction" and (isinstance(found, list) or (isinstance(found, dict) and "0" in found)):
            hint = (
                f"; a line must hold one record ({ONE_RECORD_A_LINE}), or pass --field prediction={column}.0"
            )
        elif isinstance(found, dict):
            hint = f"; point into it with --field {field}={column}.KEY"
        place = f"{self.table.place(row)}, field {excerpt(column)}"
        return InputError(f"{place}: expected {expected}, found {excerpt(found)}{hint}")
