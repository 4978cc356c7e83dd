"""Which of a file's columns holds each field of the record."""

import re
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from mpc_eval.data import values
from mpc_eval.data.columns.inference import ColumnChecks, is_numeric, rival_reply, two_replies
from mpc_eval.data.mapped import MappedTable
from mpc_eval.data.schema import (
    CHATS,
    EITHER_SIDE,
    FIELDS,
    LOOSE_NAMES,
    NUMBERED_REFERENCE,
    ORDER,
    ROWS,
    holds_references,
    may_name_a_reply,
    option,
    view_name,
)
from mpc_eval.data.table import Table
from mpc_eval.support.errors import InputError, excerpt, unknown
from mpc_eval.support.names import plain_name

_FIRST_ALIAS_WINS = ("context", "dialogue_id")
_SPELLINGS = {name: set(map(plain_name, (name, *field.aliases))) for name, field in FIELDS.items()}


def find_column(table: Table, wanted: str) -> str | None:
    """The table's own spelling of a name or dotted path."""
    if wanted in table.names or wanted.partition(".")[0] in table.names:
        return wanted
    return min((name for name in table.names if plain_name(name) == plain_name(wanted)), default=None)


def requested_fields(options: Mapping[str, str]) -> dict[str, str]:
    """The ``--field`` options that name columns."""
    for name in options:
        if name not in (*FIELDS, ROWS, ORDER):
            raise unknown("field", name, [*FIELDS, ROWS, ORDER])
    return {field: column for field, column in options.items() if field in FIELDS}


class FieldMap:
    """The choice of columns for one source. It grows as later blocks show new columns.

    The user's option comes first, then a tool's shape, then our own name, then its aliases. Columns that no row
    fills together are one field under several names.
    """

    def __init__(
        self,
        label: str,
        requested: Mapping[str, str],
        side: str = "prediction",
        supplied: Collection[str] = (),
    ) -> None:
        """In ``requested`` an empty column turns a field off. Files of references have ``supplied`` some fields."""
        self.label, self.requested, self.side = label, requested_fields(requested), side
        self.columns: dict[str, str] = {}
        self.names: set[str] = set()
        self.found: set[str] = set()
        """The requested fields for which some row had a value."""
        self.checks = ColumnChecks(label)
        self._supplied = supplied
        self._fixed: dict[str, str] = {}
        """The columns that an option or an adapter has fixed."""
        self._candidates: dict[str, list[str]] = {}
        self._used: dict[str, list[str]] = {}
        """For each other field, those of its candidates that have been read so far."""
        self._rivalled: set[str] = set()
        """The fields for which one row has values in two columns, so that the columns cannot be merged."""

    def apply(self, table: Table) -> MappedTable:
        if new := table.names - self.names:
            self._learn(new, table)
        self.checks.recheck(table, self._likeliest())
        self.columns |= self._fixed
        for field, names in self._candidates.items():
            used = self._settle(field, names, table)
            if len(used) > 1:
                table = table.adding({" or ".join(used): partial(_merged, table, used)})
            if used:
                self.columns[field] = " or ".join(used)
        table = self._with_alpaca_input(table)
        for field in self.requested.keys() & self._fixed.keys() - self.found:
            if find_column(table, self.requested[field]) and table.first(self._fixed[field]) is not None:
                self.found.add(field)
        return MappedTable(table, dict(self.columns))

    def _with_alpaca_input(self, table: Table) -> Table:
        """In Alpaca's format, the context is the column ``instruction`` followed by the column ``input``."""
        names = [self.columns.get("context", ""), find_column(table, "input") or ""]
        if "context" in self._fixed or list(map(plain_name, names)) != ["instruction", "input"]:
            return table
        self.columns["context"] = view_name(names[0], "context")
        return table.deriving(self.columns["context"], partial(_texts_of, names))

    def _learn(self, new: frozenset[str], table: Table) -> None:
        self.names |= new
        self._fixed |= {
            field: name for field, name in table.implied.items() if self.requested.get(field) != ""
        }
        for field, wanted in self.requested.items():
            column = find_column(table, wanted) if wanted else None
            if column and table.implied.get(field) != view_name(column, field):
                self._fixed[field] = column
        # Whether a column fits may depend on earlier fields, so the candidates are found again after each rejection.
        self._candidates = self._find_candidates()
        for field in FIELDS:
            for name in sorted(new.intersection(self._candidates.get(field, ()))):
                if not self.checks.judge(field, name, table, self._likeliest()):
                    self._candidates = self._find_candidates()
        self._check_other_replies(table)

    def _find_candidates(self) -> dict[str, list[str]]:
        """For each field that is still open, the columns that may be it, the likeliest first."""
        taken = {column.partition(" as ")[0] for column in self._fixed.values()} - {*CHATS}
        taken |= {self.requested.get("turns", ""), *self._fixed.values(), *self.checks.rejected}
        spellings: dict[str, list[str]] = {}
        for name in sorted(self.names - taken):
            spellings.setdefault(plain_name(name), []).append(name)
        closed = set(self._fixed) | {field for field, wanted in self.requested.items() if not wanted}
        if "prediction" in self.requested and "prediction" not in self.names:
            closed.add("prediction")
        if closed & {"reference", "references"}:
            closed |= {"reference", "references"}
        found = {field: self._named(field, spellings) for field in FIELDS if field not in closed}
        if found.get("references") and "reference" not in spellings:
            found["reference"] = found["references"][:1] + found["reference"]
        if "reference" not in closed:
            for spelling, names in spellings.items():
                if numbered := NUMBERED_REFERENCE.fullmatch(spelling):
                    found[f"reference {numbered[1]}"] = names
        return {field: names for field, names in found.items() if names}

    def _named(self, field: str, spellings: Mapping[str, list[str]]) -> list[str]:
        def spelt(*names: str) -> list[str]:
            return [column for name in names for column in spellings.get(plain_name(name), [])]

        if field != self.side and field not in LOOSE_NAMES and _SPELLINGS[field].isdisjoint(spellings):
            return []  # most fields, so this is worth a shortcut
        names = sorted(spelt(field), key=lambda name: name != field) + spelt(*FIELDS[field].aliases)
        if not names and field in LOOSE_NAMES:
            names = spelt(*filter(LOOSE_NAMES[field].fullmatch, spellings))
        return names + spelt(*EITHER_SIDE) if field == self.side else names

    def _settle(self, field: str, names: list[str], table: Table) -> list[str]:
        """The columns to read the field from."""
        used = self._used.setdefault(field, [])
        if len(names) > 1 and field not in self._rivalled:
            filled = {name: table.filled(name) for name in names if table.first(name) is not None}
            if len(filled) < 2 or max(map(sum, zip(*filled.values(), strict=True))) == 1:
                used += [name for name in filled if name not in used]
                return _without_lists(field, used or names[:1])
            self._rivalled.add(field)
        best = names[0]
        if len(names) > 1 and field not in _FIRST_ALIAS_WINS and not _outranks(field, best, names[1]):
            raise self._ambiguous(field, names)
        if used and used != [best]:
            raise self._ambiguous(field, list(dict.fromkeys([*used, best])))
        used[:] = [best]
        return _without_lists(field, used)

    def _likeliest(self) -> dict[str, str]:
        return {field: names[0] for field, names in self._candidates.items()} | self._fixed

    def _check_other_replies(self, table: Table) -> None:
        """Beside ``gpt4_answer``, a column ``answer`` is more likely the gold reply than a system's."""
        names = self._candidates.get("prediction", [])
        if (
            self.side != "prediction"
            or not names
            or plain_name(names[0]) not in EITHER_SIDE
            or self._has_gold()
        ):
            return
        others = self.names - {*self._fixed.values()}
        firsts = {name: table.first(name) for name in sorted(filter(may_name_a_reply, others))}
        named = [name for name, first in firsts.items() if isinstance(first, str) and not is_numeric(first)]
        weak = names[0]
        other = (
            named[0] if named else rival_reply(table, others - {weak}, True, lambda rows: rows.parsed(weak))
        )
        if other:
            raise two_replies(self.label, weak, other)

    def _has_gold(self) -> bool:
        return any(map(holds_references, [*self._candidates, *self._fixed, *self._supplied]))

    def _ambiguous(self, field: str, names: list[str]) -> InputError:
        first, second = names[:2]
        field = field.partition(" ")[0]
        options = [option(field, first), option(field, second)]
        if field == "prediction" and plain_name(second) in EITHER_SIDE and not self._has_gold():
            options = [f"{options[0]} {option('reference', second)}"]
            if plain_name(first) in EITHER_SIDE:
                options.append(f"{option(field, second)} {option('reference', first)}")
        return InputError(
            f"{self.label}: {' and '.join(map(excerpt, names))} could each be the {field}; "
            f"choose, as in {' or '.join(options)}"
        )

    def notes(self) -> list[str]:
        """A warning that lists the columns that were inferred rather than named by the user."""
        chosen = [
            f"{' or '.join(map(excerpt, self._used.get(field) or [column]))} as the {field}"
            for field, column in self.columns.items()
            if field not in self.found
            and field != "system"
            and field not in self._fixed.keys() - self.requested.keys()
            if field in self.requested or plain_name(column) != plain_name(field)
        ]
        return [f"{self.label}: reading {', '.join(chosen)}"] if chosen else []

    def unused(self) -> list[str]:
        """The columns that hold no field."""
        used = {name for names in self._used.values() for name in names}
        return sorted(
            self.names - used - {re.split(r"\.| as ", column)[0] for column in self._fixed.values()}
        )


def _outranks(field: str, best: str, rival: str) -> bool:
    """The standard name takes precedence over an alias, and its exact spelling over other spellings."""
    own = (plain_name(field), "references" if field == "reference" else None)
    return best == field or (plain_name(best) in own and plain_name(rival) not in own)


def _without_lists(field: str, names: list[str]) -> list[str]:
    """The column ``references`` competes with the aliases of ``reference``, but is read as a field of its own."""
    return [name for name in names if field != "reference" or plain_name(name) != "references"]


def _texts_of(names: list[str], table: Table) -> list[Any]:
    rows = zip(*map(table.values, names), strict=True)
    return [[text for text in row if isinstance(text, str) and text] for row in rows]


def _merged(table: Table, names: list[str]) -> list[Any]:
    rows = zip(*(map(values.plain, table.values(name)) for name in names), strict=True)
    return [next((value for value in row if value is not None), None) for row in rows]
