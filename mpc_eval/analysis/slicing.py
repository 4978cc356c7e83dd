"""A scan's rows, grouped by a field that ``by`` names."""

import numpy as np

from mpc_eval.analysis.plan import Run
from mpc_eval.analysis.scan import Scan
from mpc_eval.stats.partition import Partition
from mpc_eval.support.arrays import Codes
from mpc_eval.support.names import natural_order

MISSING = "(missing)"


def slice_partition(run: Run, scan: Scan, field: str) -> tuple[Partition, list[str]]:
    """The partition by a field, and each group's value. Groups are in natural order, with 2 before 10."""
    names = slice_names(run.slices[field])
    used = np.flatnonzero(np.bincount(scan.slices[field] % len(names))).tolist()
    used.sort(key=lambda code: (code == len(names) - 1, natural_order(names[code])))
    group_of_code = np.zeros(len(names), np.int64)
    group_of_code[used] = np.arange(len(used))
    partition = Partition.of(
        scan.rows, scan.units(run.options.unit), group_of_code[scan.slices[field]], len(used)
    )
    return partition, [names[code] for code in used]


def slice_names(codes: Codes[str]) -> list[str]:
    """Indexed by code, -1 included."""
    names, missing = codes.values(), MISSING
    while missing in names:
        missing = f"({missing})"
    return [*names, missing]
