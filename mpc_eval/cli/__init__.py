"""The ``mpc-eval`` command."""

import gc
import os
import sys
import traceback

import click

from mpc_eval.cli.commands import compare, metrics, score, show
from mpc_eval.cli.dry_run import dry_run
from mpc_eval.cli.gate import gate
from mpc_eval.cli.human import human
from mpc_eval.cli.report import report
from mpc_eval.support import launcher
from mpc_eval.support.collector import collecting_seldom
from mpc_eval.support.commands import Group
from mpc_eval.version import __version__


@click.group(
    cls=Group,
    commands=[score, compare, gate, report, show, human, metrics, dry_run],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="mpc-eval")
def main() -> None:
    """Score, compare and gate multi-party conversation generation.

    The exit code is 0 for success, 1 for a failed gate, and 2 for invalid input or usage, or for output that
    cannot be written.
    """


def run() -> None:
    """The console script. Garbage collection during imports and idle BLAS threads would add a third to a short run."""
    launcher.as_command.set(True)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with collecting_seldom():
        try:
            main(prog_name="mpc-eval")
        except Exception:  # an internal error, which must not look like a failed gate
            traceback.print_exc()
            sys.exit(70)
        finally:
            gc.freeze()  # before the usual threshold returns, which would start a collection of everything
