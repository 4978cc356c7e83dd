"""``compare``."""

from collections.abc import Sequence
from typing import Any

from mpc_eval import choices
from mpc_eval.analysis.options import Options, check_choice
from mpc_eval.analysis.pairing import pair
from mpc_eval.analysis.run import Run
from mpc_eval.analysis.scan import Scan
from mpc_eval.analysis.significance import Testing, comparisons
from mpc_eval.analysis.summary import summarise
from mpc_eval.errors import InputError
from mpc_eval.names import Names, listed
from mpc_eval.result import Result

MAX_RESAMPLES = 1_000_000


def compare(
    *sources: Any,
    tests: Names = "ttest",
    resamples: int = 10_000,
    seed: int = 0,
    alpha: float = 0.05,
    all_pairs: bool = False,
    common_rows: bool = False,
    **options: Any,
) -> Result:
    """Test each system against the first, or with ``all_pairs`` against every earlier one.

    ``tests`` names any of ``ttest``, ``bootstrap`` and ``permutation``. All are paired and two-sided, and
    corrected by Holm's method. Rows that do not pair raise ``InputError``, unless ``common_rows`` is set.
    Sources and ``options`` are as for ``score``.
    """
    testing = checked_testing(tests, resamples, seed, alpha, all_pairs)
    run = Run(sources, Options(**options))
    scans = run.scan()
    if len(scans) < 2:
        raise InputError(f"{scans[0].label} holds one system, and a comparison needs two; name another file")
    return compare_scans(run, pair(run, scans, common_rows), testing)


def checked_testing(
    tests: Names = "ttest",
    resamples: int = 10_000,
    seed: int = 0,
    alpha: float = 0.05,
    all_pairs: bool = False,
) -> Testing:
    names = listed(tests) or ["ttest"]
    for name in names:
        check_choice("test", name, choices.TESTS)
    if not 1 <= resamples <= MAX_RESAMPLES or seed < 0 or not 0 < alpha < 1:
        raise InputError(
            f"resamples must be from 1 to {MAX_RESAMPLES:,}, the seed 0 or more, and alpha between 0 and 1"
        )
    return Testing(names, resamples, seed, alpha, all_pairs)


def compare_scans(run: Run, paired: Sequence[Scan], testing: Testing) -> Result:
    found = comparisons(run, paired, testing)
    result = summarise(run, paired)
    result.comparisons, result.alpha = found, testing.alpha
    return result
