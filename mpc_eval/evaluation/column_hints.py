"""Reading a source again, when its rows repeat or pair by position, for a column that says more about them."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from mpc_eval.data.columns.messages import has_references
from mpc_eval.data.joins import names_a_key
from mpc_eval.data.schema import option
from mpc_eval.evaluation.row_lookup import reread
from mpc_eval.evaluation.run_stats import Scan
from mpc_eval.support.errors import InputError, excerpt

_RUN = re.compile("seed|sample|run|rep|trial|draw|epoch|gen", re.IGNORECASE)

Column = list[str | None]


def run_option(scan: Scan, items: Sequence[Hashable]) -> str | None:
    """The option that makes runs of the rows that share an item, if a column tells them apart."""
    column = _run_column(scan, items)
    if column is None:
        return None
    if scan.ids and len(set(scan.ids)) > len(set(items)):
        return f"{option('run', column)} --field id="
    return option("run", column)


def run_advice(scan: Scan) -> str:
    """For a scan whose ids repeat."""
    found = run_option(scan, scan.ids or ())
    remedy = f"pass {found}" if found else "give each row a field 'run' that says which"
    return f"if they are seeds or samples, {remedy}"


def _run_column(scan: Scan, items: Sequence[Hashable]) -> str | None:
    """One under each of whose values every item stands once, with the same references."""
    if scan.origin is None or len(set(zip(items, scan.references.tolist(), strict=True))) > len(set(items)):
        return None
    copies = max(Counter(items).values())
    if scan.rows < 0.75 * copies * len(set(items)):  # a few doubled rows, and no second run
        return None
    names = sorted(scan.origin.reader.fields.unused(), key=lambda name: not _RUN.search(name))
    if not names:
        return None
    for name, column in _columns(scan, names).items():
        runs = set(column)
        if None in runs or len(runs) != copies:
            continue
        if len(set(zip(items, column, strict=True))) == scan.rows:
            return name
    return None


def check_same_order(scans: Sequence[Scan]) -> None:
    """Systems without ids must not pair by position if a key that they share has its values in another order."""
    from_files = [scan for scan in scans if scan.origin]
    maps = [scan.origin.reader.fields for scan in scans if scan.origin]
    if len(maps) < 2 or any(fields.requested.get("id") == "" for fields in maps):
        return
    have_their_own = all(has_references([fields]) for fields in maps)
    if have_their_own and all(np.array_equal(scan.references, scans[0].references) for scan in scans):
        return
    shared = sorted(set.intersection(*(set(filter(names_a_key, fields.unused())) for fields in maps)))
    if not shared:
        return
    first, *others = [_columns(scan, shared) for scan in from_files]
    for scan, columns in zip(from_files[1:], others, strict=True):
        for name in sorted(first.keys() & columns.keys()):
            ours, theirs = first[name], columns[name]
            if ours != theirs and len(set(ours)) == len(ours) and set(ours) == set(theirs):
                raise InputError(
                    f"{from_files[0].label} and {scan.label} have the same values of {excerpt(name)} in another "
                    f"order; to pair their rows by it pass {option('id', name)}, or by position, --field id="
                )


def _columns(scan: Scan, names: Sequence[str]) -> dict[str, Column]:
    """Those of them that hold single names or numbers."""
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
