"""``compare``."""

from typing import Any

from mpc_eval.api.public import public
from mpc_eval.api.results import Result
from mpc_eval.evaluation.collect import scan_sources
from mpc_eval.evaluation.pipeline import complete
from mpc_eval.evaluation.plan import Plan
from mpc_eval.evaluation.significance import check_tests, compared
from mpc_eval.options import COMPARE_OPTIONS, split_keywords
from mpc_eval.support.errors import InputError


@public(COMPARE_OPTIONS)
def compare(*sources: Any, **options: Any) -> Result:
    """Test each system against the first, or with ``all_pairs`` against every earlier one.

    ``tests`` names any of ``ttest``, ``bootstrap`` and ``permutation``. All are paired and two-sided, and
    corrected by Holm's method. Rows that do not pair raise ``InputError``, unless ``common_rows`` is set.
    With ``runs``, ``{name: [paths]}`` gives each system's seeds. Sources are as for ``score``.
    """
    chosen, testing = split_keywords(options)
    scanned = scan_sources(Plan.of(sources, chosen))
    if len(scanned.systems()) < 2:
        raise InputError(
            f"{scanned.scans[0].label} holds one system, and a comparison needs two; name another file"
        )
    check_tests(scanned, testing)
    return Result.of(compared(complete(scanned, paired=True, common_rows=testing.common_rows), testing))
