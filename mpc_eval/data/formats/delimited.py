"""CSV and TSV, as scripts and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from mpc_eval.data.formats.grid import MAX_TITLE_ROWS, grid_tables, likeliest_header, no_header
from mpc_eval.data.formats.lines import MAX_LINE, Lines
from mpc_eval.data.schema import names_a_text
from mpc_eval.data.table import Table
from mpc_eval.support.errors import InputError

_SEPARATORS = ",;\t|"
_MAX_HEADER = 100_000
# A quote that opens a cell of a TSV, and does not close at the next tab or the end of its line.
_OPEN_QUOTE = re.compile(r'"(?<![^\t\n]")(?!(?:[^"\t\n]|"")*+"(?![^\t\r\n]))')
_MARKDOWN_RULE = re.compile(r"(?=.*\|)(?=.*--)[-:| \r]+")
_BAR = re.compile(r"(?<!\\)\|")


def delimited_tables(
    blocks: Iterable[Lines], again: Iterable[Lines], name: str, known: Callable[[str], bool]
) -> Iterator[Table]:
    """``again`` has the same blocks, for a look ahead. ``known`` recognises a column's name."""
    texts = (text for _, text in blocks)
    head = next(texts, "")
    if not head.strip():
        return
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    title_lines, separator = _find_header(head, name, known)
    head = head.split("\n", title_lines)[-1]
    later = (text for _, text in islice(again, 1, None))
    raw = separator == "\t" and _quotes_are_text(head, later)
    lines = chain.from_iterable(map(io.StringIO, chain([head], texts)))
    top = [*head.split("\n", 2)[:2], ""]
    if separator == "|" and _MARKDOWN_RULE.fullmatch(top[1]):
        rows = _markdown_rows(lines, title_lines)
    else:
        reader = csv.reader(
            lines,
            delimiter=separator,
            strict=True,
            quoting=csv.QUOTE_NONE if raw else csv.QUOTE_MINIMAL,
            skipinitialspace=_spaces_follow(separator, top[0], top[1], head),
        )
        rows = _numbered_rows(reader, title_lines, name)
    _, header = next(rows)
    sample = list(islice(rows, MAX_TITLE_ROWS))
    quoted = top[0].startswith('"') and top[1].startswith('"')
    if _have_row_names([row for _, row in sample if row], header, quoted, separator):
        header = ["", *header]
    rows = chain(sample, rows)
    for table in grid_tables(header, rows, name, "line"):
        yield replace(table, decimal_comma=separator == ";")


def _markdown_rows(lines: Iterable[str], title_lines: int) -> Iterator[tuple[int, list[str]]]:
    """Cells are padded and never quoted, and a rule follows the header."""
    for number, line in enumerate(lines, title_lines + 1):
        if number != title_lines + 2:
            yield number, [cell.strip().replace("\\|", "|") for cell in _BAR.split(line)]


def _spaces_follow(separator: str, header: str, first_row: str, head: str) -> bool:
    """Whether a space after the separator is layout, so that a quote after it opens a cell."""
    spaced = f"{separator} "
    if separator == "\t" or not (spaced in header or re.search(f'[^"]"{re.escape(spaced)}"[^"]', first_row)):
        return False
    try:
        list(csv.reader(io.StringIO(head), delimiter=separator, strict=True, skipinitialspace=True))
    except csv.Error as error:
        return "end of data" in str(error)
    return True


def _have_row_names(rows: list[list[str]], header: list[str], quoted: bool, separator: str) -> bool:
    """R starts each row with its name, for which the header has no cell."""
    if not rows or any(len(row) != len(header) + 1 for row in rows) or not any(row[-1] for row in rows):
        return False
    names = {row[0] for row in rows}
    are_numbers = separator == "\t" and names_a_text(header[0]) and all(map(str.isdecimal, names))
    return len(names) == len(rows) and (are_numbers or (quoted and not any(" " in name for name in names)))


def _numbered_rows(reader: Any, title_lines: int, name: str) -> Iterator[tuple[int, list[str]]]:
    number, tabs = title_lines + 1, reader.dialect.delimiter == "\t"
    try:
        for row in reader:
            following = title_lines + reader.line_num + 1
            if tabs and following > number + 1 and _are_whole_rows("\t".join(row).split("\n"), len(row) - 1):
                raise InputError(
                    f"{name}, line {number}: a quote would join this row to the next ones, although other cells "
                    "use spreadsheet quoting; save the file with every cell quoted"
                )
            yield number, row
            number = following
    except csv.Error as error:
        raise InputError(
            f"{name}, line {number}: not valid CSV ({error}); the file is cut off, or a quote is unmatched"
        ) from None


def _find_header(head: str, name: str, known: Callable[[str], bool]) -> tuple[int, str]:
    """The number of lines above the header, and the separator."""
    lines = [line[:_MAX_HEADER] for line in head.split("\n", MAX_TITLE_ROWS)[:MAX_TITLE_ROWS]]

    def runs_on(number: int) -> bool:
        """A quoted cell that continues on further lines makes its row look shorter."""
        return lines[number].count('"') % 2 == 1

    candidates = []
    for preference, separator in enumerate(_SEPARATORS):
        rows = [
            next(csv.reader([line.replace("\r", "")], delimiter=separator, skipinitialspace=True))
            for line in lines
        ]
        if header := likeliest_header(rows, known, runs_on):
            candidates.append((header, preference, separator))
    if not candidates:
        raise no_header(f"{name}, line 1", lines[0])
    header, _, separator = min(candidates)
    return header.row, separator


def _quotes_are_text(head: str, later: Iterable[str]) -> bool:
    """Whether quotes in a TSV are plain text. Scripts join cells without quoting, but spreadsheets quote them.

    The two readings give the same rows up to the first quote that stays open, so its block decides. A cell that
    really spans lines leaves those lines with too few tabs.
    """
    text = next((text for text in chain([head], later) if _OPEN_QUOTE.search(text)), None)
    if text is None:
        return False
    if _are_whole_rows(text.split("\n"), head.partition("\n")[0].count("\t")):
        return True
    try:
        list(csv.reader(io.StringIO(text), delimiter="\t", strict=True))
    except csv.Error as error:
        return "end of data" not in str(error)
    return False


def _are_whole_rows(lines: Iterable[str], tabs: int) -> bool:
    return tabs > 0 and all(line.count("\t") == tabs for line in lines if line.strip())
