"""``human sample``, ``human score`` and ``human correlate``."""

from typing import Any

import click

import mpc_eval
from mpc_eval import choices
from mpc_eval.cli import options as shared
from mpc_eval.options import MeasuringOptions, ReadingOptions, declared
from mpc_eval.support.commands import FILE, Group, together
from mpc_eval.support.errors import printable
from mpc_eval.support.names import counted


@click.group(cls=Group)
def human() -> None:
    """Collect blind human ratings, and score them."""


@human.command()
@shared.files()
@click.option(
    "-n", type=int, default=200, show_default=True, help="The number of rows or conversations to sample."
)
@click.option(
    "-c",
    "--criteria",
    multiple=True,
    metavar="A,B",
    help="What raters assess. The judge's criteria come with their rubrics.  [default: overall, for replies]",
)
@click.option("--scale", metavar="LOW-HIGH", help="Rate on a scale, such as 1-5, instead of win/tie/lose.")
@click.option(
    "--raters", type=int, metavar="N", help="Divide the sample among N raters, with a file for each."
)
@click.option("--overlap", type=int, metavar="N", help="The rows that all of them rate.  [default: a fifth]")
@click.option(
    "--seed", type=int, default=0, show_default=True, help="The random seed of the sample and its order."
)
@click.option(
    "-o",
    "--output",
    type=FILE,
    default="sheet.csv",
    show_default=True,
    metavar="FILE",
    help="A rating page (.html) or a sheet (.csv).",
)
@click.option("--key", type=FILE, metavar="FILE", help="Where to write the key.  [default: NAME.key.json]")
@click.option("--show-reference", is_flag=True, help="Show raters the reference reply.")
@together(shared.named("judge_criteria"), shared.flags(declared(ReadingOptions)), shared.named("common_rows"))
def sample(files: tuple[str, ...], **options: Any) -> None:
    """Write a blind rating page or sheet, and its key.

    Raters choose between the first system's reply and each other system's, or rate each reply on a scale. Whole
    conversations are rated in the same way. Send the page or sheet to the raters, and keep the key.

    \b
      mpc-eval human sample old.jsonl new.jsonl -c fluency,coherence -o rate.html
      mpc-eval human sample a.jsonl b.jsonl --scale 1-5 --raters 3 -o rate.html
    """
    from mpc_eval.cli.output import warn

    written = mpc_eval.human_sample(*shared.systems(files), **shared.typed(options))
    warn(written.warnings)
    paths = ", ".join(map(str, written.paths))
    message = f"Wrote {counted(written.lines, 'item')} to {paths}. Keep {written.key}, and do not send it to raters."
    click.echo(printable(message), err=True)


@human.command()
@click.argument("sheets", nargs=-1, required=True, type=click.Path(readable=False), metavar="RATINGS...")
@click.option("--key", type=FILE, required=True, metavar="FILE", help="The key that `human sample` wrote.")
@click.option(
    "--level",
    type=click.Choice(choices.LEVELS),
    help="The level of measurement for Krippendorff's alpha.  [default: nominal, or interval for a scale]",
)
@together(shared.named("alpha", "encoding"), shared.printing, shared.label)
def score(sheets: tuple[str, ...], **options: Any) -> None:
    """Compare systems by their ratings, and measure agreement.

    RATINGS are files saved from the rating page, filled sheets, or folders of them. Ratings are pooled within
    each item before any test.

    \b
      mpc-eval human score returned/ --key rate.key.json
      mpc-eval human score ann.csv bo.csv cy.csv --key sheet.key.json
    """
    from mpc_eval.cli.output import Output
    from mpc_eval.evaluation.ratings.reading import sheet_paths

    options = shared.typed(options)
    output = Output.taken_from(options, [*sheet_paths(sheets), options["key"]])
    output.show(mpc_eval.human_score(*sheets, **options))


@human.command()
@shared.files()
@click.option("--ratings", multiple=True, metavar="FIELD", help="A field with a rating, or a list of them.")
@click.option(
    "--sheet",
    "sheets",
    multiple=True,
    metavar="FILE",
    help="A ratings file, a filled sheet or a folder. Repeat for several.",
)
@click.option("--key", type=FILE, metavar="FILE", help="The key for those files.")
@together(shared.flags(declared(MeasuringOptions)), shared.printing, shared.label)
def correlate(files: tuple[str, ...], **options: Any) -> None:
    """Correlate each metric with human ratings.

    The score of each reply or conversation is correlated with its mean rating, over all systems together.

    \b
      mpc-eval human correlate rated.jsonl --ratings overall
      mpc-eval human correlate old.jsonl new.jsonl --sheet filled/ --key sheet.key.json
    """
    from mpc_eval.cli.output import Output
    from mpc_eval.evaluation.ratings.reading import sheet_paths

    sources = shared.systems(files)
    rated = [*sheet_paths(options["sheets"]), *filter(None, [options["key"]])]
    options = shared.typed(options)
    output = Output.taken_from(options, [*sources, *rated])
    output.show(mpc_eval.human_correlate(*sources, **options))
