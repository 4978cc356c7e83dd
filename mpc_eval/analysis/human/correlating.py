"""``human correlate``."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from mpc_eval.analysis.evaluating import complete
from mpc_eval.analysis.exchanges import reread
from mpc_eval.analysis.human.key import SheetKey, digest, load_key, stored_id
from mpc_eval.analysis.human.results import FORMAT_VERSION, Correlation, Correlations
from mpc_eval.analysis.human.sheets import read_sheets
from mpc_eval.analysis.plan import Plan
from mpc_eval.analysis.scan import Scan
from mpc_eval.analysis.scanning import scan_sources
from mpc_eval.analysis.signature import signature
from mpc_eval.options import MeasuringKeywords, Options
from mpc_eval.records.numbers import own_numbers
from mpc_eval.stats.correlation import correlation
from mpc_eval.support.arrays import Codes, Floats, Ints, offsets_of
from mpc_eval.support.errors import InputError, excerpt, printable
from mpc_eval.support.files import PathLike
from mpc_eval.support.names import Names, listed


@dataclass(frozen=True)
class Rated:
    """People's ratings by criterion. Replies are numbered through all scans, end to end."""

    ratings: dict[str, Floats]
    replies: Ints
    baselines: Ints | None = None
    """For preferences, the reply that each was set against."""
    warnings: Sequence[str] = ()


def human_correlate(
    *sources: Any,
    ratings: Names = None,
    sheets: PathLike | Iterable[PathLike] | None = None,
    key: PathLike | None = None,
    **options: Unpack[MeasuringKeywords],
) -> Correlations:
    """Pearson's and Spearman's correlation of each reply's scores with its mean rating, systems pooled.

    ``ratings`` names fields of the records, each a number or a list of raters' numbers. Or give filled
    ``sheets`` with their ``key``; win/tie/lose is then set beside the difference of the two replies' scores.
    Sources and options are as for ``score``.
    """
    fields, chosen = listed(ratings), Options(**options)
    if bool(fields) == bool(sheets) or bool(sheets) != bool(key):
        raise InputError("name the ratings either with --ratings FIELD, or with --sheet FILE and --key FILE")
    plan = Plan.of(sources, chosen)
    if chosen.metrics is None:
        plan = replace(
            plan, metrics={name: metric for name, metric in plan.metrics.items() if not metric.pooled}
        )
    scanned = scan_sources(plan)
    if sheets and key:
        find_ratings = partial(rated_on_sheets, sheets=sheets, key=load_key(key), encoding=chosen.encoding)
    else:
        find_ratings = partial(rated_in_fields, fields=fields)
    rated = find_ratings(scanned.scans)  # before any slow metric is paid for
    evaluation = complete(scanned)
    scans, metrics = evaluation.scans, evaluation.metrics
    if any(scan.positions is not None for scan in scans):  # pairing has moved rows
        rated = find_ratings(scans)
    scores = {
        name: np.concatenate([scan.row_scores(each) for scan in scans]) for name, each in metrics.items()
    }
    lacking = [f"{name} needs {metrics[name].needs}" for name in scores if np.isnan(scores[name]).all()]
    if len(lacking) == len(scores):
        raise InputError(f"{scans[0].label}: no metric can be computed: {'; '.join(lacking)}")
    units, found = _contexts(scans, chosen.unit)[rated.replies], []
    for criterion, given in rated.ratings.items():
        for name, column in scores.items():
            if not np.isnan(column).all():
                own = column[rated.replies] - (0 if rated.baselines is None else column[rated.baselines])
                pearson, spearman = (correlation(own, given, units, ranked) for ranked in (False, True))
                found.append(Correlation(criterion, name, pearson, spearman, metrics[name].title))
    warnings = [*evaluation.notes, *rated.warnings, *(lacking if chosen.metrics is not None else ())]
    return Correlations(
        FORMAT_VERSION, warnings, signature(evaluation, scans), rated.baselines is not None, found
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
            known = ", ".join(map(excerpt, sorted(seen)[:30]))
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
