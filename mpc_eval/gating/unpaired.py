"""The gate's tests where rows cannot be paired: against a saved result, and between different conversations."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from msgspec import UNSET

from mpc_eval.gating.alarms import ALARM_SHARE, affected_rows
from mpc_eval.gating.checks import ROUNDING, change, change_word
from mpc_eval.gating.rules import Rules
from mpc_eval.metrics.base import Metric
from mpc_eval.result import Check, Sample, System
from mpc_eval.stats.one_sided import bonferroni_level, simes_level
from mpc_eval.stats.unpaired import share_p, welch_p


@dataclass(frozen=True)
class _Test:
    """One metric of both systems."""

    metric: Metric
    old: Sample
    new: Sample
    allowed: float
    """The loss that is accepted, in points."""

    @property
    def loss(self) -> float:
        loss = (self.old.value - self.new.value) * self.metric.direction
        return 0.0 if abs(loss) <= ROUNDING else loss

    def p_values(self) -> tuple[float, float]:
        """The p-value, and the smallest that the test could give."""
        if self.old.cases is None or self.new.cases is None:
            return welch_p(self.old, self.new, self.loss - self.allowed)
        if not self.old.value and not self.new.value:
            return 1.0, 1.0
        return share_p(self.old, self.new) if self.metric.direction < 0 else share_p(self.new, self.old)


def unpaired_checks(
    metrics: Iterable[Metric], old: System, new: System, rules: Rules, conversations: bool
) -> Iterator[Check]:
    """A check for each metric that has a sample in both results. The checks share one false-alarm budget."""
    tests = []
    for metric in metrics:
        before, now = (_sample(metric, system, conversations) for system in (old, new))
        if before and now:
            allowed = metric.tolerance(old.rows, new.rows) if conversations else 0
            tests.append(_Test(metric, before, now, allowed))
    if not any(test.loss > 0 for test in tests):
        p = least = np.ones(len(tests))
        level = 0.0
    else:
        p, least = np.array([test.p_values() for test in tests]).T
        level = bonferroni_level(least, rules.alpha * (1 - ALARM_SHARE))
        level = simes_level(p[least <= level], level)
    for test, own_p, own_least in zip(tests, p.tolist(), least.tolist(), strict=True):
        yield _check(test, own_p, level, own_least <= level, rules)


def _sample(metric: Metric, system: System, conversations: bool) -> Sample | None:
    """A guard that counts replies has a sample even in a result that lacks the metric."""
    sample = None if system.samples is UNSET else system.samples.get(metric.name)
    guard = metric.guard
    if (
        guard is None
        or (conversations and not guard.count)
        or (rows := affected_rows(metric, system)) is None
    ):
        return sample
    return Sample(100 * rows / system.rows, sample.error if sample else None, system.units, system.rows)


def _check(test: _Test, p: float, level: float, can_fail: bool, rules: Rules) -> Check:
    metric, name = test.metric, test.metric.name
    lead = change(test.old.value, test.new.value)
    if test.loss <= 0:
        return Check(name, "baseline", True, f"{lead}: no {change_word(metric, 1)}")
    if p <= level:
        verdict = f"significantly {change_word(metric, 1)} (p = {p:.2g}, threshold {level:.2g})"
        return Check(name, "baseline", False, f"{lead}: {verdict}")
    if can_fail or test.loss <= test.allowed or test.new.cases is not None:
        return Check(name, "baseline", True, f"{lead}: no significant difference (p = {p:.2g})")
    hint = f"add conversations, or set a limit with --max-drop {name}=POINTS"
    # A metric that the user asked for does not pass without a test.
    return Check(
        name, "untested", name not in rules.required, f"{lead}: too few conversations for a test; {hint}"
    )
