"""What a gate demands of each metric."""

from collections.abc import Iterator
from dataclasses import dataclass

from mpc_eval.analysis.rules import Rules
from mpc_eval.metrics.base import Metric
from mpc_eval.metrics.likelihood import TOKEN_COUNTS
from mpc_eval.result import Check, Comparison, System

RELATIVE_DROP = 0.10
# The percentage points by which empty replies may rise, if the rise is significant and if it is not.
EMPTY_RISE, EMPTY_RISE_BY_CHANCE = 1.0, 5.0
EMPTY = "empty_rate"
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Gate:
    new: System
    old: System | None
    rules: Rules
    tests: dict[str, Comparison]
    """By metric; empty unless the baseline is predictions."""
    alpha: float

    def checks(self, metric: Metric, watched: bool, required: bool) -> Iterator[Check]:
        """A ``watched`` metric is held to the baseline; a ``required`` one must exist even if that lacks it."""
        name = metric.name
        now, before = self.new.metrics.get(name), self.old.metrics.get(name) if self.old else None
        if now is None or now.value is None:
            why = self.new.skipped[name] if now is None else now.reason
            if required or (before and before.value is not None):
                yield Check(
                    name, "present", False, f"{'lost since the baseline' if before else 'missing'}: {why}"
                )
            return
        score = f"{now.value:.4f}" + f" (on {now.rows:,} of {self.new.rows:,} rows)" * (
            now.rows < self.new.rows
        )
        for rule, sign, words in (("min", -1, "below the minimum"), ("max", 1, "above the maximum")):
            if (limit := self.rules[rule].get(name)) is not None:
                passed = sign * (now.value - limit) <= _ROUNDING
                yield Check(name, rule, passed, f"{score} is {'not ' * passed}{words} of {limit:g}")
        if not self.old and metric.basis is TOKEN_COUNTS and 2 * now.rows < self.new.rows:
            yield Check(name, "rows", False, f"{score}: most rows have no value, or NaN")
        if watched or name in self.rules["max_drop"]:
            yield from self._against_baseline(metric, now.value, now.rows)

    def _against_baseline(self, metric: Metric, value: float, rows: int) -> Iterator[Check]:
        name = metric.name
        allowed, test = self.rules["max_drop"].get(name), self.tests.get(name)
        if not self.old or (before := self.old.metrics.get(name)) is None or before.value is None:
            if allowed is not None:
                yield Check(name, "max-drop", False, "the baseline has no value to drop from")
            return
        drop, change = (before.value - value) * metric.direction, f"{before.value:.2f} -> {value:.2f}"
        if rows < before.rows:
            yield Check(
                name, "rows", False, f"scored on {rows:,} rows, but on {before.rows:,} in the baseline"
            )
        elif test and test.difference is None:
            yield Check(name, "comparable", False, f"cannot be compared: {test.reason}")
        elif metric.basis and self.old.bases.get(name) != self.new.bases[name]:
            yield Check(name, "comparable", False, f"cannot be compared: the {metric.basis.name} differ")
        elif allowed is not None:
            moved = f"{abs(drop):.4f} {'worse' if drop > 0 else 'better'}" if drop else "no change"
            yield Check(
                name, "max-drop", drop <= allowed + _ROUNDING, f"{change}: {moved}, {allowed:g} allowed"
            )
        elif test and name != EMPTY:
            passed, why = _judge(drop, before.value, test)
            yield Check(name, "baseline", passed, f"{change}: {why}")

    def empty_replies(self) -> Iterator[Check]:
        if self.old and EMPTY not in self.rules["max_drop"]:
            before, now = (100 * system.empty / system.rows for system in (self.old, self.new))
            p = self.tests[EMPTY].p if EMPTY in self.tests else None
            marked = now - before > (EMPTY_RISE if p is not None and p < self.alpha else EMPTY_RISE_BY_CHANCE)
            why = f"empty replies rose {'markedly' if marked else 'slightly'}" if now > before else "no worse"
            yield Check(EMPTY, "baseline", not marked, f"{before:.2f} -> {now:.2f}: {why}")


def _judge(drop: float, before: float, test: Comparison) -> tuple[bool, str]:
    if drop <= _ROUNDING:
        return True, "no worse"
    p = "no test possible" if test.p_adjusted is None else f"corrected p = {test.p_adjusted:.2g}"
    if test.decided:
        return False, f"significantly worse ({p})"
    if drop > RELATIVE_DROP * abs(before):
        share = f"{drop / abs(before):.0%} worse" if before else "worse"
        remedy = f"add rows, or set --max-drop {test.metric}=POINTS"
        return False, f"{share}, and the test set is too small to tell whether that is chance ({p}); {remedy}"
    return True, f"within noise ({p})"
