"""Timing a process or a call, in this checkout or in another one."""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar
from unittest.mock import patch

T = TypeVar("T")

# A child's peak memory starts from its parent's, so a small process in between does the measuring.
_MEASURE = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
megabytes = usage.ru_maxrss / (1024 ** 2 if sys.platform == "darwin" else 1024)
print("\\n", time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes)
sys.exit(os.waitstatus_to_exitcode(status))
"""
_SERVE_CALLS = """
import os, pickle, pkgutil, sys, time, warnings
warnings.simplefilter("ignore")
answers, sys.stdout = sys.stdout, sys.stderr
while sys.stdin.buffer.peek():
    name, arguments, keywords, environment = pickle.load(sys.stdin.buffer)
    os.environ.clear()
    os.environ.update(environment)
    function, start, cpu = pkgutil.resolve_name(name), time.perf_counter(), time.process_time()
    function(*arguments, **keywords)
    print(time.perf_counter() - start, time.process_time() - cpu, file=answers, flush=True)
"""


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float = 0
    last_line: str = ""


def run(*command: object, repeats: int = 1, folder: Path | None = None) -> Timing:
    """The fastest of some runs of a process."""
    found = []
    for _ in range(repeats):
        with tempfile.TemporaryFile("w+") as out:
            arguments = [sys.executable, "-c", _MEASURE, *map(str, command)]
            done = subprocess.run(arguments, stdout=out, stderr=subprocess.PIPE, text=True, cwd=folder)
            if done.returncode:
                sys.exit(f"{command} failed:\n{done.stderr}")
            out.seek(0)
            *printed, measured = filter(str.strip, ["-", *out])
        found.append(Timing(*map(float, measured.split()), printed[-1]))
    return min(found)


def timed(work: Callable[[], T]) -> tuple[T, float]:
    """The result of a call in this process, and its seconds."""
    start = time.perf_counter()
    return work(), time.perf_counter() - start


@contextmanager
def empty_cache() -> Iterator[Path]:
    """So that no answer of a model is reused."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, MPC_EVAL_CACHE=folder):
        yield Path(folder)


class Checkout:
    """A copy of the source tree, such as an earlier release. It runs with this environment's libraries."""

    def __init__(self, folder: Path = Path(__file__).parents[2]) -> None:
        self.folder = folder

    def command(self, package: str, *arguments: object, repeats: int = 1) -> Timing:
        return run(sys.executable, "-m", package, *arguments, repeats=repeats, folder=self.folder)

    def call(self, function: str, *arguments: object, **keywords: object) -> Timing:
        """Call ``package:function`` in a process that stays alive, so that only the first call imports."""
        pickle.dump((function, arguments, keywords, dict(os.environ)), self._process.stdin)
        self._process.stdin.flush()
        answer = self._process.stdout.readline() or sys.exit(f"{function} failed in {self.folder}")
        return Timing(*map(float, answer.split()))

    @cached_property
    def _process(self) -> subprocess.Popen:
        command = [sys.executable, "-c", _SERVE_CALLS]
        return subprocess.Popen(command, cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def print_header(*titles: str) -> None:
    """Start a Markdown table whose columns after the first are numbers."""
    print_row(*titles)
    print("|---|" + "--:|" * (len(titles) - 1))


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
