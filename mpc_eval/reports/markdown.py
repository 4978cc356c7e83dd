"""GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence

from mpc_eval.reports import cells
from mpc_eval.reports.paper import Cell, PaperTable, paper_tables
from mpc_eval.reports.terminal import gate_summary
from mpc_eval.result import Result
from mpc_eval.support.errors import printable


def escape(text: str) -> str:
    """Also what GitHub would turn into a link, a mention or a formula."""
    return re.sub(r"[\\`*_\[\]<>|&~#!$@]|:(?=\S)|(?<=www)\.", r"\\\g<0>", printable(text))


def table(header: Sequence[str], rows: Iterable[Sequence[str]], names: int) -> str:
    """Cells are Markdown already. The first ``names`` columns are flush left."""
    rule = [":--"] * names + ["--:"] * (len(header) - names)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def paper_table(each: PaperTable) -> str:
    body = ([_cell(cell, index < each.names) for index, cell in enumerate(row)] for row in each.rows)
    return f"{table(list(map(escape, each.header)), body, each.names)}\n\n{escape(each.caption)}"


def markdown(result: Result) -> str:
    return (
        "\n\n".join([*_blocks(result), f"Signature: `{printable(result.signature).replace('`', '')}`"]) + "\n"
    )


def _blocks(result: Result) -> Iterator[str]:
    if result.checks:
        checks = sorted(result.checks, key=lambda check: check.passed)
        rows = [
            ["ok" if c.passed else "**FAIL**", cells.title(c.metric), c.rule, escape(c.message)]
            for c in checks
        ]
        yield from [
            f"### {escape(gate_summary(result))}",
            table(["Result", "Metric", "Rule", "Why"], rows, 4),
        ]
        return
    yield from map(paper_table, paper_tables(result))
    if any(c.baseline != result.systems[0].name for c in result.comparisons):
        header = ["Baseline", "System", "Metric", "Test", "Verdict", "Difference", "Holm p"]
        rows = [
            [
                escape(c.baseline),
                escape(c.system),
                cells.title(c.metric),
                c.test,
                c.verdict,
                cells.number(c.difference, "+"),
                escape(cells.p_value(c.p_adjusted)),
            ]
            for c in result.comparisons
            if c.slice is None
        ]
        yield table(header, rows, 5)


def _cell(cell: Cell, is_name: bool) -> str:
    text = escape(cell.text) if is_name else cell.text
    return (f"**{text}**" if cell.bold else text) + escape(cell.mark)
