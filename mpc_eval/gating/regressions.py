"""The gate's tests against earlier predictions. They are one-sided and paired, and share one false-alarm budget."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, isfinite, log1p, log2

import numpy as np

from mpc_eval.evaluation.differences import Differences, Grouping, Question, in_points, questions
from mpc_eval.gating.alarms import ALARM_SHARE
from mpc_eval.gating.checks import ROUNDING, change, change_word
from mpc_eval.gating.rules import Limit, Rules
from mpc_eval.metrics.base import Metric
from mpc_eval.result import Check
from mpc_eval.stats.one_sided import bonferroni_level, largest_loss, loss_p, simes_level, units_to_rule_out
from mpc_eval.stats.paired import MIN_DIFFERING, Difference
from mpc_eval.stats.partition import Partition
from mpc_eval.support.arrays import Bools, Floats
from mpc_eval.support.names import counted

_FEWEST_DIALOGUES = 3


@dataclass(frozen=True)
class _Drops:
    """How much worse one metric became, in each group. Arrays are on the scale that is tested."""

    metric: Metric
    difference: Difference
    allowance: Limit | None

    @cached_property
    def drops(self) -> Floats:
        return -self.metric.direction * self.difference.value

    @cached_property
    def allowed(self) -> Floats:
        if self.allowance is None:
            return np.zeros(len(self.drops))
        return np.array([self._on_tested_scale(self.allowance, group) for group in range(len(self.drops))])

    def _on_tested_scale(self, limit: Limit, group: int) -> float:
        points, direction = limit.points(self.before(group)), self.metric.direction
        if self.metric.formula.log_score is None:
            return points
        return -direction * log1p(max(-direction * points / self.before(group), ROUNDING - 1))

    @cached_property
    def p(self) -> Floats:
        return loss_p(self.difference, self.metric.direction, self.allowed)

    @property
    def least_p(self) -> Floats:
        return np.where(
            np.isfinite(self.p) & ~self.difference.identical,
            0.5**self.difference.differing,
            1,
        )

    def before(self, group: int) -> float:
        score = self.difference.baseline[group]
        return float(np.exp(score) if self.metric.formula.log_score else score)

    def points(self, drop: float, group: int) -> float:
        direction = self.metric.direction
        return -direction * in_points(self.metric, self.difference.baseline[group], -direction * drop)

    def change(self, group: int) -> str:
        before = self.before(group)
        return change(before, before - self.metric.direction * self.points(self.drops[group], group))

    def unseen(self, alpha: float) -> list[float]:
        """For each group, the largest drop in points that is not ruled out."""
        bounds = largest_loss(self.difference, self.metric, alpha)
        return [self.points(bound, group) for group, bound in enumerate(bounds.tolist())]


class Regressions:
    """The checks of a paired baseline and system. ``notes`` collects warnings about them."""

    def __init__(self, differences: Differences, rules: Rules, names: Collection[str]) -> None:
        """``names`` are the metrics that both systems have and that are comparable."""
        evaluation = differences.evaluation
        self.differences, self.evaluation, self.names = differences, evaluation, names
        self.rules, self.notes = rules, list[str]()
        self.budget = rules.alpha * (1 - ALARM_SHARE) / (2 if evaluation.slices else 1)
        self.unit = evaluation.scans[0].unit_name(evaluation.plan.options.unit)

    def checks(self) -> list[Check]:
        whole = self.differences.whole.partition
        asked = self._gated(self.differences.whole)
        checks = [
            Check(q.metric.name, "comparable", False, str(q.obstacle)) for q in asked if not q.difference
        ]
        overall = self._drops(asked)
        replies_differ = any(each.difference.differing[0] for each in overall if each.metric.reads_reply)
        for each in overall:
            if each.metric.name in self.rules.within:
                changed = replies_differ if each.metric.reads_reply else bool(each.difference.differing[0])
                checks.append(self._within(each, changed))
        if tested := [each for each in overall if each.allowance is None]:
            if self.evaluation.by_dialogue:
                tested = list(map(self._with_tolerance, tested))
            if too_few_dialogues := self._needs_rows(whole.n_cells, len(tested)):
                by_row = self._drops(self._questions(self.names, Partition.of(self.evaluation.scans[0].rows)))
                tested = [each for each in by_row if each.allowance is None]
            least = np.concatenate([each.least_p for each in tested])
            level = bonferroni_level(least, self.budget)
            if not too_few_dialogues:  # tests over dependent rows already use the whole budget
                level = simes_level(np.concatenate([each.p for each in tested])[least <= level], level)
            checks += [self._against_baseline(each, level) for each in tested]
        return [*checks, *self._in_slices()]

    def _with_tolerance(self, each: _Drops) -> _Drops:
        allowed = each.metric.tolerance(*self.differences.rows) if each.allowance is None else 0
        return replace(each, allowance=Limit(allowed)) if allowed else each

    def _gated(self, grouping: Grouping) -> list[Question]:
        """The differences of the comparison. Only those that the gate tests by another formula are computed again."""
        flagging = [name for name in self.names if self.evaluation.metrics[name].flags]
        asked = [*grouping.questions, *self._questions(flagging, grouping.partition, grouping.field)]
        by_name = {question.metric.name: question for question in asked}
        return [by_name[name] for name in self.names if name in by_name]

    def _questions(
        self, names: Collection[str], partition: Partition, field: str | None = None
    ) -> list[Question]:
        metrics = {name: _as_tested(self.evaluation.metrics[name]) for name in names}
        return questions(replace(self.evaluation, metrics=metrics), self.differences.pairs, partition, field)

    def _drops(self, asked: Sequence[Question]) -> list[_Drops]:
        return [
            _Drops(q.metric, q.difference, self.rules.allowance(q.metric.name)) for q in asked if q.difference
        ]

    def _needs_rows(self, units: int, tests: int) -> bool:
        """With so few dialogues no test can fail. A test over rows fails too often, so its pass is reliable."""
        if self.unit != "dialogue" or self.evaluation.by_dialogue:
            return False
        if not _FEWEST_DIALOGUES <= units < log2(tests / self.budget):
            return False
        self.notes.append(
            f"{units} dialogues are too few for a test, so the gate tests rows, which raises the rate of "
            "false alarms; add dialogues"
        )
        self.unit = "row"
        return True

    def _too_few(self, each: _Drops, needed: int) -> str | None:
        units = int(each.difference.left_out.units[0])
        if each.difference.differing[0] == 0 or (units >= needed and isfinite(each.p[0])):
            return None
        hint = f"add {self.unit}s, or set a fixed limit with --max-drop {each.metric.name}=POINTS"
        if self.unit == "dialogue" and not self.evaluation.by_dialogue:
            hint = f"pass --unit row if the rows are independent, {hint}"
        return f"{each.change(0)}: no test is possible on {counted(units, self.unit)}; {hint}"

    def _against_baseline(self, each: _Drops, level: float) -> Check:
        name, p = each.metric.name, each.p[0]
        if each.difference.differing[0] == 0 or each.difference.identical[0]:
            return Check(name, "baseline", True, f"{each.change(0)}: no {self.unit} differs", unseen=0.0)
        if message := self._too_few(each, ceil(-log2(level))):
            if each.metric.sparse and each.drops[0] < 0:  # a few labelled rows must not fail an improvement
                return Check(name, "baseline", True, f"{each.change(0)}: no {change_word(each.metric, 1)}")
            return Check(name, "untested", False, message)
        if p <= level:
            return Check(name, "baseline", False, self._significant(each, 0, level))
        [unseen] = each.unseen(self.rules.alpha)
        verdict = (
            f"no significant difference (p = {p:.2g})"
            if each.drops[0] > 0
            else f"no {change_word(each.metric, 1)}"
        )
        message = f"{each.change(0)}: {verdict}; {_unseen_in_words(each, unseen, 0)}"
        return Check(name, "baseline", True, message, unseen=max(unseen, 0) if isfinite(unseen) else None)

    def _significant(self, each: _Drops, group: int, level: float) -> str:
        beyond = f", by over {each.allowance.in_words(each.before(group))}" if each.allowance else ""
        p = f"p = {each.p[group]:.2g}, threshold {level:.2g}"
        return f"{each.change(group)}: significantly {change_word(each.metric, 1)}{beyond} ({p})"

    def _within(self, each: _Drops, changed: bool) -> Check:
        """Each limit is tested at ``alpha``: a pass needs all of them, so no correction is necessary."""
        name, limit = each.metric.name, self.rules.within[each.metric.name]
        if message := self._too_few(each, MIN_DIFFERING):
            return Check(name, "within", False, message)
        unseen = each.unseen(self.rules.alpha)[0] if changed else 0.0
        lead = f"{each.change(0)}: {_loss_word(each.metric)} of over {limit.in_words(each.before(0))} is"
        if unseen <= limit.points(each.before(0)) + ROUNDING:
            message = f"{lead} ruled out; {_unseen_in_words(each, unseen, 0)}"
            return Check(name, "within", True, message, unseen=max(unseen, 0))
        room = float(each.allowed[0] - max(each.drops[0], 0))
        units = units_to_rule_out(each.difference, each.metric, room, self.rules.alpha)
        if room <= 0:
            hint = "the measured change is already that large"
        elif not isfinite(units):
            hint = "no number of rows is enough; raise the limit or, if there are several runs, add runs"
        else:
            rows = units * self.evaluation.scans[0].rows / each.difference.left_out.partition.n_cells
            hint = f"that needs about {float(f'{rows:.2g}'):,.0f} rows"
        return Check(name, "within", False, f"{lead} not ruled out (up to {unseen:.3g} is possible); {hint}")

    def _in_slices(self) -> Iterator[Check]:
        """A check for each slice that failed; one for each field and metric where none did."""
        fields = []
        for grouping in self.differences.sliced:
            drops = self._drops(self._gated(grouping))
            fields.append((str(grouping.field), grouping.values, list(map(self._with_tolerance, drops))))
        least = [each.least_p for _, _, drops in fields for each in drops]
        level = bonferroni_level(np.concatenate(least), self.budget) if least else self.budget
        for field, values, drops in fields:
            small = np.zeros(len(values), bool)
            for each in drops:
                too_small = (0.5**each.difference.left_out.units > level) & (each.difference.differing > 0)
                small |= too_small
                yield from self._in_field(each, field, values, ~too_small, level)
            if small.any():
                self.notes.append(
                    f"{small.sum():,} of the {len(values):,} slices by {field} are too small to test, and count "
                    "only in the overall scores"
                )

    def _in_field(
        self, each: _Drops, field: str, values: Sequence[str], large: Bools, level: float
    ) -> Iterator[Check]:
        name, failed = each.metric.name, np.flatnonzero(each.p <= level).tolist()
        for group in failed:
            yield Check(name, "slices", False, self._significant(each, group, level), {field: values[group]})
        tested = np.flatnonzero(large & np.isfinite(each.drops))
        if failed or not len(tested):
            return
        bounds = np.nan_to_num(each.unseen(self.rules.alpha))
        least_certain = int(tested[bounds[tested].argmax()])
        unseen = max(float(bounds[least_certain]), 0)
        message = f"no regression in {counted(len(tested), 'slice')} by {field}"
        if unseen:
            message += f"; in {values[least_certain]}, {_unseen_in_words(each, unseen, least_certain)}"
        yield Check(name, "slices", True, message, unseen=unseen)


def _as_tested(metric: Metric) -> Metric:
    return replace(metric, formula=metric.gated_formula) if metric.flags else metric


def _loss_word(metric: Metric) -> str:
    return "a drop" if metric.direction > 0 else "a rise"


def _unseen_in_words(each: _Drops, unseen: float, group: int) -> str:
    loss, before = _loss_word(each.metric), each.before(group)
    if unseen <= 0:
        return f"{loss} is ruled out"
    if not isfinite(unseen):
        return f"{loss} of any size is possible"
    share = f" ({unseen / abs(before):.0%})" if unseen < abs(before) else ""
    return f"{loss} of up to {unseen:.3g}{share} is not ruled out"
