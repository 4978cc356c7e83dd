"""Worker processes that each see one device, so that one test can run the same command on CUDA and on the CPU.

accelerate chooses its device once per process. The workers are reused, because importing torch takes seconds.
"""

import json
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import count
from typing import Any, NamedTuple

import pytest

DEVICE = os.environ.get("MPC_EVAL_TEST_DEVICE", "cuda")
"""The device under test. Set the variable to ``cpu`` to check the tests themselves without a GPU."""

only_on_cuda = pytest.mark.skipif(DEVICE != "cuda", reason="has no equivalent on a CPU")


class Outcome(NamedTuple):
    value: Any
    dtypes: set[str]
    """The data types in which linear layers produced their outputs, such as ``torch.bfloat16``."""


class Worker:
    def __init__(self, device):
        self.device = device
        context = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(1, context, initializer=_start, initargs=(device,))

    def close(self):
        self._pool.shutdown()

    def call(self, function, *arguments, **options):
        """Call a function with an empty cache, and check that every network ran on this worker's device."""
        outcome, devices = self._pool.submit(_observe, function, arguments, options).result()
        assert devices <= {self.device}
        return outcome

    def mpc_models(self, *arguments, code=0, **options):
        """Run ``mpc-models``. The outcome's value is what it printed."""
        (found, printed), dtypes = self.call(_mpc_models, list(map(str, arguments)), **options)
        assert found == code, printed
        return Outcome(printed, dtypes)


def read_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def settings(*assignments):
    return [word for assignment in assignments for word in ("--set", assignment)]


def close(value, rel):
    """Equal to the same JSON value, with floats compared to a relative tolerance."""
    if isinstance(value, dict):
        return {key: close(item, rel) for key, item in value.items()}
    if isinstance(value, list):
        return [close(item, rel) for item in value]
    return pytest.approx(value, rel=rel, abs=rel) if isinstance(value, float) else value


def agreement(rows, others, field):
    """The share of rows in which a field is equal."""
    return sum(row[field] == other[field] for row, other in zip(rows, others, strict=True)) / len(rows)


def _start(device):
    os.environ |= {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def _observe(function, arguments, options):
    import torch

    devices, dtypes = set(), set()

    def record(module, _, output):
        if isinstance(module, torch.nn.Linear):
            devices.add(output.device.type)
            dtypes.add(str(output.dtype))

    with tempfile.TemporaryDirectory() as cache, torch.nn.modules.module.register_module_forward_hook(record):
        os.environ["MPC_EVAL_CACHE"] = cache
        return Outcome(function(*arguments, **options), dtypes), devices


def _mpc_models(arguments, interrupt_at=None, megabytes=None):
    """``interrupt_at`` simulates Ctrl-C during that update. ``megabytes`` limits this process's GPU memory."""
    import torch
    from click.testing import CliRunner
    from torch.optim.optimizer import register_optimizer_step_pre_hook

    from reference_models.cli import main

    updates = count(1)

    def interrupt(*_):
        if next(updates) == interrupt_at:
            raise KeyboardInterrupt

    with ExitStack() as stack:
        stack.enter_context(register_optimizer_step_pre_hook(interrupt))
        if megabytes:
            torch.cuda.empty_cache()
            allowed = torch.cuda.memory_reserved() + megabytes * 1e6
            torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
            stack.callback(torch.cuda.set_per_process_memory_fraction, 1.0)
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    return result.exit_code, result.output
