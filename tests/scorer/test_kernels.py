"""The cache of machine code, and the t distribution that runs on it."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from mpc_eval.stats.student import critical_t, two_sided_p
from tests.scorer.support import EXAMPLES, saved

SCRIPT = """
import math, sys
import numpy as np
from mpc_eval.support.kernels import kernel

@kernel
def total(table, start) -> int:
    for row in range(table.shape[0]):
        for value in table[row]:
            start += value * 2
    return start

print(total(np.arange(12, dtype=np.int32).reshape(3, 4)[:, ::2], -1), "numba" in sys.modules)
"""
FREEDOM = np.r_[1, 1.5, 2, 3, np.geomspace(4, 1e7, 30)][:, None]


@pytest.fixture
def run(tmp_path):
    """What a script prints: its sum, and whether it compiled."""
    homes = dict.fromkeys(["XDG_CACHE_HOME", "HOME"], str(tmp_path / "home"))
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPYCACHEPREFIX"} | homes
    environment["NUMBA_DISABLE_JIT"] = "1"  # which must change nothing

    def run(script=SCRIPT):
        command = [sys.executable, saved(tmp_path, "script.py", script)]
        return subprocess.run(
            command, capture_output=True, check=True, text=True, env=environment
        ).stdout.split()

    return run


def test_a_kernel_is_compiled_again_only_when_its_source_or_its_file_changes(run, tmp_path):
    assert [run(), run()] == [["59", "True"], ["59", "False"]]
    tripled = SCRIPT.replace("* 2", "* 3")
    assert run(tripled) == ["89", "True"]
    [kept] = (tmp_path / "__pycache__").iterdir()
    kept.write_bytes(kept.read_bytes()[:-100])
    assert [run(tripled), run(tripled)] == [["89", "True"], ["89", "False"]]


def test_a_read_only_install_keeps_its_kernels_in_the_users_cache_or_not_at_all(run, tmp_path):
    for blocked in ("__pycache__", "home"):
        (tmp_path / blocked).touch()
    assert run() == ["59", "True"]
    (tmp_path / "home").unlink()
    assert [run(), run()] == [["59", "True"], ["59", "False"]]


def test_code_that_needs_numba_at_run_time_still_runs_and_is_not_kept(run, tmp_path):
    assert run(SCRIPT.replace("value * 2", "np.full(2, value).sum()")) == ["59", "True"]
    assert not (tmp_path / "__pycache__").exists()


def test_no_kernel_of_ours_needs_numba_twice(tmp_path):
    vectors = saved(tmp_path, "vectors.txt", "the 1 0\nyou 0 1\n")
    script = f"""
import sys, mpc_eval
from pathlib import Path
files = sorted(Path({str(EXAMPLES)!r}).glob("*.jsonl"))
for profile in ("standard", "discourse"):
    options = dict(metrics="all", by="act", vectors={str(vectors)!r}, profile=profile, resamples=99)
    mpc_eval.compare(*files, tests="ttest,bootstrap,permutation", **options)
print("numba" in sys.modules)
"""
    runs = [subprocess.run([sys.executable, "-c", script], capture_output=True, check=True) for _ in range(2)]
    assert runs[1].stdout.strip() == b"False"


def test_p_values_are_scipys():
    t = np.r_[np.linspace(-6, 6, 121), 1e-3, 10, 20, 35, 1e3, 1e30, np.inf]
    assert two_sided_p(FREEDOM, t) == pytest.approx(2 * stats.t.sf(abs(t), FREEDOM), rel=1e-8, abs=1e-300)


def test_critical_values_are_scipys():
    p = np.array([0.999, 0.9, 0.4, 0.05, 0.01, 1e-3, 1e-6, 1e-12, 1e-40])
    assert critical_t(FREEDOM, p) == pytest.approx(stats.t.isf(p / 2, FREEDOM), rel=1e-9)


def test_what_is_undefined_is_nan():
    assert np.isnan(
        [two_sided_p(0, 1), two_sided_p(5, np.nan), critical_t(-1, 0.05), critical_t(np.nan, 0.05)]
    ).all()
    assert critical_t(5, [0, 1]).tolist() == [np.inf, 0]
