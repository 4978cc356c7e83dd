"""Estimating the mean human rating of the whole test set from the ratings of a few rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import isinf

import numpy as np

from mpc_eval.evaluation.calibrated_metrics import calibrated_metrics
from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.ratings.conversations import item_scores
from mpc_eval.evaluation.ratings.weights import RatedRows, RatedSample, from_field, from_sheets
from mpc_eval.evaluation.run_stats import RunStats
from mpc_eval.metrics.base import Metric
from mpc_eval.metrics.catalogue import metric_name
from mpc_eval.metrics.custom import column_metric
from mpc_eval.metrics.formula import Formula
from mpc_eval.stats import ppi
from mpc_eval.support.arrays import Floats
from mpc_eval.support.errors import InputError, excerpt

_FEW_RATINGS = 20


def calibrate(evaluation: Evaluation) -> Evaluation:
    """Add the statistics of the calibrated metrics. All other metrics must have been computed."""
    options = evaluation.plan.options
    if bool(options.calibrate_sheets) != bool(options.calibrate_key):
        raise InputError("--calibrate-sheet and --calibrate-key must be given together")
    if options.calibrate_key and not options.calibrate:
        raise InputError("name the metric that the ratings calibrate, with --calibrate METRIC=CRITERION")
    for spelling, spec in options.calibrate.items():
        column = column_metric(spec)
        metric = evaluation.metrics[metric_name(spelling, evaluation.metrics)]
        if not any(metric.name in scan.statistics for scan in evaluation.scans):
            raise InputError(f"{metric.name} cannot be calibrated: it needs {metric.needs}")
        if options.calibrate_key:
            sample = from_sheets(evaluation, column.name, metric.against_first)
        else:
            sample = from_field(evaluation, column.name)
        if metric.level == "conversation" and not sample.of_conversations:
            raise InputError(
                f"{metric.name} scores whole conversations, but {excerpt(column.name)} rates single replies; "
                "calibrate a metric that scores each reply"
            )
        evaluation = _with_calibrated(evaluation, metric, column, sample).noting(sample.notes)
    return evaluation


def _with_calibrated(
    evaluation: Evaluation, metric: Metric, column: Metric, sample: RatedSample
) -> Evaluation:
    names = [each.name for each in calibrated_metrics(metric)]
    metrics, rated = dict(evaluation.metrics), sample.scans
    if sample.of_conversations:
        metrics |= {name: replace(metrics[name], level="conversation") for name in names if name in metrics}
    metrics[names[0]] = replace(
        metrics[names[0]], direction=-1 if sample.lower_is_better else column.direction
    )
    if not _share_a_scale(metric.formula, rated):
        names.remove(f"{metric.name}_bias")
        metrics.pop(f"{metric.name}_bias", None)
    scans, notes = [], list[str]()
    for scan, own in zip(evaluation.scans, rated, strict=True):
        scores = item_scores(scan, metric, sample.of_conversations)
        statistics = ppi.statistics(scores, own.ratings, own.weights)
        if statistics.values[ppi.RATED_COLUMN].any():
            notes += _notes(scan, metric, own, scores, "conversations" if sample.of_conversations else "rows")
            scan = replace(scan, statistics=scan.statistics | dict.fromkeys(names, statistics))
        scans.append(scan)
    if not any(names[0] in scan.statistics for scan in scans):
        raise InputError(f"no row has both a rating in {excerpt(column.name)} and a score for {metric.name}")
    signature = {**evaluation.signature, names[0]: column.name.replace("|", "_")}
    if sample.of_conversations:
        signature[names[0]] += "+conversations"
    return replace(evaluation, scans=scans, metrics=metrics, signature=signature).noting(notes)


def _share_a_scale(formula: Formula, rated: Sequence[RatedRows]) -> bool:
    """BLEU minus a rating from 1 to 5 is not a bias. A score of unknown range is assumed to share the scale."""
    if isinf(formula.lowest) and isinf(formula.highest):
        return True
    ratings = np.concatenate([own.ratings for own in rated])
    low, high = np.nanmin(ratings), np.nanmax(ratings)
    within = formula.lowest <= low and high <= formula.highest
    return bool(within and high - low >= (formula.highest - formula.lowest) / 5)


def _notes(scan: RunStats, metric: Metric, own: RatedRows, scores: Floats, units: str) -> Iterator[str]:
    is_rated = ~np.isnan(own.ratings)
    if unscored := int((is_rated & np.isnan(scores)).sum()):
        yield (
            f"{scan.title}: {unscored:,} rated {units} have no {metric.name}, so the calibrated mean is that of the "
            f"{units} that have one"
        )
    places = scan.file_positions()[is_rated]
    if len(places) < _FEW_RATINGS:
        yield f"{scan.title}: only {len(places)} {units} are rated, too few to trust {metric.name}_calibrated"
    elif 2 * (places.max() + 1) <= scan.rows:
        yield (
            f"{scan.title}: all rated rows are among the first {places.max() + 1:,}; a calibrated mean is valid "
            "only if they were drawn at random"
        )
