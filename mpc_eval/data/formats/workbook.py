"""Excel and OpenDocument workbooks, through python-calamine."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from mpc_eval.data.formats.grid import MAX_TITLE_ROWS, grid_tables, likeliest_header, no_header
from mpc_eval.data.schema import ROWS, names_a_text, option
from mpc_eval.data.table import Table
from mpc_eval.support.errors import InputError, excerpt

MAX_BYTES = 1_000_000_000
MAX_CELLS = 50_000_000
_DIMENSION = re.compile(rb'<dimension ref="[A-Z0-9]+:([A-Z]{1,3})([0-9]{1,7})"')

Sheet = list[list[str]]


def workbook_tables(
    stream: BinaryIO, name: str, known: Callable[[str], bool], chosen: str | None = None
) -> Iterator[Table]:
    """The rows of the ``chosen`` sheet, or of the only one whose header names known columns."""
    sheets = read_workbook(stream, name)
    if chosen in sheets:
        sheets = {chosen: sheets[chosen]}
    headers = headers_of(sheets, known)
    if not headers:
        first_row = next((row for rows in sheets.values() for row in rows if any(row)), [])
        raise no_header(name, ", ".join(first_row))
    with_texts = [title for title, row in headers.items() if any(map(names_a_text, sheets[title][row]))]
    title, *others = with_texts or headers
    if others:
        raise InputError(
            f"{name}: the sheets {', '.join(map(excerpt, [title, *others]))} each hold rows; "
            f"choose, as in {option(ROWS, title)}"
        )
    for table in sheet_tables(sheets[title], headers[title], name):
        yield table.remarking({f"reading the sheet {excerpt(title)}": 1}) if len(sheets) > 1 else table


def headers_of(sheets: dict[str, Sheet], known: Callable[[str], bool]) -> dict[str, int]:
    """The index of the header row, in each sheet that has one."""
    found = {title: likeliest_header(rows[:MAX_TITLE_ROWS], known) for title, rows in sheets.items()}
    return {title: header.row for title, header in found.items() if header}


def sheet_tables(rows: Sheet, header: int, name: str) -> Iterator[Table]:
    return grid_tables(rows[header], enumerate(rows[header + 1 :], header + 2), name, "row")


def read_workbook(stream: BinaryIO, name: str) -> dict[str, Sheet]:
    """Each sheet's cells, as the text that saving it as CSV would give."""
    from python_calamine import CalamineError, CalamineWorkbook

    content = io.BytesIO(stream.read(MAX_BYTES))
    try:
        _check_size(content, name)
        content.seek(0)
        book = CalamineWorkbook.from_filelike(content)
        sheets = [_sheet(book, title) for title in book.sheet_names]
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            f"{name}: not a readable workbook ({error}); save the sheet as CSV, or if it is an archive, unpack it"
        ) from None
    return {sheet.name: _cells(sheet, merged) for sheet, merged in sheets}


def _check_size(content: BinaryIO, name: str) -> None:
    """The library allocates the whole rectangle up to a sheet's last cell, even if most of it is empty."""
    if not zipfile.is_zipfile(content):
        return
    with zipfile.ZipFile(content) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise InputError(f"{name}: unpacks to over {MAX_BYTES:,} bytes, the limit; save the sheet as CSV")
        for member in archive.namelist():
            if not member.startswith("xl/worksheets/"):
                continue
            with archive.open(member) as sheet:
                last = _DIMENSION.search(sheet.read(4096))
            if last and _column_number(last[1]) * int(last[2]) > MAX_CELLS:
                raise InputError(
                    f"{name}: a sheet extends to cell {(last[1] + last[2]).decode()}, above the limit of "
                    f"{MAX_CELLS:,} cells; delete the unused cells there"
                )


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def _sheet(book: Any, title: str) -> tuple[Any, list[Any]]:
    """The sheet and the corners of its merged cells, which the library does not give for OpenDocument."""
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        return sheet, sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(title, load_merged_cells=False), []


def _cells(sheet: Any, merged: list[Any]) -> Sheet:
    rows = [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    # A cell that is merged downwards, such as a system's name, belongs to each of its rows.
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]
    return rows


def _text(cell: Any) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
