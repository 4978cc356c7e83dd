"""The back end for OpenAI-compatible servers, which paces and retries its requests."""

import json
import random
import re
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial
from pathlib import PurePath
from typing import Any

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
from mpc_eval.lm.connection import Connection, ConnectionFailure, StatusError
from mpc_eval.lm.endpoints import base_url, endpoint
from mpc_eval.lm.workers import answer_concurrently
from mpc_eval.support.errors import InputError, printable

RETRIES = 4
FIRST_DELAY_SECONDS = 0.5
_LONGEST_DELAY_SECONDS = 30.0
_LONGEST_RATE_LIMIT_SECONDS = 600.0
_MAX_FAILURES_IN_A_ROW = 8

# Parameters that some servers refuse, and that a request can do without.
_OPTIONAL = ("top_logprobs", "logprobs", "seed", "temperature")
_UNKNOWN_MODEL = re.compile(
    r"(?i)(unknown|invalid|valid|no such) model|model\b.{0,100}(not found|not exist)|pinned to"
)
_MODERATED = re.compile(r"(?i)content[ _]?(filter|policy|management)|moderat|flagged|invalid_prompt")
_TOO_LONG = re.compile(r"(?i)context[ _](length|size|window)|too long|too many tokens")


class Server(LM):
    """One model on one server."""

    def __init__(self, model: Any, options: ModelOptions) -> None:
        if options.concurrency < 1 or options.timeout <= 0 or (options.per_minute or 1) < 0:
            raise InputError("the concurrency, the requests per minute and the time-out must be above 0")
        self.name = str(model)
        self.url = base_url(options.url or "")
        self.identity = f"{self.url} {self.name}"
        self._options = options
        self._connection: Connection | None = None
        self._next_turn = 0.0
        self._last_answer = 0.0
        self._served_models: set[str] = set()
        self._has_answered = False
        self._failures = 0
        self._refused: set[str] = set()
        self._lock = threading.Lock()
        self._stop = threading.Event()

    @staticmethod
    def accepts(model: object, options: ModelOptions) -> bool:
        return bool(options.url) and isinstance(model, str | PurePath)

    def generate(
        self, prompts: Sequence[Prompt], config: GenerationConfig, on_completion: OnCompletion | None = None
    ) -> list[Completion]:
        if not prompts:
            return []
        if self._connection is None:
            self._connection = Connection(
                endpoint(self.url, self._options.key_variable), self._options.timeout
            )
        self._last_answer = time.monotonic()
        answer = partial(self._complete, self._connection, config)
        return answer_concurrently(answer, prompts, self._options.concurrency, self._stop, on_completion)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _complete(self, connection: Connection, config: GenerationConfig, prompt: Prompt) -> Completion:
        body = request_body(prompt, self.name, config)
        failed_tries = rate_limited_tries = 0
        refused = set(self._refused)
        while True:
            self._wait_for_turn()
            sent = _without(body, refused)
            try:
                completion = _send(connection, sent, prompt, config.allow_empty)
            except StatusError as error:
                if objections := _objections(error, sent):
                    refused |= objections
                    continue
                problem = _quoted(f"{error.status}: {error}", connection)
                if self._is_final(error, problem, has_key=bool(connection.endpoint.key)):
                    return self._rejection(error, problem)
                if error.status == 429:
                    self._pause(_requested_delay(error.headers) or _delay(rate_limited_tries), problem)
                    rate_limited_tries += 1
                    continue
                unreachable = False
            except (ConnectionFailure, TemporaryFailure) as error:
                problem = _quoted(str(error), connection)
                unreachable = isinstance(error, ConnectionFailure) and not self._has_answered
            else:
                self._record_answer(completion, refused)
                completion.refused = tuple(name for name in _OPTIONAL if name in refused and name in body)
                return completion
            if failed_tries == RETRIES:
                if self._fails_repeatedly() or unreachable:
                    raise InputError(
                        f"{self.url} is not answering: {problem}. Check that the server is running"
                    )
                return Completion("", error=f"{self.url}: {problem}")
            self._stop.wait(_delay(failed_tries))
            failed_tries += 1

    def _record_answer(self, completion: Completion, refused: set[str]) -> None:
        with self._lock:
            # Only now is it certain that the parameters were the cause: an error may simply quote the request.
            self._refused |= refused
            self._has_answered, self._failures, self._last_answer = True, 0, time.monotonic()
            self._served_models.add(completion.model)
            require_one_model(self._served_models, f"Make {self.url} serve one model, and run this again")

    def _fails_repeatedly(self) -> bool:
        with self._lock:
            self._failures += 1
            return self._failures >= _MAX_FAILURES_IN_A_ROW

    def _rejection(self, error: StatusError, problem: str) -> Completion:
        concerns_prompt = _MODERATED.search(error.text) or _TOO_LONG.search(error.text)
        if not concerns_prompt and not self._has_answered and self._fails_repeatedly():
            raise InputError(f"{self.url} rejects every request ({problem})")
        return Completion("", error=f"{self.url} rejected the request ({problem})")

    def _is_final(self, error: StatusError, problem: str, has_key: bool) -> bool:
        """Whether another try of this request is pointless. Raises an error that would affect every request."""
        status = error.status
        if status in (400, 403) and _MODERATED.search(error.text):
            return True
        if status in (401, 403):
            if has_key:
                raise InputError(f"{self.url} refused the key ({problem})")
            raise InputError(
                f"{self.url} needs a key ({problem}). Name the environment variable that holds it"
            )
        if status == 402 or "insufficient_quota" in error.text:
            raise InputError(f"{self.url}: the account has no credit left ({problem})")
        if status < 400:
            target = printable(error.headers.get("location", "")[:300])
            raise InputError(f"{self.url} redirects to {target}. If you trust that address, use it directly")
        if status in (404, 405) or (status in (400, 422) and _UNKNOWN_MODEL.search(problem)):
            raise InputError(
                f"{self.url} does not serve the model {self.name!r} ({problem}). Check the name and the "
                "address, which usually ends in /v1"
            )
        return status < 500 and status not in (408, 409, 429)

    def _wait_for_turn(self) -> None:
        while not self._stop.is_set():
            with self._lock:
                now = time.monotonic()
                delay = self._next_turn - now
                if delay <= 0:
                    self._next_turn = now + (60 / self._options.per_minute if self._options.per_minute else 0)
                    return
            self._stop.wait(delay)
        raise InputError(f"{self.url}: stopped before the request was sent")

    def _pause(self, seconds: float, problem: str) -> None:
        """Delay every thread, since a rate limit applies to the account and not to one request."""
        resume = time.monotonic() + seconds
        if resume - self._last_answer > _LONGEST_RATE_LIMIT_SECONDS:
            raise InputError(
                f"{self.url}: its rate limit will not end soon ({problem}). Run this again later"
            )
        with self._lock:
            self._next_turn = max(self._next_turn, resume)


def _send(connection: Connection, body: dict[str, Any], prompt: Prompt, allow_empty: bool) -> Completion:
    try:
        # Unlike msgspec, json reads the -Infinity that some servers write as a log-probability.
        return read_completion(json.loads(connection.post(body)), prompt, allow_empty)
    except TemporaryFailure as failure:
        # OpenRouter reports errors inside a response with the status 200, and gives the real status as the code.
        if (status := failure.details.get("code", 0)) in range(400, 600):
            raise StatusError(
                status, error_message(failure.details), json.dumps(failure.details), {}
            ) from None
        raise
    except (json.JSONDecodeError, UnicodeError, RecursionError):
        raise TemporaryFailure("the response is truncated, or is not JSON") from None


def _quoted(text: str, connection: Connection) -> str:
    """A server's message, which may repeat the key."""
    if connection.endpoint.key:
        text = text.replace(connection.endpoint.key, "***")
    return printable(" ".join(text.split())[:300])


def _without(body: Mapping[str, Any], refused: set[str]) -> dict[str, Any]:
    sent = dict(body)
    if "max_tokens" in refused:
        sent["max_completion_tokens"] = sent.pop("max_tokens")
    return {name: value for name, value in sent.items() if name not in refused}


def _objections(error: StatusError, sent: Mapping[str, object]) -> set[str]:
    """The parameters that an error names, and that can be omitted or renamed."""
    if error.status not in (400, 403, 422) or _MODERATED.search(error.text):
        return set()
    named = {name for name in _OPTIONAL if name in sent and re.search(rf"(?i)\b{name}\b", error.text)}
    if "logprobs" in named:
        named.add("top_logprobs")
    if "max_tokens" in sent and "max_completion_tokens" in error.text:
        named.add("max_tokens")
    return named


def _delay(earlier_tries: int) -> float:
    """Exponential back-off, with jitter so that threads which failed together do not retry together."""
    seconds = min(FIRST_DELAY_SECONDS * 2.0 ** min(earlier_tries, 16), _LONGEST_DELAY_SECONDS)
    return seconds * random.Random().uniform(0.75, 1)


def _requested_delay(headers: Mapping[str, str]) -> float:
    """The wait that a response asks for, as milliseconds, seconds or a date. It is 0 if there is none."""
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return 0.0
