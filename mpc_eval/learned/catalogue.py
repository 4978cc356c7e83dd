"""The learned metrics by name. Every command imports this, so it imports no model library."""

from collections.abc import Iterator

from mpc_eval.metrics.base import Metric


def metrics() -> Iterator[Metric]:
    yield from ()
