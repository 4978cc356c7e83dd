"""From questions to verdicts: ask the judge, parse its answers, and ask again where an answer has no verdict."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from mpc_eval.lm.base import NO_ANSWER_AFTER_REASONING, Completion
from mpc_eval.metrics.judge.criteria import Criterion
from mpc_eval.metrics.judge.model import Judge, Request
from mpc_eval.metrics.judge.parsing import read_choice, read_score
from mpc_eval.metrics.judge.prompts import STRICTEST, Question, prompt
from mpc_eval.options import JudgeOptions
from mpc_eval.support.errors import excerpt

TRIES = 3

_TOKEN_FACTOR = 4
_PREFERENCE_FOR_A = {"a": 1.0, "tie": 0.5, "b": 0.0}


@dataclass(frozen=True)
class Verdict:
    value: float | None
    """A score; or 1, 0.5 or 0 for reply A, a tie or reply B. None if there is no verdict."""
    reason: str
    """The judge's answer, or why there is no verdict."""
    weighted: bool = False
    """Whether the score is a mean weighted by token probabilities."""
    model: str = ""
    """The server's name for the model that answered."""
    default_temperature: bool = False
    """Whether the server refused the temperature 0."""
    unreadable: bool = False
    """Whether the judge gave a complete answer without a verdict, as opposed to a failed or truncated one."""


def first_request(question: Question, criterion: Criterion, options: JudgeOptions) -> Request:
    return _request(question, criterion, int(options.judge_brief), options.judge_max_tokens)


def verdicts(
    questions: Sequence[Question], criteria: Mapping[str, Criterion], judge: Judge, options: JudgeOptions
) -> dict[Question, Verdict]:
    """The tries of an earlier run are replayed from the cache, and only questions without a verdict are asked."""
    replayed = _try_repeatedly(questions, criteria, judge.stored, options)
    found = {question: verdict for question, verdict in replayed.items() if verdict.value is not None}
    for verdict in found.values():
        judge.lm.use(verdict.model)
    remaining = [question for question in questions if question not in found]
    return found | _try_repeatedly(remaining, criteria, judge.ask, options)


def _try_repeatedly(
    questions: Sequence[Question],
    criteria: Mapping[str, Criterion],
    ask: Callable[[Iterable[Request]], Mapping[Request, Completion]],
    options: JudgeOptions,
) -> dict[Question, Verdict]:
    pending = {question: first_request(question, criteria[question.name], options) for question in questions}
    found = {}
    for attempt in range(1, TRIES + 1):
        answers = ask(pending.values())
        again = {}
        for question, request in pending.items():
            if request not in answers:
                continue
            answer, criterion = answers[request], criteria[question.name]
            found[question] = _read(question, criterion, request, answer)
            only_reasoning = answer.error == NO_ANSWER_AFTER_REASONING
            if only_reasoning and answer.truncated:
                again[question] = request._replace(max_tokens=request.max_tokens * _TOKEN_FACTOR)
            elif only_reasoning or (found[question].value is None and not answer.error):
                strictness = min(attempt + options.judge_brief, STRICTEST)
                again[question] = _request(question, criterion, strictness, request.max_tokens)
        pending = again
    return found


def _request(question: Question, criterion: Criterion, strictness: int, max_tokens: int) -> Request:
    return Request(prompt(question, criterion, strictness), max_tokens, question.label if strictness else "")


def _read(question: Question, criterion: Criterion, request: Request, answer: Completion) -> Verdict:
    shown = [*question.context.quoted, *question.replies]
    value, weighted = None, False
    if answer.error:
        pass
    elif question.is_pairwise:
        value = _PREFERENCE_FOR_A.get(read_choice(answer, question.name, shown) or "")
    elif score := read_score(answer, *criterion.scale, question.name, shown):
        value, weighted = score
    if value is not None:
        return Verdict(value, answer.text, weighted, answer.model, "temperature" in answer.refused)
    if answer.truncated:
        return Verdict(
            None, f"the answer was truncated at {request.max_tokens} tokens; raise --judge-max-tokens"
        )
    if answer.error:
        return Verdict(None, answer.error)
    return Verdict(None, f"no verdict in the answer {excerpt(answer.text, 200)}", unreadable=True)
