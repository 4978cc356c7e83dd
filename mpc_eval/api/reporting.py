"""``report``."""

from pathlib import Path
from typing import Any

from mpc_eval import choices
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
    """Write one HTML file that works offline, and return the result that it shows.

    ``figures`` names a folder for the plot of differences and the confusion matrices, in ``figure_formats``
    (by default SVG, PDF and PNG). ``seed`` also draws the sample of conversations. The other arguments are
    those of ``compare``; one system is enough.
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
    return Result.of(found.result)
