"""Output formats by name."""

from typing import Any

from msgspec.structs import replace

from mpc_eval import choices
from mpc_eval.human_result import HumanResult
from mpc_eval.metrics.catalogue import catalogue
from mpc_eval.reports import data, human
from mpc_eval.reports.latex import latex
from mpc_eval.reports.markdown import markdown
from mpc_eval.reports.paper import PaperStyle
from mpc_eval.reports.terminal import terminal
from mpc_eval.result import Result
from mpc_eval.support.errors import check_choice
from mpc_eval.support.spreadsheets import csv_text


def render(
    result: Result | HumanResult,
    format: str = "table",
    *,
    intervals: bool = False,
    p_values: bool = False,
    label: str | None = None,
) -> str:
    """Format a result as text.

    Args:
        result: What any public function returned, or a loaded result.
        format: ``table``, ``json``, ``csv``, ``markdown`` or ``latex``. A gate's result also has ``junit``.
        intervals: In Markdown and LaTeX, add the confidence interval of each score.
        p_values: In Markdown and LaTeX, add a table of all tests.
        label: In Markdown and LaTeX, the label of the table.

    Returns:
        The text that the command would print.

    Example:
        >>> result = mpc_eval.score("examples/planner.jsonl", metrics="bleu1")
        >>> mpc_eval.render(result, "markdown").splitlines()[0]
        '| System | BLEU-1 |'
    """
    check_choice(
        "format", format, [*choices.FORMATS, "junit"] if isinstance(result, Result) else choices.FORMATS
    )
    style = PaperStyle(intervals, p_values, label)
    if format == "json":
        return data.as_json(result)
    if format == "csv":
        header, *rows = _flat_table(result)
        return csv_text([header, *(map(data.csv_cell, row) for row in rows)])
    if isinstance(result, HumanResult):
        return human.render_human(result, format, style)
    result = described(result)
    if format == "table":
        return terminal(result)
    if format == "junit":
        return data.as_junit(result)
    return markdown(result, style) if format == "markdown" else latex(result, style)


def _flat_table(result: Result | HumanResult) -> list[list[Any]]:
    return list(data.flat_table(result) if isinstance(result, Result) else human.flat_table(result))


def flat_rows(result: Result | HumanResult) -> list[dict[str, Any]]:
    header, *rows = _flat_table(result)
    return [dict(zip(header, row, strict=True)) for row in rows]


def described(result: Result) -> Result:
    """Results that were saved before 0.3 do not describe their metrics, which were all built in."""
    if result.metrics:
        return result
    return replace(result, metrics={name: metric.description() for name, metric in catalogue().items()})
