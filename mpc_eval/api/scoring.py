"""The public function ``score``."""

from dataclasses import replace
from typing import Any

from mpc_eval.api.provenance import recorder
from mpc_eval.api.public import public
from mpc_eval.api.results import Result
from mpc_eval.data.sources import Source
from mpc_eval.evaluation.pipeline import evaluate
from mpc_eval.evaluation.plan import Plan
from mpc_eval.evaluation.summary import summarise
from mpc_eval.metrics.profiles import PROFILES
from mpc_eval.options import SCORE_OPTIONS, Options
from mpc_eval.reports.per_row import check_destination, per_row_table, write_per_row
from mpc_eval.result import FORMAT_VERSION
from mpc_eval.support.errors import InputError
from mpc_eval.support.files import PathLike


@public(SCORE_OPTIONS)
def score(
    *sources: Any,
    predictions: Any = None,
    per_row: bool | PathLike | None = None,
    **options: Any,
) -> Result:
    """Score one or more systems, with a 95% confidence interval for each score.

    Args:
        *sources: The systems. Each is a path, a list of records, a list of replies (with ``references=``), a
            pandas, Arrow or Hugging Face table, or a mapping from system names to those.
        predictions: One more source, for calls such as ``score(predictions=..., references=...)``.
        per_row: True keeps the scores of each row in ``result.per_row``. A path writes them to that file.
        **options: The options of ``mpc-eval score``, as keywords.

    Returns:
        The scores of each system.

    Raises:
        InputError: The input or an option is wrong. The message says how to fix it.

    Example:
        >>> result = mpc_eval.score(predictions=["At eight."], references=["At nine."], metrics="rouge1")
        >>> result.scores()
        {'rouge1': 50.0}
    """
    given = list(sources) if predictions is None else [*sources, predictions]
    chosen = Options(**options)
    all_profiles = chosen.profile == "all"
    if all_profiles and per_row:
        raise InputError("per-row scores need a single profile")
    plan = Plan.of(given, replace(chosen, profile="standard") if all_profiles else chosen)
    recorded = recorder("score", plan.sources, options, references=plan.gold_sources)
    return recorded(_under_all_profiles(plan.sources, chosen) if all_profiles else _scores(plan, per_row))


def _scores(plan: Plan, per_row: bool | PathLike | None) -> Result:
    destination = None if isinstance(per_row, bool) else per_row
    if destination is not None:
        check_destination(plan, destination)
    evaluation = evaluate(plan)
    result = Result.of(summarise(evaluation))
    if destination is not None:
        write_per_row(evaluation, destination)
    elif per_row:
        result.per_row = per_row_table(evaluation)
    return result


def _under_all_profiles(sources: list[Source], options: Options) -> Result:
    results = [summarise(evaluate(Plan.of(sources, replace(options, profile=name)))) for name in PROFILES]
    for profile, result in zip(PROFILES, results, strict=True):
        for system in result.systems:
            system.name = f"{system.name} ({profile})" if len(result.systems) > 1 else profile
    systems = [system for same in zip(*(each.systems for each in results), strict=True) for system in same]
    warnings = dict.fromkeys(warning for result in results for warning in result.warnings)
    parts = [part for part in results[0].signature.split("|") if not part.startswith("tok:")]
    signature = "|".join(parts).replace("profile:standard", "profile:all")
    return Result(FORMAT_VERSION, signature, list(warnings), systems, [], metrics=results[0].metrics)
