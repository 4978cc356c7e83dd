"""A result as HTML tables, for a notebook."""

from collections.abc import Iterable
from html import escape

from mpc_eval.human_result import HumanResult
from mpc_eval.reports.formats import described
from mpc_eval.reports.human import human_tables
from mpc_eval.reports.paper import Cell, PaperStyle, PaperTable, paper_tables
from mpc_eval.result import Result
from mpc_eval.support.errors import printable


def notebook_html(result: Result | HumanResult) -> str:
    if isinstance(result, Result):
        style = PaperStyle(intervals=True, p_values=bool(result.comparisons))
        tables, signature = list(paper_tables(described(result), style)), result.signature
    else:
        tables, signature = human_tables(result)
    return html_tables(tables, signature)


def html_tables(tables: Iterable[PaperTable], signature: str) -> str:
    body = "".join(map(_table, tables)) + f"<p><code>{_text(signature)}</code></p>"
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'  # a name with dollar signs is a name


def _text(text: str) -> str:
    return escape(printable(text))


def _cell(cell: Cell) -> str:
    text = f"<b>{_text(cell.text)}</b>" if cell.bold else _text(cell.text)
    detail = f" <small>{_text(cell.detail)}</small>" if cell.detail else ""
    return f"<td>{text}{cell.mark}{detail}</td>"


def _table(table: PaperTable) -> str:
    header = "".join(f"<th>{_text(name)}</th>" for name in table.header)
    rows = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in table.rows)
    return (
        f"<table><thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table><p>{_text(table.caption)}</p>"
    )
