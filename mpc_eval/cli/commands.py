"""``score``, ``compare``, ``gate`` and ``metrics``. Each imports its work only when it runs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import mpc_eval
from mpc_eval.cli import options as shared


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(readable=False), metavar="FILE...")
@shared.together(shared.reading, shared.profile("all"), shared.measuring, shared.slicing, shared.printing)
@click.option("--per-row", type=shared.FILE, metavar="FILE", help="Write each row's scores (.jsonl or .csv).")
def score(files: tuple[str, ...], format: str | None, output: Path | None, **options: Any) -> None:
    """Score systems on every metric that their fields allow.

    FILE is JSON Lines, JSON, CSV, TSV, Parquet or one reply a line; - is standard input. NAME=FILE names a
    system, and a quoted pattern or a folder joins its shards.

    \b
      mpc-eval score preds.jsonl
      mpc-eval score hyp.txt --references ref.txt --vectors glove
      mpc-eval score preds.jsonl --by speaker --format markdown
    """
    from mpc_eval.cli.output import output_format, protect_inputs, show

    sources = shared.systems(files)
    protect_inputs([output, options["per_row"]], sources, options)
    format = output_format(format, output)
    show(mpc_eval.score(*sources, **options), format, output)


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(readable=False), metavar="BASELINE FILE...")
@shared.together(
    shared.testing, shared.reading, shared.profile(), shared.measuring, shared.slicing, shared.printing
)
def compare(files: tuple[str, ...], format: str | None, output: Path | None, **options: Any) -> None:
    """Test whether systems really differ from the first.

    Rows pair by id, or by position without ids. Tests are two-sided, with Holm's correction over the table.

    \b
      mpc-eval compare old.jsonl new.jsonl --ttest
      mpc-eval compare base=a.jsonl ours=b.jsonl --permutation --format latex
    """
    from mpc_eval.cli.output import output_format, protect_inputs, show

    sources, tests = shared.systems(files), shared.take_tests(options)
    protect_inputs([output], sources, options)
    format = output_format(format, output)
    show(mpc_eval.compare(*sources, tests=tests, **options), format, output)


def _limits(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    pairs = shared.assignments(context, option, tuple(item for items in given for item in items.split(",")))
    try:
        return {name: float(limit) for name, limit in pairs.items()}
    except ValueError as error:
        raise click.BadParameter(f"{error}; write it as in bleu1=10.5") from None


def _rule(name: str, text: str) -> Callable[[shared.F], shared.F]:
    return click.option(name, multiple=True, callback=_limits, metavar="METRIC=NUMBER", help=text)


@click.command()
@click.argument("file", type=shared.FILE)
@click.option(
    "--baseline", type=shared.FILE, metavar="FILE", help="Earlier predictions, or a saved JSON result."
)
@_rule("--min", "Fail below this score.")
@_rule("--max", "Fail above this score.")
@_rule("--max-drop", "Fail when worse by more points; replaces the default for that metric.")
@click.option("--config", type=shared.FILE, metavar="TOML", help="Rules; by default [tool.mpc-eval], if any.")
@click.option("--junit", type=shared.FILE, metavar="FILE", help="Also write JUnit XML.")
@click.option("--summary", type=shared.FILE, metavar="FILE", help="Also write a Markdown summary.")
@shared.together(shared.alpha, shared.reading, shared.profile(), shared.measuring, shared.printing)
def gate(
    file: Path,
    format: str | None,
    output: Path | None,
    junit: Path | None,
    summary: Path | None,
    **options: Any,
) -> None:
    """Exit 1 if a system regressed or breaks a rule.

    Against a baseline it fails when a metric is significantly worse, when one is over 10% worse and the test
    set is too small to tell, or when empty replies rose markedly.

    \b
      mpc-eval gate new.jsonl --baseline old.jsonl
      mpc-eval gate new.jsonl --min bleu1=10 --max ppl=40
    """
    from mpc_eval.analysis.rules import project_config
    from mpc_eval.cli.output import output_format, protect_inputs, show, write

    options["config"] = options["config"] or project_config()
    protect_inputs([output, junit, summary], filter(None, (file, options["baseline"])), options)
    format = output_format(format, output)
    result = mpc_eval.gate(file, **options)
    for path, kind in ((junit, "junit"), (summary, "markdown")):
        if path:
            write(mpc_eval.render(result, kind), path)
    show(result, format, output)
    click.get_current_context().exit(0 if result.passed else 1)


@click.command()
@shared.profile()
def metrics(profile: str) -> None:
    """List the metrics, with their definitions and the fields that they need."""
    from mpc_eval.metrics.catalogue import GROUPS, catalogue
    from mpc_eval.metrics.profiles import PROFILES
    from mpc_eval.reports.grid import paragraph

    lines = []
    for name, metric in catalogue(PROFILES[profile]).items():
        notes = ["default" if metric.default else "on request", *["lower is better"] * (metric.direction < 0)]
        lines += [
            f"{name} ({', '.join(notes)})",
            *paragraph(f"{metric.definition} Needs {metric.needs}.", 80, "  "),
        ]
    click.echo("\n".join([*lines, "", f"Groups: default all {' '.join(GROUPS)}"]))
