"""One source to blocks of records, for each system in it."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from mpc_eval.records.acts import ActTokens
from mpc_eval.records.fields import FieldMap, holds_references
from mpc_eval.records.joins import GoldFile
from mpc_eval.records.mapped import MappedTable
from mpc_eval.records.readers import Reader
from mpc_eval.records.records import Records
from mpc_eval.records.sources import Source
from mpc_eval.support.errors import InputError, excerpt

MAX_SYSTEMS = 1_000


class RecordReader:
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
        self.unanswered = 0
        """Rows of a file of references that a system has no row for."""

    def blocks(
        self, advance: Callable[[float], None] = lambda _: None
    ) -> Iterator[tuple[str | None, Records]]:
        """Each block with its value of the system column, None without one."""
        seen: Counter[str | None] = Counter()
        answered = False
        for table in self.source.tables(self._reader, advance):
            self.fields.update(table)
            for system, own in _by_system(MappedTable(table, dict(self.fields.columns))):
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

    def field_maps(self) -> list[FieldMap]:
        return [self.fields, *(gold.fields for gold in self._gold)]

    def absent(self, field: str) -> InputError:
        """The error for a field that no row has."""
        names = sorted(set().union(*(fields.names for fields in self.field_maps())))
        column = self.fields.requested.get(field)
        return InputError(
            f"{self.source.label}: no row has {excerpt(column) if column else f'a {field}'}; "
            f"its fields: {', '.join(map(excerpt, names[:30]))}. Name one with --field {field}=NAME"
        )

    def _check(self, seen: Counter[str | None], answered: bool) -> None:
        label, maps = self.source.label, self.field_maps()
        for field, column in self.fields.requested.items():
            # Among several systems, one may use our own name while the option is for another.
            if column and not any(
                field in fields.found or fields.columns.get(field) == field for fields in maps
            ):
                raise self.absent(field)
        if not answered:
            raise self.absent("prediction")
        rows = min(seen.values())
        for gold in self._gold:
            if rows < gold.size and not gold.joins_by_id(self.fields.columns):
                raise InputError(
                    f"{label} has {rows:,} rows but {gold.label} has {gold.size:,}: row {rows + 1:,} has no "
                    "prediction; without ids in both, the files must be equally long, empty lines included"
                )
            self.unanswered = max(self.unanswered, gold.size - rows)
        self.notes = [note for fields in maps for note in fields.notes()]
        self.notes += [f"{label}: {note}" for note in self._remarks(len(seen))]

    def _remarks(self, systems: int) -> Iterator[str]:
        columns = self.fields.columns
        if len(self.source.paths) > 1:
            yield f"joined {len(self.source.paths):,} shards into one system"
        if systems > 1:
            yield f"split into {systems} systems by {columns['system']!r}"
        if self.unanswered:
            yield f"has no row for {self.unanswered:,} of the references"
        for gold in self._gold:
            if not gold.joins_by_id(columns) and min(len(self.fields.names), len(gold.fields.names)) > 1:
                yield f"joined to {gold.label} by position; to join by a key, name it with --field id=NAME"
        if not any(holds_references(field) for fields in self.field_maps() for field in fields.columns):
            for column in self.fields.unused_replies()[:1]:
                yield f"if {column!r} is the gold reply, pass --field reference={column}"
            if self.fields.names == {"prediction"}:
                yield "holds only replies; give the gold ones with --references"
        if columns.keys() & {"nll", "mean_nll"} and not columns.keys() & {"n_tokens", "reference_logprobs"}:
            yield "has losses but no n_tokens, without which they cannot be weighted into a perplexity"
        if token := self.act_tokens.special_token:
            yield f"{token} stands in the text and is scored as words; decode with skip_special_tokens=True"


def _by_system(part: MappedTable) -> Iterator[tuple[str | None, MappedTable]]:
    groups: dict[str | None, list[int]] = {}
    if "system" in part.columns:
        for row, system in enumerate(part.names("system")):
            groups.setdefault(system, []).append(row)
    if len(groups) < 2:
        yield next(iter(groups), None), part
        return
    table = replace(part.table, column=cache(part.table.column), undecoded=cache(part.table.undecoded))
    for system, rows in groups.items():
        yield system, replace(part, table=table.take(rows))
