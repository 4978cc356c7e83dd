"""Executing a plan: the steps from files to statistics, in order."""

from dataclasses import replace

import numpy as np

from mpc_eval.evaluation.align import pair_runs, pair_systems
from mpc_eval.evaluation.calibration import calibrate
from mpc_eval.evaluation.collect import scan_sources
from mpc_eval.evaluation.duplicates import infer_units
from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.model_metrics import run_scorers
from mpc_eval.evaluation.plan import Plan
from mpc_eval.evaluation.run_stats import CONVERSATIONS
from mpc_eval.metrics.base import Metric
from mpc_eval.metrics.custom import column_metric_of_conversations, repeated
from mpc_eval.metrics.formula import PLAIN_MEAN
from mpc_eval.support.errors import InputError, excerpt, excerpts

_NO_RUNS = (
    "every system has a single run, so the variance between seeds is not included; to join files as runs, "
    "quote their pattern, "
    "or give them one name, as in ours=seed0.jsonl ours=seed1.jsonl"
)


def evaluate(plan: Plan, paired: bool = False, common_rows: bool = False) -> Evaluation:
    """With ``paired``, row i of every scan answers the same context, as a comparison needs."""
    return complete(scan_sources(plan), paired, common_rows)


def complete(scanned: Evaluation, paired: bool = False, common_rows: bool = False) -> Evaluation:
    """All steps after the scan. Rows are paired first, so that a pairing error comes before any slow metric."""
    _check_columns(scanned)
    scanned = _with_column_levels(scanned)
    if scanned.plan.options.runs and not any(scan.run for scan in scanned.scans):
        scanned = scanned.noting([_NO_RUNS])
    paired = paired or any(metric.against_first for metric in scanned.metrics.values())
    paired = paired and len(scanned.scans) > 1
    evaluation = pair_systems(scanned, common_rows) if paired else pair_runs(scanned)
    evaluation = _without_unused_flags(infer_units(evaluation, paired))
    return _with_flags_as_shares(calibrate(run_scorers(evaluation)))


def _check_columns(evaluation: Evaluation) -> None:
    for name in evaluation.plan.columns:
        if not any(name in scan.statistics for scan in evaluation.scans):
            fields = sorted(
                {column for scan in evaluation.scans if scan.source for column in scan.source.columns}
            )
            raise InputError(
                f"{evaluation.scans[0].label}: no row has a number in {excerpt(name)} for --score; "
                f"the fields are {excerpts(fields)}"
            )


def _with_column_levels(evaluation: Evaluation) -> Evaluation:
    """A column that no turn has describes whole conversations."""
    metrics = dict(evaluation.metrics)
    for name in evaluation.plan.columns:
        tallies = [
            (scan.tallies[repeated(name)], scan.rows - scan.tallies[CONVERSATIONS])
            for scan in evaluation.scans
            if name in scan.statistics
        ]
        if all(0 < repeats == later_rows for repeats, later_rows in tallies):
            metrics[name] = column_metric_of_conversations(metrics[name])
    return replace(evaluation, metrics=metrics)


def _without_unused_flags(evaluation: Evaluation) -> Evaluation:
    """For single replies, a group metric that the user did not name is shown only if it flags a reply."""

    def is_unused(metric: Metric) -> bool:
        found = [scan.statistics[metric.name] for scan in evaluation.scans if metric.name in scan.statistics]
        return metric.flags and metric.rare and not any(each.values[0].any() for each in found)

    if evaluation.by_dialogue:
        return evaluation
    return replace(
        evaluation, metrics={name: each for name, each in evaluation.metrics.items() if not is_unused(each)}
    )


def _with_flags_as_shares(evaluation: Evaluation) -> Evaluation:
    """A user's metric that is only ever 0 or 1 is a share, whose interval must stay between them."""
    metrics = dict(evaluation.metrics)
    for name, metric in metrics.items():
        if metric.formula is PLAIN_MEAN:
            columns = [scan.statistics[name].values for scan in evaluation.scans if name in scan.statistics]
            if all(np.all((column == 0) | (column == 1)) for column in columns):
                metrics[name] = replace(metric, formula=replace(PLAIN_MEAN, lowest=0, highest=1))
    return replace(evaluation, metrics=metrics)
