"""The back end for OpenAI's batch API: writing its request files, and reading its output."""

import codecs
import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from mpc_eval.lm.base import (
    LM,
    Completion,
    GenerationConfig,
    ModelOptions,
    OnCompletion,
    Prompt,
    require_one_model,
)
from mpc_eval.lm.chat_api import TemporaryFailure, error_message, read_completion, request_body
from mpc_eval.support.errors import InputError, printable
from mpc_eval.support.files import open_input, uncompressed

MAX_REQUESTS, MAX_BYTES = 50_000, 200_000_000  # OpenAI's limits for one file

# These reject max_tokens and temperature, and a batch cannot be retried without them.
_OPENAI_REASONING_MODEL = re.compile(r"(?i)(ft:|openai/)?(o\d|gpt-[5-9](?!.*-chat))")


def request_files(prompts: Sequence[Prompt], model: str, config: GenerationConfig) -> list[bytes]:
    """The contents of as many request files as the prompts need."""
    files, requests = [bytearray()], 0
    for prompt in prompts:
        body = request_body(prompt, model, config)
        if _OPENAI_REASONING_MODEL.match(model):
            del body["temperature"]
            body["max_completion_tokens"] = body.pop("max_tokens")
        request = {"custom_id": prompt.id, "method": "POST", "url": "/v1/chat/completions", "body": body}
        line = msgspec.json.encode(request) + b"\n"
        if requests == MAX_REQUESTS or len(files[-1]) + len(line) > MAX_BYTES:
            files.append(bytearray())
            requests = 0
        files[-1] += line
        requests += 1
    return list(map(bytes, files))


class _Line(msgspec.Struct):
    custom_id: str
    response: dict[str, Any] | None
    error: Any = None

    def completion(self, prompt: Prompt, allow_empty: bool) -> Completion:
        try:
            if self.error:
                raise TemporaryFailure(error_message(self.error))
            return read_completion((self.response or {}).get("body"), prompt, allow_empty)
        except TemporaryFailure as failure:
            return Completion("", error=f"the request failed: {printable(str(failure)[:300])}")


class BatchOutput(LM):
    """The output file of a batch. A prompt's answer is the line whose ``custom_id`` is the prompt's ``id``."""

    reproducible = True

    def __init__(self, model: Any, options: ModelOptions) -> None:
        self.path = Path(model)
        self.name = uncompressed(self.path).stem
        self._lines: dict[str, _Line] = {}
        digest = hashlib.sha256()
        with open_input(self.path) as stream:
            for number, line in enumerate(stream, 1):
                digest.update(line)
                if content := line.removeprefix(codecs.BOM_UTF8).strip():
                    self._add(content, f"{self.path}, line {number}")
        self.identity = f"batch output {digest.hexdigest()}"

    @staticmethod
    def accepts(model: object, options: ModelOptions) -> bool:
        return isinstance(model, str | Path) and Path(model).is_file()

    @property
    def ids(self) -> set[str]:
        return set(self._lines)

    def generate(
        self, prompts: Sequence[Prompt], config: GenerationConfig, on_completion: OnCompletion | None = None
    ) -> list[Completion]:
        completions = [
            self._lines[prompt.id].completion(prompt, config.allow_empty)
            if prompt.id in self._lines
            else Completion("", error=f"{self.path} has no answer to the request {prompt.id!r}")
            for prompt in prompts
        ]
        require_one_model((each.model for each in completions), f"Keep one model's answers in {self.path}")
        if on_completion:
            for index, completion in enumerate(completions):
                on_completion(index, completion)
        return completions

    def _add(self, content: bytes, place: str) -> None:
        """A request that failed and was sent again may appear twice."""
        try:
            line = msgspec.convert(json.loads(content), _Line)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{place}: expected one line of a batch's output, as JSON in UTF-8: {error}"
            ) from error
        earlier = self._lines.setdefault(line.custom_id, line)
        if earlier is not line:
            old, new = (each.completion(Prompt(), allow_empty=False) for each in (earlier, line))
            if old.error:
                self._lines[line.custom_id] = line
            elif not new.error and new.text != old.text:
                raise InputError(f"{place}: {line.custom_id!r} has two answers; keep one run in a file")
