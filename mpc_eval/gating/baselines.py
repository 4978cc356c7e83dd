"""What a gate's baseline may be: predictions, several runs of them, or a saved result."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import UNSET, structs

from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.run_stats import CONVERSATIONS
from mpc_eval.evaluation.samples import FEWEST_CONVERSATIONS
from mpc_eval.evaluation.signature import signature_parts
from mpc_eval.gating.alarms import ALARM_SHARE, leaks_in_notes
from mpc_eval.gating.rules import Rules
from mpc_eval.result import Result, System
from mpc_eval.support.errors import InputError

# Parts of the signature that describe the options and the test set. Here, an absent part is a value too.
_SETTINGS = (
    "profile",
    "tok",
    "refs",
    "vectors",
    "stop",
    "persona",
    "clean",
    "timing",
    "silence",
    "agents",
    "gap",
)
# Parts that appear when a scoring rule applies to a system's output, with the release that added the rule.
# A part that is named after a metric concerns only that metric.
_RULES_SINCE = {"turns": (0, 4), "participation": (0, 4)}
# Cleaning steps that change the test set. The cleaning of one system's replies is covered by the leak check.
_SHARED_CLEANING = ("references", "literal-references", "spacing")
_OUTDATED = "needs a new baseline, because a later release changed how it is computed for such files"


def baseline_sources(baseline: Any) -> list[Any]:
    """One source for each run. A list of replies or of records is a single run."""
    if baseline is None:
        return []
    several = isinstance(baseline, list | tuple) and len(baseline) > 0
    if several and not any(isinstance(each, Mapping) or _is_reply(each) for each in baseline):
        return list(baseline)
    return [baseline]


def _is_reply(item: Any) -> bool:
    return item is None or (isinstance(item, str) and not os.path.isfile(item))  # noqa: PTH113 (takes any text)


def as_runs(scanned: Evaluation) -> Evaluation:
    """Treat all sources except the last as runs of one baseline."""
    systems = scanned.systems()
    if len(systems) != len(scanned.plan.sources):
        raise InputError(
            f"a gate takes one system and one baseline, not {', '.join(systems)}; keep the rows of one "
            "system (in lm-evaluation-harness, one filter) in each file, or use compare"
        )
    *earlier, new = systems.values()
    if len(earlier) < 2:
        return scanned
    name = "baseline" if new[0].name != "baseline" else "earlier"
    runs = [replace(scan, name=name, run=scan.title) for scans in earlier for scan in scans]
    return replace(scanned, scans=[*runs, *new])


def pairing_suffices(scanned: Evaluation, rules: Rules) -> bool:
    """Single replies are always paired. Conversations are paired if both logs have the same ids, and enough."""
    if not all(scan.tallies[CONVERSATIONS] for scan in scanned.scans):
        return True
    first, *others = (np.unique(scan.dialogues) for scan in scanned.scans)
    tests = sum(name in scanned.scans[0].statistics for name in rules.watched)
    can_fail = tests * 0.5 ** len(first) <= rules.alpha * (1 - ALARM_SHARE)
    return (
        can_fail
        and len(first) >= FEWEST_CONVERSATIONS
        and all(np.array_equal(first, other) for other in others)
    )


def check_saved(saved: Result, now: Result) -> System:
    """The only system of the saved result, with those of its scores that are comparable with the new ones."""
    systems = [system for system in saved.systems if not system.floor]
    if len(systems) != 1:
        names = ", ".join(system.name for system in (*systems, *now.systems))
        raise InputError(f"a gate takes one system and one baseline, not {names}")
    [system] = systems
    changed = _changed_parts(saved.signature, now.signature, knows_cleaning=system.leaked is not UNSET)
    outdated = [name for name in changed if name in _RULES_SINCE and name in now.metrics]
    if changed := [key for key in changed if key not in outdated]:
        raise InputError(
            f"the baseline's signature differs in {', '.join(changed)}, so its scores are not comparable; use the same "
            f"options and test set, or save a new baseline. Baseline: {saved.signature}. Now: {now.signature}"
        )
    if system.leaks is UNSET and system.leaked is not UNSET:
        system = structs.replace(system, leaks=leaks_in_notes(system, saved.warnings))
    return structs.replace(
        system,
        metrics={name: each for name, each in system.metrics.items() if name not in outdated},
        skipped=system.skipped | dict.fromkeys(outdated, _OUTDATED),
    )


def _changed_parts(saved: str, now: str, knows_cleaning: bool) -> list[str]:
    """The parts of two signatures that show that the scores were computed differently.

    A rule that applies to only one system's output is no such difference, unless the baseline was saved before
    the rule existed. Then the rule may apply to the baseline's output too, and would have changed its scores.
    """
    before, after = signature_parts(saved), signature_parts(now)
    release = tuple(map(int, re.findall(r"\d+", before.pop("version", ""))))
    if knows_cleaning:
        for parts in (before, after):
            steps = parts.get("clean", "").split("+")
            parts["clean"] = "+".join(step for step in steps if step in _SHARED_CLEANING)
    newer_rules = [key for key, since in _RULES_SINCE.items() if release < since]
    keys = dict.fromkeys([*_SETTINGS, *newer_rules, *(key for key in after if key in before)])
    return [key for key in keys if before.get(key) != after.get(key)]
