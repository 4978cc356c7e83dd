"""The public function ``gate``."""

import inspect
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mpc_eval.api.provenance import recorder
from mpc_eval.api.public import check_keyword, public
from mpc_eval.api.results import Result
from mpc_eval.data.sources import Source, as_sources
from mpc_eval.evaluation.collect import scan_sources
from mpc_eval.evaluation.differences import Differences
from mpc_eval.evaluation.metric_selection import Selection
from mpc_eval.evaluation.pipeline import complete
from mpc_eval.evaluation.plan import Plan
from mpc_eval.evaluation.saved_results import as_saved
from mpc_eval.evaluation.significance import add_comparisons
from mpc_eval.evaluation.summary import summarise
from mpc_eval.gating.baselines import as_runs, baseline_sources, check_saved, pairing_suffices
from mpc_eval.gating.config import PRINTING, read_config
from mpc_eval.gating.pipeline import add_checks
from mpc_eval.gating.rules import KINDS, Rules, read_limits
from mpc_eval.options import GATE_OPTIONS, Options, Testing
from mpc_eval.support.errors import InputError
from mpc_eval.support.files import PathLike


@public(GATE_OPTIONS)
def gate(source: Any, baseline: Any = None, *, config: PathLike | None = None, **options: Any) -> Result:
    """Check one system against a baseline and against fixed limits.

    The gate fails if a metric is significantly worse than in the baseline, if the replies become empty, leak
    reasoning or collapse to a few texts, or if a member of a group falls silent. An equally good system fails with
    a probability of at most ``alpha``.

    Args:
        source: The new system, in any form that ``score`` takes.
        baseline: Earlier predictions, a list of several runs of them, or a saved result.
        config: A TOML file with any of these keywords.
        **options: The options of ``mpc-eval gate``, as keywords. ``min``, ``max``, ``max_drop`` and ``within``
            map metrics to limits. The last two also take percentages, such as ``"5%"``.

    Returns:
        A result that is false if a check failed. ``result.checks`` lists the checks.

    Example:
        >>> mpc_eval.gate("examples/planner.jsonl", "examples/baseline.jsonl", min={"bleu1": 10}).passed
        True
    """
    from_file = _from_config(config) if config else {}
    stored_baseline = from_file.pop("baseline", None)
    baseline = stored_baseline if baseline is None else baseline
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    tables = [{kind: each.pop(kind, {}) for kind in KINDS} for each in (from_file, given)]
    given = from_file | given
    settings: dict[str, float] = {name: given.pop(name) for name in ("alpha", "coverage") if name in given}
    chosen = Options(**given)
    selection = Selection.of(chosen)
    rules = _rules(selection, tables, settings, baseline is not None)
    earlier = baseline_sources(baseline)
    saved = next((result for result in map(as_saved, earlier) if result is not None), None)
    if saved is not None and len(earlier) > 1:
        raise InputError("a saved result must be the only baseline; score all runs into one, with --runs")
    _check_usage(rules, chosen, baseline is not None, saved is not None)
    # Empty replies can always be counted, so a missing metric fails its check instead of raising an error.
    names = list(dict.fromkeys([*rules.watched, *rules.required, *selection.calibrated, "empty_rate"]))
    plan = Plan.of(
        [*([] if saved is not None else earlier), source], chosen, replace(selection, wanted=names)
    )
    *baselines, new = plan.sources
    named = {
        "baseline": baselines or _files(earlier),
        "config": _files([config]),
        "references": plan.gold_sources,
    }
    recorded = recorder("gate", [new], options, **named)
    scanned = as_runs(scan_sources(plan))
    paired = len(plan.sources) > 1 and (bool(rules.within or chosen.by) or pairing_suffices(scanned, rules))
    evaluation = complete(scanned, paired)
    differences = Differences(evaluation) if paired else None
    result = summarise(evaluation)
    if differences:
        add_comparisons(result, differences, Testing(alpha=rules.alpha), warn_of_power=False)
    if saved is not None:
        result.systems.insert(0, check_saved(saved, result))
    add_checks(evaluation, result, rules, differences)
    return recorded(Result.of(result))


def _files(given: list[Any]) -> list[Source]:
    return as_sources(each for each in given if isinstance(each, str | os.PathLike))


def _from_config(config: PathLike) -> dict[str, Any]:
    options = {name: value for name, value in read_config(config).items() if name not in PRINTING}
    for name, value in options.items():
        check_keyword(str(config), inspect.signature(gate), name, value)
    return options


def _rules(
    selection: Selection, tables: list[dict[str, Any]], settings: Mapping[str, float], has_baseline: bool
) -> Rules:
    """A later table's limit replaces an earlier one of the same kind for the same metric."""
    limits = [
        {
            name: limit
            for table in tables
            for name, limit in read_limits(kind, table[kind], selection.known).items()
        }
        for kind in KINDS
    ]
    rules = Rules(*limits, **settings)  # type: ignore[arg-type]
    required = [name for name in selection.named() if selection.known[name].tested]
    watched = [
        name for name, each in selection.chosen().items() if name in required or (each.gated and each.tested)
    ]
    guards = [name for name, each in selection.known.items() if each.guard]
    return replace(
        rules,
        watched=tuple(dict.fromkeys([*watched, *guards])) if has_baseline else (),
        required=tuple(dict.fromkeys([*required, *rules.limited()])),
    )


def _check_usage(rules: Rules, options: Options, has_baseline: bool, is_saved: bool) -> None:
    if not has_baseline and rules.max_drop:
        raise InputError("--max-drop needs a --baseline")
    if has_baseline and not is_saved:
        return
    if rules.within or options.by:
        option = "--within" if rules.within else "--by"
        raise InputError(f"{option} needs a --baseline of predictions, whose rows it pairs with the new ones")
    if not has_baseline and not rules.limited():
        raise InputError("the gate has nothing to check: give --baseline, or a rule such as --min bleu1=10")
