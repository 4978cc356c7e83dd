"""The judge's options, whose names are those of ``JudgeOptions``."""

import click

from mpc_eval.support.commands import assignments, together

judging = together(
    click.option("--judge", metavar="MODEL", help="The LLM for judge_* and win_* metrics."),
    click.option(
        "--judge-url", metavar="URL", help="Its OpenAI-compatible server; without one it runs here."
    ),
    click.option(
        "--calibrate",
        multiple=True,
        callback=assignments,
        metavar="METRIC=FIELD",
        help="Estimate people's mean from their ratings of some rows, with the metric's help.",
    ),
)

COMMANDS: list[click.Command] = []
"""Further commands for ``mpc-eval``."""
