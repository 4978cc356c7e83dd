"""``gate``."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mpc_eval.analysis.checks import EMPTY, Gate
from mpc_eval.analysis.evaluating import evaluate
from mpc_eval.analysis.plan import Plan
from mpc_eval.analysis.rules import gather_rules
from mpc_eval.analysis.saved import as_saved
from mpc_eval.analysis.significance import compared
from mpc_eval.analysis.summary import summarise
from mpc_eval.metrics.catalogue import select_metrics
from mpc_eval.options import Options, Testing
from mpc_eval.result import Check, Result
from mpc_eval.support.errors import InputError
from mpc_eval.support.files import PathLike
from mpc_eval.support.names import listed

# Groups that mean "whatever can be computed", and so name no metric in particular.
_BROAD = ("default", "all", "diagnostics")


def gate(
    source: Any,
    baseline: Any = None,
    *,
    min: Mapping[str, float] | None = None,
    max: Mapping[str, float] | None = None,
    max_drop: Mapping[str, float] | None = None,
    config: PathLike | None = None,
    alpha: float = 0.05,
    **options: Any,
) -> Result:
    """Check one system against fixed limits and against a baseline; see ``result.passed`` and ``.checks``.

    ``baseline`` is predictions or a saved result. Against predictions a metric fails when it is significantly
    worse, or over 10% worse, and so does a marked rise in empty replies. ``max_drop`` replaces that for a
    metric, and is all that a saved result allows. ``config`` is a TOML file of the same rules.
    """
    rules = gather_rules(config, {"min": min, "max": max, "max_drop": max_drop})
    chosen, saved, testing = Options(**options), as_saved(baseline), Testing(alpha=alpha)
    if chosen.by or chosen.floors:
        raise InputError("a gate checks whole systems; use compare for slices and floors")
    paired = baseline is not None and saved is None
    if not paired and not any(rules.values()):
        remedy = (
            "a saved result allows only fixed rules" if saved is not None else "give --baseline or a rule"
        )
        raise InputError(
            f"the gate has nothing to check: {remedy}, such as --min bleu1=10 or --max-drop bleu1=1"
        )
    if baseline is None and rules["max_drop"]:
        raise InputError("--max-drop needs a --baseline to drop from")

    wanted = ["default"] if chosen.metrics is None else listed(chosen.metrics)
    particular = [name for name in wanted if name not in _BROAD]
    named = list(select_metrics(particular)) if particular else []
    ruled = [name for limits in rules.values() for name in limits]
    candidates = select_metrics(wanted) if baseline is not None else {}
    watched = [name for name, metric in candidates.items() if metric.gated or name in named]
    names = list(dict.fromkeys([*watched, *named, *ruled]))
    plan = Plan.of([baseline, source] if paired else [source], replace(chosen, metrics=[*names, EMPTY]))
    run = evaluate(plan, paired)
    scans = run.scans
    earlier = [system for system in saved.systems if not system.floor] if saved is not None else []
    if len(scans) != 1 + paired or len(earlier) != (saved is not None):
        found = ", ".join([*(system.name for system in earlier), *(scan.name for scan in scans)])
        raise InputError(f"a gate takes one system and one baseline, not {found}")
    result = compared(run, testing) if paired else summarise(run)
    if saved is not None:
        _same_signature(saved.signature, result.signature)
        result.systems[:0] = earlier
        if free := [name for name in watched if name in result.systems[-1].metrics and name not in ruled]:
            result.warnings.append(f"a saved baseline allows no test, and no rule limits {', '.join(free)}")
    tests = {comparison.metric: comparison for comparison in result.comparisons}
    judge = Gate(result.systems[-1], None if baseline is None else result.systems[0], rules, tests, alpha)
    for name in names:
        result.checks += judge.checks(run.metrics[name], name in watched, name in (*named, *ruled))
    if not result.checks and EMPTY not in names:
        raise InputError(
            "the gate has nothing to check: no gated metric can be computed; are references missing?"
        )
    result.checks += judge.empty_replies()
    if scans[-1].origin and (missing := scans[-1].origin[0].unanswered):
        result.checks.append(Check("prediction", "rows", False, f"{missing:,} of the references have no row"))
    return result


def _same_signature(old: str, new: str) -> None:
    changed = sorted(
        part for part in {*old.split("|")} ^ {*new.split("|")} if not part.startswith("version:")
    )
    if changed:
        keys = ", ".join(dict.fromkeys(part.partition(":")[0] for part in changed))
        raise InputError(
            f"the baseline's signature differs in {keys}, so its scores do not compare; use the same options and "
            f"test set, or save a new baseline. Baseline: {old}. Now: {new}"
        )
