"""CPU time to score replies with reasoning, as a multiple of the time for clean replies."""

import argparse
import time

import mpc_eval
from benchmarks.speed import workloads
from benchmarks.speed.scorer import LEXICAL


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    rows = parser.parse_args().rows
    seconds: dict[str, list[float]] = {"tv": [], "thinking": []}
    for _ in range(3):
        for kind, times in seconds.items():
            path = workloads.workload(kind, rows)
            start = time.process_time()
            mpc_eval.score(path, metrics=LEXICAL)
            times.append(time.process_time() - start)
    clean, reasoning = map(min, seconds.values())
    print(f"clean {clean:.2f} s, with reasoning {reasoning:.2f} s: {reasoning / clean:.1f}x (target: 3x)")


if __name__ == "__main__":
    main()
