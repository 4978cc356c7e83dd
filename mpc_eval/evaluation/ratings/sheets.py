"""Filled sheets, as spreadsheets save them, to ratings with the blinding undone."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unicodedata import normalize

import numpy as np

from mpc_eval.data.formats.choosing import SUFFIXES
from mpc_eval.data.formats.delimited import delimited_tables
from mpc_eval.data.formats.workbook import headers_of, read_workbook, sheet_tables
from mpc_eval.data.mapped import MappedTable
from mpc_eval.data.sources import shards
from mpc_eval.data.table import Table
from mpc_eval.evaluation.ratings.key import SheetKey, plain_heading
from mpc_eval.support.arrays import Floats, divide
from mpc_eval.support.errors import InputError, excerpt, excerpts
from mpc_eval.support.files import PathLike, open_input
from mpc_eval.support.names import unique_names

MAX_CHARACTERS = 200_000_000
MAX_RATINGS = 20_000_000
_CHOICES = {"a": 1.0, "b": -1.0} | dict.fromkeys(("tie", "t", "=", "equal", "same", "draw"), 0.0)
_WORKBOOKS = {suffix for suffix, kind in SUFFIXES.items() if kind == "excel"}

Line = tuple[str, int, Floats, str]
"""A filled line: its rater, its index in the key, its ratings, and its place in the file."""


@dataclass(frozen=True)
class Ratings:
    """What all raters gave, in the order of the key."""

    raters: list[str]
    values: Floats
    """[criterion, line of the key, rater], NaN where blank. A choice is 1 for the system and -1 for the baseline."""
    warnings: list[str]

    def means(self) -> Floats:
        """[criterion, line]."""
        return divide(np.nansum(self.values, axis=2), (~np.isnan(self.values)).sum(axis=2), np.nan)


def sheet_paths(sheets: PathLike | Iterable[PathLike]) -> list[Path]:
    """Each is a file, a pattern, or a folder of CSV files and workbooks."""
    paths: list[Path] = []
    for each in map(Path, [sheets] if isinstance(sheets, str | os.PathLike) else sheets):
        paths += sorted(filter(_is_sheet, each.iterdir())) if each.is_dir() else shards(each)
    return paths


def _is_sheet(path: Path) -> bool:
    """An open workbook has a lock file of the same suffix beside it."""
    return path.suffix.lower() in (".csv", *_WORKBOOKS) and not path.name.startswith(("~$", "."))


def read_sheets(sheets: PathLike | Iterable[PathLike], key: SheetKey, encoding: str) -> Ratings:
    """A file, or each sheet of a workbook, is one rater, unless it has a column ``rater``."""
    paths, warnings = sheet_paths(sheets), list[str]()
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("a sheet is named twice, and its rater would count double; name each once")
    raters: dict[str, Floats] = {}
    filled: set[tuple[str, int]] = set()
    for path, name in zip(paths, unique_names(path.stem for path in paths), strict=True):
        before = len(filled)
        for rater, line, ratings, place in _filled_lines(path, name, key, encoding):
            if (rater, line) in filled:
                raise InputError(
                    f"{place}: {excerpt(rater)} has already rated this item; "
                    "give each rater a file, or add a column 'rater'"
                )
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
        raise InputError(f"no sheet holds a rating; raters fill in {columns}, and save the sheet")
    table = np.stack(list(raters.values()), axis=2)
    if not key.scale:
        table *= np.array([1 - 2 * key.contender(line) for line in key.lines.values()])[:, None]
    return Ratings(list(raters), table, [*warnings, *_warnings(raters)])


def _warnings(raters: dict[str, Floats]) -> Iterator[str]:
    first: dict[bytes, str] = {}
    for rater, own in raters.items():
        if blank := int(np.isnan(own).sum()):
            yield f"{rater} gave {own.size - blank:,} of {own.size:,} ratings"
        if (twin := first.setdefault(own.tobytes(), rater)) != rater:
            yield f"{rater} and {twin} agree on every rating; is one a copy of the other?"


def _sheets(path: Path, name: str, key: SheetKey, encoding: str) -> Iterator[tuple[str, Iterator[Table]]]:
    """Each with the name of its rater, for the rows that name none."""
    headings = {"item", *map(plain_heading, key.criteria)}

    def known(cell: str) -> bool:
        return plain_heading(cell) in headings

    if path.suffix.lower() == ".numbers":
        raise InputError(f"{path}: a document of Numbers; export the sheet as CSV or for Excel")
    if path.suffix.lower() not in _WORKBOOKS:
        yield name, delimited_tables([(1, _text(path, encoding))], (), str(path), known)
        return
    with open_input(path) as stream:
        sheets = read_workbook(stream, str(path))
    headers = headers_of(sheets, known)
    headers = {
        title: row for title, row in headers.items() if "item" in map(plain_heading, sheets[title][row])
    }
    if not headers:
        raise InputError(f"{path}: no sheet has a header row with the column 'item'; keep the sheet's header")
    for title, row in headers.items():
        if len(headers) == 1:
            yield name, sheet_tables(sheets[title], row, str(path))
        else:
            yield f"{name}/{title}", sheet_tables(sheets[title], row, f"{path}, sheet {excerpt(title)}")


def _text(path: Path, encoding: str) -> str:
    # Only codes and ratings are read, so what a rater's program did to the letters of a reply does not matter.
    try:
        with open_input(path) as stream, io.TextIOWrapper(stream, encoding, "replace") as decoded:
            text = decoded.read(MAX_CHARACTERS + 1)
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"{path}: cannot be read as {excerpt(encoding)} ({error}); change --encoding"
        ) from None
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path}: longer than the limit of {MAX_CHARACTERS:,} characters")
    # A spreadsheet that opened the sheet as Windows-1252 saves the byte order mark as three letters.
    text = re.sub("\ufeff|ï»¿", "", text, count=1)
    if not re.search(r'(?im)(^|[,;\t|])[" ]*item[" ]*([,;\t|]|$)', text[:100_000]):
        raise InputError(
            f"{path}, line 1: no header row with the column 'item'; keep the sheet's header, and save it as CSV "
            "(for Unicode text, pass --encoding utf-16)"
        )
    return text


def _filled_lines(path: Path, name: str, key: SheetKey, encoding: str) -> Iterator[Line]:
    for rater, tables in _sheets(path, name, key, encoding):
        yield from _lines_of_sheet(path, tables, key, rater)


def _lines_of_sheet(path: Path, tables: Iterable[Table], key: SheetKey, rater: str) -> Iterator[Line]:
    index = {code: number for number, code in enumerate(key.lines)}
    convert = partial(_on_scale, *key.scale) if key.scale else _choice
    for table in tables:
        part = MappedTable(table, _columns(path, table, ["item", *key.criteria]))
        codes = part.names("item")
        # A row without a code is a rater's own, such as a line of totals.
        coded = [row for row, code in enumerate(codes) if code and "-" in code]
        _refuse_lost_codes(part, set(coded))
        part = MappedTable(table.take(coded), part.columns)
        raters = part.names("rater") if "rater" in part.columns else [None] * len(coded)
        ratings = np.array([part.read(criterion, convert) for criterion in key.criteria], np.float64)
        for row, code in enumerate(str(codes[each]).lower() for each in coded):
            if code not in index:
                raise part.fault(row, "item", f"a code of this key, such as {next(iter(index))!r}")
            rater = raters[row] or rater  # a name is often typed only once, above that rater's rows
            if not np.isnan(ratings[:, row]).all():
                yield rater, index[code], ratings[:, row], part.table.place(row)


def _refuse_lost_codes(part: MappedTable, coded: set[int]) -> None:
    """A row that shows a reply is one of the sheet's lines, and its ratings must not vanish with its code."""
    for column in (name for name in part.table.names if plain_heading(name) in ("reply", "replya")):
        for row, reply in enumerate(part.table.column(column)):
            if reply and row not in coded:
                raise part.fault(row, "item", "the code that the sheet came with")


def _columns(path: Path, table: Table, needed: list[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for name in (*needed, "rater"):
        found = sorted(column for column in table.names if plain_heading(column) == plain_heading(name))
        if len(found) > 1 or (not found and name in needed):
            present = excerpts(sorted(table.names))
            raise InputError(
                f"{path}: needs exactly one column {excerpt(name)}, and has {present}; "
                "restore the sheet's header, or name the file's encoding with --encoding"
            )
        if found:
            columns[name] = found[0]
    return columns


def _is_blank(cell: str) -> bool:
    return cell.strip().lower() in ("", "-", "?", "na", "n/a", "nan")


def _choice(cell: str) -> float | None:
    word = normalize("NFKC", cell).strip(" '.\n\t").lower().removeprefix("reply").strip()
    if word not in _CHOICES and not _is_blank(cell):
        raise ValueError("A, B or tie")
    return _CHOICES.get(word)


def _on_scale(low: int, high: int, cell: str) -> float | None:
    if _is_blank(cell):
        return None
    text = cell.strip().lstrip("'").replace(",", ".").replace("−", "-")
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text) or not low <= float(text) <= high:
        raise ValueError(f"a number from {low} to {high}")
    return float(text)
