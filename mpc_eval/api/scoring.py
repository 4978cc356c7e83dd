"""``score``."""

from dataclasses import replace
from typing import Any

from mpc_eval.analysis.options import Options
from mpc_eval.analysis.plan import Run
from mpc_eval.analysis.summary import summarise
from mpc_eval.metrics.profiles import PROFILES
from mpc_eval.records.sources import as_sources
from mpc_eval.reports.per_row import check_destination, write_per_row
from mpc_eval.result import FORMAT_VERSION, Result
from mpc_eval.support.errors import InputError
from mpc_eval.support.files import PathLike


def score(*sources: Any, predictions: Any = None, per_row: PathLike | None = None, **options: Any) -> Result:
    """Score one or more systems, each with 95% intervals.

    A source is a path, a list of records, a list of replies (with ``references=``), a pandas, Arrow or Hugging
    Face table, or a mapping from names to those. ``options`` are the fields of ``Options``; ``profile="all"``
    scores under every profile, side by side. ``per_row`` names a file for each row's scores.
    Bad input raises ``InputError``.
    """
    given, chosen = [*sources, *([] if predictions is None else [predictions])], Options(**options)
    if chosen.profile == "all":
        if per_row is not None:
            raise InputError("per-row scores need a single profile")
        return _under_all_profiles(given, chosen)
    run = Run(given, chosen)
    if per_row is not None:
        check_destination(run, per_row)
    scans = run.scan()
    result = summarise(run, scans)
    if per_row is not None:
        write_per_row(run, scans, per_row)
    return result


def _under_all_profiles(given: list[Any], options: Options) -> Result:
    sources = as_sources(given)
    results = {profile: score(*sources, **vars(replace(options, profile=profile))) for profile in PROFILES}
    for profile, result in results.items():
        for system in result.systems:
            system.name = f"{system.name} ({profile})" if len(result.systems) > 1 else profile
    systems = [system for same in zip(*(r.systems for r in results.values()), strict=True) for system in same]
    warnings = dict.fromkeys(warning for result in results.values() for warning in result.warnings)
    parts = [part for part in results["standard"].signature.split("|") if not part.startswith("tok:")]
    return Result(FORMAT_VERSION, "|".join(parts).replace(":standard", ":all"), list(warnings), systems, [])
