"""The judge's options, whose names are those of ``JudgeOptions``."""

import click

from mpc_eval.support.commands import FILE, assignments, together

criteria = click.option("--judge-criteria", type=FILE, metavar="FILE", help="Your own criteria, in TOML.")

judging = together(
    click.option("--judge", metavar="MODEL", help="The LLM for judge_* and win_* metrics."),
    click.option(
        "--judge-url", metavar="URL", help="Its OpenAI-compatible server; without one it runs here."
    ),
    click.option("--judge-key-env", metavar="NAME", help="The environment variable with that server's key."),
    criteria,
    click.option("--judge-brief", is_flag=True, help="Ask for verdicts without reasons."),
    click.option("--judge-turns", type=int, metavar="N", help="Show the judge only the last N turns."),
    click.option("--judge-max-tokens", type=int, metavar="N", help="The longest answer."),
    click.option("--judge-max-missing", type=float, metavar="SHARE", help="Rows that may lack a verdict."),
    click.option("--judge-concurrency", type=int, metavar="N", help="Requests at once."),
    click.option("--judge-rpm", type=float, metavar="N", help="The most requests a minute."),
    click.option("--judge-timeout", type=float, metavar="SECONDS", help="How long to wait for an answer."),
    click.option(
        "--calibrate",
        multiple=True,
        callback=assignments,
        metavar="METRIC=FIELD",
        help="Estimate people's mean from their ratings of some rows, with the metric's help.",
    ),
    click.option(
        "--calibrate-sheet",
        "calibrate_sheets",
        multiple=True,
        type=click.Path(readable=False),
        metavar="FILE",
        help="Take those ratings from filled sheets; FIELD is then their criterion.",
    ),
    click.option("--calibrate-key", type=FILE, metavar="FILE", help="The key of those sheets."),
)
