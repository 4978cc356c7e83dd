"""What a gate's baseline may be: predictions, several runs of them, or a saved result."""

import os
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

# Parts that every signature has. Others belong to one metric or one file.
_COMMON_PARTS = ("profile", "tok", "refs", "vectors", "stop", "persona", "clean")
# What cleaning does to one system's replies is for the check of leaks. These steps change the test set.
_SHARED_CLEANING = ("references", "literal-references", "spacing")


def baseline_sources(baseline: Any) -> list[Any]:
    """One for each run. A list of replies or of records is a single run."""
    if baseline is None:
        return []
    several = isinstance(baseline, list | tuple) and len(baseline) > 0
    if several and not any(isinstance(each, Mapping) or _is_reply(each) for each in baseline):
        return list(baseline)
    return [baseline]


def _is_reply(item: Any) -> bool:
    return item is None or (isinstance(item, str) and not os.path.isfile(item))  # noqa: PTH113 (takes any text)


def as_runs(scanned: Evaluation) -> Evaluation:
    """All sources but the last are runs of one baseline."""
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
    """Single replies must pair. Whole conversations do if both logs have the same ones, and enough for a test."""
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
    """The saved result's one system, if its scores are comparable with the new ones."""
    systems = [system for system in saved.systems if not system.floor]
    if len(systems) != 1:
        names = ", ".join(system.name for system in (*systems, *now.systems))
        raise InputError(f"a gate takes one system and one baseline, not {names}")
    before, after = signature_parts(saved.signature), signature_parts(now.signature)
    if (
        systems[0].leaked is not UNSET
    ):  # else it was saved before anything was cleaned, and all cleaning differs
        for parts in (before, after):
            parts["clean"] = "+".join(
                step for step in parts.get("clean", "").split("+") if step in _SHARED_CLEANING
            )
    keys = [*_COMMON_PARTS, *(key for key in after if key in before and key != "version")]
    if changed := [key for key in dict.fromkeys(keys) if before.get(key) != after.get(key)]:
        raise InputError(
            f"the baseline's signature differs in {', '.join(changed)}, so its scores are not comparable; use the same "
            f"options and test set, or save a new baseline. Baseline: {saved.signature}. Now: {now.signature}"
        )
    if systems[0].leaks is UNSET and systems[0].leaked is not UNSET:
        return structs.replace(systems[0], leaks=leaks_in_notes(systems[0], saved.warnings))
    return systems[0]
