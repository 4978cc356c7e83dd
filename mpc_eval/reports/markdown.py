"""GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable

from mpc_eval.reports.paper import Cell, PaperStyle, PaperTable, check_table, paper_tables
from mpc_eval.result import Result
from mpc_eval.support.errors import printable


def escape(text: str) -> str:
    """Also what GitHub would turn into a link, a mention or a formula."""
    return re.sub(r"[\\`*_\[\]<>|&~#!$@]|:(?=\S)|(?<=www)\.", r"\\\g<0>", printable(text))


def markdown(result: Result, style: PaperStyle) -> str:
    if result.checks:
        table = check_table(result)
        return _signed([f"### {escape(table.caption)}", _grid(table)], result.signature)
    return markdown_tables(paper_tables(result, style), result.signature, style)


def markdown_tables(tables: Iterable[PaperTable], signature: str, style: PaperStyle) -> str:
    blocks = []
    for index, table in enumerate(tables):
        if label := style.label_of(index):
            blocks.append(f'<a id="{label}"></a>')
        blocks += [_grid(table), escape(table.caption)]
    return _signed(blocks, signature)


def _signed(blocks: list[str], signature: str) -> str:
    if signature:
        blocks = [*blocks, f"Signature: `{printable(signature).replace('`', '')}`"]
    return "\n\n".join(blocks) + "\n"


def _grid(table: PaperTable) -> str:
    rule = [":--"] * table.names + ["--:"] * (len(table.header) - table.names)
    body = ([_cell(cell, index < table.names) for index, cell in enumerate(row)] for row in table.rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (map(escape, table.header), rule, *body))


def _cell(cell: Cell, is_name: bool) -> str:
    text = escape(cell.text) if is_name else cell.text
    if cell.bold:
        text = f"**{text}**"
    return f"{text}{escape(cell.mark)} {cell.detail}".rstrip()
