"""Failures that counts alone reveal: empty, leaking or identical replies, and members who fall silent.

A paired test needs many differing units, and many runs, before it can reject. These rules need neither, and
they also work with a saved baseline, which has no rows to pair. ``Metric.guard`` selects a metric's rule.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from math import ceil, log2

from msgspec import UNSET

from mpc_eval.data.cleaning.removals import KINDS, REASONING, SPECIAL, TURNS
from mpc_eval.gating.checks import ROUNDING, change
from mpc_eval.metrics.base import Metric
from mpc_eval.metrics.formula import MIN_UNITS
from mpc_eval.metrics.group.members import member_key
from mpc_eval.result import Check, Speaker, System
from mpc_eval.stats.unpaired import fisher_p
from mpc_eval.support.errors import excerpt

ALARM_SHARE = 0.2
"""The alarms' share of the gate's false-alarm budget. The significance tests get the rest."""

_LEAST_SHARE = 0.1  # otherwise one bad dialogue in a large test set would raise an alarm
_COLLAPSE_FACTOR = 5
_REGULAR_PRESENCE = 0.8  # the share of the conversations in which a regular member speaks
_FEWEST_TURNS = 3


def alarm(metric: Metric, old: System, new: System, alpha: float) -> Check | None:
    """A failed check, if the metric's rule finds a severe failure."""
    rule = _RULES[metric.guard.alarm] if metric.guard else _new_cases
    if not (findings := list(rule(metric, old, new, alpha))):
        return None
    before, now = (_score(metric, system) for system in (old, new))
    lead = "" if before is None or now is None else f"{change(before, now)}: "
    return Check(metric.name, "baseline", False, lead + "; ".join(findings))


def affected_rows(metric: Metric, system: System) -> float | None:
    """The number of replies that have the error which a guard counts, if the result shows it."""
    score = _score(metric, system)
    return None if score is None or metric.level != "row" else round(score / 100 * system.rows, 6)


def _score(metric: Metric, system: System) -> float | None:
    estimate = system.metrics.get(metric.name)
    if estimate and estimate.value is not None:
        return estimate.value
    count = metric.guard.count(system) if metric.guard and metric.guard.count else None
    return 100 * count / system.rows if isinstance(count, int) else None


def _appearance(metric: Metric, old: System, new: System, alpha: float) -> Iterator[str]:
    before, now = affected_rows(metric, old), affected_rows(metric, new)
    if metric.guard and before is not None and now is not None and _appeared(before, now, new.rows, alpha):
        yield f"{metric.guard.subject} in {now:,.0f} rows, where the baseline has none"


def _kinds(metric: Metric, old: System, new: System, alpha: float) -> Iterator[str]:
    yield from list(_risen_leaks(old, new, alpha)) or _appearance(metric, old, new, alpha)


def _collapse(metric: Metric, old: System, new: System, alpha: float) -> Iterator[str]:
    before, now = affected_rows(metric, old), affected_rows(metric, new)
    if before is None or now is None:
        return
    varied_before, varied_now = new.rows * (1 - before / old.rows), new.rows - now
    if varied_now <= varied_before / _COLLAPSE_FACTOR and varied_before - varied_now >= 2 * _minimum_evidence(
        alpha
    ):
        yield "replies have collapsed to a few generic ones"


def _new_cases(metric: Metric, old: System, new: System, alpha: float) -> Iterator[str]:
    """A baseline with hardly any case, such as a question, has no reliable share. Then flags per turn are compared."""
    before, now = ((system.samples or {}).get(metric.name) for system in (old, new))
    if not (metric.flags and metric.direction < 0 and before and now and now.value > before.value):
        return
    had, has = (each.value / 100 * (each.cases or 0) for each in (before, now))
    if (before.cases or 0) < MIN_UNITS and fisher_p(had, old.rows, has, new.rows) <= alpha * ALARM_SHARE:
        yield f"{has:,.0f} flags in {new.rows:,} turns, where the baseline has {had:,.0f} in {old.rows:,}"


def _silence(_: Metric, old: System, new: System, alpha: float) -> Iterator[str]:
    """A regular member of the baseline who has no turn, or under a fifth of the expected number.

    The rule applies only if the new log has no new regular speaker, who may be that member under another name.
    """
    if old.speakers is UNSET or new.speakers is UNSET:
        return
    before, now = _turns(old.speakers), _turns(new.speakers)
    if any(member_key(name) not in before for name in _regulars(new.speakers, new.units)):
        return
    for name in _regulars(old.speakers, old.units):
        had, has = before[member_key(name)], now[member_key(name)]
        expected = had * (now.total() - has) / max(before.total() - had, 1)
        # A member who rarely speaks may miss a short conversation by chance.
        enough = _FEWEST_TURNS if 2 * had * len(before) >= before.total() else _minimum_evidence(alpha)
        if min(had, expected) >= enough + _COLLAPSE_FACTOR * has - ROUNDING:
            yield (
                f"{excerpt(name)} fell silent, with {has:,} of {now.total():,} turns "
                f"(baseline: {had:,} of {before.total():,})"
            )


def _turns(speakers: dict[str, Speaker]) -> Counter[str | None]:
    turns = Counter[str | None]()
    for name, speaker in speakers.items():
        turns[member_key(name)] += speaker.turns
    return turns


def _regulars(speakers: dict[str, Speaker], conversations: int) -> list[str]:
    return [
        name for name, each in speakers.items() if each.conversations >= _REGULAR_PRESENCE * conversations
    ]


_RULES: dict[str, Callable[[Metric, System, System, float], Iterator[str]]] = {
    "appearance": _appearance,
    "kinds": _kinds,
    "collapse": _collapse,
    "silence": _silence,
}


def _risen_leaks(old: System, new: System, alpha: float) -> Iterator[str]:
    """Each kind is compared separately, so that a harmless end token in every reply cannot mask new reasoning.

    The rows of a dialogue may all leak together, so the test counts only as many rows as there are units.
    """
    if old.leaks is UNSET or new.leaks is UNSET:
        return
    units = min(old.units or old.rows, new.units or new.rows)
    for kind, now in new.leaks.items():
        before = old.leaks.get(kind, 0)
        if _appeared(before, now, new.rows, alpha):
            yield f"{kind} in {now:,} rows, where the baseline has none"
        elif now / new.rows > before / old.rows:
            p = fisher_p(before / old.rows * units, units, now / new.rows * units, units)
            if p <= alpha * ALARM_SHARE / len(KINDS):
                rates = change(100 * before / old.rows, 100 * now / new.rows)
                yield f"{kind} rose significantly, {rates} (p = {p:.2g})"


def leaks_in_notes(system: System, notes: Sequence[str]) -> dict[str, int]:
    """Upper bounds for each kind of leak, for a saved result that lists the kinds only in its notes."""
    total = system.leaked or 0
    lists = (
        re.search(r" of [\d,]+ replies \((.*?)\)", note) for note in notes if note.startswith(system.name)
    )
    listed = [dict(re.findall(r"(\w[^,]*?) in (\d[\d,]*\d|\d)", found[1])) for found in lists if found]
    if len(listed) != 1:
        return dict.fromkeys(KINDS, total)
    leaks = {kind: int(count.replace(",", "")) for kind, count in listed[0].items()}
    # Such a result counts the text after an end token as special tokens, and an empty block as reasoning.
    tokens = leaks.get(SPECIAL, 0)
    return leaks | {TURNS: tokens, SPECIAL: min(tokens + leaks.get(REASONING, 0), total)}


def _appeared(before: float, now: float, rows: int, alpha: float) -> bool:
    return before == 0 and now >= max(_minimum_evidence(alpha), _LEAST_SHARE * rows)


def _minimum_evidence(alpha: float) -> int:
    """The number of rows that is evidence of a failure.

    Whatever the error rate of two equal systems, the probability that one has no such row and the other has k of
    them is at most about 0.3 / 2^k. The value of k is chosen to spend a tenth of ``alpha``.
    """
    return ceil(log2(3 / alpha))
