"""Sharing a kernel's rows among the cores."""

import os
from collections.abc import Callable

import numpy as np

from mpc_eval.arrays import Ints

_MAX_THREADS = 8


def in_threads(work: Callable[[int, int], None], costs: Ints, least: int) -> None:
    """Call ``work(start, stop)`` on runs of rows of like cost. A cost below ``least`` does not pay for a thread."""
    threads = min(os.cpu_count() or 1, _MAX_THREADS, int(costs.sum()) // least)
    if threads < 2:
        return work(0, len(costs))
    from concurrent.futures import ThreadPoolExecutor

    running = np.cumsum(costs)
    cuts = [0, *np.searchsorted(running, running[-1] * np.arange(1, threads) / threads).tolist(), len(costs)]
    with ThreadPoolExecutor(threads - 1) as pool:
        others = pool.map(work, cuts[1:-1], cuts[2:])
        work(0, cuts[1])
        list(others)
    return None
