"""The checks that need only scores: that a metric is there, compares, and keeps its fixed limits."""

from collections.abc import Iterator
from dataclasses import dataclass

from mpc_eval.analysis.gate.rules import Rules
from mpc_eval.metrics.base import Metric
from mpc_eval.metrics.formula import MIN_UNITS
from mpc_eval.result import Check, Estimate, System

ROUNDING = 1e-9


@dataclass(frozen=True)
class FixedChecks:
    """The new system, and the baseline if there is one, as predictions or as a saved result."""

    new: System
    old: System | None
    rules: Rules
    by_dialogue: bool
    """Whether the systems wrote whole conversations, whose rows need not be as many."""

    def obstacle(self, metric: Metric) -> Check | None:
        """The failure that leaves nothing else to check of this metric."""
        name = metric.name
        now, before = self.new.metrics.get(name), self._before(name)
        if now is None or now.value is None:
            why = self.new.skipped[name] if now is None else now.reason
            if before is not None:
                return Check(name, "present", False, f"lost since the baseline: {why}")
            return Check(name, "present", False, f"missing: {why}") if name in self.rules.required else None
        if name in self.rules.limited() and now.rows < self._fewest_rows(metric):
            remedy = f"to accept that, pass --coverage {100 * now.rows // self.new.rows}"
            return Check(
                name, "rows", False, f"scored on only {now.rows:,} of {self.new.rows:,} rows; {remedy}"
            )
        if self.old is None or not (name in self.rules.watched or self.rules.allowance(name)):
            return None
        if before is None:
            only_named = name in self.rules.required and name not in self.rules.limited()
            if self.rules.allowance(name) or only_named:
                return Check(name, "comparable", False, "the baseline has no value to drop from")
            return None
        return None if self.by_dialogue else self._mismatch(metric, now, before)

    def _before(self, name: str) -> Estimate | None:
        before = self.old.metrics.get(name) if self.old else None
        return before if before and before.value is not None else None

    def _fewest_rows(self, metric: Metric) -> float:
        share = self.rules.coverage / 100 * self.new.rows - ROUNDING
        return min(share, MIN_UNITS) if metric.sparse else share

    def _mismatch(self, metric: Metric, now: Estimate, before: Estimate) -> Check | None:
        assert self.old is not None
        name = metric.name
        if now.rows < before.rows:
            return Check(
                name, "rows", False, f"scored on {now.rows:,} rows, but on {before.rows:,} in the baseline"
            )
        if metric.basis and self.old.bases.get(name) != self.new.bases[name]:
            return Check(name, "comparable", False, f"cannot be compared: the {metric.basis.name} differ")
        return None

    def limits(self, metric: Metric) -> Iterator[Check]:
        name = metric.name
        now, before = self.new.metrics.get(name), self._before(name)
        if now is None or now.value is None:
            return
        score = f"{now.value:.4f}"
        if now.rows < self.new.rows:
            score += f" (on {now.rows:,} of {self.new.rows:,} rows)"
        if limit := self.rules.min.get(name):
            passed = now.value >= limit.amount - ROUNDING
            yield Check(
                name, "min", passed, f"{score} {_is(not passed)} below the minimum of {limit.amount:g}"
            )
        if limit := self.rules.max.get(name):
            passed = now.value <= limit.amount + ROUNDING
            yield Check(
                name, "max", passed, f"{score} {_is(not passed)} above the maximum of {limit.amount:g}"
            )
        if (limit := self.rules.max_drop.get(name)) and before and before.value is not None:
            drop = (before.value - now.value) * metric.direction
            moved = f"{abs(drop):.4f} {way(metric, drop)}" if drop else "no change"
            message = f"{change(before.value, now.value)}: {moved}, {limit.in_words(before.value)} allowed"
            yield Check(name, "max-drop", drop <= limit.points(before.value) + ROUNDING, message)


def _is(holds: bool) -> str:
    return "is" if holds else "is not"


def way(metric: Metric, drop: float) -> str:
    """A metric that only describes, such as length, is never called worse."""
    if metric.neutral:
        return "lower" if drop * metric.direction > 0 else "higher"
    return "worse" if drop > 0 else "better"


def change(before: float, now: float) -> str:
    largest = max(abs(before), abs(now))
    digits = ".3g" if 0 < largest < 1 else ".2f"
    return f"{before:{digits}} -> {now:{digits}}"
