"""Compiled kernels, wherever they are installed."""

import os
import subprocess
import sys

import numpy as np
import pytest

from mpc_eval.support import kernels
from tests.helpers.scorer import saved

SCRIPT = """
import numpy as np
from mpc_eval.support.kernels import kernel

@kernel
def double(values):
    for index in range(len(values)):
        values[index] *= 2

table = np.arange(6)
double(table[::2])
print(table.sum())
"""


def started(tmp_path):
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    environment["HOME"] = str(tmp_path / "home")
    command = [sys.executable, tmp_path / "script.py"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)


def test_first_runs_at_once_agree_and_write_to_a_strided_array(tmp_path):
    saved(tmp_path, "script.py", SCRIPT)
    assert [process.communicate()[0] for process in [started(tmp_path) for _ in range(3)]] == ["21\n"] * 3
    assert list(tmp_path.glob("__pycache__/*.nbi"))


def test_a_read_only_install_without_a_home_folder_works(tmp_path):
    saved(tmp_path, "script.py", SCRIPT)
    for blocked in ("__pycache__", "home"):
        (tmp_path / blocked).touch()
    assert started(tmp_path).communicate()[0] == "21\n"


@pytest.mark.parametrize("cpus", [1, 3])
def test_threads_follow_the_cpus_that_the_process_may_use(monkeypatch, cpus):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cpus)), raising=False)
    shares = []
    kernels.in_threads(lambda start, stop: shares.append(stop - start), np.ones(90, np.int64), least=1)
    assert (len(shares), sum(shares)) == (cpus, 90)
