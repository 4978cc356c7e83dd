"""LaTeX tables, which need the booktabs package and no other, and compile with any engine."""

import re
import unicodedata
from collections.abc import Iterable
from math import ceil

from mpc_eval.reports.paper import BETTER, DIFFERS, WORSE, Cell, PaperStyle, PaperTable, paper_tables
from mpc_eval.result import Result
from mpc_eval.support.errors import printable

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma sigma tau"
)
_GREEK += " upsilon phi chi psi omega"
_SYMBOLS = {chr(code): name for code, name in enumerate(_GREEK.split(), ord("α")) if name != "o"}
_SYMBOLS |= {letter: _SYMBOLS[letter.lower()].title() for letter in "ΓΔΘΛΞΠΣΥΦΨΩ"}
_SYMBOLS |= {"↓": "downarrow", "↑": "uparrow", "→": "rightarrow", "←": "leftarrow", "±": "pm", "×": "times"}
_SYMBOLS |= {"≤": "leq", "≥": "geq", "≈": "approx", "≠": "neq", "∞": "infty", "µ": "mu", "·": "cdot"}
_SYMBOLS |= {WORSE: "dagger", DIFFERS: "ddagger"}
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*`"}  # after \\ or a rule, [ and * start an argument
    | {character: f"$\\{name}$" for character, name in _SYMBOLS.items()}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}\allowbreak{}",
        "−": "$-$",
    }
)
# What pdflatex sets without a package. Other characters go through a command that shows their code there.
_IN_ANY_FONT = "àáâãäåæçèéêëìíîïñòóôõöøùúûüýÿćčěğłńňőœřśşšůűźżž"
_IN_ANY_FONT += _IN_ANY_FONT.upper() + "ßıİ–—‘’“”…¡¿§"
_OTHER_CHARACTER = r"\providecommand{\mpcchar}[2]{\ifdefined\Umathcode#1\else{[}U+#2{]}\fi}"
_MARKS = {"": "", BETTER: "$^{*}$", WORSE: r"$^{\dagger}$", DIFFERS: r"$^{\ddagger}$"}
_PAGE_CHARACTERS = 100
_COLUMNS_PER_PANEL = 8


def escape(text: str) -> str:
    text = unicodedata.normalize("NFC", printable(text)).translate(_ESCAPES).replace("--", "-{}-")
    return re.sub(
        f"[^ -~{_IN_ANY_FONT}]", lambda match: rf"\mpcchar{{{match[0]}}}{{{ord(match[0]):04X}}}", text
    )


def latex(result: Result, style: PaperStyle) -> str:
    return latex_tables(paper_tables(result, style), result.signature, style)


def latex_tables(tables: Iterable[PaperTable], signature: str, style: PaperStyle) -> str:
    floats = "\n".join(_float(table, style.label_of(index)) for index, table in enumerate(tables))
    definition = f"{_OTHER_CHARACTER}\n" if r"\mpcchar{" in floats else ""
    comment = f"% Signature: {printable(signature)}\n" if signature else ""
    return f"% Needs \\usepackage{{booktabs}}\n{comment}{definition}{floats}"


def _float(table: PaperTable, label: str | None) -> str:
    """Columns that would overflow the page go to further tabulars within the same float."""
    rows = [list(map(escape, table.header)), *(list(map(_cell, row)) for row in table.rows)]
    lines = [r"\begin{table*}[t]", r"\centering\footnotesize"]
    for columns in _panels(table):
        header, *body = (" & ".join(row[: table.names] + row[columns]) + r" \\" for row in rows)
        alignment = "l" * table.names + "r" * len(table.header[columns])
        lines += [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *body]
        lines += [r"\bottomrule", r"\end{tabular}\par\smallskip"]
    lines.append(rf"\caption{{{escape(table.caption)}}}")
    if label:
        lines.append(rf"\label{{{label}}}")
    return "\n".join([*lines, r"\end{table*}", ""])


def _panels(table: PaperTable) -> list[slice]:
    """The numeric columns, in panels of similar size."""
    count = len(table.header) - table.names
    widest = max(
        (len(cell.text + cell.detail) for row in table.rows for cell in row[table.names :]), default=1
    )
    most = max(3, min(_COLUMNS_PER_PANEL, _PAGE_CHARACTERS // widest) - table.names)
    step = ceil(count / ceil(count / most)) if count else 1
    return [slice(start, start + step) for start in range(table.names, table.names + max(count, 1), step)]


def _cell(cell: Cell) -> str:
    text = rf"\textbf{{{escape(cell.text)}}}" if cell.bold else escape(cell.text)
    if cell.detail:
        return f"{text}{_MARKS[cell.mark]} {escape(cell.detail)}"
    return rf"{text}\rlap{{{_MARKS[cell.mark]}}}" if cell.mark else text
