"""Reading filled sheets, as spreadsheet programs save them."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from unicodedata import normalize

import numpy as np

from mpc_eval.data.formats.choosing import SUFFIXES
from mpc_eval.data.formats.delimited import delimited_tables
from mpc_eval.data.formats.workbook import headers_of, read_workbook, sheet_tables
from mpc_eval.data.mapped import MappedTable
from mpc_eval.data.table import Table
from mpc_eval.evaluation.ratings.key import SheetKey, plain_heading
from mpc_eval.support.arrays import Floats
from mpc_eval.support.errors import InputError, excerpt, excerpts
from mpc_eval.support.files import open_input

MAX_CHARACTERS = 200_000_000
_CHOICES = {"a": 1.0, "b": -1.0} | dict.fromkeys(("tie", "t", "=", "equal", "same", "draw"), 0.0)
_RATED_COLUMNS = ("reply", "replya", "transcript", "transcripta")
_WORKBOOKS = {suffix for suffix, kind in SUFFIXES.items() if kind == "excel"}

RatedItem = tuple[str, int, Floats, str]
"""The rater, the item's index in the key, a rating or NaN for each criterion, and the place in the file."""


def is_sheet(path: Path) -> bool:
    return path.suffix.lower() in (".csv", *_WORKBOOKS)


def _sheets(path: Path, name: str, key: SheetKey, encoding: str) -> Iterator[tuple[str, Iterator[Table]]]:
    """The sheets of a file, each with the rater's name for the rows that have none."""
    headings = {"item", *map(plain_heading, key.criteria)}

    def known(cell: str) -> bool:
        return plain_heading(cell) in headings

    if path.suffix.lower() == ".numbers":
        raise InputError(f"{path}: Apple Numbers files cannot be read; export the sheet as CSV or Excel")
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
    # Only codes and ratings are read, so it does not matter if a spreadsheet damaged other text.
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


def filled_lines(path: Path, name: str, key: SheetKey, encoding: str) -> Iterator[RatedItem]:
    """A file, or each sheet of a workbook, is one rater, unless it has a column ``rater``."""
    for rater, tables in _sheets(path, name, key, encoding):
        yield from _lines_of_sheet(path, tables, key, rater)


def _lines_of_sheet(path: Path, tables: Iterable[Table], key: SheetKey, rater: str) -> Iterator[RatedItem]:
    index = {code: number for number, code in enumerate(key.lines)}
    convert = rating_parser(key)
    for table in tables:
        part = MappedTable(table, _columns(path, table, ["item", *key.criteria]))
        codes = part.names("item")
        # A row without a code was added by the rater, such as a line of totals.
        coded = [row for row, code in enumerate(codes) if code and "-" in code]
        _refuse_lost_codes(part, set(coded))
        part = MappedTable(table.take(coded), part.columns)
        raters = part.names("rater") if "rater" in part.columns else [None] * len(coded)
        ratings = np.array([part.read(criterion, convert) for criterion in key.criteria], np.float64)
        for row, code in enumerate(str(codes[each]).lower() for each in coded):
            if code not in index:
                raise part.invalid_value(row, "item", f"a code of this key, such as {next(iter(index))!r}")
            rater = raters[row] or rater  # a name is often typed only once, above that rater's rows
            if not np.isnan(ratings[:, row]).all():
                yield rater, index[code], ratings[:, row], part.table.place(row)


def _refuse_lost_codes(part: MappedTable, coded: set[int]) -> None:
    """A row with a reply is an item, so its ratings must not be dropped because its code was deleted."""
    for column in (name for name in part.table.names if plain_heading(name) in _RATED_COLUMNS):
        for row, reply in enumerate(part.table.column(column)):
            if reply and row not in coded:
                raise part.invalid_value(row, "item", "the code that the sheet came with")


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


def rating_parser(key: SheetKey) -> Callable[[str], float | None]:
    """A function from a rating as it is written to a number. A is 1 and B is -1, and a blank is None."""
    return partial(_on_scale, *key.scale) if key.scale else _choice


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
