"""``python -m mpc_eval``."""

from mpc_eval.cli import main

main(prog_name="mpc-eval")
