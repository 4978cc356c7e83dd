"""Does the test over runs keep its level, and what does a single run's test claim in its place?

A run takes each row's ROUGE-L from one of three real Ubuntu systems at random, and adds its seed's own effect to
all rows. Spreads and effects are in standard errors of the difference between two single runs.
"""

import argparse
import sys

import numpy as np

import mpc_eval
from benchmarks import real_outputs
from mpc_eval.metrics.base import Statistics
from mpc_eval.metrics.formula import PLAIN_MEAN
from mpc_eval.stats.jackknife import jackknife
from mpc_eval.stats.paired import Difference
from mpc_eval.stats.partition import Partition
from mpc_eval.stats.runs import over_runs

ROWS = 300
EFFECTS = (0, 3, 6)


def rejections(
    scores: np.ndarray, runs: tuple[int, int], spread: float, trials: int
) -> tuple[np.ndarray, float]:
    """The share rejected at each effect, and the false alarms of one run against one. ``scores`` is [system, row]."""
    random = np.random.default_rng([*runs, int(spread)])
    error = np.sqrt(2 * scores.var(axis=0).mean() / ROWS)
    # All trials are tested at once, as the groups of one partition.
    partition = Partition.of(trials * ROWS, None, np.repeat(np.arange(trials), ROWS), trials)
    rows, differs = random.integers(scores.shape[1], size=trials * ROWS), np.ones(trials * ROWS, bool)

    def run():
        seeds = np.repeat(random.normal(0, spread * error, trials), ROWS)
        drawn = scores[random.integers(len(scores), size=len(rows)), rows] + seeds
        return jackknife(PLAIN_MEAN, Statistics.of_scores(drawn), partition)

    old, new = ([run() for _ in range(count)] for count in runs)
    difference = Difference.between(PLAIN_MEAN, over_runs(old), over_runs(new), differs)
    rejected = [(difference.p(-effect * error) < 0.05).mean() for effect in EFFECTS]
    return np.array(rejected), float(
        (Difference.between(PLAIN_MEAN, old[0], new[0], differs).p() < 0.05).mean()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials, data = parser.parse_args().trials, real_outputs.data_folder()
    systems = [real_outputs.hetermpc(data, name) for name in ("HeterBERT", "HeterBART", "FHeterBART")]
    scores = np.array(
        [mpc_eval.score(rows, metrics="rougeL", per_row=True).per_row["rougeL"] for rows in systems]
    )
    print("| Runs | Spread | False alarms | Power at 3 | Power at 6 | False alarms of single runs |")
    print("|---|--:|--:|--:|--:|--:|")
    worst = 0.0
    for runs in ((2, 2), (3, 3), (5, 5), (2, 5), (3, 1)):
        for spread in (0, 1, 3):
            rejected, single = rejections(scores, runs, spread, trials)
            figures = " | ".join(f"{100 * each:.1f}" for each in (*rejected, single))
            print(f"| {runs[0]} and {runs[1]} | {spread} | {figures} |", flush=True)
            worst = max(worst, rejected[0])
    sys.exit(f"Outside the target of 7%: {worst:.1%}" if worst > 0.07 else 0)


if __name__ == "__main__":
    main()
