"""``human correlate``."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mpc_eval.analysis.exchanges import reread
from mpc_eval.analysis.human.key import SheetKey, digest, load_key, stored_id
from mpc_eval.analysis.human.results import FORMAT_VERSION, Correlation, Correlations
from mpc_eval.analysis.human.sheets import read_sheets
from mpc_eval.analysis.options import Options
from mpc_eval.analysis.plan import Run
from mpc_eval.analysis.scan import Scan
from mpc_eval.metrics.catalogue import POOLED
from mpc_eval.records import values
from mpc_eval.records.fields import find_column
from mpc_eval.records.records import Records
from mpc_eval.stats.correlation import correlation
from mpc_eval.support.arrays import Codes, Floats, Ints, offsets_of
from mpc_eval.support.errors import InputError, excerpt, printable
from mpc_eval.support.files import PathLike
from mpc_eval.support.names import Names, listed

_LARGEST_RATING = 1e15


@dataclass(frozen=True)
class _Rated:
    """Replies are numbered through all scans, end to end."""

    ratings: dict[str, Floats]
    replies: Ints
    baselines: Ints | None = None
    """For preferences, the reply that each was set against."""


def human_correlate(
    *sources: Any,
    ratings: Names = None,
    sheets: PathLike | Iterable[PathLike] | None = None,
    key: PathLike | None = None,
    **options: Any,
) -> Correlations:
    """Pearson's and Spearman's correlation of each reply's scores with its mean rating, systems pooled.

    ``ratings`` names fields of the records, each a number or a list of raters' numbers. Or give filled
    ``sheets`` with their ``key``; win/tie/lose is then set beside the difference of the two replies' scores.
    Sources and ``options`` are as for ``score``.
    """
    fields = listed(ratings)
    if bool(fields) == bool(sheets) or bool(sheets) != bool(key):
        raise InputError("name the ratings either with --ratings FIELD, or with --sheet FILE and --key FILE")
    run = Run(sources, Options(**options))
    if run.options.metrics is None:
        run.metrics = {name: metric for name, metric in run.metrics.items() if name not in POOLED}
    scans = [scan for scan in run.scan() if not scan.floor]
    rated = _from_sheets(run, scans, sheets, load_key(key)) if sheets and key else _from_fields(scans, fields)
    scores = {
        name: np.concatenate([scan.row_scores(metric) for scan in scans])
        for name, metric in run.metrics.items()
    }
    scores = {name: column for name, column in scores.items() if not np.isnan(column).all()}
    if not scores:
        needs = "; ".join(f"{name} needs {metric.needs}" for name, metric in run.metrics.items())
        raise InputError(f"{scans[0].label}: no metric can be computed: {needs}")
    if run.options.metrics is not None:
        run.warnings += [f"{name} needs {m.needs}" for name, m in run.metrics.items() if name not in scores]
    for name, column in scores.items():
        scores[name] = column[rated.replies] - (0 if rated.baselines is None else column[rated.baselines])
    units = _contexts(scans, run.options.unit)[rated.replies]
    found = [
        Correlation(
            criterion, name, correlation(column, given, units), correlation(column, given, units, True)
        )
        for criterion, given in rated.ratings.items()
        for name, column in scores.items()
    ]
    return Correlations(
        FORMAT_VERSION, run.warnings, run.signature(*scans), rated.baselines is not None, found
    )


def _contexts(scans: Sequence[Scan], unit: str) -> Ints:
    """A number that replies share when they answer one dialogue, or else have one reference, id or position."""

    def names(scan: Scan) -> Iterator[tuple[str, object]]:
        columns = (scan.dialogues.tolist(), scan.references.tolist(), scan.ids or range(scan.rows))
        for dialogue, references, row in zip(*columns, strict=True):
            if dialogue >= 0 and unit == "dialogue":
                yield "dialogue", dialogue
            else:
                yield ("references", references) if references else ("row", row)

    return Codes[tuple[str, object]]().encode([name for scan in scans for name in names(scan)])


def _from_fields(scans: Sequence[Scan], fields: Sequence[str]) -> _Rated:
    starts = offsets_of([scan.rows for scan in scans])
    ratings = {field: np.full(starts[-1], np.nan) for field in fields}
    seen: set[str] = set()
    for index, rows, records in reread(scans, [np.arange(scan.rows) for scan in scans]):
        seen |= records.parts[0].table.names
        for field, column in ratings.items():
            column[starts[index] + rows] = _field(records, field)
    for field, column in ratings.items():
        if np.isnan(column).all():
            known = ", ".join(map(excerpt, sorted(seen)[:30]))
            raise InputError(
                f"{scans[0].label}: no row has a rating in {excerpt(field)}; its fields: {known}"
            )
    return _Rated(ratings, np.arange(starts[-1]))


def _field(records: Records, name: str) -> Floats:
    """From the system's own file alone: a rating in a file of references is not of this system's reply."""
    own = records.parts[0]
    column = find_column(own.table, name)
    found = replace(own, columns={name: column}).read(name, _mean_rating) if column else [None] * records.size
    return np.array(found, np.float64)


def _mean_rating(value: Any) -> float | None:
    """One rating, or a list or mapping of several raters'."""
    given = values.from_cell(value, lambda parsed: parsed) if isinstance(value, str) else value
    given = list(given.values()) if isinstance(given, Mapping) else given
    try:
        numbers = [
            _rating(values.plain(each)) for each in (given if isinstance(given, list | tuple) else [given])
        ]
    except ValueError:
        raise ValueError("a number, or a list of raters' numbers") from None
    present = [number for number in numbers if number is not None]
    # Rounded, so that equal means tie in rank whatever the order of the raters.
    return round(sum(present) / len(present), 12) if present else None


def _rating(value: Any) -> float | None:
    if value is None or isinstance(value, bool):
        return value
    number = values.number(value.replace(",", ".") if isinstance(value, str) else value)
    if number is not None and not abs(number) < _LARGEST_RATING:
        raise ValueError(number)
    return number


def _from_sheets(
    run: Run, scans: Sequence[Scan], sheets: PathLike | Iterable[PathLike], key: SheetKey
) -> _Rated:
    filled = read_sheets(sheets, key, run.options.encoding)
    run.warnings += filled.warnings
    ratings = dict(zip(key.criteria, filled.means(), strict=True))
    replies = _locate(scans, key)
    if key.scale:
        return _Rated(ratings, replies[:, 0])
    lines, sides = np.arange(len(replies)), np.array([key.contender(line) for line in key.lines.values()])
    return _Rated(ratings, replies[lines, sides], replies[lines, 1 - sides])


def _locate(scans: Sequence[Scan], key: SheetKey) -> Ints:
    """[line, side]: the number of each reply on the sheet, once its text is seen to be what raters read."""
    numbers = {printable(scan.name): number for number, scan in enumerate(scans)}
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
