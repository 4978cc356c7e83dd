"""``human sample``, ``human score`` and ``human correlate``."""

from typing import Any

import click

import mpc_eval
from mpc_eval import choices
from mpc_eval.cli import options as shared
from mpc_eval.options import MeasuringOptions, ReadingOptions, declared
from mpc_eval.support.commands import FILE, Group, together
from mpc_eval.support.errors import printable


@click.group(cls=Group)
def human() -> None:
    """Draw blind rating sheets, and score the filled ones."""


@human.command()
@shared.files()
@click.option("-n", type=int, default=200, show_default=True, help="Rows to sample.")
@click.option("-c", "--criteria", multiple=True, metavar="A,B", help="What raters judge.  [default: overall]")
@click.option("--scale", metavar="LOW-HIGH", help="Rate each reply, as in 1-5, in place of win/tie/lose.")
@click.option("--seed", type=int, default=0, show_default=True, help="For the sample and the shuffling.")
@click.option("-o", "--output", type=FILE, default="sheet.csv", show_default=True, metavar="FILE")
@click.option("--key", type=FILE, metavar="FILE", help="[default: NAME.key.json beside the sheet]")
@click.option("--show-reference", is_flag=True, help="Let raters see the gold reply.")
@together(shared.flags(declared(ReadingOptions)), shared.named("common_rows"))
def sample(files: tuple[str, ...], **options: Any) -> None:
    """Write a blind, shuffled sheet for raters, and its key.

    Raters choose between the first system's reply and each other system's, or rate each reply on a scale. Give
    each rater a copy of the sheet, and keep the key.

    \b
      mpc-eval human sample old.jsonl new.jsonl -n 200 -c fluency,coherence
      mpc-eval human sample a.jsonl b.jsonl c.jsonl --scale 1-5 -o scale.csv
    """
    from mpc_eval.cli.output import warn

    sheet = mpc_eval.human_sample(*shared.systems(files), **shared.typed(options))
    warn(sheet.warnings)
    message = f"Wrote {sheet.lines:,} lines to {sheet.path}. Keep {sheet.key} from the raters."
    click.echo(printable(message), err=True)


@human.command()
@click.argument("sheets", nargs=-1, required=True, type=click.Path(readable=False), metavar="SHEET...")
@click.option("--key", type=FILE, required=True, metavar="FILE", help="The key that sample wrote.")
@click.option(
    "--level",
    type=click.Choice(choices.LEVELS),
    help="Of Krippendorff's alpha; by default nominal, or interval for a scale.",
)
@together(shared.named("alpha", "encoding"), shared.printing, shared.label)
def score(sheets: tuple[str, ...], **options: Any) -> None:
    """Test systems on filled sheets, and measure agreement.

    Each SHEET is one rater's CSV file, or a folder of them. Raters are pooled within each item before any test.

    \b
      mpc-eval human score ann.csv bo.csv cy.csv --key sheet.key.json
    """
    from mpc_eval.cli.output import Output
    from mpc_eval.evaluation.ratings.sheets import sheet_paths

    options = shared.typed(options)
    output = Output.taken_from(options, [*sheet_paths(sheets), options["key"]])
    output.show(mpc_eval.human_score(*sheets, **options))


@human.command()
@shared.files()
@click.option("--ratings", multiple=True, metavar="FIELD", help="A field with a rating, or a list of them.")
@click.option(
    "--sheet", "sheets", multiple=True, metavar="FILE", help="A filled sheet, or a folder; repeatable."
)
@click.option("--key", type=FILE, metavar="FILE", help="The key of those sheets.")
@together(shared.flags(declared(MeasuringOptions)), shared.printing, shared.label)
def correlate(files: tuple[str, ...], **options: Any) -> None:
    """Measure how well each metric follows people's ratings.

    It correlates each reply's score with its mean rating, over all systems together.

    \b
      mpc-eval human correlate rated.jsonl --ratings overall
      mpc-eval human correlate old.jsonl new.jsonl --sheet filled/ --key sheet.key.json
    """
    from mpc_eval.cli.output import Output
    from mpc_eval.evaluation.ratings.sheets import sheet_paths

    sources = shared.systems(files)
    rated = [*sheet_paths(options["sheets"]), *filter(None, [options["key"]])]
    options = shared.typed(options)
    output = Output.taken_from(options, [*sources, *rated])
    output.show(mpc_eval.human_correlate(*sources, **options))
