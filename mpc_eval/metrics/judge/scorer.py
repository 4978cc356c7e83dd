"""The judge's scorer: from rows to questions, and from verdicts to statistics."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

import numpy as np

from mpc_eval.data.row import Row
from mpc_eval.metrics.base import Scored, Statistics
from mpc_eval.metrics.judge.criteria import Criterion, load_criteria
from mpc_eval.metrics.judge.model import Judge
from mpc_eval.metrics.judge.prompts import (
    STRICTEST,
    Context,
    Question,
    context_of,
    has_what_it_needs,
    prompt,
    whole_conversation,
)
from mpc_eval.metrics.judge.verdicts import Verdict, verdicts
from mpc_eval.options import JudgeOptions
from mpc_eval.support.arrays import Bools
from mpc_eval.support.errors import InputError

if TYPE_CHECKING:
    from mpc_eval.options import Options

_ALWAYS_TOLERATED = 2  # in a small file, a single odd answer is a large share


@dataclass
class Task:
    """One metric's questions: a criterion by which to rate, or to compare each reply with the first system's."""

    metric: str
    name: str
    criterion: Criterion
    questions: list[list[Question] | None] = field(default_factory=list)
    """For each row, or None if it lacks what the criterion needs. Two equal replies tie without a question."""

    @property
    def pairwise(self) -> bool:
        return self.metric.startswith("win_")


def tasks(rows: Sequence[Row], names: Sequence[str], options: JudgeOptions) -> list[Task]:
    """The named metrics' questions. A win rate's companions need none of their own."""
    options.check_judge()
    found = [
        Task(metric, name, criterion)
        for name, criterion in load_criteria(options.judge_criteria).items()
        for metric in (f"judge_{name}", f"win_{name}")
        if not {metric, f"{metric}_lc", f"{metric}_flips"}.isdisjoint(names)
    ]
    for task in found:
        if task.criterion.level == "conversation":
            task.questions = list(_conversation_questions(task, rows, options.judge_turns))
    about_replies = [task for task in found if task.criterion.level == "reply"]
    for row in rows if about_replies else ():
        shown = context_of(row, options.judge_turns)
        for task in about_replies:
            usable = has_what_it_needs(row, task.criterion)
            task.questions.append(_questions(task, row, shown) if usable else None)
    return found


def _conversation_questions(
    task: Task, rows: Sequence[Row], turns: int | None
) -> Iterator[list[Question] | None]:
    """A conversation's question belongs to its first row."""
    for _, group in groupby(rows, lambda row: id(row.conversation)):
        own = list(group)
        personas = own[0].personas | {row.speaker: row.persona for row in own if row.speaker and row.persona}
        conversation = own[0].conversation
        if conversation and (personas or task.criterion.needs != "persona"):
            yield [Question(task.name, whole_conversation(conversation, personas, turns), ())]
        else:
            yield None
        yield from [None] * (len(own) - 1)


def _questions(task: Task, row: Row, shown: Context) -> list[Question]:
    own, rival = _replies(row)
    if not task.pairwise:
        return [Question(task.name, shown, (own,))]
    if own == rival:
        return []
    return [Question(task.name, shown, (own, rival)), Question(task.name, shown, (rival, own))]


def _replies(row: Row) -> tuple[str, str]:
    return row.prediction.strip(), (row.rival or "").strip()


def score(rows: Sequence[Row], names: Sequence[str], options: "Options") -> Scored:
    chosen = tasks(rows, names, options)
    judge = Judge(options)
    questions = [question for task in chosen for own in task.questions for question in own or ()]
    with closing(judge):
        found = verdicts(questions, {task.name: task.criterion for task in chosen}, judge, options)
    served = sorted({PurePosixPath(verdict.model).name for verdict in found.values() if verdict.model})
    signature = {"judge": _model_signature(judge, served)}
    if any(verdict.default_temperature for verdict in found.values()):
        signature["judge"] += "+default-temperature"
    statistics: dict[str, Statistics] = {}
    tallies: dict[str, Bools] = {}
    reasons = {}
    for task in chosen:
        given = [None if own is None else [found[question] for question in own] for own in task.questions]
        failures = [_failure(own or ()) for own in given]
        asked, missing = np.array([bool(own) for own in given]), np.array([bool(each) for each in failures])
        if first := next(((row, each) for row, each in zip(rows, failures, strict=True) if each), None):
            example = f"The first is {first[0].place}: {first[1].reason}"
            example += ". Use a stronger judge" * first[1].unreadable
            refuse_many_missing(
                task.metric,
                task.criterion,
                int(missing.sum()),
                int(asked.sum()),
                options.judge_max_missing,
                example,
            )
        tallies |= {f"{task.metric} asked": asked, f"{task.metric} missing": missing}
        statistics |= _win_statistics(task, rows, given) if task.pairwise else _rating_statistics(task, given)
        reasons[task.metric] = [_reason(own or ()) for own in given]
        weighted = any(verdict.weighted for own in given for verdict in own or ())
        signature[task.metric] = _prompt_hash(task, options) + ("+weighted" if weighted else "")
    return Scored(statistics, signature, tallies, reasons, list(_notes(judge, served)))


def refuse_many_missing(
    metric: str, criterion: Criterion, missing: int, asked: int, share: float, detail: str
) -> None:
    """A judge does not fail at random, so the mean of the remaining rows may be biased."""
    tolerated = share * asked
    if share and missing < asked:
        tolerated = max(tolerated, _ALWAYS_TOLERATED)
    if missing > tolerated:
        raise InputError(
            f"{metric}: the judge gave no verdict for {missing:,} of {asked:,} {criterion.units}. {detail}. To "
            "exclude them, raise --judge-max-missing. The verdicts so far are in the cache"
        )


def _failure(given: Sequence[Verdict]) -> Verdict | None:
    return next((verdict for verdict in given if verdict.value is None), None)


def _reason(given: Sequence[Verdict]) -> str | None:
    if len(given) == 2:
        return f"As reply A: {given[0].reason}\nAs reply B: {given[1].reason}"
    return given[0].reason if given else None


def _rating_statistics(task: Task, given: Sequence[list[Verdict] | None]) -> Mapping[str, Statistics]:
    return {
        task.metric: Statistics.of_scores(np.array([own[0].value if own else None for own in given], float))
    }


def _win_statistics(
    task: Task, rows: Sequence[Row], given: Sequence[list[Verdict] | None]
) -> Mapping[str, Statistics]:
    """A verdict that changes with the order is a tie, as in MT-Bench (Zheng et al. 2023)."""
    for_reply_a = np.full((len(rows), 2), np.nan)
    for index, own in enumerate(given):
        if own is not None:
            for_reply_a[index] = np.array([verdict.value for verdict in own], float) if own else 0.5
    shown_first, shown_second = for_reply_a[:, 0], 1 - for_reply_a[:, 1]
    counted = ~np.isnan(for_reply_a).any(axis=1)
    flipped = shown_first != shown_second
    preference = np.where(flipped, 0.5, shown_first)
    contested = np.array([bool(own) for own in given])
    longer_by = np.array([len(own) - len(rival) for own, rival in map(_replies, rows)])
    return {
        task.metric: Statistics.of(counted, 100 * preference),
        f"{task.metric}_lc": Statistics.of(counted, preference, longer_by, contested),
        f"{task.metric}_flips": Statistics.of(counted, flipped.astype(float), contested),
    }


def _prompt_hash(task: Task, options: JudgeOptions) -> str:
    replies = 0 if task.criterion.level == "conversation" else 1 + task.pairwise
    example = Question(task.name, Context(""), ("",) * replies)
    prompts = [
        prompt(example, task.criterion, strictness)
        for strictness in range(options.judge_brief, STRICTEST + 1)
    ]
    content = ascii((prompts, task.criterion.needs, options.judge_turns))
    return hashlib.sha256(content.encode()).hexdigest()[:8]


def _model_signature(judge: Judge, served: Sequence[str]) -> str:
    """A name such as gpt-4o can point to a new version, so the name that the server reports is included."""
    others = [name for name in served if name != PurePosixPath(judge.name).name]
    return "+".join([judge.name, *others]).replace("|", "_")


def _notes(judge: Judge, served: Sequence[str]) -> Iterator[str]:
    if judge.lm.cache.warning:
        yield judge.lm.cache.warning
    asked = PurePosixPath(judge.name).name.casefold()
    if any(asked not in name.casefold() for name in served):
        yield (
            f"the judge's answers came from {' and '.join(served)}, although {judge.name} was requested. Answers "
            "are cached under the requested name, so use a different name for each model"
        )
