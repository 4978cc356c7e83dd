"""What does the search for overlapping contexts add to the time of scoring?

python -m benchmarks.speed.grouping [--rows N]

Each file is scored with and without ``--unit row``, which turns the search off. In the speed grid, only the chats
have contexts and no dialogue ids. The TV scenes are the worst case: every context is decoded, and most rows link.
"""

import argparse
import json
import warnings
from itertools import cycle, islice
from pathlib import Path
from time import process_time

import mpc_eval
from benchmarks.experiments.learned_data import record, tv
from benchmarks.real_outputs import data_folder
from benchmarks.speed.workloads import folder, workload
from mpc_eval.support.files import atomic_write


def scenes(size: int) -> Path:
    """Consecutive turns, each with the ten before it as its context."""
    path = folder() / f"scenes-{size}.jsonl"
    if not path.exists():
        rows = (
            record(chat[max(0, i - 10) :], min(i, 10))
            for chat in tv(data_folder())
            for i in range(1, len(chat))
        )
        with atomic_write(path) as stream:
            for row in islice(cycle(rows), size):
                row = {
                    "context": row["context"],
                    "reference": row["prediction"],
                    "prediction": row["context"][0]["text"],
                }
                stream.write(json.dumps(row).encode() + b"\n")
    return path


def seconds(path: Path, unit: str) -> float:
    start = process_time()
    mpc_eval.score(path, metrics="bleu1,bleu2,rouge", unit=unit)
    return process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=16_000)
    most = parser.parse_args().rows
    warnings.simplefilter("ignore", mpc_eval.EvaluationWarning)
    print("| File | Rows | CPU seconds without the search | Ratio with it |\n|---|--:|--:|--:|")
    for size, repeats in ((100, 40), (most // 4, 7), (most, 5)):
        for name, path in (("Chats", workload("chats", size)), ("TV scenes", scenes(size))):
            times = [(seconds(path, "row"), seconds(path, "dialogue")) for _ in range(repeats)]
            without, with_search = map(min, zip(*times, strict=True))
            print(f"| {name} | {size:,} | {without:.4f} | {with_search / without:.2f} |", flush=True)


if __name__ == "__main__":
    main()
