"""The ``report`` command."""

from pathlib import Path
from typing import Any

import click

import mpc_eval
from mpc_eval.cli import options as shared
from mpc_eval.options import COMPARE_OPTIONS
from mpc_eval.support.commands import FILE
from mpc_eval.support.errors import printable


@click.command()
@shared.files()
@click.option(
    "-o",
    "--output",
    help="The HTML file to write.",
    type=FILE,
    default="report.html",
    show_default=True,
    metavar="FILE",
)
@click.option("--title", metavar="TEXT", help="The heading of the page.")
@click.option(
    "--figures", type=FILE, metavar="FOLDER", help="Also write the plots to this folder, for use in papers."
)
@click.option(
    "--figure-format",
    "figure_formats",
    multiple=True,
    metavar="A,B",
    help="The formats of the plots.  [default: svg,pdf,png]",
)
@shared.flags(COMPARE_OPTIONS)
def report(files: tuple[str, ...], output: Path, **options: Any) -> None:
    """Write an HTML page of scores, plots and conversations.

    The page is one file that works offline. Click a number in it to open the conversations behind it. For whole
    conversations, it starts with the speakers, who answers whom, and the conversations that have the most flags.

    Each system is tested against the first, as in compare. Without --by, single replies are sliced by party size,
    context length, reference length, reply distance, act and speaker. If the report is too large for all
    conversations, --seed also selects the sample.

    \b
      mpc-eval report old.jsonl new.jsonl -o report.html
      mpc-eval report a.jsonl b.jsonl -m default,diagnostics --figures figures
    """
    from mpc_eval.cli.output import warn

    warn(mpc_eval.report(*shared.systems(files), output=output, **shared.typed(options)).warnings)
    click.echo(f"Wrote {printable(str(output))}", err=True)
