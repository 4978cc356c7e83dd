"""``gate``."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import mpc_eval
from mpc_eval.cli import options as shared
from mpc_eval.support.commands import FILE, F, assignments, together, write_text


def _limits(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    pairs = assignments(context, option, tuple(item for items in given for item in items.split(",")))
    try:
        return {name: float(limit) for name, limit in pairs.items()}
    except ValueError as error:
        raise click.BadParameter(f"{error}; write it as in bleu1=10.5") from None


def _rule(name: str, text: str) -> Callable[[F], F]:
    return click.option(name, multiple=True, callback=_limits, metavar="METRIC=NUMBER", help=text)


@click.command()
@click.argument("file", type=FILE)
@click.option("--baseline", type=FILE, metavar="FILE", help="Earlier predictions, or a saved JSON result.")
@_rule("--min", "Fail below this score.")
@_rule("--max", "Fail above this score.")
@_rule("--max-drop", "Fail when worse by more points; replaces the default for that metric.")
@click.option("--config", type=FILE, metavar="TOML", help="Rules; by default [tool.mpc-eval], if any.")
@click.option("--junit", type=FILE, metavar="FILE", help="Also write JUnit XML.")
@click.option("--summary", type=FILE, metavar="FILE", help="Also write a Markdown summary.")
@together(shared.alpha, shared.reading, shared.profile(), shared.measuring, shared.printing)
def gate(file: Path, junit: Path | None, summary: Path | None, **options: Any) -> None:
    """Exit 1 if a system regressed or breaks a rule."""
    from mpc_eval.analysis.rules import project_config
    from mpc_eval.cli.output import Output

    options = shared.typed(options)
    options["config"] = options.get("config") or project_config()
    output = Output.taken_from(options, filter(None, (file, options.get("baseline"))), [junit, summary])
    result = mpc_eval.gate(file, **options)
    for path, kind in ((junit, "junit"), (summary, "markdown")):
        if path:
            write_text(mpc_eval.render(result, kind), path)
    output.show(result)
    click.get_current_context().exit(0 if result.passed else 1)
