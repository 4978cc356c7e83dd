"""Rows of cells, from CSV or a workbook: where the header is, and which rows are not data."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from mpc_eval.data.formats.text import blank_tables
from mpc_eval.data.schema import names_a_text
from mpc_eval.data.table import BLOCK_CHARACTERS, INDEX, Table, numbered
from mpc_eval.support.errors import InputError, excerpt

MAX_TITLE_ROWS = 50
_MAX_TOTALS = 8
_TOTAL = re.compile(
    r"\W*((grand|sub|overall) ?)?(totals?|sums?|averages?|avg|means?|median|std|stdev|sd|overall|min|max|count"
    r"|summe|gesamt|mittelwert|somme|moyenne|media|promedio|итого|合计|合計|总计|平均)( [\w.]+)?\W*",
    re.IGNORECASE,
)
# These follow a mean, but alone they are more likely a speaker or a kind of question.
_NEVER_FIRST = {"min", "max", "count", "media", "sd"}
_PLACEHOLDER = re.compile(r"\s*([-–—/]*|n/?a|nan)\s*", re.IGNORECASE)

Cells = tuple[str, ...]


class Header(NamedTuple):
    """A row that may be the header. The smallest candidate is the likeliest."""

    unfit: bool
    """Whether the rows below are not of its width."""
    rank: int
    row: int
    unknown: int
    """The negative number of known columns that it names."""


def likeliest_header(
    rows: Sequence[Sequence[str]],
    known: Callable[[str], bool],
    cut_short: Callable[[int], bool] = lambda _: False,
) -> Header | None:
    """The first row that names a known column and is as wide as the next; or else the one that names most.

    A later row of data may contain more known words, such as "system" and "answer".
    """

    def known_cells(row: Sequence[str]) -> int:
        names = {cell for cell in row if cell and known(cell.strip())}
        if all(name.strip().isdecimal() for name in names) and any(len(cell.split()) > 3 for cell in row):
            return 0  # beside a sentence, a number counts rows and names no column
        return len(names)

    filled = [(number, row) for number, row in enumerate(rows) if "".join(row).strip()]
    candidates, full_rows = [], 0
    for (number, row), (next_number, following) in zip(filled, [*filled[1:], (0, [])], strict=False):
        found, width = known_cells(row), sum(map(bool, row))
        after_index = width == 1 and len(row) == 2 and not row[0]  # pandas gives its index no name
        fits = (len(row) == len(following) or cut_short(next_number)) and (width > 1 or after_index)
        if sum(map(bool, following)) > width and known_cells(following) > found:
            fits = False  # a title such as "Model, ours", in a sheet that pads its rows
        if found:
            candidates.append(Header(not fits, 0 if fits else -found, number, -found))
        full_rows += fits and all(row)
        if full_rows == 2:  # all that follows is data, even in a file without a header
            break
    return min(candidates, default=None)


def no_header(place: str, first_row: str) -> InputError:
    return InputError(
        f"{place}: no header row names a known column in {excerpt(first_row)}; "
        "add a header, or name the column with --field prediction=COLUMN"
    )


def grid_tables(
    header: Sequence[str], body: Iterable[tuple[int, Sequence[str]]], name: str, noun: str
) -> Iterator[Table]:
    """``body`` yields the number and the cells of each row. Messages call a row a ``noun``."""
    titles = tuple(cell.strip() for cell in header)
    rows: list[Cells] = []
    numbers: list[int] = []
    size, blank = 0, range(0)
    for number, row in body:
        text = "".join(row)
        if not text or text.isspace():
            # In a single column, a blank line is how an empty reply is saved.
            if len(titles) == 1:
                blank = range(blank.start if blank else number, number + 1)
            continue
        if len(row) != len(titles):
            row = _fitted(row, titles, f"{name}, {noun} {number}")
        if blank:
            rows += [("",)] * len(blank)
            numbers += blank
            blank = range(0)
        rows.append(tuple(row))  # the garbage collector stops tracking tuples
        numbers.append(number)
        size += len(text)
        if size > BLOCK_CHARACTERS and len(rows) > 2 * _MAX_TOTALS:
            # The last rows are held back, since they may be totals.
            yield from _table(titles, rows[:-_MAX_TOTALS], numbers[:-_MAX_TOTALS], name, noun)
            rows, numbers, size = rows[-_MAX_TOTALS:], numbers[-_MAX_TOTALS:], 0
    totals = _count_totals(titles, rows)
    kept = len(rows) - totals
    remarks = {f"skipped {noun} {number}, which holds totals": 1 for number in numbers[kept:]}
    for table in _table(titles, rows[:kept], numbers[:kept], name, noun):
        yield table.remarking(remarks)
    for table in blank_tables(name, titles[0], blank):
        yield replace(table, padding=True)


def _fitted(row: Sequence[str], titles: Cells, place: str) -> Sequence[str]:
    """A line of totals may stop after its last number."""
    lacks_cells = any(titles[len(row) :]) and not (_TOTAL.fullmatch(row[0]) and len(row) > 1)
    if lacks_cells or "".join(row[len(titles) :]).strip():
        raise InputError(
            f"{place}: {len(row)} cells where the header has {len(titles)}; "
            "the line is cut off, or a cell that contains the separator is not quoted"
        )
    return [*row, *[""] * len(titles)][: len(titles)]


def _table(titles: Cells, rows: list[Cells], numbers: list[int], name: str, noun: str) -> Iterator[Table]:
    repeats = rows.count(titles) if len(titles) > 1 else 0
    if repeats:
        numbers = [number for number, row in zip(numbers, rows, strict=True) if row != titles]
        rows = [row for row in rows if row != titles]

    def column(title: str) -> list[str | None]:
        if titles.count(title) > 1:
            raise InputError(f"{name}: the header has {excerpt(title)} more than once; rename one")
        index = titles.index(title) if title in titles else 0
        return [row[index] or None for row in rows]

    if rows:
        # pandas saves its index as a first column without a name.
        names = {*titles, titles[0] or INDEX} - {""}
        table = Table(len(rows), frozenset(names), column, numbered(name, noun, numbers), cells=True)
        yield table.remarking({"skipped {count} repeats of the header": repeats})


def _count_totals(titles: Cells, rows: list[Cells]) -> int:
    """The number of rows at the end that hold totals or means."""
    for count in range(min(_MAX_TOTALS, len(rows) - 1), 0, -1):
        if _NEVER_FIRST.intersection(cell.strip().lower() for cell in rows[-count]):
            continue
        if all(_is_total(titles, row, rows[:-count]) for row in rows[-count:]):
            return count
    return 0


def _is_total(titles: Cells, row: Cells, above: list[Cells]) -> bool:
    """Numbers alone, or after a word such as "Total". Where that word could be a reply, they must add up."""
    filled = [index for index, cell in enumerate(row) if not _PLACEHOLDER.fullmatch(cell)]
    numeric = [index for index in filled if _number(row[index]) is not None]
    words = [index for index in filled if index not in numeric]
    if len(titles) < 2 or len(words) > 1 or (words and not _TOTAL.fullmatch(row[words[0]])):
        return False
    texts = [index for index, title in enumerate(titles) if names_a_text(title)]
    if any(index in texts and _number(above[-1][index]) is not None for index in numeric):
        return False  # the replies are numbers
    if words and words[0] not in texts:
        return True
    if words and words == filled[:1] and set(texts) - set(filled):  # a reply would have a reference
        return True
    # A failed reply leaves a row of numbers too, but its id is not the sum of the others.
    return bool(numeric) and all(_sums_up(row[index], [each[index] for each in above]) for index in numeric)


def _sums_up(cell: str, cells: list[str]) -> bool:
    total, numbers = _number(cell), [number for number in map(_number, cells) if number is not None]
    if total is None or len(numbers) < 2 or total == numbers[-1] + 1 or total in numbers[-1:]:
        return False
    decimals = len(re.sub(r"[^.,]*[.,]?", "", cell.strip(), count=1))
    if math.isclose(total, sum(numbers), abs_tol=0.5 * 10**-decimals):
        return True
    return total not in numbers and math.isclose(
        total, sum(numbers) / len(numbers), abs_tol=0.5 * 10**-decimals
    )


def _number(cell: str) -> float | None:
    try:
        return float(cell.strip().removesuffix("%").replace(",", "."))
    except ValueError:
        return None
