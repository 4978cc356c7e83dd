"""CSV and TSV, as scripts and spreadsheets save them."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Literal

from mpc_eval.errors import InputError, excerpt
from mpc_eval.records.lines import MAX_LINE, Lines
from mpc_eval.records.table import BLOCK_CHARACTERS, Table, numbered

_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 50


def delimited_tables(blocks: Iterable[Lines], name: str, known: Callable[[str], bool]) -> Iterator[Table]:
    """The header is the line that names most ``known`` columns; lines above it are a title."""
    texts = (text for _, text in blocks)
    head = next(texts, "")
    if not head.strip():
        return
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    skipped, separator = _find_header(head, name, known)
    lines = islice(chain.from_iterable(map(io.StringIO, chain([head], texts))), skipped, None)
    reader = csv.reader(lines, delimiter=separator, strict=True, quoting=_quoting(head, separator))
    rows: list[list[str]] = []
    numbers: list[int] = []
    size, number = 0, skipped + 1
    try:
        header = [cell.strip() for cell in next(reader)]
        number = skipped + reader.line_num + 1
        for row in reader:
            if "".join(row).strip() or len(header) == len(row) == 1:
                if len(row) != len(header):
                    _check_width(row, header, f"{name}, line {number}")
                rows.append(row)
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
    lines = head.split("\n", _MAX_TITLE_LINES)[:_MAX_TITLE_LINES]
    candidates = [
        (-len({cell for cell in line.split(separator) if known(cell.strip(' "\r'))}), number, rank)
        for number, line in enumerate(lines)
        for rank, separator in enumerate(_SEPARATORS)
    ]
    found, number, rank = min(candidates)
    if not found:
        raise InputError(
            f"{name}, line 1: no header row names a known column in {excerpt(lines[0])}; "
            "add a header, or name the column with --field prediction=COLUMN"
        )
    return number, _SEPARATORS[rank]


def _quoting(head: str, separator: str) -> Literal[0, 3]:
    """Scripts join cells with tabs and leave quotes alone; spreadsheets quote, and then every row parses."""
    if separator != "\t":
        return csv.QUOTE_MINIMAL
    try:
        for _ in csv.reader(io.StringIO(head), delimiter="\t", strict=True):
            pass
    except csv.Error as error:
        if "end of data" not in str(error) or len({line.count("\t") for line in head.splitlines()}) == 1:
            return csv.QUOTE_NONE
    return csv.QUOTE_MINIMAL


def _check_width(row: list[str], header: list[str], place: str) -> None:
    if any(header[len(row) :]) or "".join(row[len(header) :]).strip():
        raise InputError(
            f"{place}: {len(row)} cells where the header has {len(header)}; "
            "the line is cut off, or a cell that holds the separator lacks its quotes"
        )


def _table(header: list[str], rows: list[list[str]], numbers: list[int], name: str, separator: str) -> Table:
    def column(title: str) -> list[str | None]:
        if header.count(title) > 1:
            raise InputError(f"{name}: the header has {excerpt(title)} more than once; rename one")
        index = header.index(title)
        return [row[index] or None for row in rows]

    table = Table(len(rows), frozenset(header) - {""}, column, numbered(name, "line", numbers), cells=True)
    return replace(table, decimal_comma=separator == ";")
