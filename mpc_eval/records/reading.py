"""One source to blocks of records, for each system in it."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from mpc_eval.errors import InputError, excerpt
from mpc_eval.records import values
from mpc_eval.records.acts import ActTokens
from mpc_eval.records.fields import FieldMap
from mpc_eval.records.joins import GoldFile
from mpc_eval.records.readers import Reader
from mpc_eval.records.records import Part, Records
from mpc_eval.records.sources import Source

MAX_SYSTEMS = 1_000


class Reading:
    """Iterate over ``blocks``; afterwards ``notes`` has what the user should know."""

    def __init__(
        self,
        source: Source,
        gold: Sequence[GoldFile],
        fields: Mapping[str, str],
        encoding: str,
        input_format: str | None,
    ) -> None:
        self.source, self._gold = source, gold
        self.fields = FieldMap(source.label, fields)
        self._reader = Reader("prediction", self.fields.is_known, encoding, input_format)
        self.act_tokens = ActTokens()
        self.notes: list[str] = []

    def blocks(
        self, advance: Callable[[float], None] = lambda _: None
    ) -> Iterator[tuple[str | None, Records]]:
        """Each block with its value of the system column, None without one."""
        seen: Counter[str | None] = Counter()
        answered = False
        for table in self.source.tables(self._reader, advance):
            self.fields.update(table)
            for system, own in _by_system(Part(table, dict(self.fields.columns))):
                joined = [gold.part(gold.rows_for(own, seen[system])) for gold in self._gold]
                seen[system] += own.table.size
                if len(seen) > MAX_SYSTEMS or (len(seen) > 1 and None in seen):
                    raise InputError(
                        f"{own.table.place(0)}, field {excerpt(own.columns['system'])}: every row must name "
                        f"one of at most {MAX_SYSTEMS:,} systems; to score the file as one, pass --field system="
                    )
                records = Records([own, *joined], self.act_tokens)
                answered = answered or any(text is not None for text in records.given_predictions)
                yield system, records
        self._check(seen, answered)

    def _check(self, seen: Counter[str | None], answered: bool) -> None:
        label, maps = self.source.label, [self.fields, *(gold.fields for gold in self._gold)]
        names = ", ".join(map(excerpt, sorted(set().union(*(fields.names for fields in maps)))[:30]))
        for field, column in self.fields.requested.items():
            if column and not any(field in fields.found or field in fields.names for fields in maps):
                raise InputError(f"{label}: no row has {excerpt(column)} (for {field}); its fields: {names}")
        if not answered:
            raise InputError(
                f"{label}: no row has a prediction; its fields: {names}. Name one with --field prediction=NAME"
            )
        self.notes = [note for fields in maps for note in fields.notes()]
        if len(seen) > 1:
            self.notes.append(f"{label}: split into {len(seen)} systems by {self.fields.columns['system']!r}")
        if not any(fields.columns.keys() & {"reference", "references"} for fields in maps):
            for column in self.fields.unused_replies()[:1]:
                self.notes.append(
                    f"{label}: if {column!r} is the gold reply, pass --field reference={column}"
                )
        rows = min(seen.values())
        for gold in self._gold:
            if rows < gold.size and not gold.joins_by_id(self.fields.columns):
                raise InputError(
                    f"{label} has {rows:,} rows but {gold.label} has {gold.size:,}: row {rows + 1:,} has no "
                    "prediction; without ids in both, the files must be equally long"
                )
            if rows < gold.size:
                self.notes.append(f"{label}: answers only {rows:,} of the {gold.size:,} rows of {gold.label}")


def _by_system(part: Part) -> Iterator[tuple[str | None, Part]]:
    groups: dict[str | None, list[int]] = {}
    if "system" in part.columns:
        for row, system in enumerate(part.read("system", values.name)):
            groups.setdefault(system, []).append(row)
    if len(groups) < 2:
        yield next(iter(groups), None), part
        return
    table = replace(part.table, column=cache(part.table.column), undecoded=cache(part.table.undecoded))
    for system, rows in groups.items():
        yield system, replace(part, table=table.take(rows))
