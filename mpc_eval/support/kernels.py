"""The inner loops: compiling them with numba, and sharing their rows among the CPUs."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba
import numpy as np

from mpc_eval.support.arrays import Ints

F = TypeVar("F", bound=Callable[..., Any])

_MAX_THREADS = 8
# Floating-point sums may be reordered, which lets them use vector instructions.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "nsz", "contract"}}


def kernel(function: F) -> F:
    """Compile a function on first use, and keep the machine code for later processes.

    It may use the kernels and constants of its own file only, because numba's cache watches no other.
    """
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no folder for the cache is writable, so every process compiles
        return cast(F, numba.njit(**_OPTIONS)(function))


def usable_cpus() -> int:
    """The number of CPUs that this process may use, which a job scheduler may limit."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(work: Callable[[int, int], None], costs: Ints, least: int) -> None:
    """Call ``work(start, stop)`` on ranges of rows of similar cost. Each thread gets a cost of at least ``least``."""
    threads = min(usable_cpus(), _MAX_THREADS, int(costs.sum()) // least)
    if threads < 2:
        work(0, len(costs))
        return
    running = np.cumsum(costs)
    cuts = [0, *np.searchsorted(running, running[-1] * np.arange(1, threads) / threads).tolist(), len(costs)]
    with ThreadPoolExecutor(threads - 1) as pool:
        others = pool.map(work, cuts[1:-1], cuts[2:])
        work(0, cuts[1])
        list(others)
