"""``compare``."""

from collections.abc import Sequence
from typing import Any

from mpc_eval.analysis.options import Options, Testing
from mpc_eval.analysis.pairing import pair
from mpc_eval.analysis.plan import Run
from mpc_eval.analysis.scan import Scan
from mpc_eval.analysis.significance import comparisons
from mpc_eval.analysis.summary import summarise
from mpc_eval.result import Result
from mpc_eval.support.errors import InputError


def compare(*sources: Any, common_rows: bool = False, **options: Any) -> Result:
    """Test each system against the first, or with ``all_pairs`` against every earlier one.

    ``tests`` names any of ``ttest``, ``bootstrap`` and ``permutation``. All are paired and two-sided, and
    corrected by Holm's method. Rows that do not pair raise ``InputError``, unless ``common_rows`` is set.
    ``options`` are the fields of ``Testing`` and of ``Options``, and sources are as for ``score``.
    """
    testing = Testing.taken_from(options)
    run = Run(sources, Options(**options))
    scans = run.scan()
    if len(scans) < 2:
        raise InputError(f"{scans[0].label} holds one system, and a comparison needs two; name another file")
    return compare_scans(run, pair(run, scans, common_rows), testing)


def compare_scans(run: Run, paired: Sequence[Scan], testing: Testing) -> Result:
    found = comparisons(run, paired, testing)
    result = summarise(run, paired)
    result.comparisons, result.alpha = found, testing.alpha
    return result
