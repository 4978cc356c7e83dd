"""CSV and TSV, as scripts and spreadsheets save them."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Literal

from mpc_eval.records.lines import MAX_LINE, Lines
from mpc_eval.records.table import BLOCK_CHARACTERS, Table, numbered
from mpc_eval.support.errors import InputError, excerpt

_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 50
_MAX_HEADER = 100_000


def delimited_tables(blocks: Iterable[Lines], name: str, known: Callable[[str], bool]) -> Iterator[Table]:
    """``known`` tells a column's name; lines above the header are a title."""
    texts = (text for _, text in blocks)
    head = next(texts, "")
    if not head.strip():
        return
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    skipped, separator = _find_header(head, name, known)
    lines = islice(chain.from_iterable(map(io.StringIO, chain([head], texts))), skipped, None)
    reader = csv.reader(lines, delimiter=separator, strict=True, quoting=_quoting(head, separator))
    rows: list[tuple[str, ...]] = []
    numbers: list[int] = []
    size, number = 0, skipped + 1
    try:
        header = [cell.strip() for cell in next(reader)]
        number = skipped + reader.line_num + 1
        for row in reader:
            if "".join(row).strip() or len(header) == len(row) == 1:
                if len(row) != len(header):
                    _check_width(row, header, f"{name}, line {number}")
                rows.append(tuple(row))  # the garbage collector soon leaves tuples alone
                numbers.append(number)
                size += sum(map(len, row))
            number = skipped + reader.line_num + 1
            if size > BLOCK_CHARACTERS:
                yield _table(header, rows, numbers, name, separator)
                rows, numbers, size = [], [], 0
    except csv.Error as error:
        raise InputError(
            f"{name}, line {number}: not valid CSV ({error}); the file is cut off, or a quote is unmatched"
        ) from None
    if rows:
        yield _table(header, rows, numbers, name, separator)


def _find_header(head: str, name: str, known: Callable[[str], bool]) -> tuple[int, str]:
    """The first line that names a known column and is as wide as the next; failing that, the one that names most.

    A later row of data may well hold more known words, such as "system" and "answer".
    """
    lines = [line[:_MAX_HEADER] for line in head.split("\n", _MAX_TITLE_LINES)[:_MAX_TITLE_LINES]]
    candidates = []
    for separator in _SEPARATORS:
        rows = [next(csv.reader([line.replace("\r", "")], delimiter=separator)) for line in lines]
        filled = [(number, row) for number, row in enumerate(rows) if "".join(row).strip()]
        full_rows = 0
        for (number, row), (next_number, following) in zip(filled, [*filled[1:], (0, [])], strict=False):
            found = len({cell for cell in row if known(cell.strip())})
            # A quoted cell that runs on to further lines cuts the next row short.
            runs_on = lines[next_number].count('"') % 2 == 1
            fits = (len(row) == len(following) or runs_on) and sum(map(bool, row)) > 1
            if found and full_rows < 2:  # below two full rows it is data, in a file without a header
                candidates.append((not fits, 0 if fits else -found, number, -found, separator))
            full_rows += fits and all(row)
    if not candidates:
        raise InputError(
            f"{name}, line 1: no header row names a known column in {excerpt(lines[0])}; "
            "add a header, or name the column with --field prediction=COLUMN"
        )
    _, _, number, _, separator = min(candidates, key=lambda candidate: candidate[:4])
    return number, separator


def _quoting(head: str, separator: str) -> Literal[0, 3]:
    """Scripts join cells with tabs and leave quotes alone; spreadsheets quote, and then every row parses.

    A cell that truly spans lines leaves those lines short of tabs.
    """
    if separator != "\t":
        return csv.QUOTE_MINIMAL
    tabs = [line.count("\t") for line in head.split("\n") if line.strip("\r")]
    lines_are_rows = min(tabs) == max(tabs) > 0
    try:
        rows = sum(map(bool, csv.reader(io.StringIO(head), delimiter="\t", strict=True)))
    except csv.Error as error:
        return csv.QUOTE_NONE if lines_are_rows or "end of data" not in str(error) else csv.QUOTE_MINIMAL
    return csv.QUOTE_NONE if lines_are_rows and rows < len(tabs) else csv.QUOTE_MINIMAL


def _check_width(row: list[str], header: list[str], place: str) -> None:
    if any(header[len(row) :]) or "".join(row[len(header) :]).strip():
        raise InputError(
            f"{place}: {len(row)} cells where the header has {len(header)}; "
            "the line is cut off, or a cell that holds the separator lacks its quotes"
        )


def _table(
    header: list[str], rows: list[tuple[str, ...]], numbers: list[int], name: str, separator: str
) -> Table:
    def column(title: str) -> list[str | None]:
        if header.count(title) > 1:
            raise InputError(f"{name}: the header has {excerpt(title)} more than once; rename one")
        index = header.index(title)
        return [row[index] or None for row in rows]

    table = Table(len(rows), frozenset(header) - {""}, column, numbered(name, "line", numbers), cells=True)
    return replace(table, decimal_comma=separator == ";")
