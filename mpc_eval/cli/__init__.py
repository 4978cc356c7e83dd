"""The ``mpc-eval`` command."""

import click

from mpc_eval import __version__
from mpc_eval.cli.base import Group
from mpc_eval.cli.commands import compare, gate, metrics, score


@click.group(
    cls=Group,
    commands=[score, compare, gate, metrics],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="mpc-eval")
def main() -> None:
    """Score, compare and gate multi-party conversation generation.

    Exit 0 is success, 1 a failed gate, and 2 bad input or usage.
    """
