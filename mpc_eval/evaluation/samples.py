"""What a result keeps of each score, so that a later gate can test it without the rows."""

from collections.abc import Sequence
from math import isfinite, sqrt

import numpy as np

from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.run_stats import RunStats
from mpc_eval.metrics.base import Metric
from mpc_eval.result import Sample
from mpc_eval.stats.jackknife import Jackknife, jackknife
from mpc_eval.stats.partition import Partition
from mpc_eval.stats.runs import over_runs

FEWEST_CONVERSATIONS = 8
"""With fewer, no test over conversations can reach the gate's significance threshold."""


def samples(evaluation: Evaluation, runs: Sequence[RunStats], whole: Partition) -> dict[str, Sample]:
    """For whole conversations, each tested metric. For single replies, those that flag replies, shown or not."""
    metrics = {**evaluation.plan.metrics, **evaluation.metrics}
    found = {
        name: _sample(metric, runs, whole, evaluation.by_dialogue)
        for name, metric in metrics.items()
        if metric.tested
        and (evaluation.by_dialogue or metric.flags)
        and all(name in scan.statistics for scan in runs)
    }
    return {name: sample for name, sample in found.items() if isfinite(sample.value)}


def _sample(metric: Metric, runs: Sequence[RunStats], whole: Partition, conversations: bool) -> Sample:
    def left_out(partition: Partition) -> Jackknife:
        return over_runs(
            [jackknife(metric.gated_formula, scan.statistics[metric.name], partition) for scan in runs]
        )

    found = left_out(whole)
    error, units = found.error()[0], found.units[0]
    if conversations and metric.level == "row" and whole.n_cells < FEWEST_CONVERSATIONS:
        by_turn = left_out(Partition.of(runs[0].rows))
        error, units = np.fmax(error, by_turn.error()[0]), by_turn.units[0]
    if found.spread:  # the other system is one more run, which varies as these do
        error = sqrt(error**2 + found.spread.variance[0] * (1 + 1 / found.spread.count))
    cases = int(found.totals[2, 0]) if metric.flags else None
    return Sample(float(found.value[0]), float(error) if isfinite(error) else None, int(units), cases)
