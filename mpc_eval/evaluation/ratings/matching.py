"""Matching human ratings, from a field or from raters' files, to the rows that were rated."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mpc_eval.data.numbers import later_turns, own_numbers
from mpc_eval.evaluation.ratings.conversations import has_conversations, transcripts
from mpc_eval.evaluation.ratings.key import SheetKey, digest, stored_id
from mpc_eval.evaluation.ratings.reading import read_ratings
from mpc_eval.evaluation.row_lookup import reread
from mpc_eval.evaluation.run_stats import CONVERSATIONS, RunStats
from mpc_eval.support.arrays import Floats, Ints, offsets_of
from mpc_eval.support.errors import InputError, excerpt, excerpts, printable
from mpc_eval.support.files import PathLike

_HINT = "name the files that the sample was drawn from, and read them with the same options"


@dataclass(frozen=True)
class Rated:
    """Human ratings by criterion. Rows are numbered through all scans, one scan after the other."""

    ratings: dict[str, Floats]
    replies: Ints
    """The row of each rating. For a whole conversation, it is the first row."""
    of_conversations: Collection[str]
    """The criteria that rate whole conversations."""
    baselines: Ints | None = None
    """For preferences, the row that each reply was compared with."""
    warnings: Sequence[str] = ()


def rated_in_fields(scans: Sequence[RunStats], fields: Sequence[str]) -> Rated:
    """A field rates whole conversations if no turn has its own value."""
    starts = offsets_of([scan.rows for scan in scans])
    ratings = {field: np.full(starts[-1], np.nan) for field in fields}
    seen: set[str] = set()
    repeats: Counter[tuple[str, int]] = Counter()
    for index, rows, records in reread(scans, [np.arange(scan.rows) for scan in scans]):
        seen |= records.parts[0].table.names
        for field, column in ratings.items():
            if (numbers := own_numbers(records, field)) is not None:
                column[starts[index] + rows] = numbers
                repeats[field, index] += later_turns(records, field)
    for field, column in ratings.items():
        if np.isnan(column).all():
            known = excerpts(sorted(seen))
            raise InputError(
                f"{scans[0].label}: no row has a rating in {excerpt(field)}; its fields: {known}"
            )
    of_turns = {
        field
        for (field, index), count in repeats.items()
        if not has_conversations(scans[index])
        or (not count and scans[index].rows > scans[index].tallies[CONVERSATIONS])
    }
    return Rated(ratings, np.arange(starts[-1]), set(fields) - of_turns)


def rated_on_sheets(
    scans: Sequence[RunStats], sheets: PathLike | Iterable[PathLike], key: SheetKey, encoding: str
) -> Rated:
    filled = read_ratings(sheets, key, encoding)
    ratings = dict(zip(key.criteria, filled.means(), strict=True))
    replies, whole = _locate(scans, key), key.criteria if key.of_conversations else ()
    if key.scale:
        return Rated(ratings, replies[:, 0], whole, None, filled.warnings)
    lines, sides = np.arange(len(replies)), np.array([key.contender(line) for line in key.lines.values()])
    return Rated(ratings, replies[lines, sides], whole, replies[lines, 1 - sides], filled.warnings)


def _locate(scans: Sequence[RunStats], key: SheetKey) -> Ints:
    """The row of each reply, with the shape [item, side]. Each text is checked against what raters read."""
    numbers = {printable(scan.title): number for number, scan in enumerate(scans)}
    if missing := [name for name in key.systems if name not in numbers]:
        raise InputError(
            f"the key has the system {excerpt(missing[0])}, which is not among {', '.join(map(excerpt, numbers))}; "
            f"name its file as {missing[0]}=FILE"
        )
    for scan in (scans[numbers[name]] for name in key.systems):
        if key.of_conversations and not has_conversations(scan):
            raise InputError(f"{scan.label}: has single replies, but whole conversations were rated; {_HINT}")
    by_id = [{stored_id(each): row for row, each in enumerate(scan.ids or ())} for scan in scans]
    wanted: list[dict[int, str]] = [{} for _ in scans]
    starts, located = offsets_of([scan.rows for scan in scans]), []
    for line in key.lines.values():
        for shown in line.replies:
            number, row = numbers[shown.system], shown.position
            scan, row_id = scans[number], line.id if shown.id is None else shown.id
            # The position is tried first, because two conversations of one file may have the same id.
            if row_id is not None and scan.ids and (row >= scan.rows or stored_id(scan.ids[row]) != row_id):
                row = by_id[number].get(row_id, -1)
            if not 0 <= row < scan.rows:
                which = f"{shown.position + 1:,}" if row_id is None else f"with id {excerpt(row_id)}"
                raise InputError(f"{scan.label}: lacks the row {which}, which was rated; {_HINT}")
            wanted[number][row] = shown.digest
            located.append(starts[number] + row)
    expected = [list(own.values()) for own in wanted]
    rows = [np.array(list(own), np.int64) for own in wanted]
    for number, index, found, place in _digests(scans, rows, key.of_conversations):
        if found != expected[number][index]:
            noun = "conversation" if key.of_conversations else "reply"
            raise InputError(f"{place}: this is not the {noun} that was rated; {_HINT}")
    return np.array(located).reshape(len(key.lines), -1)


def _digests(
    scans: Sequence[RunStats], rows: Sequence[Ints], of_conversations: bool
) -> Iterator[tuple[int, int, str, str]]:
    """For each of the rows: the scan's index, the index in its ``rows``, the digest and the place in the file."""
    if of_conversations:
        for number, own in enumerate(transcripts(scans, rows)):
            yield from ((number, index, each.digest, each.place) for index, each in enumerate(own))
        return
    for number, places, records in reread(scans, rows):
        for row, (index, text) in enumerate(zip(places.tolist(), records.predictions, strict=True)):
            yield number, index, digest(text), records.place(row)
