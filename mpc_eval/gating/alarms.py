"""Gross faults, caught from counts alone: replies that turn empty, leak, or all become the same.

A paired test needs many differing units, and many runs, before it may reject. These rules need neither, and
they also serve a saved baseline, which has no rows to pair.
"""

from math import ceil, log2

from mpc_eval.gating.checks import change
from mpc_eval.gating.rules import COLLAPSE, EMPTY, LEAKS
from mpc_eval.result import Check, System

ALARM_SHARE = 0.2
"""Of the gate's budget of false alarms. The rest is for the tests."""

_FAULTS = {EMPTY: "empty replies", LEAKS: "leaks", COLLAPSE: "stock replies"}
_LEAST_SHARE = 0.1  # or one bad dialogue in a large test set would sound it
_COLLAPSE_FACTOR = 5


def alarm(name: str, old: System, new: System, alpha: float) -> Check | None:
    """A failed check, if the fault is gross.

    That one of two equal systems has none of a fault and the other has k rows of it has a chance of about
    0.3 / 2^k at most, whatever their common rate. So k is chosen to spend a tenth of ``alpha``.
    """
    before, now = _faulty_rows(name, old), _faulty_rows(name, new)
    if before is None or now is None:
        return None
    enough = ceil(log2(3 / alpha))
    if name == COLLAPSE:
        varied_before, varied_now = new.rows * (1 - before / old.rows), new.rows - now
        gross = varied_now <= varied_before / _COLLAPSE_FACTOR and varied_before - varied_now >= 2 * enough
        what = "replies have collapsed to a few stock ones"
    else:
        gross = before == 0 and now >= max(enough, _LEAST_SHARE * new.rows)
        what = f"{_FAULTS[name]} in {now:,.0f} rows, where the baseline has none"
    return Check(name, "baseline", False, f"{_rates(before, old, now, new)}: {what}") if gross else None


def unpaired_check(name: str, old: System, new: System, level: float) -> Check | None:
    """Fisher's exact test, one-sided, against a saved baseline. None if that does not know the fault."""
    before, now = _faulty_rows(name, old), _faulty_rows(name, new)
    if before is None or now is None:
        return None
    if now / new.rows <= before / old.rows:
        return Check(name, "baseline", True, f"{_rates(before, old, now, new)}: no worse")
    from scipy.stats import hypergeom  # slow to import, and needed only where a fault rose

    p = float(hypergeom.sf(round(now) - 1, old.rows + new.rows, round(before) + round(now), new.rows))
    what = f"{_FAULTS[name]} rose significantly" if p <= level else "within noise"
    return Check(name, "baseline", p > level, f"{_rates(before, old, now, new)}: {what} (p = {p:.2g})")


def _faulty_rows(name: str, system: System) -> float | None:
    estimate = system.metrics.get(name)
    if estimate and estimate.value is not None:
        return round(estimate.value / 100 * system.rows, 6)
    count = {EMPTY: system.empty, LEAKS: system.leaked}.get(name)
    return count if isinstance(count, int) else None


def _rates(before: float, old: System, now: float, new: System) -> str:
    return change(100 * before / old.rows, 100 * now / new.rows)
