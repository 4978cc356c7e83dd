"""Running the learned metrics and judges. They get the rows of all systems at once, so that no work is repeated."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, compress

import numpy as np

from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.run_stats import RunStats
from mpc_eval.metrics.base import Metric, Scored, Scorer
from mpc_eval.support.arrays import offsets_of
from mpc_eval.support.errors import InputError


def run_scorers(evaluation: Evaluation) -> Evaluation:
    chosen: dict[Scorer, list[Metric]] = {}
    # Under a launcher all processes but the first end after the learned metrics, before they would pay a judge.
    for metric in sorted(evaluation.metrics.values(), key=lambda metric: "learned" not in metric.groups):
        if metric.scorer:
            chosen.setdefault(metric.scorer, []).append(metric)
    if not chosen:
        return evaluation
    if any(metric.against_first for metric in evaluation.metrics.values()):
        _name_rivals(evaluation)
    scans = list(evaluation.scans)
    replying = [i for i, scan in enumerate(scans) if scan.source is None or scan.source.has_replies]
    spoken = [list(compress(scans[index].texts or (), ~scans[index].silent)) for index in replying]
    rows, starts = list(chain.from_iterable(spoken)), offsets_of(list(map(len, spoken))).tolist()
    for scorer, metrics in chosen.items() if rows else ():
        scored = scorer(rows, [metric.name for metric in metrics], evaluation.plan.options)
        for index, start in zip(replying, starts, strict=False):
            scans[index] = _with_share(scans[index], scored, metrics, start)
        signature = {**evaluation.signature, **scored.signature}
        evaluation = replace(evaluation, signature=signature).noting(scored.notes)
    return replace(evaluation, scans=[replace(scan, texts=None) for scan in scans])


def _name_rivals(evaluation: Evaluation) -> None:
    """Match each run with a run of the first system, in rotation. The first system is matched with itself."""
    systems = list(evaluation.systems().values())
    names = ", ".join(name for name, metric in evaluation.metrics.items() if metric.against_first)
    if len(systems) < 2:
        raise InputError(f"{names} compares each system with the first; name a second system")
    if evaluation.by_dialogue:
        raise InputError(f"{names} needs two replies to one context, which whole conversations do not have")
    for runs in systems:
        for number, scan in enumerate(runs):
            rivals = systems[0][number % len(systems[0])]
            for row, rival, silent in zip(scan.texts or (), rivals.texts or (), rivals.silent, strict=True):
                row.rival = None if silent else rival.prediction


def _with_share(scan: RunStats, scored: Scored, metrics: Sequence[Metric], start: int) -> RunStats:
    """The scan, with its part of the scores of all systems."""
    spoken = ~scan.silent
    own = slice(start, start + int(spoken.sum()))
    statistics = dict(scan.statistics)
    for metric in metrics:
        if metric.name in scored.statistics:
            found = scored.statistics[metric.name].take(np.arange(own.start, own.stop)).scattered(spoken)
            if metric.against_first:  # a silent first system gives no reply to compare with
                found = found.only(np.array([row.rival is not None for row in scan.texts or ()]))
            if found.counted.any():
                statistics[metric.name] = metric.finish(found) if metric.finish else found
    tallies = Counter({name: int(counts[own].sum()) for name, counts in scored.tallies.items()})
    reasons = {}
    for name, given in scored.reasons.items():
        remaining = iter(given[own])
        reasons[name] = [next(remaining) if spoke else None for spoke in spoken]
    return replace(
        scan, statistics=statistics, tallies=scan.tallies + tallies, reasons=scan.reasons | reasons
    )
