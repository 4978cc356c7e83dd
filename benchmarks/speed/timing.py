"""Timing a process, a peer, and a warm call of the Python API."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed import workloads

MPC_EVAL = str(Path(sys.executable).with_name("mpc-eval"))
# A child's peak memory starts from its parent's, so a small process in between does the measuring.
_MEASURE = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print("\\n", time.perf_counter() - start, usage.ru_maxrss / (1024 ** 2 if sys.platform == "darwin" else 1024))
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    last_line: str


def run(*command: object, repeats: int = 1) -> Timing:
    """The fastest of some runs."""
    found = []
    for _ in range(repeats):
        with tempfile.TemporaryFile("w+") as out:
            arguments = [sys.executable, "-c", _MEASURE, *map(str, command)]
            done = subprocess.run(arguments, stdout=out, stderr=subprocess.PIPE, text=True)
            if done.returncode:
                sys.exit(f"{command} failed:\n{done.stderr}")
            out.seek(0)
            *printed, measured = filter(str.strip, ["-", *out])
        found.append(Timing(*map(float, measured.split()), printed[-1]))
    return min(found)


def name_vectors_for_peers() -> None:
    os.environ["PEER_VECTORS"] = str(workloads.vectors().with_suffix(".npz"))


def peer(
    name: str, rows: int, *paths: Path, sample: int | None = None, repeats: int = 1
) -> tuple[Timing, float]:
    """The whole process, and its seconds without start-up. With ``sample``, time per row is scaled up to all."""
    name_vectors_for_peers()
    timed = min(rows, sample or rows)
    whole = run(sys.executable, "-m", "benchmarks.speed.peers", name, timed, *paths, repeats=repeats)
    work, scale = float(whole.last_line), rows / timed
    return whole._replace(seconds=whole.seconds + work * (scale - 1)), work * scale


def call(function: object, repeats: int = 1) -> float:
    """The fastest of some calls in this process."""
    found = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        found.append(time.perf_counter() - start)
    return min(found)
