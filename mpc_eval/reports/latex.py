"""LaTeX tables, which need the booktabs package and no other."""

from collections.abc import Iterable

from mpc_eval.reports.paper import BETTER, WORSE, Cell, PaperTable, paper_tables
from mpc_eval.result import Result
from mpc_eval.support.errors import printable

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*`"}  # after \\ or a rule, [ and * start an argument
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}\allowbreak{}",
        "↓": r"$\downarrow$",
        WORSE: r"$\dagger$",
    }
)
_MARKS = {"": "", BETTER: r"\rlap{$^{*}$}", WORSE: r"\rlap{$^{\dagger}$}"}
_COLUMNS_PER_PANEL = 7


def escape(text: str) -> str:
    return printable(text).translate(_ESCAPES).replace("--", "-{}-")


def latex(result: Result) -> str:
    return paper_floats(paper_tables(result), result.signature)


def paper_floats(tables: Iterable[PaperTable], signature: str) -> str:
    return "% Needs \\usepackage{booktabs}\n" + "\n".join(_table(table, signature) for table in tables)


def _table(table: PaperTable, signature: str) -> str:
    """Metrics that would overflow the page go to further tabulars within the same float."""
    rows = [[escape(name) for name in table.header], *([_cell(cell) for cell in row] for row in table.rows)]
    lines = [r"\begin{table*}[t]", r"\centering\footnotesize"]
    with_intervals = any("[" in cell.text for row in table.rows for cell in row[table.names :])
    most, count = (
        (4 if with_intervals else _COLUMNS_PER_PANEL) + 1 - table.names,
        len(table.header) - table.names,
    )
    step = -(-count // -(-count // most))
    for start in range(table.names, len(table.header), step):
        panel = [" & ".join(row[: table.names] + row[start : start + step]) + r" \\" for row in rows]
        columns = "l" * table.names + "r" * len(rows[0][start : start + step])
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", panel[0], r"\midrule", *panel[1:]]
        lines += [r"\bottomrule", r"\end{tabular}\par\smallskip"]
    signed = rf" Signature: \texttt{{{escape(signature)}}}" if signature else ""
    caption = rf"\caption{{{escape(table.caption)}{signed}}}"
    return "\n".join([*lines, caption, r"\end{table*}", ""])


def _cell(cell: Cell) -> str:
    return (rf"\textbf{{{escape(cell.text)}}}" if cell.bold else escape(cell.text)) + _MARKS[cell.mark]
