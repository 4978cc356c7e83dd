"""Putting the rows of several systems in one order, or explaining why they cannot be paired."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import zip_longest

import numpy as np

from mpc_eval.data.formats.objects import only_counts
from mpc_eval.data.values import Key
from mpc_eval.evaluation.column_hints import run_advice
from mpc_eval.evaluation.duplicates import first_rows
from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.row_identity import Pairing, pair_by_content
from mpc_eval.evaluation.row_lookup import reread
from mpc_eval.evaluation.run_stats import RunStats
from mpc_eval.support.arrays import Bools, Ints
from mpc_eval.support.errors import InputError, excerpt
from mpc_eval.support.names import counted
from mpc_eval.text.tokenisers import normalise

_SHOWN = 3
_COMMON = "`compare --common-rows` scores only the rows that they share"


def pair_systems(evaluation: Evaluation, common_rows: bool) -> Evaluation:
    """Row i of every scan answers the same context. Rows keep the first system's order."""
    if _whole_conversations(evaluation.scans):
        return _pair_dialogues(evaluation, common_rows)
    scans, first = evaluation.scans, evaluation.scans[0]
    rows, notes = _paired_rows(evaluation, common_rows)
    agree = np.logical_and.reduce([index >= 0 for index in rows])
    for scan, index in zip(scans[1:], rows[1:], strict=True):
        differs = agree & (scan.references[index] != first.references)
        if differs.any() and not common_rows:
            hint = "one of them has none"
            if scan.references.any() and first.references.any():
                row = int(differs.argmax())
                hint = _contrast(_references(first, row), _references(scan, index[row]))
            raise _refusal(first, scan, "have different references", differs, hint)
        agree &= ~differs
    if not agree.any():
        raise InputError(
            f"{first.label} and the other systems have no row in common, with the same references"
        )
    paired = [scan.take(index[agree]) for scan, index in zip(scans, rows, strict=True)]
    for field in evaluation.slices:
        hint = "slices must hold the same rows in all systems; `score --by` slices each system separately"
        _same(paired, [scan.slices[field] for scan in paired], f"differ in {excerpt(field)}", hint)
    with_dialogues = [scan for scan in paired if scan.dialogues.max() >= 0] or paired
    if evaluation.plan.options.unit != "row":
        columns = [first_rows(scan.dialogues) for scan in with_dialogues]
        _same(with_dialogues, columns, "differ in dialogue_id", "correct it, or pass --unit row")
    paired = [replace(scan, dialogues=with_dialogues[0].dialogues) for scan in paired]
    return replace(evaluation, scans=paired).noting([*notes, *_left_out(scans, paired)])


def _paired_rows(evaluation: Evaluation, common_rows: bool) -> tuple[list[Ints], list[str]]:
    """For each system, its row for each of the first system's rows, or -1; and notes on how they were paired."""
    scans, named_id = evaluation.scans, evaluation.plan.options.fields.get("id")
    have_ids = all(scan.ids for scan in scans)
    by_content = Pairing()
    # Ids that only number the rows of each file give no more information than the position.
    if named_id is None and (not have_ids or all(_numbers_its_rows(scan) for scan in scans)):
        by_content = pair_by_content(scans, have_ids)
    rows, notes = by_content.rows, list(by_content.notes)
    if rows is None and not have_ids:
        if any(scan.ids for scan in scans):
            notes.append("only some systems have ids, so rows are paired by position")
        return _rows_by_position(scans), notes
    if rows is None:
        rows, notes = _rows_by_id(scans), []
    if not common_rows:
        _check_complete(scans, rows)
    return rows, notes


def _numbers_its_rows(scan: RunStats) -> bool:
    return bool(scan.ids and isinstance(scan.ids[0], int) and only_counts(scan.ids, scan.ids[0]))


def pair_runs(evaluation: Evaluation) -> Evaluation:
    """Pair the runs of each system with each other, which the mean over runs requires."""
    scans: list[RunStats] = []
    for runs in evaluation.systems().values():
        if len(runs) > 1:
            paired = pair_systems(replace(evaluation, scans=runs), common_rows=False)
            runs, evaluation = paired.scans, evaluation.noting(paired.notes)
        scans += runs
    return replace(evaluation, scans=scans, by_dialogue=_whole_conversations(scans))


def _left_out(scans: Sequence[RunStats], paired: Sequence[RunStats]) -> list[str]:
    return [
        f"{scan.title}: scoring the {kept.rows:,} common rows of its {scan.rows:,}"
        for scan, kept in zip(scans, paired, strict=True)
        if kept.rows < scan.rows and not scan.floor
    ]


def _whole_conversations(scans: Sequence[RunStats]) -> bool:
    return any(scan.source.whole_conversations for scan in scans if scan.source)


def _pair_dialogues(evaluation: Evaluation, common_rows: bool) -> Evaluation:
    """Generated conversations diverge after their first turn, so only their dialogues can be paired."""
    scans, first = evaluation.scans, evaluation.scans[0]
    if evaluation.plan.options.unit == "row":
        raise InputError("whole conversations are paired by dialogue, not by turn; drop --unit row")
    for scan in scans:
        if scan.dialogues.min() < 0:
            raise InputError(
                f"{scan.label}: needs a dialogue_id in every row, to pair with whole conversations"
            )
    shared = reduce(np.intersect1d, [scan.dialogues for scan in scans])
    if not len(shared):
        raise InputError(f"{first.label} and the other systems have no dialogue_id in common")
    paired = []
    for scan in scans:
        kept = np.isin(scan.dialogues, shared)
        if not kept.all() and not common_rows:
            raise InputError(
                f"another system lacks the dialogues of {_some(scan, ~kept)} of {scan.label}; {_COMMON}"
            )
        paired.append(scan.take(np.flatnonzero(kept)))
    return replace(evaluation, scans=paired, by_dialogue=True).noting(_left_out(scans, paired))


def aligned(evaluation: Evaluation) -> Evaluation:
    """Paired scans that share one partition into units and slices.

    Whole conversations differ in length and in who speaks, so each dialogue and slice is padded to its
    greatest length with rows that are not counted. Their position is -1.
    """
    scans = evaluation.scans
    if not evaluation.by_dialogue or len(scans) < 2:
        return evaluation
    keys = [_numbered(np.stack([scan.dialogues, *scan.slices.values()], axis=1)) for scan in scans]
    places, place_of_row = np.unique(np.concatenate(keys), axis=0, return_inverse=True)
    slices = {field: places[:, column] for column, field in enumerate(scans[0].slices, 1)}
    filled = []
    ends = np.cumsum([scan.rows for scan in scans])
    for scan, own in zip(scans, np.split(place_of_row.ravel(), ends[:-1]), strict=True):
        rows = np.full(len(places), -1)
        rows[own] = np.arange(scan.rows)
        taken, present = scan.take(rows), rows >= 0
        statistics = {name: found.only(present) for name, found in taken.statistics.items()}
        positions = np.where(present, taken.file_positions(), -1)
        filled.append(
            replace(taken, statistics=statistics, dialogues=places[:, 0], slices=slices, positions=positions)
        )
    return replace(evaluation, scans=filled)


def _numbered(keys: Ints) -> Ints:
    """[row, column], with one more column that counts the earlier rows of the same key."""
    codes = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    order = np.argsort(codes, kind="stable")
    numbers = np.empty(len(codes), np.int64)
    numbers[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return np.column_stack([keys, numbers])


def _references(scan: RunStats, row: int) -> str:
    [(_, _, records)] = reread([scan], [np.array([row])])
    return " | ".join(" ".join(text.split()) for text in records.references)


def _contrast(first: str, second: str) -> str:
    """Excerpts of two references where they first differ, and a hint."""
    start = max(0, next((i for i, (a, b) in enumerate(zip_longest(first, second)) if a != b), 0) - 10)
    alike = normalise(first) == normalise(second)
    shown = " against ".join((ascii if alike else repr)(text[start : start + 30]) for text in (first, second))
    if alike:
        return (
            f"only Unicode forms or quotes differ in the first ({shown}), which this tokeniser distinguishes; "
            "give all systems one --references file"
        )
    return f"the first has {shown}; {_COMMON}"


def _rows_by_position(scans: Sequence[RunStats]) -> list[Ints]:
    first = scans[0]
    for scan in scans[1:]:
        if scan.rows != first.rows:
            shorter = min(scan.rows, first.rows)
            differs = np.r_[scan.references[:shorter] != first.references[:shorter], True]
            raise InputError(
                f"{first.label} has {first.rows:,} rows and {scan.label} has {scan.rows:,}, and they first "
                f"differ at row {differs.argmax() + 1:,}; rows without ids are paired by position, "
                "so give every row an id"
            )
    return [np.arange(first.rows)] * len(scans)


def _rows_by_id(scans: Sequence[RunStats]) -> list[Ints]:
    first = scans[0]
    rows: list[Ints] = []
    for scan in scans:
        if scan is not first and scan.ids == first.ids:
            rows.append(rows[0])
            continue
        index = _index(scan)
        rows.append(np.array([index.get(key, -1) for key in first.ids or ()]))
    return rows


def _check_complete(scans: Sequence[RunStats], rows: Sequence[Ints]) -> None:
    first = scans[0]
    for scan, index in zip(scans[1:], rows[1:], strict=True):
        extra = np.bincount(index + 1, minlength=scan.rows + 1)[1:] == 0
        for has, lacks, missing in ((first, scan, index < 0), (scan, first, extra)):
            if missing.any():
                raise InputError(f"{lacks.label} lacks {_some(has, missing)} of {has.label}; {_COMMON}")


def _index(scan: RunStats) -> dict[Key | None, int]:
    ids = scan.ids or []
    index = dict(zip(reversed(ids), range(scan.rows - 1, -1, -1), strict=True))
    if None in index:
        raise InputError(f"{scan.label}: row {index[None] + 1:,} has no id; give every row one, or none")
    if len(index) < scan.rows:
        repeats = np.array([index[key] != row for row, key in enumerate(ids)])
        raise InputError(
            f"{scan.label}: duplicate ids in {_some(scan, repeats)}; correct them, or {run_advice(scan)}"
        )
    return index


def _same(scans: Sequence[RunStats], columns: Sequence[Ints], problem: str, hint: str) -> None:
    for scan, column in zip(scans[1:], columns[1:], strict=True):
        if (differs := column != columns[0]).any():
            raise _refusal(scans[0], scan, problem, differs, hint)


def _refusal(first: RunStats, other: RunStats, problem: str, rows: Bools, hint: str) -> InputError:
    return InputError(f"{first.label} and {other.label} {problem} in {_some(first, rows)}; {hint}")


def _some(scan: RunStats, chosen: Bools) -> str:
    """``12 rows (first: row 3 with id 'a', ...)``."""
    rows = np.flatnonzero(chosen).tolist()
    shown = []
    for row in rows[:_SHOWN]:
        which = f" with id {excerpt(scan.ids[row])}" if scan.ids else ""
        shown.append(f"row {scan.file_positions()[row] + 1:,}{which}")
    start = "first: " if len(rows) > _SHOWN else ""
    return f"{counted(len(rows), 'row')} ({start}{', '.join(shown)})"
