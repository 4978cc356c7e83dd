"""All checks of a gate, in order: missing metrics, fixed limits, alarms and significance tests."""

from collections.abc import Iterator, Sequence

from mpc_eval.evaluation.differences import Differences
from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.samples import FEWEST_CONVERSATIONS
from mpc_eval.gating.alarms import alarm
from mpc_eval.gating.checks import FixedChecks
from mpc_eval.gating.regressions import Regressions
from mpc_eval.gating.rules import Rules
from mpc_eval.gating.unpaired import unpaired_checks
from mpc_eval.metrics.base import Metric
from mpc_eval.result import Check, Result, System
from mpc_eval.support.errors import InputError
from mpc_eval.support.names import counted


def add_checks(evaluation: Evaluation, result: Result, rules: Rules, differences: Differences | None) -> None:
    """Add the checks to ``result``. Its last system is the new one, and any other is the baseline.

    ``differences`` is given if the evaluation has the baseline's rows, paired with the new ones.
    """
    new = result.systems[-1]
    old = result.systems[0] if len(result.systems) > 1 else None
    fixed = FixedChecks(new, old, rules, evaluation, paired=differences is not None)
    checks: list[Check] = []
    to_test: dict[str, Metric] = {}
    for name, metric in evaluation.metrics.items():
        if obstacle := fixed.obstacle(metric):
            checks.append(obstacle)
            continue
        checks += fixed.limits(metric)
        if old and name in new.metrics and (name in rules.watched or rules.allowance(name)):
            to_test[name] = metric
    if old is not None and differences:
        regressions = Regressions(differences, rules, [name for name in to_test if name in old.metrics])
        checks += _with_alarms(regressions.checks(), to_test, old, new, rules)
        result.warnings += regressions.notes
    elif old is not None:
        unlimited = {name: metric for name, metric in to_test.items() if name not in rules.max_drop}
        tests = list(unpaired_checks(unlimited.values(), old, new, rules, evaluation.by_dialogue))
        checks += _with_alarms(tests, to_test, old, new, rules)
        unchecked = [name for name in unlimited if all(check.metric != name for check in checks)]
        result.warnings += _unpaired_notes(evaluation, old, new, unchecked, rules)
    result.warnings += _notes_on_coverage(checks, evaluation, rules)
    order = {name: place for place, name in enumerate(evaluation.metrics)}
    checks.sort(key=lambda check: (check.rule == "slices", order[check.metric]))
    result.checks = [*checks, *_unanswered(evaluation, new)]


def _with_alarms(
    checks: Sequence[Check], metrics: dict[str, Metric], old: System, new: System, rules: Rules
) -> Iterator[Check]:
    """An alarm replaces the test of its metric, because its message is more specific."""
    for check in checks:
        is_test = check.rule in ("baseline", "untested")
        yield (is_test and alarm(metrics[check.metric], old, new, rules.alpha)) or check


def _unpaired_notes(
    evaluation: Evaluation, old: System, new: System, unchecked: Sequence[str], rules: Rules
) -> Iterator[str]:
    missed = ", ".join(name for name in unchecked if not evaluation.metrics[name].guard)
    tests_nothing = not old.samples if evaluation.by_dialogue else missed
    if tests_nothing and not rules.limited():
        hint = "add a rule such as --min bleu1=10 or --max-drop bleu1=1"
        if evaluation.by_dialogue:
            hint = "save it again with this release, or add a rule such as --max echo=5"
        raise InputError(f"the gate has nothing to check: this saved result allows only fixed rules; {hint}")
    if missed:
        yield f"not checked, since the baseline allows no test and no rule sets a limit: {missed}"
    if evaluation.by_dialogue and old.samples:
        sizes = f"{old.name} has {counted(old.units, 'conversation')} and {new.name} has {new.units:,}"
        if min(old.units, new.units) < FEWEST_CONVERSATIONS:
            yield f"{sizes}, so the gate tests turns, which raises the rate of false alarms; add conversations"
        elif len(evaluation.systems()) > 1:
            yield f"{sizes}. They differ in their ids or are too few to pair, so the tests are unpaired"


def _notes_on_coverage(checks: Sequence[Check], evaluation: Evaluation, rules: Rules) -> Iterator[str]:
    """A gate that passes only because it found no metric to check must not pass silently."""
    if any(not check.passed or check.metric in rules.required for check in checks):
        return
    checked = [metric for check in checks if not (metric := evaluation.metrics[check.metric]).guard]
    hint = "are the references missing? Without any, name metrics, as in -m repetition or --score FIELD"
    if not checked:
        raise InputError(f"the gate has nothing to check: no gated metric can be computed; {hint}")
    if not evaluation.by_dialogue and all(metric.flags for metric in checked):
        yield f"no metric but {checked[0].name} can be computed; {hint}"


def _unanswered(evaluation: Evaluation, new: System) -> Iterator[Check]:
    runs = evaluation.systems()[new.name]
    if missing := max(scan.source.unanswered for scan in runs if scan.source):
        yield Check("prediction", "rows", False, f"{missing:,} of the references have no row")
