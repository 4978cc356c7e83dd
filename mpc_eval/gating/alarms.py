"""Failures that show in counts alone: replies that become empty, leak, or all become the same.

A paired test needs many differing units, and many runs, before it can reject. These rules need neither, and
they also work with a saved baseline, which has no rows to pair.
"""

import re
from collections.abc import Iterator, Sequence
from math import ceil, log2

from msgspec import UNSET

from mpc_eval.data.cleaning.removals import KINDS, REASONING, SPECIAL, TURNS
from mpc_eval.gating.checks import change
from mpc_eval.gating.rules import COLLAPSE, EMPTY, LEAKS
from mpc_eval.result import Check, System

ALARM_SHARE = 0.2
"""Of the gate's budget of false alarms. The rest is for the tests."""

_FAULTS = {EMPTY: "empty replies", LEAKS: "leaks", COLLAPSE: "stock replies"}
_LEAST_SHARE = 0.1  # or one bad dialogue in a large test set would sound it
_COLLAPSE_FACTOR = 5


def alarm(name: str, old: System, new: System, alpha: float) -> Check | None:
    """A failed check, if the failure is gross or one kind of leak became more frequent."""
    gross = _gross(name, old, new, alpha)
    rises = list(_risen_leaks(old, new, alpha)) if name == LEAKS else []
    if not rises:
        return gross
    rates = _rates(_faulty_rows(name, old) or 0, old, _faulty_rows(name, new) or 0, new)
    return Check(name, "baseline", False, f"{rates}: {'; '.join(rises)}")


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
            p = _fisher_p(before / old.rows * units, units, now / new.rows * units, units)
            if p <= alpha * ALARM_SHARE / len(KINDS):
                yield f"{kind} rose significantly, {_rates(before, old, now, new)} (p = {p:.2g})"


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
    return before == 0 and now >= max(_enough(alpha), _LEAST_SHARE * rows)


def _enough(alpha: float) -> int:
    """The number of rows that is evidence of a failure.

    That one of two equal systems has none of a fault and the other has k rows of it has a chance of about
    0.3 / 2^k at most, whatever their common rate. So k is chosen to spend a tenth of ``alpha``.
    """
    return ceil(log2(3 / alpha))


def _gross(name: str, old: System, new: System, alpha: float) -> Check | None:
    before, now = _faulty_rows(name, old), _faulty_rows(name, new)
    if before is None or now is None:
        return None
    if name == COLLAPSE:
        varied_before, varied_now = new.rows * (1 - before / old.rows), new.rows - now
        gross = varied_now <= varied_before / _COLLAPSE_FACTOR and varied_before - varied_now >= 2 * _enough(
            alpha
        )
        what = "replies have collapsed to a few stock ones"
    else:
        gross = _appeared(before, now, new.rows, alpha)
        what = f"{_FAULTS[name]} in {now:,.0f} rows, where the baseline has none"
    return Check(name, "baseline", False, f"{_rates(before, old, now, new)}: {what}") if gross else None


def unpaired_check(name: str, old: System, new: System, level: float) -> Check | None:
    """Fisher's exact test, one-sided, against a saved baseline. None if that does not know the fault."""
    before, now = _faulty_rows(name, old), _faulty_rows(name, new)
    if before is None or now is None:
        return None
    if now / new.rows <= before / old.rows:
        return Check(name, "baseline", True, f"{_rates(before, old, now, new)}: no worse")
    p = _fisher_p(before, old.rows, now, new.rows)
    what = f"{_FAULTS[name]} rose significantly" if p <= level else "within noise"
    return Check(name, "baseline", p > level, f"{_rates(before, old, now, new)}: {what} (p = {p:.2g})")


def _fisher_p(before: float, old_size: int, now: float, new_size: int) -> float:
    from scipy.stats import hypergeom  # slow to import, and needed only where a count rose

    return float(hypergeom.sf(round(now) - 1, old_size + new_size, round(before) + round(now), new_size))


def _faulty_rows(name: str, system: System) -> float | None:
    estimate = system.metrics.get(name)
    if estimate and estimate.value is not None:
        return round(estimate.value / 100 * system.rows, 6)
    count = {EMPTY: system.empty, LEAKS: system.leaked}.get(name)
    return count if isinstance(count, int) else None


def _rates(before: float, old: System, now: float, new: System) -> str:
    return change(100 * before / old.rows, 100 * now / new.rows)
