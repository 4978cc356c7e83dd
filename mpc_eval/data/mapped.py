"""One file's part of a block, and the conversion of its columns, with error messages that give the location."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from mpc_eval.data import values
from mpc_eval.data.schema import FIELDS, holds_references, option
from mpc_eval.data.table import Table
from mpc_eval.data.turns import role
from mpc_eval.support.errors import InputError, excerpt

T = TypeVar("T")

_NESTED = {name for name, field in FIELDS.items() if field.nested}
# In 1,234 the comma may separate thousands. In 1,5 or 0,125 it cannot.
DECIMAL_COMMA = re.compile(r"\s*(?![-+]?[1-9]\d{0,2},\d{3}\s*$)[-+]?\d*,\d+([eE][-+]?\d+)?\s*")
_TEXT_KEYS = ("text", "content", "generated_text", "utterance", "message")


@dataclass(frozen=True)
class MappedTable:
    """A table, and the column of each field."""

    table: Table
    columns: Mapping[str, str]

    def read(self, field: str, convert: Callable[[Any], T | None], ready: Any = None) -> list[T | None]:
        """Values of the type ``ready`` need no conversion, which saves a call per row in clean files."""
        column = self.columns[field]
        # Some tools, such as OpenCompass, print the list of references into one JSON string.
        printed = self.table.cells or (field == "references" and isinstance(self.table.first(column), str))
        nested = printed and self._holds_lists(field)
        if ready and not nested and (clean := self.table.typed(column, ready)) is not None:
            return clean
        given = self.table.values(column)
        decimal_comma = convert is values.number and self.has_decimal_commas(given)
        if nested:
            convert = partial(values.from_cell, convert=convert)
        converted: list[T | None] = []
        try:
            for value in given:
                if type(value) is not str:
                    value = values.plain(value)
                elif decimal_comma:
                    value = value.replace(",", ".")
                converted.append(None if value is None else convert(value))
        except ValueError as error:
            raise self.invalid_value(len(converted), field, str(error)) from None
        return converted

    def _holds_lists(self, field: str) -> bool:
        """A single reply may look like a list, so replies are parsed as lists only if all of them do."""
        if field == "prediction":
            cells = filter(None, self.table.values(self.columns[field]))
            return all(isinstance(cell, str) and cell.startswith(("['", '["')) for cell in cells)
        return field in _NESTED and values.any_written_out(self.table.values(self.columns[field]))

    def has_decimal_commas(self, cells: list[Any]) -> bool:
        if self.table.decimal_comma:
            return True
        return self.table.cells and any(
            isinstance(cell, str) and DECIMAL_COMMA.fullmatch(cell) for cell in cells
        )

    def keys(self, field: str) -> list[values.Key | None]:
        return values.plain_keys(self.table.values(self.columns[field])) or self.read(field, values.key, int)

    def names(self, field: str) -> list[str | None]:
        """Speakers, acts, systems, or values to slice by."""
        texts = self.table.typed(self.columns[field], str | int)
        return self.read(field, values.name) if texts is None else list(map(values.repeated_name, texts))

    def invalid_value(self, row: int, field: str, expected: str) -> InputError:
        column = self.columns[field]
        found = values.plain(self.table.values(column)[row])
        place = f"{self.table.place(row)}, field {excerpt(column.partition(' as ')[0])}"
        hint = self._hint(row, field, found)
        return InputError(
            f"{place}: expected {expected}, found {excerpt(found)}{f'; {hint}' if hint else ''}"
        )

    def _hint(self, row: int, field: str, found: Any) -> str | None:
        column = self.columns[field]
        if field in ("context", "persona", "personas"):
            return f"to ignore it, pass --field {field}="
        if field == "id" and not isinstance(found, dict | list):
            return "to join by position, pass --field id="
        if isinstance(found, str) and re.fullmatch(r"[-\d.]*,[\d.,]*", found):
            return "write it with a decimal point, and no thousands separator"
        if column in self.table.hidden or not (field == "prediction" or holds_references(field)):
            return None
        if isinstance(found, list) and len(found) > 1 and field == "prediction":
            references = [
                self.table.values(name)[row] for each, name in self.columns.items() if holds_references(each)
            ]
            if any(isinstance(own, list) and len(own) == len(found) for own in references):
                return "write each reply with its reference on a line of its own"
            if isinstance(found[0], str):
                first = option(field, f"{column}.0")
                if len(found) == 2 and not references:
                    first += (
                        f", or if the second is the gold reply, {first} {option('reference', f'{column}.1')}"
                    )
                return f"join tokens into one text, or to score the first of several samples, pass {first}"
            turns = f"if these are the turns of a conversation, pass {option('turns', column)}"
            if role(found[-1]) and (last := [*_paths_to_text(found[-1], f"{column}.-1", depth=3)]):
                path = next((path for path in last if path.endswith((*_TEXT_KEYS, "value"))), last[-1])
                return f"if the last message is the reply, pass {option(field, path)}; {turns}"
            return turns
        paths = list(_paths_to_text(found, column, depth=6))
        paths = [path for path in paths if path.rpartition(".")[2] in _TEXT_KEYS] or paths
        if paths and not isinstance(found, str):
            return (
                f"select the text inside it, as in {' or '.join(option(field, path) for path in paths[:3])}"
            )
        return None


def _paths_to_text(value: Any, path: str, depth: int) -> Iterator[str]:
    if isinstance(value, str):
        yield path
    elif isinstance(value, dict | list) and depth:
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value[:1]):
            yield from _paths_to_text(inner, f"{path}.{step}", depth - 1)
