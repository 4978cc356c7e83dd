"""Seconds for the work that runs a model, at two sizes, through the command line and the API.

    python -m benchmarks.speed.model_grid [--sizes 30 300] [WORD ...]

Each run has an empty cache, but for the last column. Words choose the cases whose names contain them.
"""

import argparse
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import mpc_eval
from benchmarks.real_outputs import data_folder
from benchmarks.speed.timing import MPC_EVAL, Timing, call, run
from benchmarks.speed.workloads import workload
from mpc_eval.metrics.learned.catalogue import LEARNED

TASKS = ("reply", "speaker", "addressee", "select", "act")
LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MPC_MODELS = (sys.executable, "-m", "reference_models")


@contextmanager
def empty_cache() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, MPC_EVAL_CACHE=folder):
        yield Path(folder)


def show(name: str, cells: list[str], first: Timing, again: Timing) -> None:
    print(f"| {name} | {' | '.join(cells)} | {first.megabytes:,.0f} | {again.seconds:.1f} |", flush=True)


def learned(metric: str, sizes: list[int]) -> None:
    """The API's time is without importing libraries, but with loading the model."""
    files, cells = [workload("full", size) for size in (1, *sizes)], []
    with empty_cache():
        mpc_eval.score(files[0], metrics=metric)
    for file in files[1:]:
        with empty_cache():
            seconds = call(partial(mpc_eval.score, file, metrics=metric))
        with empty_cache():
            first, again = (run(MPC_EVAL, "score", file, "-m", metric) for _ in range(2))
        cells.append(f"{first.seconds:.1f} / {seconds:.2f}")
    show(metric, cells, first, again)


def bench(task: str, sizes: list[int]) -> None:
    """With the task's floors and its leaderboard, on a third of the rows. It has no Python API."""
    cells = []
    with empty_cache() as folder:
        corpus = folder / "stac.jsonl"
        run(*MPC_MODELS, "prepare", "stac", data_folder() / "stac", "-o", corpus)
        for size in sizes:
            options = ("--corpus", corpus, "--tasks", task, "--examples", size // 3, "-o", folder / str(size))
            command = partial(run, *MPC_MODELS, "bench", LANGUAGE_MODEL, *options)
            first = command()
            cells.append(f"{first.seconds:.1f} / -")
        show(f"`bench`, {task} (1/3 of the rows)", cells, first, command())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--sizes", type=int, nargs="+", default=[30, 300])
    given = parser.parse_args()
    warnings.simplefilter("ignore", mpc_eval.EvaluationWarning)
    cases = {metric: partial(learned, metric) for metric in LEARNED}
    cases |= {f"bench {task}": partial(bench, task) for task in TASKS}
    print(f"| Case | {' | '.join(f'{size:,} rows' for size in given.sizes)} | MB | Again |")
    print("|---|" + "--:|" * (len(given.sizes) + 2))
    for name, case in cases.items():
        if not given.words or any(word in name for word in given.words):
            case(given.sizes)


if __name__ == "__main__":
    main()
