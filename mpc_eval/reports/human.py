"""The tables of a human evaluation, in every format."""

from collections.abc import Iterator
from typing import Any

import msgspec

from mpc_eval.human_result import Correlations, HumanResult, Judgements, MeanDifference, Preference
from mpc_eval.reports import cells
from mpc_eval.reports.grid import grid, paragraph
from mpc_eval.reports.latex import latex_tables
from mpc_eval.reports.markdown import markdown_tables
from mpc_eval.reports.paper import PaperStyle, PaperTable
from mpc_eval.result import Estimate
from mpc_eval.support.names import counted

_WIDTH = 80
_CSV_COLUMNS = (
    *("table", "criterion", "system", "baseline", "metric", "value", "low", "high", "rows"),
    *("win", "tie", "lose", "p", "p_adjusted", "verdict", "level", "reason"),
)


def _figure(estimate: Estimate, digits: int) -> str:
    if estimate.value is None:
        return "-"
    bounds = "" if estimate.low is None else f" [{estimate.low:.{digits}f}, {estimate.high:.{digits}f}]"
    return f"{estimate.value:.{digits}f}{bounds}"


def _tested(each: Preference) -> list[str]:
    p_values = (cells.p_value(p, digits=4) for p in (each.p, each.p_adjusted))
    return [*p_values, "untested" if each.p is None else each.verdict]


def _judgement_tables(result: Judgements) -> Iterator[PaperTable]:
    raters = counted(len(result.raters), "rater")
    if result.scale:
        rows = [
            [criterion, system, _figure(own[criterion], 2), f"{own[criterion].rows:,}"]
            for criterion in (each.criterion for each in result.agreement)
            for system, own in result.means.items()
        ]
        caption = f"Mean ratings by {raters} from {result.scale[0]} to {result.scale[1]}, with 95% intervals."
        if result.lower_is_better:
            caption += f" Lower is better for {', '.join(result.lower_is_better)}."
        yield PaperTable.of_text(["Criterion", "System", "Mean", "Items"], rows, caption, 2)
    if result.comparisons:
        yield _comparison_table(result, raters)
    if len(result.raters) > 1:
        rows = [
            [each.criterion, "-" if each.alpha is None else f"{each.alpha:.3f}", f"{each.items:,}"]
            for each in result.agreement
        ]
        level = result.agreement[0].level
        caption = f"Agreement of {raters}: Krippendorff's alpha ({level}); 1 is perfect, 0 is chance."
        yield PaperTable.of_text(["Criterion", "Alpha", "Rated twice or more"], rows, caption, 1)


def _comparison_table(result: Judgements, raters: str) -> PaperTable:
    baseline, rows = result.comparisons[0].baseline, []
    for each in result.comparisons:
        figures = [f"{count:,}" for count in (each.win, each.tie, each.lose)]
        if isinstance(each, MeanDifference):
            figures = [cells.number(each.difference, sign="+"), "/".join(figures)]
        rows.append([each.criterion, each.system, *figures, *_tested(each)])
    if result.scale:
        header = ["Diff", "W/T/L"]
        caption = f"Each system minus {baseline}, and the items that it won, tied and lost. Paired t-test over items"
    else:
        header = ["Win", "Tie", "Lose"]
        caption = f"Items won, tied and lost against {baseline}, by the vote of {raters}. Sign test without the ties"
    caption += f", two-sided; a verdict needs Holm p < {result.alpha:g}."
    return PaperTable.of_text(["Criterion", "System", *header, "p", "Holm p", "Verdict"], rows, caption, 2)


def _correlation_tables(result: Correlations) -> Iterator[PaperTable]:
    for criterion in dict.fromkeys(each.criterion for each in result.correlations):
        own = [each for each in result.correlations if each.criterion == criterion]
        rows = [
            [c.title or c.metric, _figure(c.pearson, 3), _figure(c.spearman, 3), f"{c.pearson.rows:,}"]
            for c in own
        ]
        sides = (
            "the difference between the scores of A and B with the mean preference"
            if result.of_differences
            else f"each {own[0].level}'s score with its mean rating"
        )
        caption = f"{criterion}: correlation of {sides}, with 95% intervals."
        caption += "".join(
            f" {line}." for line in cells.by_reason((c.title or c.metric, c.pearson.reason) for c in own)
        )
        yield PaperTable.of_text(["Metric", "Pearson", "Spearman", "n"], rows, caption, 1)


def human_tables(result: HumanResult) -> tuple[list[PaperTable], str]:
    """The tables and the signature, which is empty if no metric was computed."""
    if isinstance(result, Correlations):
        return list(_correlation_tables(result)), result.signature
    assert isinstance(result, Judgements)
    return list(_judgement_tables(result)), ""


def render_human(result: HumanResult, format: str, style: PaperStyle) -> str:
    """Render the result as ``table``, ``markdown`` or ``latex``."""
    if format == "table":
        return _terminal(result)
    return (markdown_tables if format == "markdown" else latex_tables)(*human_tables(result), style)


def _terminal(result: HumanResult) -> str:
    tables, signature = human_tables(result)
    lines = []
    for table in tables:
        rows = [[cell.text for cell in row] for row in table.rows]
        # Wide enough for long names of criteria and systems, since a second panel would lose one of them.
        lines += [
            *paragraph(table.caption, _WIDTH),
            "",
            *grid(table.header, rows, 2 * _WIDTH, range(table.names)),
        ]
    return "\n".join([*lines, f"Signature: {signature}\n"] if signature else lines)


def flat_table(result: HumanResult) -> Iterator[list[Any]]:
    """A header, then one row for each figure; the column ``table`` gives its kind."""
    yield list(_CSV_COLUMNS)
    for row in _figures(result):
        yield [row.get(name) for name in _CSV_COLUMNS]


def _figures(result: HumanResult) -> Iterator[dict[str, object]]:
    fields = msgspec.structs.asdict
    if isinstance(result, Correlations):
        for c in result.correlations:
            yield from (
                fields(c) | fields(getattr(c, kind)) | {"table": kind} for kind in ("pearson", "spearman")
            )
    elif isinstance(result, Judgements):
        for system, own in result.means.items():
            yield from (
                fields(e) | {"table": "mean", "system": system, "criterion": c} for c, e in own.items()
            )
        for each in map(fields, result.comparisons):
            yield each | {"table": "comparison", "value": each.get("difference")}
        yield from (
            fields(a) | {"table": "agreement", "value": a.alpha, "rows": a.items} for a in result.agreement
        )
