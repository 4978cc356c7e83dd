"""A pretrained model in this process. It writes replies, and makes choices by likelihood."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from mpc_eval.lm.base import LM, Completion, GenerationConfig, Prompt
from mpc_eval.lm.huggingface import HuggingFace
from reference_models import batching
from reference_models.benchmark.backends.base import Save
from reference_models.benchmark.backends.text import TextModel
from reference_models.benchmark.items import Question, Style
from reference_models.benchmark.options import BenchOptions
from reference_models.benchmark.tasks.base import Task
from reference_models.rows import Row

# The model shares work between the questions of one call, and the answers are saved after each call.
_QUESTIONS_PER_CALL = 32


class LocalModel(TextModel):
    """A model that provides likelihoods."""

    def __init__(self, lm: LM, options: BenchOptions) -> None:
        super().__init__(lm, options)
        if options.choose_by == "likelihood":
            self.style = Style.LIKELIHOOD

    def _generates(self, task: Task) -> bool:
        return task.writes or self.style is not Style.LIKELIHOOD

    def decoding(self, task: Task) -> Row:
        return super().decoding(task) if self._generates(task) else {}

    def obstacle(self, task: Task, questions: Sequence[Question]) -> str | None:
        if task.writes and not self.options.max_tokens and not questions[0].options:
            return "the task has no reference to score, and --max-tokens is 0"
        return None

    def config(self, task: Task) -> GenerationConfig:
        """Without a chat template there is no end-of-turn token, and a turn of the transcript ends with its line."""
        is_base_model = isinstance(self.lm, HuggingFace) and not self.lm.template.is_chat
        return replace(super().config(task), single_line=is_base_model)

    def prompts(self, task: Task, questions: Sequence[Question]) -> list[Prompt]:
        return [
            Prompt(
                each.messages,
                each.item.id,
                reference=each.options[0] if task.writes and each.options else None,
            )
            for each in questions
        ]

    def _row(self, task: Task, question: Question, completion: Completion) -> Row:
        row = super()._row(task, question, completion)
        if likelihood := completion.likelihood:
            row |= {"nll": -likelihood.log_probability, "n_tokens": likelihood.tokens}
            row |= {"n_correct": likelihood.correct, "n_bytes": len(question.options[0].encode())}
        if task.writes and not self.options.max_tokens:
            del row["prediction"]
        return row

    def answer(self, task: Task, questions: Sequence[Question], save: Save) -> None:
        if self._generates(task):
            super().answer(task, questions, save)
            return
        priors: dict[tuple[bytes, str], float] = {}
        lengths = [len(question.messages[-1]["content"]) for question in questions]
        for indices in batching.by_length(lengths, max(self.options.batch_size, _QUESTIONS_PER_CALL)):
            chosen = [questions[index] for index in indices]
            for index, question, scores in zip(indices, chosen, self._scores(chosen, priors), strict=True):
                save(index, task.scored(question.item, scores) | {"scored_by": "likelihood"})

    def _scores(
        self, questions: Sequence[Question], priors: dict[tuple[bytes, str], float]
    ) -> list[list[float]]:
        """Each option's log-probability, minus its log-probability after the blank prompt if there is one.

        Without the subtraction, short generic replies would always win. Examples share their candidates, so
        ``priors`` keeps the values between calls.
        """
        keys = [[(msgspec.json.encode(each.blank), option) for option in each.options] for each in questions]
        unknown = {
            key: (Prompt(question.blank), key[1])
            for question, own in zip(questions, keys, strict=True)
            for key in own
            if question.blank and key not in priors
        }
        requests = [
            (Prompt(each.messages, each.item.id), option) for each in questions for option in each.options
        ]
        found = iter(each.log_probability for each in self.lm.loglikelihood([*unknown.values(), *requests]))
        priors.update((key, next(found)) for key in unknown)
        return [[next(found) - priors.get(key, 0.0) for key in own] for own in keys]
