"""From scans to the systems of a result, with what their reader should be warned of."""

from collections.abc import Iterator, Sequence

import numpy as np

from mpc_eval.analysis.plan import ACT_PAIRS, Run
from mpc_eval.analysis.scan import Scan
from mpc_eval.analysis.slicing import slice_partition
from mpc_eval.metrics.embedding import SIDES
from mpc_eval.metrics.labels import confusion
from mpc_eval.metrics.usable import DROPPED
from mpc_eval.result import FORMAT_VERSION, Estimate, Result, Slice, System
from mpc_eval.stats.intervals import estimates
from mpc_eval.stats.jackknife import jackknife
from mpc_eval.stats.partition import Partition
from mpc_eval.support.errors import InputError

SLICED_DISTINCT = "Distinct falls as a slice grows, so slices of unequal size do not compare on it"
_LOW_COVERAGE = 80


def summarise(run: Run, scans: Sequence[Scan]) -> Result:
    systems = [_system(run, scan) for scan in scans]
    if not any(system.metrics for system in systems):
        needs = "; ".join(f"{name} {need}" for name, need in systems[0].skipped.items())
        raise InputError(f"{scans[0].label}: no metric can be computed: {needs}")
    warnings = [*run.warnings]
    for scan, system in zip(scans, systems, strict=True):
        warnings += [] if scan.floor else [f"{system.name}: {warning}" for warning in _warnings(scan, system)]
    result = Result(FORMAT_VERSION, run.signature(*scans), warnings, systems, [])
    if len({system.signature for system in systems}) > 1:
        warnings.append("the systems have different references, so their scores do not compare")
    elif apart := result.apart():
        causes = dict.fromkeys(basis.name for name in apart if (basis := run.metrics[name].basis))
        warnings.append(
            f"the systems' {' and '.join(causes)} differ, so they do not compare on {', '.join(apart)}"
        )
    if run.slices and run.metrics.keys() & {"dist1", "dist2"}:
        warnings.append(SLICED_DISTINCT)
    return result


def _system(run: Run, scan: Scan) -> System:
    units = scan.units(run.options.unit)
    whole, unit = Partition.of(scan.rows, units), "row" if units is None else "dialogue"

    def table(partition: Partition) -> list[dict[str, Estimate]]:
        columns = {
            name: estimates(metric, jackknife(metric, scan.statistics[name], partition), unit)
            for name, metric in run.metrics.items()
            if name in scan.statistics
        }
        return [
            {name: column[group] for name, column in columns.items()} for group in range(partition.n_groups)
        ]

    slices = {}
    for field in run.slices:
        partition, names = slice_partition(run, scan, field)
        sizes = partition.by_group(partition.by_cell(np.ones((1, scan.rows), bool)))[0].astype(int).tolist()
        slices[field] = dict(zip(names, map(Slice, sizes, table(partition)), strict=True))
    pairs = scan.statistics.get(ACT_PAIRS)
    return System(
        scan.name,
        scan.rows,
        metrics=table(whole)[0],
        skipped={name: f"needs {m.needs}" for name, m in run.metrics.items() if name not in scan.statistics},
        confusion=confusion(pairs, run.shared.acts) if pairs and pairs.counted.any() else None,
        slices=slices,
        signature=run.signature(scan),
        unit=unit,
        units=whole.n_cells,
        empty=int(scan.empty.sum()),
        bases={
            name: f"{int((scan.basis(metric.basis.name) * (scan.references | np.uint64(1))).sum()):016x}"
            for name, metric in run.metrics.items()
            if metric.basis and name in scan.statistics
        },
        vector_coverage={
            side: 100 * scan.tallies[f"{side} known"] / tokens
            for side in SIDES
            if (tokens := scan.tallies[f"{side} tokens"])
        },
    )


def _warnings(scan: Scan, system: System) -> Iterator[str]:
    of_all = f"of {scan.rows:,}"
    if system.empty:
        yield f"{system.empty:,} {of_all} predictions are empty or absent, and are scored as empty replies"
    if blank := scan.tallies["blank references"]:
        yield f"{blank:,} references are empty, and match nothing"
    if 3 * scan.rows <= scan.tallies["references"] >= scan.tallies["reference words"]:
        yield "each row has several references of one word; if they are the tokens of one reply, join them"
    if (ppl := system.metrics.get("ppl")) and ppl.rows < scan.rows:
        yield f"{scan.rows - ppl.rows:,} {of_all} rows have no loss, or NaN, and are left out of PPL"
    if dropped := scan.tallies[DROPPED]:
        yield f"BLEU and ROUGE drop {dropped:,} rows with an empty or punctuation-only side, as this profile does"
    ids = scan.ids or []
    if repeats := len(ids) - ids.count(None) - len({*ids, None}) + 1:
        yield f"{repeats:,} {of_all} rows repeat an earlier id, and are scored again"
    if system.unit == "dialogue" and (lone := int((scan.dialogues < 0).sum())):
        yield f"{lone:,} {of_all} rows have no dialogue_id, and each counts as a dialogue"
    for side, coverage in system.vector_coverage.items():
        if coverage < _LOW_COVERAGE:
            yield f"only {coverage:.0f}% of the tokens in the {side} have a vector"
