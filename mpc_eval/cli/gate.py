"""The command ``gate``."""

from pathlib import Path
from typing import Any

import click

import mpc_eval
from mpc_eval.cli import options as shared
from mpc_eval.options import GATE_OPTIONS
from mpc_eval.support.commands import FILE, together, write_text


@click.command()
@click.argument("file", type=FILE)
@click.option(
    "--baseline",
    type=FILE,
    multiple=True,
    metavar="FILE",
    help="Earlier predictions, or a saved JSON result. Repeat for several runs.",
)
@click.option(
    "--config",
    type=FILE,
    metavar="TOML",
    help="A file of options. Default: [tool.mpc-eval] in pyproject.toml.",
)
@click.option("--junit", type=FILE, metavar="FILE", help="Also write JUnit XML.")
@click.option("--summary", type=FILE, metavar="FILE", help="Also add a Markdown summary to this file.")
@together(shared.flags(GATE_OPTIONS), shared.printing)
def gate(file: Path, **options: Any) -> None:
    """Exit with 1 if a system regressed or violates a rule.

    The gate fails if a metric is significantly worse than in the baseline, if the replies become empty, leak
    reasoning or collapse to a few texts, or if a member of a group falls silent. An equally good system fails
    with a probability of at most --alpha.

    \b
      mpc-eval gate new.jsonl --baseline old.jsonl
      mpc-eval gate new.jsonl --baseline old.jsonl --by speaker --within rougeL=5%
      mpc-eval gate new.jsonl --min bleu1=10 --max ppl=40
    """
    from mpc_eval.cli.output import Output
    from mpc_eval.gating.config import PRINTING, project_config, read_config
    from mpc_eval.support.files import append_text
    from mpc_eval.support.names import paths_listed

    options = shared.typed(options)
    options["config"] = options.get("config") or project_config()
    settings = (read_config(options["config"]) if options["config"] else {}) | options
    junit, summary = settings.get("junit"), settings.get("summary")
    output = Output.taken_from(
        settings, [file, *paths_listed(settings.get("baseline", ()))], [junit, summary]
    )
    result = mpc_eval.gate(file, **{name: value for name, value in options.items() if name not in PRINTING})
    if junit:
        write_text(mpc_eval.render(result, "junit"), junit)
    if str(summary) == "-":
        write_text(mpc_eval.render(result, "markdown"))
    elif summary:
        append_text(summary, mpc_eval.render(result, "markdown"))
    output.show(result)
    click.get_current_context().exit(0 if result.passed else 1)
