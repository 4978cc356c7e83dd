"""``calibrate``: what people would say of the whole test set, from their ratings of a few rows."""

from mpc_eval.analysis.evaluation import Evaluation
from mpc_eval.metrics.base import Metric


def calibrated_metrics(metric: Metric) -> list[Metric]:
    """Those that calibrating ``metric`` adds to the plan."""
    return []


def calibrate(evaluation: Evaluation) -> Evaluation:
    """Give the scans the statistics of the calibrated metrics. All others have theirs by now."""
    return evaluation
