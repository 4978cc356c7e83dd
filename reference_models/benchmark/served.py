"""Models that answer in words: on an OpenAI-compatible server, or in the output of a batch."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from mpc_eval import InputError
from mpc_eval.lm.client import Server
from mpc_eval.support.files import open_input
from reference_models.benchmark.answers import parsed_fields
from reference_models.benchmark.backends import Contestant
from reference_models.benchmark.choices import Generation
from reference_models.benchmark.prompts import Question
from reference_models.corpora.storage import decode_json, placed_lines
from reference_models.predictor import Row

# A ranking of ten takes some thirty tokens, however short the replies are to be.
_CHOICE_TOKENS = 64


def parameters(task: str, generation: Generation) -> dict[str, Any]:
    """Those of a chat completion. Only replies are sampled."""
    if task == "reply":
        return {"max_tokens": generation.max_tokens, "temperature": generation.temperature}
    return {"max_tokens": max(generation.max_tokens, _CHOICE_TOKENS), "temperature": 0.0}


def request_id(question: Question) -> str:
    """A choice means nothing under other options or another order, so its id is tied to its prompt."""
    item = question.item
    return item.target.id if item.task == "reply" else f"{item.task}:{item.target.id}:{question.digest[:8]}"


class Served(Contestant):
    listed = True
    limit = "a served model gives no likelihoods, and --max-tokens is 0"

    def __init__(self, server: Server, generation: Generation) -> None:
        self.server, self.generation = server, generation

    def identity(self, task: str) -> str:
        return f"{self.server.url} {self.server.model} {parameters(task, self.generation)}"

    def can_do(self, questions: Sequence[Question]) -> bool:
        return questions[0].item.task != "reply" or self.generation.max_tokens > 0

    def answer(self, examples: Sequence[Question], seed: int) -> list[Row]:
        def ask(question: Question) -> Row:
            settings = parameters(question.item.task, self.generation)
            return parsed_fields(question, self.server.chat(question.messages, seed=seed, **settings).text)

        return self.server.map(ask, examples, "Requests")


class _BatchLine(msgspec.Struct):
    custom_id: str
    response: dict[str, Any] | None

    def text(self) -> str | None:
        """None where the request failed."""
        try:
            content = (self.response or {})["body"]["choices"][0]["message"]["content"]
        except (LookupError, TypeError):
            return None
        return content if isinstance(content, str) else ""


class BatchOutput(Contestant):
    """The answers to the requests that ``export`` wrote."""

    listed = True
    limit = "the file has no answer to these requests. The options must be those that `export` got"

    def __init__(self, path: Path) -> None:
        self.path = path
        self.texts: dict[str, str | None] = {}
        with open_input(path) as stream:
            for place, content in placed_lines(stream, path):
                line = decode_json(content, _BatchLine, f"{place}, read as the output of a batch")
                earlier = self.texts.get(line.custom_id)
                if earlier is None:
                    self.texts[line.custom_id] = line.text()
                elif line.text() not in (None, earlier):
                    raise InputError(f"{place}: {line.custom_id!r} has two answers; keep one run in a file")

    def identity(self, task: str) -> str:
        return hashlib.sha256(msgspec.json.encode(self.texts, order="sorted")).hexdigest()

    def can_do(self, questions: Sequence[Question]) -> bool:
        ids = [request_id(question) for question in questions]
        missing = [key for key in ids if key not in self.texts]
        if missing and len(missing) < len(ids):
            raise InputError(
                f"{self.path}: lacks {len(missing):,} of the {len(ids):,} requests of {questions[0].item.task}, such "
                f"as {missing[0]!r}. Pass the options that `export` got, and append the batch's error file if any"
            )
        return not missing

    def answer(self, examples: Sequence[Question], seed: int) -> list[Row]:
        return [parsed_fields(question, self.texts[request_id(question)] or "") for question in examples]
