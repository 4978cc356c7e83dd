"""Output formats by name."""

from collections.abc import Callable

from mpc_eval.analysis.human.results import HumanResult
from mpc_eval.reports.data import as_csv, as_json, as_junit
from mpc_eval.reports.human import render_human
from mpc_eval.reports.latex import latex
from mpc_eval.reports.markdown import markdown
from mpc_eval.reports.terminal import terminal
from mpc_eval.result import Result
from mpc_eval.support.errors import unknown

FORMATS: dict[str, Callable[[Result], str]] = {
    "table": terminal,
    "json": as_json,
    "csv": as_csv,
    "markdown": markdown,
    "latex": latex,
    "junit": as_junit,
}


def render(result: Result | HumanResult, format: str = "table") -> str:
    """A result as ``table``, ``json``, ``csv``, ``markdown`` or ``latex``; a gate's also as ``junit``."""
    if isinstance(result, HumanResult):
        return render_human(result, format)
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    return FORMATS[format](result)
