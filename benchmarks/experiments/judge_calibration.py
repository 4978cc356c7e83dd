"""Coverage and width of calibrated means, on DailyDialog-Zhao. Needs $MPC_EVAL_DATA; takes about half a minute.

python -m benchmarks.experiments.judge_calibration [DRAWS]
"""

import sys

import numpy as np

from benchmarks.experiments.judge_model import rated_replies
from benchmarks.real_outputs import data_folder
from mpc_eval.evaluation.calibrated_metrics import CALIBRATED
from mpc_eval.metrics.base import Statistics
from mpc_eval.metrics.formula import PLAIN_MEAN, Formula
from mpc_eval.stats import ppi
from mpc_eval.stats.intervals import estimates
from mpc_eval.stats.jackknife import jackknife
from mpc_eval.stats.partition import Partition
from mpc_eval.support.arrays import Floats

JUDGES = {
    "gpt-4o": "judge_openai",
    "gemini-2.5-flash": "judge_google",
    "claude-haiku-4-5": "judge_anthropic",
    "pure noise": None,
}


def interval(formula: Formula, statistics: Statistics, partition: Partition) -> list[float | None]:
    [found] = estimates(formula, jackknife(formula, statistics, partition), "unit")
    return [found.low, found.high]


def trial(
    people: Floats, judge: Floats | None, units: Partition, rated: int, draws: int
) -> tuple[float, float]:
    """The share of intervals that cover the people's mean, and their mean width over that of the ratings alone."""
    generator = np.random.default_rng(0)
    calibrated, alone = [], []
    for _ in range(draws):
        ratings = np.where(generator.permutation(len(people)) < rated, people, np.nan)
        scores = generator.integers(1, 6, len(people)).astype(float) if judge is None else judge
        calibrated.append(interval(CALIBRATED, ppi.statistics(scores, ratings, np.ones(len(people))), units))
        alone.append(interval(PLAIN_MEAN, Statistics.of_scores(ratings), units))
    low, high = np.array(calibrated, float).T
    covered = (low <= people.mean()) & (people.mean() <= high)
    return float(covered.mean()), float(np.mean(high - low) / np.diff(np.array(alone, float)).mean())


def main() -> None:
    draws = int(sys.argv[1]) if sys.argv[1:] else 1000
    rows = rated_replies(data_folder())
    people = np.array([row["people"] for row in rows])
    dialogues = np.array([int(row["dialogue_id"]) for row in rows])
    partitions = {"rows": Partition.of(len(rows)), "dialogues": Partition.of(len(rows), dialogues)}
    print(
        f"People's mean: {people.mean():.2f}. Coverage, and width against the ratings alone, over {draws:,} draws"
    )
    for name, field in JUDGES.items():
        judge = np.array([row[field] for row in rows], float) if field else None
        cells = [f"mean {judge.mean():.2f}" if judge is not None else "mean 3.00"]
        for unit, rated in (("rows", 100), ("dialogues", 100), ("dialogues", 20)):
            coverage, width = trial(people, judge, partitions[unit], rated, draws)
            cells.append(f"{rated} rated, {unit}: {coverage:.1%}, {width:.3f}")
        print(f"{name:17}", " | ".join(cells))


if __name__ == "__main__":
    main()
