"""Matching each row with its row in a file of references: by id, by another shared key, or by position."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial

from mpc_eval.data.columns.field_map import find_column
from mpc_eval.data.formats.objects import only_counts
from mpc_eval.data.mapped import MappedTable
from mpc_eval.data.references import ReferenceFile, keys_in
from mpc_eval.data.row_order import Blocks, IdOrder
from mpc_eval.data.schema import ORDER, Owner, holds_references, option, owner_of
from mpc_eval.data.table import INDEX, Order, Table
from mpc_eval.data.values import Key
from mpc_eval.support.errors import InputError, excerpt, unknown
from mpc_eval.support.names import plain_name

_KEY = re.compile(r"(?i:(^|[\W_])(id|idx|index|key|uid|uuid|guid|qid|turn|row|no)|unnamed: 0)$|[a-z]I[dD]$")
# Such a column often only numbers the rows of its own file, and then does not identify rows of another file.
_COUNTER = re.compile(r"idx|index|row|no|turn|unnamed:0")
# On the scale of ``IdOrder.advantage``. Stopping needs stronger evidence than continuing in the order of the file.
_IDS_MATCH_BETTER, _FILE_MATCHES_BETTER = 2.5, -1.5


def names_a_key(name: str) -> bool:
    return bool(_KEY.search(name))


def names_a_counter(name: str) -> bool:
    return bool(_COUNTER.fullmatch(plain_name(name)))


@dataclass(frozen=True)
class SharedKey:
    """Columns that identify a row, under the names that they have in each of the two files."""

    own: tuple[str, ...]
    gold: tuple[str, ...]

    def __str__(self) -> str:
        return " and ".join(excerpt(name.partition(" as ")[0]) for name in self.own)


class Join:
    """How the rows of a system's file are matched with those of a file of references."""

    def __init__(self, gold: ReferenceFile, first: MappedTable, all_blocks: Blocks) -> None:
        """The first block decides the key. The others are read only if the order of the ids matters."""
        self.gold = gold
        self._trusts_position = gold.fields.requested.get("id") == ""
        self.by_id = "id" in first.columns and "id" in gold.whole.columns
        self.key: SharedKey | None = None
        self.doubt: str | None = None
        """A warning, if nothing confirms a join by position."""
        # Cached, because every block needs it and it takes a pass over all the references.
        self._is_gold_key = cache(partial(_is_own_key, gold.whole.table))
        self._all_blocks: Blocks = (lambda: [first]) if self._is_whole(first) else all_blocks
        self._sorted = self._sorted_rows(first, gold.order) if gold.order else None
        if self._sorted:
            self.by_id = False
        elif self.by_id:
            self.key = self._id_key(first)
        elif not self._trusts_position:
            self.key = self._other_key(first)
        numbered = first.table.order == Order.NUMBERED and not self._trusts_position
        self.by_position = not (self.key or self._sorted or numbered)
        if self.by_position and not self._trusts_position and first.table.size:
            head = replace(first, table=first.table.take(range(min(first.table.size, gold.size))))
            is_split = not first.columns.keys().isdisjoint(("system", "run"))
            if is_split or not self._check_shared_columns(head, 0):
                self._check_order_of_ids(first)

    def _is_whole(self, first: MappedTable) -> bool:
        return first.table.size >= self.gold.needed and first.columns.keys().isdisjoint(("system", "run"))

    def _sorted_rows(self, first: MappedTable, name: str) -> tuple[str, dict[Key | None, int]] | None:
        """The column, and the reference of each of its ids. Among several systems, one may lack the column."""
        if (column := find_column(first.table, name)) is None:
            if len(first.table.names) > 1:
                raise unknown("column for --field order", name, sorted(first.table.names))
            return None
        if (order := IdOrder.read(column, self._all_blocks(), self.gold.needed)) is None:
            raise InputError(
                f"{first.table.place(0)}: {self._option(ORDER, name)} needs exactly one value of {excerpt(column)} "
                f"for each of the {self.gold.needed:,} rows of {self.gold.label}"
            )
        return column, dict(zip(order.ids, order.ranks(), strict=True))

    def _id_key(self, own: MappedTable) -> SharedKey:
        """A name such as ``custom_id`` that both files have wins over an ``id`` that may be another numbering."""
        gold = self.gold.whole
        names = own.columns["id"], gold.columns["id"]
        if names[0] != names[1] and "id" not in self.gold.fields.requested:
            for name in names:
                is_shared = plain_name(name) != "id" and name in own.table.names & gold.table.names
                if is_shared and self.gold.is_keyed_by((name,)):
                    return SharedKey((name,), (name,))
        self.gold.check_ids()
        return SharedKey(names[:1], names[1:])

    def _option(self, field: str, column: str) -> str:
        """References in memory come from Python, which has a keyword for the option."""
        return f"fields={ {field: column}!r}" if self.gold.in_memory else option(field, column)

    def _id_option(self, column: str) -> str:
        return self._option("id", column)

    def _by_position(self) -> str:
        return f"to join by position anyway, pass {self._id_option('')}"

    def part(self, own: MappedTable, seen: int) -> MappedTable:
        """The reference rows for a block. ``seen`` is the number of rows of its system before this block."""
        table = self.gold.whole.table.take(self._rows(own, seen))
        columns = {
            field: column
            for field, column in self.gold.whole.columns.items()
            if owner_of(field) == Owner.TEST_SET or field not in own.columns
        }
        if self.key and "id" not in own.columns and "id" not in columns:
            key, keyed = self.key, table
            table = table.adding({str(key): lambda: keys_in(keyed, key.gold)})
            columns["id"] = str(key)
        # If both files have any other column, the system's own values are used.
        return MappedTable(table.hiding(own.table.names), columns)

    def _rows(self, own: MappedTable, seen: int) -> Sequence[int]:
        if self.key:
            keys = keys_in(own.table, self.key.own)
            rows = self.gold.rows_by(self.key.gold)
            try:
                return list(map(rows.__getitem__, keys))
            except KeyError as error:
                raise self._missing(own, keys.index(error.args[0]), error.args[0], seen) from None
        if self._sorted:
            column, ranks = self._sorted
            return [ranks[key] for key in keys_in(own.table, (column,))]
        if not self.by_position:
            return self._numbered_rows(own)
        if seen + own.table.size > self.gold.size:
            raise InputError(
                f"{own.table.place(self.gold.size - seen)}: has no reference, since {self.gold.label} ends after "
                f"{self.gold.size:,} rows; without ids in both, the files must be equally long, including empty lines"
            )
        if not self._trusts_position:
            self._check_shared_columns(own, seen)
        return range(seen, seen + own.table.size)

    def _missing(self, own: MappedTable, row: int, key: object, seen: int) -> InputError:
        message = f"{own.table.place(row)}: the {'id' if self.by_id else self.key} {excerpt(key)} is not in "
        gold = self.gold.whole.table
        for name in sorted(gold.names) if self.by_id and key is not None else ():
            if self._is_gold_key(name) and key in self.gold.rows_by((name,)):
                advice = f"; to join by its {excerpt(name)}, pass {self._id_option(name)}"
                return InputError(message + self.gold.label + advice)
        could_align = own.table.order != Order.LOST and seen + own.table.size <= self.gold.size
        advice = f"; if the files are in the same order, and number their rows differently, pass {self._id_option('')}"
        return InputError(
            message + self.gold.label + (advice if could_align else "; use the same ids in both files")
        )

    def _numbered_rows(self, own: MappedTable) -> list[int]:
        rows = []
        for row, number in enumerate(own.keys("id")):
            if not isinstance(number, int) or number not in range(self.gold.size):
                raise InputError(
                    f"{own.table.place(row)}: answers row {excerpt(number)} of the test set, counted from 0, "
                    f"but {self.gold.label} has {self.gold.size:,} rows"
                )
            rows.append(number)
        return rows

    def _shared(self, own: MappedTable) -> Iterator[SharedKey]:
        """The shared columns that may identify a row: keys first, then texts, then the contexts."""
        spellings = {plain_name(name): name for name in self.gold.whole.table.names}
        written = {column for field, column in own.columns.items() if owner_of(field) == Owner.SYSTEM}
        for name in sorted(own.table.names - written, key=lambda name: (not names_a_key(name), name)):
            other = spellings.get(plain_name(name))
            if other is None:
                other = self._same_texts(own, name)
            if other is None:
                continue
            firsts = own.table.first(name), self.gold.whole.table.first(other)
            is_text = all(map(_is_text, firsts))
            is_key = names_a_key(name) and all(isinstance(first, str | int | float) for first in firsts)
            if is_key or (is_text and own.table.typed(name, str) and self.gold.whole.table.typed(other, str)):
                yield SharedKey((name,), (other,))
        if contexts := self._shared_contexts(own):
            yield contexts

    def _shared_contexts(self, own: MappedTable) -> SharedKey | None:
        if "context" in own.columns and "context" in self.gold.whole.columns:
            key = SharedKey((own.columns["context"],), (self.gold.whole.columns["context"],))
            with suppress(InputError):  # a field that no metric reads may hold anything
                if any(keys_in(own.table, key.own)) and self.gold.rows_by(key.gold):
                    return key
        return None

    def _same_texts(self, own: MappedTable, name: str) -> str | None:
        """The column of the references that has the same texts under another name, such as ``question``."""
        gold = self.gold.whole
        # One row's reference is often the next row's context, so references match only references.
        others = [
            other
            for other in sorted(gold.table.names - own.table.names)
            if _is_reference(gold, other) == _is_reference(own, name) and _is_text(gold.table.first(other))
        ]
        if not others or not _is_text(first := own.table.first(name)):
            return None
        return next((other for other in others if first in gold.table.values(other)), None)

    def _other_key(self, own: MappedTable) -> SharedKey | None:
        shared = list(self._shared(own))
        named = [key for key in shared if names_a_key(key.own[0])]
        proper = [key for key in named if not names_a_counter(key.own[0])]
        together = SharedKey(tuple(key.own[0] for key in named), tuple(key.gold[0] for key in named))
        candidates = [
            *proper,
            *([together] if len(named) > 1 else []),
            *(key for key in shared if key not in proper),
        ]
        for key in filter(lambda key: self.gold.is_keyed_by(key.gold), candidates):
            keys, rows = keys_in(own.table, key.own), self.gold.rows_by(key.gold)
            if all(map(names_a_counter, key.own)) and (only_counts(keys) or only_counts(list(rows)[::-1])):
                continue
            # A text is used as the key only if joining by position would be wrong.
            is_needed = names_a_key(key.own[0]) or not only_counts([rows.get(each) for each in keys])
            if is_needed and rows.keys() >= set(keys):
                return key
        return next((key for key in proper if self.gold.is_keyed_by(key.gold)), None)

    def _check_shared_columns(self, own: MappedTable, seen: int) -> bool:
        """Stop if a column of both files shows that their orders differ. Return whether one confirms the order."""
        # pandas objects are aligned by their indexes, whatever their ids.
        confirmed = self.gold.in_memory and INDEX in own.table.names & self.gold.whole.table.names
        for key in (*self._shared(own), *self._ids_by_other_names(own)):
            keys, rows = keys_in(own.table, key.own), self.gold.rows_by(key.gold)
            if not names_a_key(key.own[0]) and 2 * len(rows) <= self.gold.size:
                continue
            expected = keys_in(self.gold.whole.table.take(range(seen, seen + len(keys))), key.gold)
            confirmed |= (
                keys == expected and not names_a_counter(key.own[0]) and len(set(keys)) > len(keys) / 2
            )
            moved = [row for row, given in enumerate(keys) if given != expected[row] and given in rows]
            # A key with values that the references lack may be another numbering. A text cannot be.
            most_moved = not names_a_key(key.own[0]) and 2 * len(moved) > len(keys)
            if not moved or not (most_moved or rows.keys() >= set(keys)):
                continue
            row = moved[0]
            hint = "add an id column to both files"
            if self.gold.is_keyed_by(key.gold) and names_a_key(key.own[0]):
                hint = f"to join by it, pass {self._id_option(key.gold[0] if 'id' in own.columns else key.own[0])}"
            raise InputError(
                f"{own.table.place(row)}: {key} is {excerpt(keys[row])}, but {excerpt(expected[row])} in that row of "
                f"{self.gold.label}; {hint}; {self._by_position()}"
            )
        return confirmed

    def _check_order_of_ids(self, first: MappedTable) -> None:
        """The references have no ids, so they may follow the order of the ids instead of the order of the file."""
        names = [
            name for name in sorted(first.table.names) if name == first.columns.get("id") or names_a_key(name)
        ]
        for name in sorted(names, key=lambda name: name != first.columns.get("id")):
            order = IdOrder.read(name, self._all_blocks(), self.gold.needed)
            if order is None or only_counts(ranks := order.ranks()):
                continue
            advantage = order.advantage(ranks, self.gold)
            if advantage < _FILE_MATCHES_BETTER:
                return
            first_ids = ", ".join(map(excerpt, order.ids[:3]))
            problem = f"the rows are not sorted by {excerpt(name)} ({first_ids}, ...)"
            hint = f"If the references are sorted by it, pass {self._option(ORDER, name)}"
            if advantage > _IDS_MATCH_BETTER:
                problem += f", and the replies match {self.gold.label} much better when they are"
            elif first.table.order == Order.LOST or (order.are_row_numbers() and name != INDEX):
                problem += f", and {self.gold.label} has no such column"
            else:
                self.doubt = self.doubt or f"joined to {self.gold.label} by position, but {problem}. {hint}"
                continue
            raise InputError(f"{first.table.place(0)}: {problem}. {hint}; {self._by_position()}")

    def _ids_by_other_names(self, own: MappedTable) -> Iterator[SharedKey]:
        """Pairs of one file's id and a column of the other file that is named like a key."""
        gold = self.gold.whole
        if "id" in own.columns:
            pairs = [(own.columns["id"], name) for name in sorted(gold.table.names)]
        elif "id" in gold.columns:
            pairs = [(name, gold.columns["id"]) for name in sorted(own.table.names)]
        else:
            return
        for name, other in pairs:
            if names_a_key(other) and _is_own_key(own.table, name) and self._is_gold_key(other):
                yield SharedKey((name,), (other,))


def _is_text(value: object) -> bool:
    return isinstance(value, str) and (" " in value or not value.isascii())


def _is_reference(block: MappedTable, name: str) -> bool:
    return any(holds_references(field) and column == name for field, column in block.columns.items())


def _is_own_key(table: Table, name: str) -> bool:
    """Whether the column has a different value in each row, and is not just the row number."""
    if not names_a_key(name) or not isinstance(table.first(name), str | int):
        return False
    keys = keys_in(table, (name,))
    if names_a_counter(name) and isinstance(keys[0], int) and only_counts(keys, keys[0]):
        return False
    return len(set(keys)) == len(keys)
