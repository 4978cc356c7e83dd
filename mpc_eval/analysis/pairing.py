"""Putting the rows of several systems in one order, or saying why they cannot be paired."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from mpc_eval.analysis.exchanges import reread
from mpc_eval.analysis.plan import Run
from mpc_eval.analysis.scan import Scan
from mpc_eval.records.values import Key
from mpc_eval.support.arrays import Bools, Ints
from mpc_eval.support.errors import InputError, excerpt
from mpc_eval.text.tokenisers import normalise

_SHOWN = 3
_COMMON = "`compare --common-rows` scores only the rows that they share"


def pair(run: Run, scans: Sequence[Scan], common_rows: bool) -> list[Scan]:
    """Row i of every scan answers the same context. Rows keep the first system's order."""
    first, by_id = scans[0], all(scan.ids for scan in scans)
    if by_id:
        rows = _rows_by_id(scans, common_rows)
    else:
        rows = _rows_by_position(scans)
        if any(scan.ids for scan in scans):
            run.warnings.append("only some systems have ids, so rows are paired by position")
    agree = np.logical_and.reduce([index >= 0 for index in rows])
    for scan, index in zip(scans[1:], rows[1:], strict=True):
        differs = agree & (scan.references[index] != first.references)
        if differs.any() and not common_rows:
            remedy = "one of them has none"
            if scan.references.any() and first.references.any():
                row = int(differs.argmax())
                remedy = _contrast(_references(first, row), _references(scan, index[row]))
            raise _refusal(first, scan, "have different references", differs, remedy)
        agree &= ~differs
    if not agree.any():
        raise InputError(
            f"{first.label} and the other systems have no row in common, with the same references"
        )
    for scan in scans:
        if (kept := int(agree.sum())) < scan.rows and not scan.floor:
            run.warnings.append(f"{scan.name}: scoring the {kept:,} common rows of its {scan.rows:,}")
    paired = [_take(scan, index[agree]) for scan, index in zip(scans, rows, strict=True)]
    for field in run.slices:
        remedy = "slices must hold the same rows in all systems; `score --by` slices each on its own"
        _same(paired, lambda scan, field=field: scan.slices[field], f"differ in {excerpt(field)}", remedy)  # type: ignore[misc]
    with_dialogues = [scan for scan in paired if scan.dialogues.max() >= 0] or paired
    if run.options.unit != "row":
        _same(
            with_dialogues,
            lambda scan: scan.dialogues,
            "differ in dialogue_id",
            "mend it, or pass --unit row",
        )
    return [replace(scan, dialogues=with_dialogues[0].dialogues) for scan in paired]


def _references(scan: Scan, row: int) -> str:
    [(_, _, records)] = reread([scan], [np.array([row])])
    return " | ".join(" ".join(text.split()) for text in records.references)


def _contrast(first: str, second: str) -> str:
    """Two references from a little before they part, and the remedy."""
    start = max(0, next((i for i, (a, b) in enumerate(zip_longest(first, second)) if a != b), 0) - 10)
    alike = normalise(first) == normalise(second)
    shown = " against ".join((ascii if alike else repr)(text[start : start + 30]) for text in (first, second))
    if alike:
        return f"only Unicode forms or quotes differ in the first ({shown}), so give all systems one --references file"
    return f"the first has {shown}; {_COMMON}"


def _take(scan: Scan, rows: Ints) -> Scan:
    return scan if np.array_equal(rows, np.arange(scan.rows)) else scan.take(rows)


def _rows_by_position(scans: Sequence[Scan]) -> list[Ints]:
    first = scans[0]
    for scan in scans[1:]:
        if scan.rows != first.rows:
            shorter = min(scan.rows, first.rows)
            differs = np.r_[scan.references[:shorter] != first.references[:shorter], True]
            raise InputError(
                f"{first.label} has {first.rows:,} rows and {scan.label} has {scan.rows:,}, and they part at row "
                f"{differs.argmax() + 1:,}; rows without ids pair by position, so give every row an id"
            )
    return [np.arange(first.rows)] * len(scans)


def _rows_by_id(scans: Sequence[Scan], common_rows: bool) -> list[Ints]:
    """For each system, its row for each of the first system's rows, or -1."""
    first = scans[0]
    rows: list[Ints] = []
    for scan in scans:
        if scan is not first and scan.ids == first.ids:
            rows.append(rows[0])
            continue
        index = _index(scan)
        rows.append(np.array([index.get(key, -1) for key in first.ids or ()]))
        extra = np.bincount(rows[-1] + 1, minlength=scan.rows + 1)[1:] == 0
        for has, lacks, missing in ((first, scan, rows[-1] < 0), (scan, first, extra)):
            if missing.any() and not common_rows:
                raise InputError(f"{lacks.label} lacks {_some(has, missing)} of {has.label}; {_COMMON}")
    return rows


def _index(scan: Scan) -> dict[Key | None, int]:
    ids = scan.ids or []
    index = dict(zip(reversed(ids), range(scan.rows - 1, -1, -1), strict=True))
    if None in index:
        raise InputError(f"{scan.label}: row {index[None] + 1:,} has no id; give every row one, or none")
    if len(index) < scan.rows:
        repeats = np.array([index[key] != row for row, key in enumerate(ids)])
        raise InputError(
            f"{scan.label}: duplicate ids in {_some(scan, repeats)}; mend them, or pair by position: --field id="
        )
    return index


def _same(scans: Sequence[Scan], column: Callable[[Scan], Ints], fault: str, remedy: str) -> None:
    for scan in scans[1:]:
        if (differs := column(scan) != column(scans[0])).any():
            raise _refusal(scans[0], scan, fault, differs, remedy)


def _refusal(first: Scan, other: Scan, fault: str, rows: Bools, remedy: str) -> InputError:
    return InputError(f"{first.label} and {other.label} {fault} in {_some(first, rows)}; {remedy}")


def _some(scan: Scan, chosen: Bools) -> str:
    """``12 rows (first: row 3 with id 'a', ...)``."""
    rows = np.flatnonzero(chosen).tolist()
    shown = [
        f"row {(row if scan.positions is None else scan.positions[row]) + 1:,}"
        + (f" with id {excerpt(scan.ids[row])}" if scan.ids else "")
        for row in rows[:_SHOWN]
    ]
    count = "1 row (" if len(rows) == 1 else f"{len(rows):,} rows ({'first: ' * (len(rows) > _SHOWN)}"
    return f"{count}{', '.join(shown)})"
