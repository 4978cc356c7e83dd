"""Splitting a long table by its fields ``system`` and ``run``."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from mpc_eval.data.mapped import MappedTable
from mpc_eval.support.errors import InputError, excerpt

MAX_SYSTEMS = 1_000


class RunKey(NamedTuple):
    """A row's values of the fields ``system`` and ``run``, where the file has them."""

    system: str | None = None
    run: str | None = None


def by_run(block: MappedTable) -> Iterator[tuple[RunKey, MappedTable]]:
    groups: dict[tuple[str | None, ...], list[int]] = {}
    if block.columns.keys() & RunKey._fields:
        nobody = [None] * block.table.size
        columns = [block.names(field) if field in block.columns else nobody for field in RunKey._fields]
        for row, names in enumerate(zip(*columns, strict=True)):
            groups.setdefault(names, []).append(row)
    if len(groups) < 2:
        yield RunKey(*next(iter(groups), ())), block
        return
    table = block.table.cached()
    for names, rows in groups.items():
        yield RunKey(*names), replace(block, table=table.take(rows))


def check_run_keys(run_keys: Collection[RunKey], block: MappedTable) -> None:
    for field in RunKey._fields:
        names = {getattr(run_key, field) for run_key in run_keys}
        if len(names) > MAX_SYSTEMS or (len(names) > 1 and None in names):
            raise InputError(
                f"{block.table.place(0)}, field {excerpt(block.columns[field])}: every row must name "
                f"one of at most {MAX_SYSTEMS:,} {field}s; to score the file as one, pass --field {field}="
            )


class RunItems:
    """Checks that the runs answer the same rows. Shard numbers look like runs until all blocks have been read."""

    def __init__(self) -> None:
        self._seen: dict[tuple[str, RunKey], set[int]] = {}

    def add(self, run_key: RunKey, block: MappedTable) -> None:
        texts = [field for field in ("reference", "references", "context") if field in block.columns]
        for field in block.columns.keys() & {"id", *texts[:1]}:
            items = block.table.values(block.columns[field])
            hashes = (hash(str(item)) for item in items if item is not None)
            self._seen.setdefault((field, run_key), set()).update(hashes)

    def check(self, label: str) -> None:
        first: dict[tuple[str, str | None], set[int]] = {}
        differing = set()
        for (field, run_key), items in self._seen.items():
            others = first.setdefault((field, run_key.system), items)
            if 2 * len(items & others) < min(len(items), len(others)):
                differing.add(field)
        compared = {field for (field, _), items in first.items() if items}
        if differing == {"id"} and len(compared) > 1:
            raise InputError(
                f"{label}: its runs answer the same rows under different ids; "
                "to pair them by position, pass --field id="
            )
        if differing and differing == compared:
            raise InputError(
                f"{label}: the values of 'run' do not answer the same rows, as seeds or samples would; "
                "to score the file as one run, pass --field run="
            )
