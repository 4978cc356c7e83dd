"""Columns of text for a terminal."""

import textwrap
from collections.abc import Iterator, Sequence
from functools import lru_cache

from mpc_eval.support.errors import printable

_GAP = "  "


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def fitted(text: str, width: int) -> str:
    """Names often differ only at one end, so the middle is removed."""
    text = text if text.isprintable() else printable(text)
    if 2 * len(text) <= width:
        return text
    keep = (width - 2) // 2
    while _width(text) > width:
        text, keep = f"{text[:keep]}..{text[-keep:]}", keep - 1
    return text


def grid(
    header: Sequence[str], rows: Sequence[Sequence[str]], width: int, left: Sequence[int] = (0,)
) -> list[str]:
    """Columns that do not fit go to further panels, each of which repeats the first column.

    Cells are flush right, except in the columns ``left``.
    """
    table = [[fitted(cell, width // 2 - 2) for cell in row] for row in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*table, strict=True)]
    table.insert(1, ["-" * size for size in widths])
    lines = []
    for panel in _panels(widths, width):
        for row in table:
            pads = [
                (row[index], " " * (widths[index] - _width(row[index])), index in left) for index in panel
            ]
            lines.append(_GAP.join(cell + pad if flush else pad + cell for cell, pad, flush in pads).rstrip())
        lines.append("")
    return lines


def _panels(widths: Sequence[int], width: int) -> Iterator[list[int]]:
    panel = [0]
    for index in range(1, len(widths)):
        if len(panel) > 1 and sum(widths[each] + len(_GAP) for each in panel) + widths[index] > width:
            yield panel
            panel = [0]
        panel.append(index)
    yield panel


@lru_cache(maxsize=256)  # thousands of slices have the same few notes
def paragraph(text: str, width: int, indent: str = "") -> tuple[str, ...]:
    hanging = indent + "  " if indent else ""
    text, wrapper = printable(text), textwrap.TextWrapper(width, indent, hanging, break_on_hyphens=False)
    # textwrap counts characters, and some take two columns.
    while (
        not text.isascii()
        and wrapper.width > width // 2
        and any(_width(line) > width for line in wrapper.wrap(text))
    ):
        wrapper.width = max(wrapper.width - 8, width // 2)
    return tuple(wrapper.wrap(text))
