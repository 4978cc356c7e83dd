"""``python -m mpc_eval``."""

from mpc_eval.cli import run

run()
