"""The checks that need no test: that a metric is present, is comparable, and is within its fixed limits."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.run_stats import RunStats
from mpc_eval.gating.rules import Rules
from mpc_eval.metrics.base import Metric
from mpc_eval.metrics.formula import MIN_UNITS
from mpc_eval.result import Check, Estimate, System
from mpc_eval.stats.unpaired import fisher_p
from mpc_eval.support.arrays import Array

ROUNDING = 1e-9
_SKIPPING_SHARE = 0.02  # of alpha, for the test that a function skips more rows than before


@dataclass(frozen=True)
class FixedChecks:
    """The new system, and the baseline if there is one, as predictions or as a saved result."""

    new: System
    old: System | None
    rules: Rules
    evaluation: Evaluation
    paired: bool
    """Whether ``evaluation`` has the baseline's rows, paired with the new ones."""

    def obstacle(self, metric: Metric) -> Check | None:
        """The failure, if any, that prevents all other checks of this metric."""
        name = metric.name
        now, before = self.new.metrics.get(name), self._before(metric)
        if now is None or now.value is None:
            why = self.new.skipped[name] if now is None else now.reason
            if now is not None and metric.flags and metric.direction < 0:
                return None  # without a case, such as a question, there is no error
            if before is not None:
                return Check(
                    name, "present", False, f"the baseline has it, but the new system does not: {why}"
                )
            return Check(name, "present", False, f"missing: {why}") if name in self.rules.required else None
        expected = self._expected_rows(metric)
        if name in self.rules.limited() and now.rows < self._fewest_rows(metric, expected):
            hint = f"to accept that, pass --coverage {100 * now.rows // expected}"
            return Check(name, "rows", False, f"scored on only {now.rows:,} of {expected:,} rows; {hint}")
        if self.old is None or not (name in self.rules.watched or self.rules.allowance(name)):
            return None
        if before is None:
            only_named = name in self.rules.required and name not in self.rules.limited()
            if self.rules.allowance(name) or only_named:
                why = f": it {self.old.skipped[name]}" if name in self.old.skipped else ""
                return Check(name, "comparable", False, f"the baseline has no score for this metric{why}")
            return None
        return self._lost_scores(metric, now, before) or self._other_basis(metric)

    def _before(self, metric: Metric) -> Estimate | None:
        """The baseline's score. An error rate that had no case, or was not shown in its table, is 0."""
        if self.old is None:
            return None
        before = self.old.metrics.get(metric.name)
        if before and before.value is not None:
            return before
        sample = (self.old.samples or {}).get(metric.name) if metric.flags and metric.direction < 0 else None
        return None if sample is None else Estimate(sample.value, None, None, self.old.rows)

    def _expected_rows(self, metric: Metric) -> int:
        runs = self.evaluation.systems()[self.new.name]
        return min(scan.size(metric) - int(scan.excused(metric).sum()) for scan in runs)

    def _fewest_rows(self, metric: Metric, expected: int) -> float:
        if metric.may_skip:
            return 1
        share = self.rules.coverage / 100 * expected - ROUNDING
        return min(share, MIN_UNITS) if metric.sparse else share

    def _lost_scores(self, metric: Metric, now: Estimate, before: Estimate) -> Check | None:
        """Where the baseline has a score and the new system has none, a regression could hide."""
        name, systems = metric.name, list(self.evaluation.systems().values())
        assert self.old is not None
        expected = self._expected_rows(metric)
        if self.evaluation.by_dialogue and (metric.sparse or metric.may_skip):
            return None  # the simulation decides which turns have labels or personas
        if metric.may_skip and (
            now.rows >= before.rows
            or fisher_p(now.rows, expected, before.rows, self.old.rows) > self.rules.alpha * _SKIPPING_SHARE
        ):
            return None
        if not self.paired and self.evaluation.by_dialogue:
            # Only a baseline without gaps shows how many scores are missing.
            complete = before.rows >= (self.old.rows if metric.level == "row" else self.old.units)
            had, lost = expected, expected - now.rows if complete else 0
        elif not self.paired:
            had, lost = before.rows, before.rows - now.rows - (self.new.rows - expected)
        elif self.evaluation.by_dialogue:
            had, lost = self._missing_turns(metric)
        else:
            old, new = (np.all([scan.statistics[name].counted for scan in runs], axis=0) for runs in systems)
            new |= np.any([scan.excused(metric) for scan in systems[1]], axis=0)
            had, lost = int(old.sum()), int((old & ~new).sum())
        if had - lost >= self.rules.coverage / 100 * had - ROUNDING:
            return None
        hint = f"to accept that, pass --coverage {100 * (had - lost) // had}"
        return Check(
            name, "rows", False, f"missing in {lost:,} of {had:,} rows where the baseline has a score; {hint}"
        )

    def _missing_turns(self, metric: Metric) -> tuple[int, int]:
        """The baseline's scored rows, and how many of them the new system lost.

        Turns cannot be paired, so a dialogue loses scores only if it has none, or more unscored turns than before.
        """
        first, last = self.evaluation.scans[0], self.evaluation.scans[-1]
        had, gaps_before = _scored_and_not(first, metric.name)
        has, gaps_now = _scored_and_not(last, metric.name)
        lost = np.where(has > 0, np.minimum(had - has, gaps_now - gaps_before), had).clip(0)
        return int(had.sum()), int(lost.sum())

    def _other_basis(self, metric: Metric) -> Check | None:
        assert self.old is not None
        name, basis = metric.name, metric.basis
        if basis and not self.evaluation.by_dialogue and self.old.bases.get(name) != self.new.bases[name]:
            return Check(name, "comparable", False, f"cannot be compared: the {basis.name} differ")
        return None

    def limits(self, metric: Metric) -> Iterator[Check]:
        name = metric.name
        now, before = self.new.metrics.get(name), self._before(metric)
        if now is None:
            return
        value = now.value or 0.0  # an undefined score gets here only for an error rate without a case
        score = f"{value:.4f}"
        if now.rows < (expected := self._expected_rows(metric)):
            score += f" (on {now.rows:,} of {expected:,} rows)"
        if limit := self.rules.min.get(name):
            passed = value >= limit.amount - ROUNDING
            yield Check(
                name, "min", passed, f"{score} {_is(not passed)} below the minimum of {limit.amount:g}"
            )
        if limit := self.rules.max.get(name):
            passed = value <= limit.amount + ROUNDING
            yield Check(
                name, "max", passed, f"{score} {_is(not passed)} above the maximum of {limit.amount:g}"
            )
        if (limit := self.rules.max_drop.get(name)) and before and before.value is not None:
            drop = (before.value - value) * metric.direction
            moved = f"{abs(drop):.4f} {change_word(metric, drop)}" if drop else "no change"
            message = f"{change(before.value, value)}: {moved}, {limit.in_words(before.value)} allowed"
            yield Check(name, "max-drop", drop <= limit.points(before.value) + ROUNDING, message)


def _scored_and_not(scan: RunStats, metric: str) -> tuple[Array, Array]:
    """How many rows of each dialogue have a score, and how many have none."""
    counted = scan.statistics[metric].counted
    return np.bincount(scan.dialogues, counted), np.bincount(scan.dialogues, ~counted)


def _is(holds: bool) -> str:
    return "is" if holds else "is not"


def change_word(metric: Metric, drop: float) -> str:
    """A descriptive metric, such as length, is never called worse."""
    if metric.neutral:
        return "lower" if drop * metric.direction > 0 else "higher"
    return "worse" if drop > 0 else "better"


def change(before: float, now: float) -> str:
    largest = max(abs(before), abs(now))
    digits = ".3g" if 0 < largest < 1 else ".2f"
    return f"{before:{digits}} -> {now:{digits}}"
