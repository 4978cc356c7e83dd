"""The public function ``judge_dry_run``."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from mpc_eval.api.public import public
from mpc_eval.data.row import Row
from mpc_eval.evaluation.pipeline import evaluate
from mpc_eval.evaluation.plan import Plan
from mpc_eval.metrics.base import Scored
from mpc_eval.metrics.judge.catalogue import ask_the_judge
from mpc_eval.metrics.judge.model import Judge, Request
from mpc_eval.metrics.judge.scorer import tasks
from mpc_eval.metrics.judge.verdicts import first_request
from mpc_eval.options import SCORE_OPTIONS, Options
from mpc_eval.support.errors import InputError

_BYTES_IN_A_TOKEN = 4


@dataclass(frozen=True)
class DryRun:
    """What a judge would be sent, if every first answer had a verdict."""

    prompts: dict[str, list[str]]
    """By metric, without repeats."""
    requests: int
    cached: int
    input_tokens: int
    """An estimate for the requests that are not cached. The server's tokeniser is unknown."""
    output_tokens: int
    """The maximum for the answers to those requests."""


@public(SCORE_OPTIONS)
def judge_dry_run(*sources: Any, common_rows: bool = False, **options: Any) -> DryRun:
    """Count the requests that ``score`` or ``compare`` would send to the judge. Nothing is sent, and no model runs.

    Args:
        *sources: The systems' outputs, as for ``score``.
        common_rows: Whether to use only the rows that all systems have.
        **options: The options of ``score``. With ``judge``, requests that are in the cache are counted too.

    Returns:
        The prompts of each metric, and the numbers of requests and tokens.

    Example:
        >>> rows = [{"context": ["Tea?"], "prediction": "Yes, please."}]
        >>> mpc_eval.judge_dry_run(rows, metrics="judge_overall").requests
        1
    """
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
        raise InputError("no metric uses a judge; name one, as in -m judge_overall")
    uncalibrated = replace(plan.options, calibrate={}, calibrate_sheets=(), calibrate_key=None)
    evaluate(replace(plan, metrics=judged, columns=[], options=uncalibrated), common_rows, common_rows)
    requests = list(dict.fromkeys(request for own in by_metric.values() for request in own))
    missing = requests
    if plan.options.judge:
        with closing(Judge(plan.options)) as judge:
            stored = judge.stored(requests)
        missing = [request for request in requests if request not in stored]
    return DryRun(
        {metric: list(dict.fromkeys(request.prompt for request in own)) for metric, own in by_metric.items()},
        len(requests),
        len(requests) - len(missing),
        sum(len(request.prompt.encode()) for request in missing) // _BYTES_IN_A_TOKEN,
        sum(request.max_tokens for request in missing),
    )
