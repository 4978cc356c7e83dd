"""The public function ``compare``."""

from typing import Any

from mpc_eval.api.provenance import recorder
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
    """Test whether each system differs significantly from the first.

    All tests are paired and two-sided, and their p-values are corrected by Holm's method.

    Args:
        *sources: Two or more systems, in any form that ``score`` takes. With ``runs=True``, ``{name: [paths]}``
            gives the runs of each system.
        **options: The options of ``mpc-eval compare``, as keywords. ``tests`` names any of ``ttest``,
            ``bootstrap`` and ``permutation``.

    Returns:
        The scores, with the tests in ``result.comparisons``.

    Raises:
        InputError: The input is wrong, or the rows cannot be paired and ``common_rows`` is not set.

    Example:
        >>> result = mpc_eval.compare("examples/baseline.jsonl", "examples/planner.jsonl", metrics="bleu1")
        >>> result.comparisons[0].verdict
        'better'
    """
    chosen, testing = split_keywords(options)
    plan = Plan.of(sources, chosen)
    recorded = recorder("compare", plan.sources, options, references=plan.gold_sources)
    scanned = scan_sources(plan)
    if len(scanned.systems()) < 2:
        raise InputError(
            f"{scanned.scans[0].label} holds one system, and a comparison needs two; name another file"
        )
    check_tests(scanned, testing)
    result = compared(complete(scanned, paired=True, common_rows=testing.common_rows), testing)
    return recorded(Result.of(result))
