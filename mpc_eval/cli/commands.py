"""``score``, ``compare``, ``show`` and ``metrics``. Each imports its implementation only when it runs."""

from pathlib import Path
from typing import Any

import click

import mpc_eval
from mpc_eval.cli import options as shared
from mpc_eval.options import COMPARE_OPTIONS, SCORE_OPTIONS, Options
from mpc_eval.support.commands import FILE, together, write_text


@click.command()
@shared.files()
@together(shared.flags(SCORE_OPTIONS), shared.printing, shared.for_papers)
@click.option("--per-row", type=FILE, metavar="FILE", help="Write each row's scores (.jsonl or .csv).")
def score(files: tuple[str, ...], **options: Any) -> None:
    """Score systems on every metric that applies to their fields.

    FILE is JSON Lines, JSON, CSV, TSV, Excel, Parquet, or text with one reply on each line. Use - for standard
    input, and NAME=FILE to name a system. The files of a quoted pattern or a folder are shards of one system.

    \b
      mpc-eval score preds.jsonl
      mpc-eval score hyp.txt --references ref.txt --vectors glove
      mpc-eval score preds.jsonl --score my_rating --by speaker --format markdown
    """
    from mpc_eval.cli.output import Output

    sources, options = shared.systems(files), shared.typed(options)
    output = Output.taken_from(options, sources, [options.get("per_row")])
    output.show(mpc_eval.score(*sources, **options))


@click.command()
@shared.files("BASELINE FILE...")
@together(shared.flags(COMPARE_OPTIONS), shared.printing, shared.for_papers)
def compare(files: tuple[str, ...], **options: Any) -> None:
    """Test whether systems differ significantly from the first.

    Rows are paired by id, or by position if they have no ids. Tests are two-sided, and their p-values are
    corrected for multiple comparisons by Holm's method.

    \b
      mpc-eval compare old.jsonl new.jsonl --ttest
      mpc-eval compare base=a.jsonl ours=b.jsonl --permutation --format latex
      mpc-eval compare 'base=a/seed*.jsonl' 'ours=b/seed*.jsonl' --runs
    """
    from mpc_eval.cli.output import Output

    sources, options = shared.systems(files), shared.typed(options)
    output = Output.taken_from(options, sources)
    output.show(mpc_eval.compare(*sources, **options))


@click.command()
@click.argument("file", type=FILE, metavar="RESULT.json")
@together(shared.named("encoding"), shared.printing, shared.for_papers)
def show(file: Path, **options: Any) -> None:
    """Print a saved result again, in any format.

    \b
      mpc-eval compare a.jsonl b.jsonl -o result.json
      mpc-eval show result.json -o table.tex --intervals --p-values --label tab:main
    """
    from mpc_eval.cli.output import Output
    from mpc_eval.evaluation.saved_results import load_any_result

    options = shared.typed(options)
    output = Output.taken_from(options, [file])
    output.show(load_any_result(file, **options))


@click.command()
@shared.named("profile", "plugins", "judge_criteria")
def metrics(**options: Any) -> None:
    """List the metrics, with their definitions and the fields that they need."""
    from mpc_eval.evaluation.metric_selection import Selection
    from mpc_eval.metrics.catalogue import groups
    from mpc_eval.reports.grid import paragraph

    known = Selection.of(Options(**shared.typed(options))).known
    lines: list[str] = []
    for name, metric in known.items():
        kind = "default" if metric.default else "on request"
        if metric.direction < 0 and not metric.neutral:
            kind += ", lower is better"
        lines += paragraph(f"{name} ({kind})", 80)
        lines += paragraph(f"{metric.definition} Needs {metric.needs}.", 80, "  ")
    write_text("\n".join([*lines, "", *paragraph(f"Groups: {' '.join(groups(known))}", 80), ""]))
