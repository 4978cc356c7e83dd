"""``gate``."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from mpc_eval.analysis.comparing import checked_testing, compare_scans
from mpc_eval.analysis.options import Options, listed
from mpc_eval.analysis.pairing import pair
from mpc_eval.analysis.rules import Rules, gather_rules
from mpc_eval.analysis.run import Run
from mpc_eval.analysis.saved import as_saved
from mpc_eval.analysis.summary import summarise
from mpc_eval.errors import InputError
from mpc_eval.files import PathLike
from mpc_eval.metrics.base import Metric
from mpc_eval.metrics.catalogue import catalogue, select
from mpc_eval.metrics.profiles import PROFILES
from mpc_eval.result import Check, Comparison, Result, System

RELATIVE_DROP = 0.10
# Percentage points by which empty replies may rise: the first always, the second unless the rise is significant.
EMPTY_RISE, EMPTY_RISE_BY_CHANCE = 1.0, 5.0
_EMPTY = "empty_rate"
_ROUNDING = 1e-9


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
    chosen, saved, testing = Options(**options), as_saved(baseline), checked_testing(alpha=alpha)
    if chosen.by or chosen.floors:
        raise InputError("a gate checks whole systems; use compare for slices and floors")
    paired = baseline is not None and saved is None
    if not paired and not any(rules.values()):
        remedy = "a saved result allows only fixed rules" if saved else "give --baseline or a rule"
        raise InputError(
            f"the gate has nothing to check: {remedy}, such as --min bleu1=10 or --max-drop bleu1=1"
        )
    if baseline is None and rules["max_drop"]:
        raise InputError("--max-drop needs a --baseline to drop from")

    if chosen.metrics is None:
        watched = [name for name, metric in catalogue().items() if metric.default and metric.gated]
    else:
        watched = list(select(PROFILES["standard"], listed(chosen.metrics)))
    named = [name for limits in rules.values() for name in limits]
    names = [*watched, *named, _EMPTY] if paired else [*watched, *named] if saved else named
    run = Run([baseline, source] if paired else [source], replace(chosen, metrics=[*names, _EMPTY]))
    scans = run.scan()
    if len(scans) != 1 + paired or (saved and len(saved.systems) != 1):
        raise InputError("a gate takes one system and one baseline, but a file holds several")
    result = (
        compare_scans(run, pair(run, scans, common_rows=False), testing) if paired else summarise(run, scans)
    )
    new, old = result.systems[-1], saved.systems[0] if saved else result.systems[0] if paired else None
    if saved:
        _same_signature(saved.signature, result.signature)
        result.systems.insert(0, saved.systems[0])
    tested = {comparison.metric: comparison for comparison in result.comparisons}
    for name in dict.fromkeys(names):
        asked = name in named or (chosen.metrics is not None and name in watched)
        result.checks += _checks(run.metrics[name], new, old, tested.get(name), rules, asked, alpha)
    if (
        paired
        and not any(check.metric != _EMPTY for check in result.checks)
        and _EMPTY not in (*watched, *named)
    ):
        raise InputError(
            "the gate has nothing to check: no gated metric can be computed; are references missing?"
        )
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


def _checks(
    metric: Metric,
    new: System,
    old: System | None,
    test: Comparison | None,
    rules: Rules,
    asked: bool,
    alpha: float,
) -> Iterator[Check]:
    name = metric.name
    now, before = new.metrics.get(name), old.metrics.get(name) if old else None
    if now is None or now.value is None:
        why = new.skipped[name] if now is None else now.reason
        if asked or (before and before.value is not None):
            yield Check(
                name, "present", False, f"{'lost since the baseline' if before else 'missing'}: {why}"
            )
        return
    if name in rules["min"]:
        passed, limit = now.value >= rules["min"][name] - _ROUNDING, rules["min"][name]
        yield Check(
            name, "min", passed, f"{now.value:.4f} is {'not ' * passed}below the minimum of {limit:g}"
        )
    if name in rules["max"]:
        passed, limit = now.value <= rules["max"][name] + _ROUNDING, rules["max"][name]
        yield Check(
            name, "max", passed, f"{now.value:.4f} is {'not ' * passed}above the maximum of {limit:g}"
        )
    allowed = rules["max_drop"].get(name)
    if before is None or before.value is None:
        if allowed is not None:
            yield Check(name, "max-drop", False, "the baseline has no value to drop from")
    elif now.rows < before.rows:
        yield Check(
            name, "rows", False, f"scored on {now.rows:,} rows, but on {before.rows:,} in the baseline"
        )
    elif test and test.difference is None:
        yield Check(name, "comparable", False, f"cannot be compared: {test.reason}")
    else:
        drop, change = (before.value - now.value) * metric.direction, f"{before.value:.2f} -> {now.value:.2f}"
        if allowed is not None:
            moved = f"{abs(drop):.4f} {'worse' if drop > 0 else 'better'}" if drop else "no change"
            yield Check(
                name, "max-drop", drop <= allowed + _ROUNDING, f"{change}: {moved}, {allowed:g} allowed"
            )
        elif test:
            passed, why = _judge(name, drop, before.value, test, alpha)
            yield Check(name, "baseline", passed, f"{change}: {why}")


def _judge(name: str, drop: float, before: float, test: Comparison, alpha: float) -> tuple[bool, str]:
    if drop <= _ROUNDING:
        return True, "no worse"
    p = "no test possible" if test.p_adjusted is None else f"corrected p = {test.p_adjusted:.2g}"
    if name == _EMPTY:
        significant = test.p is not None and test.p < alpha
        marked = drop > (EMPTY_RISE if significant else EMPTY_RISE_BY_CHANCE)
        return not marked, f"empty replies rose {'markedly' if marked else 'slightly'}, by {drop:.1f} points"
    if test.decided:
        return False, f"significantly worse ({p})"
    if drop > RELATIVE_DROP * abs(before):
        share = f"{drop / abs(before):.0%} worse" if before else "worse"
        return False, f"{share}, and the test set is too small to tell whether that is chance ({p})"
    return True, f"within noise ({p})"
