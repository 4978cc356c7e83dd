"""One source to blocks of records, for each system in it."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from mpc_eval.records.acts import ActTokens
from mpc_eval.records.fields import FieldMap
from mpc_eval.records.joins import GoldFile
from mpc_eval.records.mapped import MappedTable
from mpc_eval.records.readers import Reader
from mpc_eval.records.records import Records
from mpc_eval.records.schema import FIELDS, holds_references
from mpc_eval.records.sources import Source
from mpc_eval.support.errors import InputError, excerpt

MAX_SYSTEMS = 1_000


class Author(NamedTuple):
    """A row's values of the fields ``system`` and ``run``, where the file has them."""

    system: str | None = None
    run: str | None = None


class RecordReader:
    """Iterate over ``blocks``; afterwards ``notes`` has what the user should know."""

    def __init__(
        self,
        source: Source,
        gold: Sequence[GoldFile],
        fields: Mapping[str, str],
        encoding: str,
        input_format: str | None,
        raw: bool = False,
        replies_optional: bool = False,
    ) -> None:
        self.raw, self._replies_optional = raw, replies_optional
        self.source, self._gold = source, gold
        self.fields = FieldMap(source.label, fields)
        self._reader = Reader("prediction", self.fields.is_known, encoding, input_format)
        self.act_tokens = ActTokens()
        self.notes: list[str] = []
        self.unanswered = 0
        """Rows of a file of references that a system has no row for."""
        self.has_replies = True
        """False for a file of labels or scores alone."""
        self.whole_conversations = False
        """Whether the rows are the turns of generated conversations, so that systems pair by dialogue."""

    def blocks(self, advance: Callable[[float], None] = lambda _: None) -> Iterator[tuple[Author, Records]]:
        """Each block with the system and the run that wrote it."""
        seen: Counter[Author] = Counter()
        answered = False
        for table in self.source.tables(self._reader, advance):
            self.fields.update(table)
            for author, own in _by_author(MappedTable(table, dict(self.fields.columns))):
                joined = [gold.part(own, gold.rows_for(own, seen[author])) for gold in self._gold]
                first_block = author not in seen
                seen[author] += own.table.size
                if first_block:
                    _check_authors(seen, own)
                records = Records([own, *joined], self.act_tokens)
                answered = answered or any(text is not None for text in records.given_predictions)
                yield author, records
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

    def _check(self, seen: Counter[Author], answered: bool) -> None:
        label, maps = self.source.label, self.field_maps()
        for field, column in self.fields.requested.items():
            # Among several systems, one may use our own name while the option is for another.
            if column and not any(
                field in fields.found or fields.columns.get(field) == field for fields in maps
            ):
                raise self.absent(field)
        self.has_replies = answered
        scorable = any(FIELDS[field].scorable for field in self.fields.columns.keys() & FIELDS)
        if not (answered or scorable or self._replies_optional):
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
        self.notes += [f"{label}: {note}" for note in self._remarks(len({author.system for author in seen}))]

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


def _by_author(block: MappedTable) -> Iterator[tuple[Author, MappedTable]]:
    groups: dict[tuple[str | None, ...], list[int]] = {}
    if block.columns.keys() & Author._fields:
        nobody = [None] * block.table.size
        columns = [block.names(field) if field in block.columns else nobody for field in Author._fields]
        for row, names in enumerate(zip(*columns, strict=True)):
            groups.setdefault(names, []).append(row)
    if len(groups) < 2:
        yield Author(*next(iter(groups), ())), block
        return
    table = replace(block.table, column=cache(block.table.column), undecoded=cache(block.table.undecoded))
    for names, rows in groups.items():
        yield Author(*names), replace(block, table=table.take(rows))


def _check_authors(authors: Collection[Author], block: MappedTable) -> None:
    for field in Author._fields:
        names = {getattr(author, field) for author in authors}
        if len(names) > MAX_SYSTEMS or (len(names) > 1 and None in names):
            raise InputError(
                f"{block.table.place(0)}, field {excerpt(block.columns[field])}: every row must name "
                f"one of at most {MAX_SYSTEMS:,} {field}s; to score the file as one, pass --field {field}="
            )
