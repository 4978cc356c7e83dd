"""``judge_dry_run``."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from mpc_eval.api.public import public
from mpc_eval.data.row import Row
from mpc_eval.evaluation.pipeline import evaluate
from mpc_eval.evaluation.plan import Plan
from mpc_eval.metrics.base import Scored
from mpc_eval.metrics.judge.backends import Request, choose_judge
from mpc_eval.metrics.judge.catalogue import ask_the_judge
from mpc_eval.metrics.judge.scorer import tasks
from mpc_eval.metrics.judge.verdicts import first_request
from mpc_eval.options import SCORE_OPTIONS, Options
from mpc_eval.support.errors import InputError

_BYTES_IN_A_TOKEN = 4


@dataclass(frozen=True)
class DryRun:
    """What a judge would be sent, if each answer could be read at the first try."""

    prompts: dict[str, list[str]]
    """By metric, without repeats."""
    requests: int
    cached: int
    input_tokens: int
    """Of the requests that are not cached. A rough count, since a server does not say how it cuts text."""
    output_tokens: int
    """The most that those may be answered with."""


@public(SCORE_OPTIONS)
def judge_dry_run(*sources: Any, common_rows: bool = False, **options: Any) -> DryRun:
    """Count the judge's requests for what ``score`` or ``compare`` would do. Nothing is sent, and no model runs."""
    plan = Plan.of(sources, Options(**options))
    by_metric: dict[str, list[Request]] = {}

    def collect(rows: Sequence[Row], names: Sequence[str], chosen: Options) -> Scored:
        for task in tasks(rows, names, chosen):
            questions = [question for own in task.questions for question in own or ()]
            by_metric[task.metric] = [first_request(each, task.criterion, chosen) for each in questions]
            if all(own is None for own in task.questions):
                raise InputError(f"{task.metric} needs {plan.metrics[task.metric].needs}")
        return Scored({})

    judged = {
        name: replace(metric, scorer=collect)
        for name, metric in plan.metrics.items()
        if metric.scorer is ask_the_judge
    }
    if not judged:
        raise InputError("no metric asks a judge; name one, as in -m judge_overall")
    uncalibrated = replace(plan.options, calibrate={}, calibrate_sheets=(), calibrate_key=None)
    evaluate(replace(plan, metrics=judged, columns=[], options=uncalibrated), common_rows, common_rows)
    requests = list(dict.fromkeys(request for own in by_metric.values() for request in own))
    missing = requests
    if plan.options.judge:
        with choose_judge(plan.options, plan.options.device).cache as cache:
            _, missing = cache.split(requests)
    return DryRun(
        {metric: list(dict.fromkeys(request.prompt for request in own)) for metric, own in by_metric.items()},
        len(requests),
        len(requests) - len(missing),
        sum(len(request.prompt.encode()) for request in missing) // _BYTES_IN_A_TOKEN,
        sum(request.max_tokens for request in missing),
    )
