"""People's ratings, from a field or from filled sheets, matched to the replies that they are of."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from mpc_eval.data.numbers import own_numbers
from mpc_eval.evaluation.ratings.key import SheetKey, digest, stored_id
from mpc_eval.evaluation.ratings.sheets import read_sheets
from mpc_eval.evaluation.row_lookup import reread
from mpc_eval.evaluation.run_stats import Scan
from mpc_eval.support.arrays import Floats, Ints, offsets_of
from mpc_eval.support.errors import InputError, excerpt, excerpts, printable
from mpc_eval.support.files import PathLike


@dataclass(frozen=True)
class Rated:
    """People's ratings by criterion. Replies are numbered through all scans, end to end."""

    ratings: dict[str, Floats]
    replies: Ints
    baselines: Ints | None = None
    """For preferences, the reply that each was set against."""
    warnings: Sequence[str] = ()


def rated_in_fields(scans: Sequence[Scan], fields: Sequence[str]) -> Rated:
    starts = offsets_of([scan.rows for scan in scans])
    ratings = {field: np.full(starts[-1], np.nan) for field in fields}
    seen: set[str] = set()
    for index, rows, records in reread(scans, [np.arange(scan.rows) for scan in scans]):
        seen |= records.parts[0].table.names
        for field, column in ratings.items():
            if (numbers := own_numbers(records, field)) is not None:
                column[starts[index] + rows] = numbers
    for field, column in ratings.items():
        if np.isnan(column).all():
            known = excerpts(sorted(seen))
            raise InputError(
                f"{scans[0].label}: no row has a rating in {excerpt(field)}; its fields: {known}"
            )
    return Rated(ratings, np.arange(starts[-1]))


def rated_on_sheets(
    scans: Sequence[Scan], sheets: PathLike | Iterable[PathLike], key: SheetKey, encoding: str
) -> Rated:
    filled = read_sheets(sheets, key, encoding)
    ratings = dict(zip(key.criteria, filled.means(), strict=True))
    replies = _locate(scans, key)
    if key.scale:
        return Rated(ratings, replies[:, 0], None, filled.warnings)
    lines, sides = np.arange(len(replies)), np.array([key.contender(line) for line in key.lines.values()])
    return Rated(ratings, replies[lines, sides], replies[lines, 1 - sides], filled.warnings)


def _locate(scans: Sequence[Scan], key: SheetKey) -> Ints:
    """[line, side]: the number of each reply on the sheet, once its text is seen to be what raters read."""
    numbers = {printable(scan.title): number for number, scan in enumerate(scans)}
    if missing := [name for name in key.systems if name not in numbers]:
        raise InputError(
            f"the key has the system {excerpt(missing[0])}, which is not among {', '.join(map(excerpt, numbers))}; "
            f"name its file as {missing[0]}=FILE"
        )
    by_id = [{stored_id(each): row for row, each in enumerate(scan.ids or ())} for scan in scans]
    wanted: list[dict[int, str]] = [{} for _ in scans]
    starts, located = offsets_of([scan.rows for scan in scans]), []
    remedy = "name the files that the sheet was drawn from"
    for line in key.lines.values():
        for shown in line.replies:
            number = numbers[shown.system]
            row = by_id[number].get(line.id, -1) if line.id is not None and by_id[number] else shown.position
            if not 0 <= row < scans[number].rows:
                which = f"{shown.position + 1:,}" if line.id is None else f"with id {excerpt(line.id)}"
                raise InputError(f"{scans[number].label}: lacks the row {which}, which was rated; {remedy}")
            wanted[number][row] = shown.digest
            located.append(starts[number] + row)
    digests = [list(own.values()) for own in wanted]
    for number, places, records in reread(scans, [np.array(list(own), np.int64) for own in wanted]):
        for row, (place, text) in enumerate(zip(places.tolist(), records.predictions, strict=True)):
            if digest(text) != digests[number][place]:
                raise InputError(f"{records.place(row)}: this is not the reply that was rated; {remedy}")
    return np.array(located).reshape(len(key.lines), -1)
