"""``report``."""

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
@click.option("-o", "--output", type=FILE, default="report.html", show_default=True, metavar="FILE")
@click.option("--title", metavar="TEXT", help="The page's heading.")
@click.option("--figures", type=FILE, metavar="FOLDER", help="Also write the plots there, for papers.")
@click.option(
    "--figure-format", "figure_formats", multiple=True, metavar="A,B", help="[default: svg,pdf,png]"
)
@shared.flags(COMPARE_OPTIONS)
def report(files: tuple[str, ...], output: Path, **options: Any) -> None:
    """Write an HTML page of scores, plots and conversations.

    It is one file, and works offline; each figure opens the conversations behind it. Systems are tested
    against the first, as by compare. Without --by it slices by party size, lengths, reply distance, act and
    speaker, where the rows allow. --seed also draws the sample of conversations in a large report.

    \b
      mpc-eval report old.jsonl new.jsonl -o report.html
      mpc-eval report a.jsonl b.jsonl -m default,diagnostics --figures figures
    """
    from mpc_eval.cli.output import warn

    warn(mpc_eval.report(*shared.systems(files), output=output, **shared.typed(options)).warnings)
    click.echo(f"Wrote {printable(str(output))}", err=True)
