"""The two kinds of judge, behind the cache: a model on a server, and one that runs here."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Protocol

from mpc_eval.lm.cache import Cache
from mpc_eval.lm.client import Answer, RequestFailed, Server
from mpc_eval.lm.endpoints import base_url
from mpc_eval.lm.loading import resolve
from mpc_eval.options import JudgeOptions
from mpc_eval.support.errors import InputError

if TYPE_CHECKING:
    from mpc_eval.metrics.judge.local import LocalModel

ALTERNATIVES = 5  # enough for a scale of five, and the most that some servers give


class Request(NamedTuple):
    prompt: str
    max_tokens: int
    opening: str
    """How the answer must begin if it is to be the verdict alone. A local model is started on these words."""


class Judge(Protocol):
    name: str
    cache: Cache[Request, Answer]

    def ask(self, requests: Sequence[Request]) -> Mapping[Request, Answer | RequestFailed]:
        """Answers come from the cache where they can, and go into it as they arrive."""


class ServedJudge:
    def __init__(self, model: str, url: str, options: JudgeOptions) -> None:
        self.name = model
        self._url = base_url(url)
        self._options = options
        # Two servers may well give one name to different models.
        self.cache: Cache[Request, Answer] = Cache(Answer, "judge", self._url, model, ALTERNATIVES)

    def ask(self, requests: Sequence[Request]) -> Mapping[Request, Answer | RequestFailed]:
        found, missing = self.cache.split(requests)
        if not missing:
            return found
        server = Server(
            self._url,
            self.name,
            key_variable=self._options.judge_key_env,
            concurrency=self._options.judge_concurrency,
            timeout=self._options.judge_timeout,
            per_minute=self._options.judge_rpm,
        )
        with server:
            fresh = server.map(lambda request: self._ask_one(server, request), missing, "Judging")
        return {**found, **dict(zip(missing, fresh, strict=True))}

    def _ask_one(self, server: Server, request: Request) -> Answer | RequestFailed:
        try:
            answer = server.chat(
                [{"role": "user", "content": request.prompt}],
                max_tokens=request.max_tokens,
                temperature=0,
                logprobs=True,
                top_logprobs=ALTERNATIVES,
            )
        except RequestFailed as failure:
            return failure
        self.cache.put({request: _trimmed(answer)})
        return answer


class LocalJudge:
    def __init__(self, model: str, device: str | None) -> None:
        self._files = resolve(model)
        self._device = device
        self.name = self._files.signature
        self.cache: Cache[Request, Answer] = Cache(Answer, "local judge", self._files.revision, ALTERNATIVES)

    @cached_property
    def _model(self) -> "LocalModel":
        from mpc_eval.metrics.judge.local import LocalModel

        return LocalModel(self._files, self._device)

    def ask(self, requests: Sequence[Request]) -> Mapping[Request, Answer | RequestFailed]:
        _, missing = self.cache.split(requests)
        too_long = RequestFailed(f"the prompt is longer than {self._files.name} can read; try --judge-turns")
        failures = {request: too_long for request in missing if not self._model.fits(request)}
        fitting = [request for request in requests if request not in failures]
        answers = self.cache.fill(
            fitting,
            lambda batch: map(_trimmed, self._model.answer(batch)),
            lambda misses: self._model.batches(misses),
            "Judging",
        )
        return {**failures, **dict(zip(fitting, answers, strict=True))}


def choose_judge(options: JudgeOptions, device: str | None) -> Judge:
    if not options.judge:
        raise InputError(
            "judge_* and win_* metrics need a judge: pass --judge MODEL, with --judge-url URL if a server runs it"
        )
    if options.judge_url:
        return ServedJudge(options.judge, options.judge_url, options)
    try:
        return LocalJudge(options.judge, device)
    except InputError as error:
        raise InputError(f"{error}. For a model on a server, add --judge-url URL") from error


def _trimmed(answer: Answer) -> Answer:
    """Only tokens with a digit can be a score. The others would fill most of the cache."""
    answer.tokens = [token for token in answer.tokens if re.search("[0-9]", token.token)]
    return answer
