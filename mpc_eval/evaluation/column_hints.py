"""Reading a source again, when its rows repeat, to find a column that distinguishes the runs."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from mpc_eval.data.schema import option
from mpc_eval.evaluation.row_lookup import reread
from mpc_eval.evaluation.run_stats import RunStats
from mpc_eval.support.errors import InputError

_RUN = re.compile("seed|sample|run|rep|trial|draw|epoch|gen", re.IGNORECASE)

Column = list[str | None]


def run_option(scan: RunStats, items: Sequence[Hashable]) -> str | None:
    """The option that splits the copies of each item into runs, if a column distinguishes them."""
    column = _run_column(scan, items)
    if column is None:
        return None
    if scan.ids and len(set(scan.ids)) > len(set(items)):
        return f"{option('run', column)} --field id="
    return option("run", column)


def run_advice(scan: RunStats) -> str:
    """The hint for a system whose ids repeat."""
    found = run_option(scan, scan.ids or ())
    hint = f"pass {found}" if found else "give each row a field 'run' that names its run"
    return f"if they are seeds or samples, {hint}"


def _run_column(scan: RunStats, items: Sequence[Hashable]) -> str | None:
    """A column in which every item occurs once for each value, always with the same references."""
    if scan.source is None or not scan.source.unused_columns:
        return None
    counts = Counter(items)
    copies = max(counts.values())
    if scan.rows < 0.75 * copies * len(counts):  # a few rows are doubled, but there is no second run
        return None
    if len(set(zip(items, scan.references.tolist(), strict=True))) > len(counts):
        return None
    names = sorted(scan.source.unused_columns, key=lambda name: not _RUN.search(name))
    for name, column in read_columns(scan, names).items():
        runs = set(column)
        if None in runs or len(runs) != copies:
            continue
        if len(set(zip(items, column, strict=True))) == scan.rows:
            return name
    return None


def read_columns(scan: RunStats, names: Sequence[str]) -> dict[str, Column]:
    """The named columns, except those that hold lists or mappings."""
    columns: dict[str, Column] = {name: [None] * scan.rows for name in names}
    for _, places, records in reread([scan], [np.arange(scan.rows)]):
        for name in list(columns):
            try:
                found = records.metadata(name) or ()
            except InputError:
                del columns[name]
                continue
            for place, value in zip(places.tolist(), found, strict=False):
                columns[name][place] = value
    return columns
