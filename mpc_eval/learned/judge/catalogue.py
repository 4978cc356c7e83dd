"""The judge's metrics by name. Every command imports this, so it imports no client."""

from collections.abc import Iterator

from mpc_eval.learned.judge.options import JudgeOptions
from mpc_eval.metrics.base import Metric


def metrics(options: JudgeOptions) -> Iterator[Metric]:
    yield from ()
