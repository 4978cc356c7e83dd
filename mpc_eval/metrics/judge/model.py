"""The judge's language model: on a server or local, behind the cache."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from mpc_eval.lm.base import LM, Completion, GenerationConfig, ModelOptions, Prompt
from mpc_eval.lm.cache import Cache
from mpc_eval.lm.cached import CachedLM
from mpc_eval.lm.huggingface import HuggingFace
from mpc_eval.lm.local import precision_tags
from mpc_eval.lm.server import Server
from mpc_eval.options import Options
from mpc_eval.support.errors import InputError
from mpc_eval.support.progress import progress_bar

_ALTERNATIVES = 5  # enough for a scale of five, and the maximum on some servers
_VERDICT_TOKENS = 6  # enough for a verdict and for what shows that it has ended


class Request(NamedTuple):
    """One request to the judge. It is also the cache key, so its fields must not change."""

    prompt: str
    max_tokens: int
    prefill: str
    """How an answer that is only the verdict begins. A local model starts its answer with these words."""


class Judge:
    """The model that ``--judge`` names. Call ``close`` when you have finished."""

    def __init__(self, options: Options) -> None:
        if not options.judge:
            raise InputError(
                "judge_* and win_* metrics need a judge: pass --judge MODEL, and --judge-url URL if it runs on a server"
            )
        settings = ModelOptions(
            url=options.judge_url,
            key_variable=options.judge_key_env,
            concurrency=options.judge_concurrency,
            timeout=options.judge_timeout,
            per_minute=options.judge_rpm,
            device=options.device,
            precision=options.precision,
        )
        self._is_local = not options.judge_url
        lm: LM
        if options.judge_url:
            lm = Server(options.judge, settings)
            self.name = lm.name
            # Two servers may use the same name for different models.
            scope = ["judge", lm.url, lm.name, _ALTERNATIVES]
        else:
            try:
                lm = HuggingFace(options.judge, settings)
            except InputError as error:
                raise InputError(f"{error}. For a model on a server, add --judge-url URL") from error
            tags = precision_tags(options.precision)
            self.name = "/".join([lm.files.signature, *tags])
            scope = ["local judge", lm.files.revision, _ALTERNATIVES, *tags]
        self.lm = CachedLM(lm, Cache(Completion, *scope), lambda prompt: prompt.arguments, self._prepared)

    def close(self) -> None:
        self.lm.close()

    def stored(self, requests: Iterable[Request]) -> Mapping[Request, Completion]:
        """The completions that are in the cache."""
        distinct = list(dict.fromkeys(requests))
        found = zip(distinct, self.lm.stored(list(map(_prompt, distinct))), strict=True)
        return {request: completion.checked() for request, completion in found if completion}

    def ask(self, requests: Iterable[Request]) -> Mapping[Request, Completion]:
        distinct = dict.fromkeys(requests)
        by_limit: dict[int, list[Request]] = {}
        for request in distinct:
            limit = _VERDICT_TOKENS if self._is_local and request.prefill else request.max_tokens
            by_limit.setdefault(limit, []).append(request)
        found: dict[Request, Completion] = {}
        with progress_bar("Judging", len(distinct)) as advance:
            for limit, group in by_limit.items():
                config = GenerationConfig(max_tokens=limit, temperature=0, top_logprobs=_ALTERNATIVES)
                completions = self.lm.generate(list(map(_prompt, group)), config, lambda *_: advance(1))
                found.update(zip(group, completions, strict=True))
        return found

    def _prepared(self, prompt: Prompt, completion: Completion) -> Completion:
        # Only a token with a digit can be a score. The others would fill most of the cache.
        completion.tokens = [token for token in completion.tokens if re.search("[0-9]", token.token)]
        if self._is_local and prompt.prefill:  # it was stopped on purpose, after its verdict
            completion.truncated = False
        return completion


def _prompt(request: Request) -> Prompt:
    return Prompt([{"role": "user", "content": request.prompt}], arguments=request, prefill=request.prefill)
