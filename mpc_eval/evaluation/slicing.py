"""Partitioning the rows of a run into independent units, and into the slices of a field that ``by`` names."""

import numpy as np

from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.run_stats import RunStats
from mpc_eval.stats.partition import Partition
from mpc_eval.support.arrays import Codes
from mpc_eval.support.names import natural_order

MISSING = "(missing)"


def whole_partition(evaluation: Evaluation, scan: RunStats) -> Partition:
    return Partition.of(scan.rows, scan.units(evaluation.plan.options.unit))


def slice_partition(evaluation: Evaluation, scan: RunStats, field: str) -> tuple[Partition, list[str]]:
    """The partition by a field, and each group's value. Groups are in natural order, with 2 before 10."""
    names = slice_names(evaluation.slices[field])
    used = np.flatnonzero(np.bincount(scan.slices[field] % len(names))).tolist()
    used.sort(key=lambda code: (code == len(names) - 1, natural_order(names[code])))
    group_of_code = np.zeros(len(names), np.int64)
    group_of_code[used] = np.arange(len(used))
    units = scan.units(evaluation.plan.options.unit)
    partition = Partition.of(scan.rows, units, group_of_code[scan.slices[field]], len(used))
    return partition, [names[code] for code in used]


def slice_names(codes: Codes[str]) -> list[str]:
    """Indexed by code, -1 included."""
    names, missing = codes.values(), MISSING
    while missing in names:
        missing = f"({missing})"
    return [*names, missing]
