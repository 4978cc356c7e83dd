"""Splitting a long table by its fields ``system`` and ``run``."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from mpc_eval.records.mapped import MappedTable
from mpc_eval.support.errors import InputError, excerpt

MAX_SYSTEMS = 1_000


class Author(NamedTuple):
    """A row's values of the fields ``system`` and ``run``, where the file has them."""

    system: str | None = None
    run: str | None = None


def by_author(block: MappedTable) -> Iterator[tuple[Author, MappedTable]]:
    groups: dict[tuple[str | None, ...], list[int]] = {}
    if block.columns.keys() & Author._fields:
        nobody = [None] * block.table.size
        columns = [block.names(field) if field in block.columns else nobody for field in Author._fields]
        for row, names in enumerate(zip(*columns, strict=True)):
            groups.setdefault(names, []).append(row)
    if len(groups) < 2:
        yield Author(*next(iter(groups), ())), block
        return
    table = block.table.cached()
    for names, rows in groups.items():
        yield Author(*names), replace(block, table=table.take(rows))


def check_authors(authors: Collection[Author], block: MappedTable) -> None:
    for field in Author._fields:
        names = {getattr(author, field) for author in authors}
        if len(names) > MAX_SYSTEMS or (len(names) > 1 and None in names):
            raise InputError(
                f"{block.table.place(0)}, field {excerpt(block.columns[field])}: every row must name "
                f"one of at most {MAX_SYSTEMS:,} {field}s; to score the file as one, pass --field {field}="
            )
