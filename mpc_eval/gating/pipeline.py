"""All checks of a gate, in order: what is missing, the fixed limits, the alarms, and the tests."""

from collections.abc import Iterator

from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.gating.alarms import ALARM_SHARE, alarm, unpaired_check
from mpc_eval.gating.checks import FixedChecks
from mpc_eval.gating.regressions import Regressions
from mpc_eval.gating.rules import GUARDS, Rules
from mpc_eval.result import Check, Result, System
from mpc_eval.support.errors import InputError


def judge(evaluation: Evaluation, result: Result, rules: Rules) -> None:
    """Give ``result`` its checks. Its last system is the new one; any other is the baseline, perhaps a saved one."""
    new = result.systems[-1]
    old = result.systems[0] if len(result.systems) > 1 else None
    fixed = FixedChecks(new, old, rules, evaluation)
    checks: list[Check] = []
    to_test = []
    for name, metric in evaluation.metrics.items():
        if obstacle := fixed.obstacle(metric):
            checks.append(obstacle)
            continue
        checks += fixed.limits(metric)
        if old and name in new.metrics and (name in rules.watched or rules.allowance(name)):
            to_test.append(name)
    if old is not None and len(evaluation.systems()) > 1:
        regressions = Regressions(evaluation, rules, [name for name in to_test if name in old.metrics])
        checks += _with_alarms(regressions.checks(), old, new, rules)
        result.warnings += regressions.notes
    elif old is not None:
        guards = [name for name in GUARDS if name in to_test and name not in rules.max_drop]
        level = rules.alpha * (1 - ALARM_SHARE) / len(GUARDS)
        found = [unpaired_check(name, old, new, level) for name in guards]
        checks += _with_alarms(list(filter(None, found)), old, new, rules)
        if unchecked := [name for name in to_test if all(check.metric != name for check in checks)]:
            result.warnings.append(
                f"a saved baseline allows no test, and no rule limits {', '.join(unchecked)}"
            )
    if all(
        check.passed and check.metric in GUARDS and check.metric not in rules.required for check in checks
    ):
        remedy = (
            "are references missing? Without any, name metrics, as in -m repetition,quality or --score FIELD"
        )
        raise InputError(f"the gate has nothing to check: no gated metric can be computed; {remedy}")
    order = {name: place for place, name in enumerate(evaluation.metrics)}
    checks.sort(key=lambda check: (check.rule == "slices", order[check.metric]))
    result.checks = [*checks, *_unanswered(evaluation, new)]


def _with_alarms(checks: list[Check], old: System, new: System, rules: Rules) -> Iterator[Check]:
    """An alarm takes the place of a guard's own test, since it says more."""
    for check in checks:
        tests_a_guard = check.metric in GUARDS and check.rule in ("baseline", "untested")
        yield (tests_a_guard and alarm(check.metric, old, new, rules.alpha)) or check


def _unanswered(evaluation: Evaluation, new: System) -> Iterator[Check]:
    runs = evaluation.systems()[new.name]
    if missing := max(scan.source.unanswered for scan in runs if scan.source):
        yield Check("prediction", "rows", False, f"{missing:,} of the references have no row")
