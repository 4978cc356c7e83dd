"""The command ``dry-run``."""

from typing import Any

import click

from mpc_eval.cli import options as shared
from mpc_eval.options import SCORE_OPTIONS
from mpc_eval.support.commands import together, write_text


@click.command("dry-run")
@shared.files()
@click.option(
    "--prompts", type=click.IntRange(0), default=0, metavar="N", help="Print N prompts of each metric."
)
@together(shared.flags(SCORE_OPTIONS), shared.named("common_rows"))
def dry_run(files: tuple[str, ...], prompts: int, **options: Any) -> None:
    """Count a judge's requests and tokens without sending anything.

    \b
      mpc-eval dry-run a.jsonl b.jsonl -m win_overall --judge NAME --judge-url URL
      mpc-eval dry-run a.jsonl -m judge_coherence --prompts 1
    """
    from mpc_eval.api.dry_run import judge_dry_run

    found = judge_dry_run(*shared.systems(files), **shared.typed(options))
    lines = []
    for metric, own in found.prompts.items():
        for number, prompt in enumerate(own[:prompts], 1):
            lines += [f"--- {metric}, prompt {number:,} of {len(own):,} ---", prompt, ""]
    lines += [
        f"Requests: {found.requests:,}, of which {found.cached:,} are in the cache",
        f"To send: {found.requests - found.cached:,}, and up to two more for each unreadable answer",
        f"Tokens: about {found.input_tokens:,} in, and at most {found.output_tokens:,} out",
    ]
    write_text("\n".join(lines) + "\n")
