"""Collecting all raters' ratings from sheets and ratings files, and undoing the blinding."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mpc_eval.data.sources import shards
from mpc_eval.evaluation.ratings.key import SheetKey
from mpc_eval.evaluation.ratings.saved import SavedRatings, is_saved_ratings, latest_answers, load_saved
from mpc_eval.evaluation.ratings.sheets import RatedItem, filled_lines, is_sheet
from mpc_eval.support.arrays import Floats, divide
from mpc_eval.support.errors import InputError, excerpt
from mpc_eval.support.files import PathLike
from mpc_eval.support.names import paths_listed, unique_names

MAX_RATINGS = 20_000_000
_SAVED_NAME = re.compile(r"ratings-[a-z]{6}-.*\.json")


@dataclass(frozen=True)
class Ratings:
    """The ratings of all raters, in the order of the key."""

    raters: list[str]
    values: Floats
    """[criterion, item, rater], NaN where blank. A preference is 1 for the system and -1 for the baseline."""
    warnings: list[str]

    def means(self) -> Floats:
        """The mean over raters, with the shape [criterion, item]."""
        return divide(np.nansum(self.values, axis=2), (~np.isnan(self.values)).sum(axis=2), np.nan)


def sheet_paths(sheets: PathLike | Iterable[PathLike]) -> list[Path]:
    """The files that ``sheets`` names. Each entry is a file, a pattern or a folder."""
    paths: list[Path] = []
    for each in map(Path, paths_listed(sheets)):
        paths += sorted(filter(_holds_ratings, each.iterdir())) if each.is_dir() else shards(each)
    return paths


def _holds_ratings(path: Path) -> bool:
    """A file with the name of a ratings file counts even if it is damaged, so that no rater is dropped silently."""
    if path.name.startswith(("~$", ".")):  # hidden, or the lock file of an open workbook
        return False
    return is_sheet(path) or bool(_SAVED_NAME.fullmatch(path.name)) or is_saved_ratings(path)


def read_ratings(sheets: PathLike | Iterable[PathLike], key: SheetKey, encoding: str) -> Ratings:
    paths, warnings = sheet_paths(sheets), list[str]()
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("a file is named twice, so its rater would count twice; name each file once")
    raters: dict[str, Floats] = {}
    filled: set[tuple[str, int]] = set()
    for path, items, hint in _sources(paths, key, encoding):
        before = len(filled)
        for rater, line, ratings, place in items:
            if (rater, line) in filled:
                raise InputError(f"{place}: {excerpt(rater)} has already rated this item; {hint}")
            filled.add((rater, line))
            if rater not in raters:
                if (len(raters) + 1) * len(key.criteria) * len(key.lines) > MAX_RATINGS:
                    raise InputError(f"{place}: raters times items times criteria is above {MAX_RATINGS:,}")
                raters[rater] = np.full((len(key.criteria), len(key.lines)), np.nan)
            raters[rater][:, line] = ratings
        if len(filled) == before:
            warnings.append(f"{path}: holds no rating, and is left out")
    if not raters:
        columns = ", ".join(excerpt(key.heading(criterion)) for criterion in key.criteria)
        raise InputError(
            "no sheet holds a rating; name the files that raters saved from the page, "
            f"or sheets with {columns} filled in"
        )
    table = np.stack(list(raters.values()), axis=2)
    if not key.scale:
        table *= np.array([1 - 2 * key.contender(line) for line in key.lines.values()])[:, None]
    return Ratings(list(raters), table, [*warnings, *_warnings(raters, key)])


def _sources(
    paths: list[Path], key: SheetKey, encoding: str
) -> Iterator[tuple[Path, Iterator[RatedItem], str]]:
    """The items of each sheet, then those of each rater's saved files. The hint is for an item that is rated twice."""
    saved: dict[tuple[str, str], list[tuple[Path, SavedRatings]]] = {}
    for path, name in zip(paths, unique_names(path.stem for path in paths), strict=True):
        if path.suffix.lower() in (".html", ".htm"):
            raise InputError(
                f"{path}: a rating page holds no ratings; name the file that its Save button writes"
            )
        if is_saved_ratings(path):
            ratings = load_saved(path, key)
            saved.setdefault((ratings.rater, ratings.rater_id), []).append((path, ratings))
        elif path.suffix.lower() == ".json":
            raise InputError(f"{path}: not a ratings file; name the file that the page's Save button writes")
        else:
            yield (
                path,
                filled_lines(path, name, key, encoding),
                "give each rater a file, or add a column 'rater'",
            )
    hint = "if these are two people, change 'rater' in one file, and otherwise remove the older file"
    for files in saved.values():
        yield files[0][0], latest_answers(files, key), hint


def _warnings(raters: dict[str, Floats], key: SheetKey) -> Iterator[str]:
    """A rater is expected to rate the shared items, and every part of the sample that they have started."""
    lines = key.lines.values()
    parts = np.array([line.part or 0 for line in lines])
    asked = np.array([[name not in line.not_asked for line in lines] for name in key.criteria])
    first: dict[bytes, str] = {}
    unrated = set(parts.tolist()) - {0}
    for rater, own in raters.items():
        given = ~np.isnan(own)
        started = {0, *parts[given.any(axis=0)].tolist()}
        unrated -= started
        expected = given | (asked & np.isin(parts, list(started)))
        if given.sum() < expected.sum():
            yield f"{rater} gave {given.sum():,} of {expected.sum():,} ratings"
        if (twin := first.setdefault(own.tobytes(), rater)) != rater:
            yield f"{rater} and {twin} agree on every rating; is one a copy of the other?"
    for part in sorted(unrated):
        yield f"nobody has rated the items that only part {part} of the sample has"
