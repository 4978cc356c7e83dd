"""CSV that a spreadsheet opens as text and numbers, never as formulas."""

import csv
import io
from collections.abc import Iterable

from mpc_eval.support.errors import printable


def csv_text(rows: Iterable[Iterable[object]], separator: str = ",") -> str:
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, lineterminator="\n")
    writer.writerows([_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return out.getvalue()


def _text(cell: str) -> str:
    """Line feeds stay. Other control characters are escaped, since CSV is also printed to terminals."""
    if not cell.isprintable():
        cell = "\n".join(map(printable, cell.replace("\r\n", "\n").split("\n")))
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
