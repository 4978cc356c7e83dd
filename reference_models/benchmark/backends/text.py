"""Models that answer in text: a server, a user's agent, or the output of a batch."""

import hashlib
import inspect
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from mpc_eval import InputError
from mpc_eval.data.cleaning.reasoning import split_reasoning
from mpc_eval.data.silence import SilenceMarkers
from mpc_eval.lm.base import LM, Completion, GenerationConfig, Prompt
from mpc_eval.lm.batch import BatchOutput
from mpc_eval.support.names import counted
from reference_models.benchmark.backends.base import Backend, Save, generation_config, text_style
from reference_models.benchmark.items import SILENT, Question, Style
from reference_models.benchmark.options import BenchOptions, Setting
from reference_models.benchmark.tasks.base import Task
from reference_models.rows import Row

# So many failures before the first answer suggest that every request will fail, and may be charged.
_MAX_EARLY_FAILURES = 8
_TRUNCATED = "the answer was truncated at the token limit before it named an option; raise --max-tokens"


class TextModel(Backend):
    """A model on a server. Its answers are parsed."""

    options: BenchOptions

    def __init__(self, lm: LM, options: BenchOptions) -> None:
        super().__init__(options)
        self.lm, self.identity, self.reproducible = lm, lm.identity, lm.reproducible
        self.style = text_style(options)
        silence = options.silence
        self._markers = [silence] if isinstance(silence, str) else list(silence or ())
        self._silence = SilenceMarkers([SILENT, *self._markers])

    def decoding(self, task: Task) -> Row:
        return super().decoding(task) | ({"silence": self._markers} if self._markers else {})

    def obstacle(self, task: Task, questions: Sequence[Question]) -> str | None:
        if task.writes and not self.options.max_tokens:
            return "it provides no likelihoods, and --max-tokens is 0"
        return None

    def config(self, task: Task) -> GenerationConfig:
        return generation_config(task, self.options)

    def prompts(self, task: Task, questions: Sequence[Question]) -> list[Prompt]:
        return [Prompt(question.messages, question.item.id) for question in questions]

    def answer(self, task: Task, questions: Sequence[Question], save: Save) -> None:
        failures: list[str] = []
        answered = 0

        def receive(index: int, completion: Completion) -> None:
            nonlocal answered
            row = self._row(task, questions[index], completion)
            if "error" not in row or self.options.score_failures:
                answered += 1
                save(index, row)
                return
            failures.append(f"{questions[index].item.id!r}: {row['error']}")
            if not answered and len(failures) >= _MAX_EARLY_FAILURES:
                raise self._failure(task, failures)

        self.lm.generate(self.prompts(task, questions), self.config(task), receive)
        if failures:
            raise self._failure(task, failures)

    def _row(self, task: Task, question: Question, completion: Completion) -> Row:
        text = "" if completion.error else split_reasoning(completion.text).answer
        row = task.parse(question, self._silence.blanked([text])[0])
        truncated = completion.truncated and not row.get("readable", True)
        extras = {
            "error": completion.error or (_TRUNCATED if truncated else None),
            "served_model": completion.model,
            "refused_settings": completion.refused,
        }
        return row | {name: value for name, value in extras.items() if value}

    def _failure(self, task: Task, failures: Sequence[str]) -> InputError:
        return InputError(
            f"{self.lm.name} has no answer to {counted(len(failures), 'example')} of {task.name}, so nothing was "
            f"scored. The first is {failures[0].rstrip('.')}.\n"
            "The other answers are saved. Repeat the command (without --overwrite) to try these again, "
            "or add --score-failures to score them as wrong."
        )

    def close(self) -> None:
        self.lm.close()


class Agent(TextModel):
    """A user's function, which is called with the earlier turns and the name of the member that it plays."""

    def __init__(self, lm: LM, options: BenchOptions, function: Any) -> None:
        super().__init__(lm, options)
        self.style = Style.TURNS
        self.identity = f"{lm.identity} {_source_hash(function)}".strip()

    def applied(self, setting: Setting) -> Setting:
        return Setting(speakers=setting.speakers)

    def decoding(self, task: Task) -> Row:
        return {"silence": self._markers} if self._markers else {}

    def obstacle(self, task: Task, questions: Sequence[Question]) -> str | None:
        return None

    def prompts(self, task: Task, questions: Sequence[Question]) -> list[Prompt]:
        # Each call gets copies, because several agents may receive the same question.
        return [
            Prompt(id=each.item.id, arguments=(list(map(msgspec.structs.replace, each.turns)), each.speaker))
            for each in questions
        ]


def _source_hash(function: Any) -> str:
    """A hash of the agent's own code, so that an interrupted run is not resumed with an edited agent."""
    with suppress(OSError, TypeError):
        if callable(function):
            return hashlib.sha256(inspect.getsource(function).encode()).hexdigest()[:12]
        return hashlib.sha256(Path(str(function).rpartition(":")[0]).read_bytes()).hexdigest()[:12]
    return ""


def request_id(task: Task, question: Question, config: GenerationConfig) -> str:
    """The id of an exported request. It contains a hash, so that the answer is accepted for this request only."""
    content = f"{question.digest} {config.max_tokens} {config.temperature} {config.seed}"
    return f"{task.name}:{question.item.id}:{hashlib.sha256(content.encode()).hexdigest()[:10]}"


class Batch(TextModel):
    """The answers to the requests that ``export`` wrote."""

    def __init__(self, lm: BatchOutput, options: BenchOptions) -> None:
        super().__init__(lm, options)
        self._path, self._known = lm.path, lm.ids

    def _ids(self, task: Task, questions: Sequence[Question]) -> list[str]:
        config = self.config(task)
        ids = [request_id(task, question, config) for question in questions]
        if self._known.isdisjoint(ids):
            # Exports of format 1 hash only the prompt of a choice, and nothing of a reply.
            plain = [
                q.item.id if task.writes else f"{task.name}:{q.item.id}:{q.digest[:8]}" for q in questions
            ]
            return ids if self._known.isdisjoint(plain) else plain
        return ids

    def obstacle(self, task: Task, questions: Sequence[Question]) -> str | None:
        if task.multi_turn:
            return "a batch cannot answer its own earlier turns"
        ids = self._ids(task, questions)
        missing = [key for key in ids if key not in self._known]
        if len(missing) == len(ids):
            return "the file has no answer to these requests. Pass the same options as to `export`"
        if missing:
            raise InputError(
                f"{self._path}: lacks {len(missing):,} of the {len(ids):,} requests of {task.name}, such as "
                f"{missing[0]!r}. Pass the same options as to `export`, and append the batch's error file if it has one"
            )
        if ids[0] == questions[0].item.id:
            self._check_unverifiable(task)
        return super().obstacle(task, questions)

    def _check_unverifiable(self, task: Task) -> None:
        problem = (
            f"{self._path}: the requests of {task.name} were exported without a record of their settings"
        )
        if len(self.options.settings) > 1 or len(self.options.seeds) > 1:
            raise InputError(f"{problem}; pass only the one setting and seed that `export` got")
        self.warnings.append(f"{problem}, so the present options are assumed")

    def prompts(self, task: Task, questions: Sequence[Question]) -> list[Prompt]:
        return [Prompt(q.messages, key) for q, key in zip(questions, self._ids(task, questions), strict=True)]
