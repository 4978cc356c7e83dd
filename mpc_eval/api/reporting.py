"""The public function ``report``."""

from pathlib import Path
from typing import Any

from mpc_eval import choices
from mpc_eval.api.provenance import recorder
from mpc_eval.api.public import public
from mpc_eval.api.results import Result
from mpc_eval.evaluation.plan import Plan
from mpc_eval.options import COMPARE_OPTIONS, split_keywords
from mpc_eval.reports.html.page import page
from mpc_eval.reports.html.study import study
from mpc_eval.support.errors import InputError, check_choice
from mpc_eval.support.files import PathLike, atomic_write, refuse_overwrite
from mpc_eval.support.names import Names, listed


@public(COMPARE_OPTIONS)
def report(
    *sources: Any,
    output: PathLike = "report.html",
    title: str | None = None,
    figures: PathLike | None = None,
    figure_formats: Names = None,
    **options: Any,
) -> Result:
    """Write a report as one HTML file that works offline.

    Args:
        *sources: One or more systems, in any form that ``score`` takes.
        output: The file to write.
        title: The heading of the page.
        figures: A folder for the plot of differences and the confusion matrices.
        figure_formats: Any of ``svg``, ``pdf`` and ``png``. By default all three are written.
        **options: The options of ``compare``. ``seed`` also selects the sample of conversations.

    Returns:
        The result that the page shows.

    Example:
        >>> result = mpc_eval.report("examples/baseline.jsonl", "examples/planner.jsonl", output="report.html")
        >>> [system.name for system in result.systems]
        ['baseline', 'planner']
    """
    chosen, testing = split_keywords(options)
    formats = [name.lower() for name in listed(figure_formats)]
    for name in formats:
        check_choice("figure format", name, choices.FIGURE_FORMATS)
    if formats and figures is None:
        raise InputError("figure formats need a folder to write to; name one with --figures")
    plan = Plan.of(sources, chosen)
    refuse_overwrite([output], plan.inputs())
    if Path(output).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output}: a report is a web page; end its name with .html")
    recorded = recorder("report", plan.sources, options, references=plan.gold_sources)
    found = study(plan, testing)
    files = {Path(output): page(found, title)}
    if figures is not None:
        from mpc_eval.reports.figures import figure_files  # matplotlib is slow to import

        drawn, notes = figure_files(found.result, Path(figures), formats or choices.FIGURE_FORMATS)
        refuse_overwrite(drawn, plan.inputs())
        files |= drawn
        found.result.warnings += notes
    for path, content in files.items():
        with atomic_write(path) as stream:
            stream.write(content)
    return recorded(Result.of(found.result))
