"""From questions to verdicts: ask, read, and ask again where an answer cannot be read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mpc_eval.lm.client import Answer, RequestFailed
from mpc_eval.metrics.judge.backends import Judge, Request
from mpc_eval.metrics.judge.criteria import Criterion
from mpc_eval.metrics.judge.parsing import read_choice, read_score, without_thoughts
from mpc_eval.metrics.judge.prompts import FIRMEST, Question, prompt
from mpc_eval.options import JudgeOptions
from mpc_eval.support.errors import excerpt

TRIES = 3

_MORE_TOKENS = 4
_PREFERENCE_FOR_A = {"a": 1.0, "tie": 0.5, "b": 0.0}


@dataclass(frozen=True)
class Verdict:
    value: float | None
    """A score; or 1, 0.5 or 0 for reply A, a tie or reply B. None is missing."""
    reason: str
    """The judge's answer, or why there is no value."""
    weighted: bool = False
    model: str = ""
    """What the server called the model that answered."""


def first_request(question: Question, criterion: Criterion, options: JudgeOptions) -> Request:
    return _request(question, criterion, int(options.judge_brief), options.judge_max_tokens)


def verdicts(
    questions: Sequence[Question], criteria: Mapping[str, Criterion], judge: Judge, options: JudgeOptions
) -> dict[Question, Verdict]:
    """Unreadable answers are cached too, so a second run retraces these tries without a request."""
    pending = {question: first_request(question, criteria[question.name], options) for question in questions}
    found = {}
    for attempt in range(1, TRIES + 1):
        answers = judge.ask(list(pending.values()))
        again = {}
        for question, request in pending.items():
            answer, criterion = answers[request], criteria[question.name]
            if isinstance(answer, RequestFailed):
                found[question] = Verdict(None, str(answer))
                continue
            found[question] = _read(question, criterion, request, answer)
            if found[question].value is not None:
                continue
            if answer.cut and not without_thoughts(answer.text):
                # A reasoning model spent all its tokens on thinking, and would again.
                again[question] = request._replace(max_tokens=request.max_tokens * _MORE_TOKENS)
            else:
                firmness = min(attempt + options.judge_brief, FIRMEST)
                again[question] = _request(question, criterion, firmness, request.max_tokens)
        pending = again
    return found


def _request(question: Question, criterion: Criterion, firmness: int, max_tokens: int) -> Request:
    return Request(prompt(question, criterion, firmness), max_tokens, question.label if firmness else "")


def _read(question: Question, criterion: Criterion, request: Request, answer: Answer) -> Verdict:
    shown = [*question.scene.quoted, *question.replies]
    if len(question.replies) == 1:
        if score := read_score(answer, *criterion.scale, question.name, shown):
            return Verdict(score[0], answer.text, score[1], answer.model)
    elif choice := read_choice(answer, question.name, shown):
        return Verdict(_PREFERENCE_FOR_A[choice], answer.text, model=answer.model)
    if answer.cut:
        return Verdict(
            None, f"the answer was cut off at {request.max_tokens} tokens; raise --judge-max-tokens"
        )
    return Verdict(None, f"no verdict in the answer {excerpt(answer.text, 200)}")
