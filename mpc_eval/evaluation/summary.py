"""Turning scans into the systems of a result, with warnings about them."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from msgspec import UNSET

from mpc_eval.evaluation.align import aligned
from mpc_eval.evaluation.cleaning_log import LEAKED, leaks_by_kind
from mpc_eval.evaluation.column_hints import run_advice
from mpc_eval.evaluation.duplicates import ITEM
from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.run_stats import RunStats
from mpc_eval.evaluation.samples import samples
from mpc_eval.evaluation.signature import signature
from mpc_eval.evaluation.slicing import slice_partition, whole_partition
from mpc_eval.metrics.base import Coverage, Metric, Statistics
from mpc_eval.metrics.embedding import vector_coverage
from mpc_eval.metrics.group.participation import speakers
from mpc_eval.metrics.labels import ACT_PAIRS, confusion
from mpc_eval.result import FORMAT_VERSION, Estimate, Result, Slice, System
from mpc_eval.stats.intervals import estimates
from mpc_eval.stats.jackknife import jackknife
from mpc_eval.stats.partition import Partition
from mpc_eval.stats.runs import over_runs
from mpc_eval.support.errors import InputError


def summarise(evaluation: Evaluation) -> Result:
    systems = [_system(evaluation, runs) for runs in evaluation.systems().values()]
    if not any(system.metrics for system in systems):
        needs = "; ".join(f"{name} {need}" for name, need in systems[0].skipped.items())
        poorest = min(evaluation.scans, key=lambda scan: len(scan.statistics))
        raise InputError(f"{poorest.label}: no metric can be computed: {needs}")
    result = Result(FORMAT_VERSION, signature(evaluation, evaluation.scans), [], systems, [])
    for name, metric in evaluation.metrics.items():
        scores = [system.metrics[name].value for system in systems if name in system.metrics]
        if scores or not metric.rare:
            result.metrics[name] = metric.description([score for score in scores if score is not None])
    warnings = [*evaluation.notes, *_warnings_on_scans(evaluation), *_warnings_on_table(evaluation, result)]
    result.warnings = _merged(warnings, evaluation)
    return result


def _system(evaluation: Evaluation, runs: Sequence[RunStats]) -> System:
    first = runs[0]
    metrics = {
        name: metric
        for name, metric in evaluation.metrics.items()
        if all(name in scan.statistics for scan in runs)
    }
    aligned_runs = aligned(replace(evaluation, scans=list(runs))).scans
    whole, unit = whole_partition(evaluation, aligned_runs[0]), first.unit_name(evaluation.plan.options.unit)
    slices = {}
    for field in evaluation.slices:
        partition, names = slice_partition(evaluation, aligned_runs[0], field)
        present = aligned_runs[0].file_positions() >= 0
        sizes = partition.by_group(partition.by_cell(present[None]))[0].astype(int).tolist()
        sliced = evaluation.sliced_metrics(field)
        unsliced = Estimate(None, None, None, 0, f"it describes whole conversations, not slices by {field}")
        tables = [
            {name: table.get(name, unsliced) for name in metrics}
            for table in _tables(
                {name: sliced[name] for name in metrics if name in sliced}, aligned_runs, partition, unit
            )
        ]
        slices[field] = dict(zip(names, map(Slice, sizes, tables), strict=True))
    pairs = Statistics.concatenate(
        [scan.statistics.get(ACT_PAIRS) for scan in runs], [scan.rows for scan in runs]
    )
    system = System(
        first.name,
        first.rows,
        metrics=_tables(metrics, aligned_runs, whole, unit)[0],
        skipped={
            name: f"needs {metric.further_need(first.tallies) or metric.needs}"
            for name, metric in evaluation.metrics.items()
            if name not in metrics and _is_expected(evaluation, metric)
        },
        confusion=confusion(pairs, evaluation.shared.acts) if pairs else None,
        slices=slices,
        signature=signature(evaluation, runs),
        unit=unit,
        units=whole.n_cells,
        empty=round(sum(int(scan.empty.sum()) for scan in runs) / len(runs)),
        leaked=round(sum(scan.tallies[LEAKED] for scan in runs) / len(runs)),
        leaks=leaks_by_kind(runs),
        vector_coverage=vector_coverage(first.tallies),
    )
    if not evaluation.by_dialogue:  # generated conversations have speakers, and so personas, of their own
        system.bases = {
            name: _basis_hash(first, each.basis.name) for name, each in metrics.items() if each.basis
        }
    system.samples = samples(evaluation, aligned_runs, whole) or UNSET
    system.speakers = speakers(first.tallies) or UNSET
    if len(runs) > 1:
        system.runs = {str(scan.run): _plain_scores(metrics, scan) for scan in runs}
    return system


def _is_expected(evaluation: Evaluation, metric: Metric) -> bool:
    """Whether to report that a metric is missing. Most default metrics do not apply to whole conversations."""
    if evaluation.by_dialogue and metric.name in evaluation.plan.only_by_default:
        return not metric.rare and any(metric.name in scan.statistics for scan in evaluation.scans)
    return not metric.rare


def _tables(
    metrics: dict[str, Metric], runs: Sequence[RunStats], partition: Partition, unit: str
) -> list[dict[str, Estimate]]:
    """For each group, each metric's estimate."""
    columns = {}
    for name, metric in metrics.items():
        found = over_runs([jackknife(metric.formula, scan.statistics[name], partition) for scan in runs])
        columns[name] = estimates(metric.formula, found, unit, metric.needs)
    return [{name: column[group] for name, column in columns.items()} for group in range(partition.n_groups)]


def _plain_scores(metrics: dict[str, Metric], scan: RunStats) -> dict[str, float | None]:
    one_unit = Partition.of(scan.rows, np.zeros(scan.rows, np.int64))
    return {name: estimate.value for name, estimate in _tables(metrics, [scan], one_unit, "")[0].items()}


def _basis_hash(scan: RunStats, basis: str) -> str:
    return f"{int((scan.basis(basis) * (scan.references | np.uint64(1))).sum()):016x}"


def _warnings_on_table(evaluation: Evaluation, result: Result) -> Iterator[str]:
    if len({int(scan.references.sum()) for scan in evaluation.scans}) > 1 and not evaluation.by_dialogue:
        yield "the systems have different references, so their scores are not comparable"
    elif incomparable := result.incomparable():
        causes = dict.fromkeys(
            basis.name for name in incomparable if (basis := evaluation.metrics[name].basis)
        )
        yield f"the systems' {' and '.join(causes)} differ, so they are not comparable on {', '.join(incomparable)}"
    if any(system.runs for system in result.systems):
        for system in result.systems:
            if not system.runs and not system.floor:
                yield (
                    f"{system.name} has a single run: its interval excludes the variance between runs, and tests "
                    "assume that it varies as the other system does"
                )
    if evaluation.by_dialogue and len({system.rows for system in result.systems}) > 1:
        pooled = [name for name, each in evaluation.metrics.items() if each.depends_on_size]
        if pooled:
            yield f"the systems wrote different numbers of turns, which by itself changes {', '.join(pooled)}"
    for field in evaluation.slices:
        sliced = evaluation.sliced_metrics(field)
        if whole := [name for name in result.systems[0].metrics if name not in sliced]:
            yield f"metrics of whole conversations have no score in slices by {field}: {', '.join(whole)}"
    if evaluation.slices:
        yield from filter(None, (metric.slice_caution for metric in evaluation.metrics.values()))


def _repeated_ids(ids: Sequence[Hashable]) -> int:
    """How many rows have the id of an earlier row."""
    distinct = set(ids)
    return len(ids) - len(distinct) - (ids.count(None) - 1 if None in distinct else 0)


def _merged(warnings: Sequence[str], evaluation: Evaluation) -> list[str]:
    """Each warning once, after the names of all files or systems that it concerns."""
    names = {name for scan in evaluation.scans for name in (scan.title, scan.label)}
    names |= {scan.source.label for scan in evaluation.scans if scan.source}
    names |= {source.label for source in evaluation.plan.gold_sources}
    concerned: dict[str, dict[str, None]] = {}
    for warning in warnings:
        name = max((name for name in names if warning.startswith(f"{name}: ")), key=len, default="")
        text = warning.removeprefix(name)
        concerned.setdefault(text, {})[name] = None
    return [", ".join(own) + text for text, own in concerned.items()]


def _warnings_on_scans(evaluation: Evaluation) -> Iterator[str]:
    for scan in evaluation.scans:
        for warning in () if scan.floor else _warnings_on_scan(evaluation, scan):
            yield f"{scan.title}: {warning}"


def _warnings_on_scan(evaluation: Evaluation, scan: RunStats) -> Iterator[str]:
    tallies, of_all = scan.tallies, f"of {scan.rows:,}"
    computed = (metric for name, metric in evaluation.metrics.items() if name in scan.statistics)
    labels_only = scan.empty.all() and not any(metric.reads_reply for metric in computed)
    if not labels_only and (empty := int(scan.empty.sum())):
        yield f"{empty:,} {of_all} predictions are empty or absent, and are scored as empty replies"
    if blank := tallies["blank references"]:
        yield f"{blank:,} references are empty, and match nothing"
    several_each = tallies["references"] >= 3 * scan.rows
    if several_each and tallies["reference words"] <= tallies["references"]:
        yield "each row has several references of one word; if they are the tokens of one reply, join them"
    for name, metric in evaluation.metrics.items():
        if name in scan.statistics:
            yield from metric.remarks(
                Coverage(scan.size(metric), int(scan.statistics[name].counted.sum()), tallies)
            )
    if repeats := _repeated_ids(scan.ids or []):
        advice = "" if scan.unit == ITEM else f"; {run_advice(scan)}"  # the note on items has given it
        yield f"{repeats:,} {of_all} rows repeat an earlier id, and are scored again{advice}"
    if scan.unit_name(evaluation.plan.options.unit) != "row" and (lone := int((scan.dialogues < 0).sum())):
        yield f"{lone:,} {of_all} rows have no dialogue_id, and each counts as a dialogue"
