"""Which of a file's columns holds each field of the record."""

import re
from collections.abc import Mapping
from typing import Any

from mpc_eval.records.schema import EITHER_SIDE, FIELDS, NUMBERED_REFERENCE, names_a_field
from mpc_eval.records.table import Table
from mpc_eval.support.errors import InputError, excerpt, unknown
from mpc_eval.support.names import plain_name


def find_column(table: Table, wanted: str) -> str | None:
    """The table's own spelling of a name or dotted path."""
    if wanted in table.names or wanted.partition(".")[0] in table.names:
        return wanted
    return min((name for name in table.names if plain_name(name) == plain_name(wanted)), default=None)


class FieldMap:
    """The choice of columns for one source. It grows as later blocks show new columns, and never changes."""

    def __init__(self, label: str, requested: Mapping[str, str], side: str = "prediction") -> None:
        """``requested`` is the user's mapping, where an empty column turns a field off."""
        for field in requested:
            if field not in FIELDS:
                raise unknown("field", field, FIELDS)
        self.label, self.requested, self.side = label, requested, side
        self.columns: dict[str, str] = {}
        self.names: set[str] = set()
        self.found: set[str] = set()
        """The requested fields for which some row had a value."""
        self._unfit: set[str] = set()

    def is_known(self, name: str) -> bool:
        return bool(name) and (
            names_a_field(name) or plain_name(name) in map(plain_name, self.requested.values())
        )

    def update(self, table: Table) -> None:
        if new := table.names - self.names:
            self._check_renamed(new, table)
            self.names |= new
            self._unfit |= {name for name in new if _is_unfit(name, table)}
            for field, choice in self._choose(table).items():
                if self.columns.setdefault(field, choice) != choice:
                    raise self._ambiguous(field, [self.columns[field], choice])
        for field in self.requested.keys() - self.found:
            column = self.requested[field] and find_column(table, self.requested[field])
            if column and any(value is not None for value in table.values(column)):
                self.found.add(field)

    def _check_renamed(self, new: frozenset[str], table: Table) -> None:
        """Shards that name a text differently would otherwise lose it without a word."""
        for field in self.columns.keys() & {"prediction", "reference"} - self.requested.keys():
            names = {
                *map(
                    plain_name, (field, *FIELDS[field].aliases, *(EITHER_SIDE if field == self.side else ()))
                )
            }
            others = sorted(name for name in new if plain_name(name) in names)
            if others and all(value is None for value in table.values(self.columns[field])):
                raise InputError(
                    f"{table.place(0)}: the {field} is {excerpt(others[0])} here, but "
                    f"{excerpt(self.columns[field])} in earlier rows; give it one name"
                )

    def _choose(self, table: Table) -> dict[str, str]:
        chosen = {
            field: column
            for field, wanted in self.requested.items()
            if wanted and (column := find_column(table, wanted) or self.columns.get(field))
        }
        spellings: dict[str, list[str]] = {}
        for name in sorted(self.names - set(chosen.values()) - self._unfit):
            spellings.setdefault(plain_name(name), []).append(name)
        settled = set(chosen) | {field for field, wanted in self.requested.items() if not wanted}
        if self.side == "prediction" and "prediction" not in self.names:
            settled |= self.requested.keys() & {"prediction"}
        if settled & {"reference", "references"}:
            settled |= {"reference", "references"}
        for field in FIELDS:
            if field not in settled and (own := spellings.get(plain_name(field))):
                chosen[field] = field if field in own else self._only(field, own)
        for field in FIELDS:
            aliases = FIELDS[field].aliases
            if field in settled or field in chosen or (field == "reference" and "references" in chosen):
                continue
            if field == "prediction" and self.side != field:
                continue
            aliases += EITHER_SIDE if field == self.side else ()
            names = [name for alias in aliases for name in spellings.get(plain_name(alias), [])]
            if names:
                chosen[field] = names[0] if field == "context" else self._only(field, names)
        for spelling, names in spellings.items() if "reference" not in settled else ():
            if numbered := NUMBERED_REFERENCE.fullmatch(spelling):
                chosen[f"reference {numbered[1]}"] = self._only("reference", names)
        return chosen

    def _only(self, field: str, names: list[str]) -> str:
        if len(names) > 1:
            raise self._ambiguous(field, names)
        return names[0]

    def _ambiguous(self, field: str, names: list[str]) -> InputError:
        first, second = names[:2]
        options = [f"--field {field}={name}" for name in (first, second)]
        if field == "prediction" and plain_name(second) in EITHER_SIDE:
            options = [f"{options[0]} --field reference={second}", f"{options[1]} --field reference={first}"]
        return InputError(
            f"{self.label}: {' and '.join(map(excerpt, names))} could each be the {field}; "
            f"choose, as in {' or '.join(options)}"
        )

    def notes(self) -> list[str]:
        """The choices that were ours, not the user's."""
        chosen = [
            f"{excerpt(column)} as the {field}"
            for field, column in self.columns.items()
            if field not in self.found and field != "system"
            if field in self.requested or plain_name(column) != plain_name(field)
        ]
        return [f"{self.label}: reading {', '.join(chosen)}"] if chosen else []

    def unused_replies(self) -> list[str]:
        """Columns that might be the gold reply, though nothing says so."""
        return sorted(
            name for name in self.names - {*self.columns.values()} if plain_name(name) in EITHER_SIDE
        )


def _is_unfit(name: str, table: Table) -> bool:
    """Class numbers and token ids are no reference, and a system prompt is no system's name."""
    if plain_name(name) in ("label", "labels", "target", "targets", "gold"):
        values = [value for value in table.column(name) if value is not None]
        return bool(values) and all(map(_is_numeric, values))
    if plain_name(name) in ("system", "model"):
        return any(map(_is_prompt, table.column(name)))
    return False


def _is_prompt(value: Any) -> bool:
    sentence = isinstance(value, str) and (value.count(" ") > 5 or bool(re.match(r"You |.* .*\.$", value)))
    return sentence or isinstance(value, dict | list)


def _is_numeric(value: Any) -> bool:
    if isinstance(value, str):
        return bool(re.fullmatch(r"\s*-?\d+(\.0*)?\s*", value))
    return isinstance(value, int | float) or (isinstance(value, list) and all(map(_is_numeric, value)))
