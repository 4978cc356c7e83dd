"""A client for OpenAI-compatible servers, which paces and retries its requests."""

import random
import re
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any, Self, TypeVar

import msgspec

from mpc_eval.lm.endpoints import endpoint
from mpc_eval.support.downloads import certificate_remedy
from mpc_eval.support.errors import InputError, printable
from mpc_eval.support.workers import run_concurrently

if TYPE_CHECKING:
    import openai

Item = TypeVar("Item")
Value = TypeVar("Value")

FIRST_DELAY_SECONDS = 0.5
_LONGEST_DELAY_SECONDS = 30.0
_RATE_LIMIT_PATIENCE_SECONDS = 600.0
_FAILURES_IN_A_ROW = 8
_NO_CONNECTION = "the connection failed"

_PLAIN_HEADERS = {
    "accept",
    "accept-encoding",
    "connection",
    "content-length",
    "content-type",
    "host",
    "user-agent",
}
_OPENAI_HEADERS = {"openai-organization", "openai-project"}
# Parameters that some servers refuse, and that a request can do without.
_OPTIONAL = ("top_logprobs", "logprobs", "seed", "temperature")
_UNKNOWN_MODEL = re.compile(
    r"(?i)(unknown|invalid|valid|no such) model|model\b.{0,100}(not found|not exist)|pinned to"
)


class RequestFailed(InputError):
    """One request got no answer, as when its prompt is too long. Others may still get theirs."""


class Alternative(msgspec.Struct):
    token: str
    logprob: float | None = None


class Token(Alternative):
    """A generated token, with the likeliest tokens at its place."""

    top_logprobs: list[Alternative] | None = None


class Answer(msgspec.Struct):
    """A chat completion. ``cut``: it ran into the limit on tokens. ``tokens`` is empty without logprobs."""

    text: str
    cut: bool = False
    tokens: list[Token] = []
    model: str = ""
    """As the server names it, often with its version."""


class Server:
    """One model on one server. Use it in a ``with`` block, and call ``chat`` or ``post`` from within ``map``.

    Trouble that would meet every request (a refused key, an unknown model, a server that is down) is an
    ``InputError``. Trouble with one request is a ``RequestFailed``, which callers may catch.
    """

    def __init__(
        self,
        url: str,
        model: str,
        *,
        key_variable: str | None = None,
        concurrency: int = 8,
        timeout: float = 120.0,
        retries: int = 4,
        per_minute: float | None = None,
    ) -> None:
        if concurrency < 1 or timeout <= 0 or (per_minute is not None and per_minute <= 0):
            raise InputError("the requests at once, the requests a minute and the time-out must be above 0")
        self._endpoint = endpoint(url, key_variable)
        self.url = self._endpoint.url
        self.model = model
        self._concurrency = concurrency
        self._timeout = timeout
        self._retries = retries
        self._spacing = 60 / per_minute if per_minute else 0.0
        self._next_turn = 0.0
        self._last_answer = time.monotonic()
        self._answered = False
        self._failures = 0
        self._refused: set[str] = set()
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._client = self._connect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def map(self, work: Callable[[Item], Value], items: Sequence[Item], description: str) -> list[Value]:
        """Run ``work`` on several items at once. To lose no answer to Ctrl-C, store each within ``work``."""
        self._stop.clear()
        self._last_answer = time.monotonic()
        return run_concurrently(work, items, self._concurrency, self._stop, description)

    def chat(self, messages: Sequence[Mapping[str, str]], **parameters: object) -> Answer:
        """One chat completion. ``parameters`` are the API's, such as ``max_tokens`` and ``logprobs``."""
        return self.post("/chat/completions", {"messages": list(messages), **parameters}, _read_chat)

    def post(self, path: str, body: Mapping[str, object], read: Callable[[Any], Value]) -> Value:
        """Send ``body`` with the model's name, and ``read`` the JSON that comes back.

        A response in which ``read`` does not find what it needs counts as a failed try.
        """
        import openai

        failed_tries = 0
        rate_limited_tries = 0
        refused = set(self._refused)
        while True:
            self._wait_for_turn()
            sent = _accepted({"model": self.model, **body}, refused)
            try:
                value = read(msgspec.json.decode(self._client.post(path, body=sent, cast_to=bytes)))
            except openai.APIStatusError as error:
                if objections := _objections(error, sent):
                    refused |= objections
                    continue
                problem = self._status_problem(error)
                if error.status_code == 429:
                    self._pause(_asked_delay(error.response.headers) or _delay(rate_limited_tries), problem)
                    rate_limited_tries += 1
                    continue
            except openai.APITimeoutError:
                problem = f"no answer within {self._timeout:g} seconds"
            except openai.APIConnectionError as error:
                if remedy := certificate_remedy(error):
                    raise InputError(f"{self.url}: its certificate is not trusted. {remedy}") from None
                problem = f"{_NO_CONNECTION} ({self._quote(str(error.__cause__))})"
            except (msgspec.DecodeError, UnicodeError, LookupError, TypeError, AttributeError):
                problem = "its response is cut off, or not that of an OpenAI-compatible server"
            else:
                # Only now is it sure that the parameters were at fault: an error may just quote the request.
                self._refused = self._refused | refused
                self._answered = True
                self._failures = 0
                self._last_answer = time.monotonic()
                return value
            if failed_tries == self._retries:
                raise self._failure(problem)
            self._stop.wait(_delay(failed_tries))
            failed_tries += 1

    def _connect(self) -> "openai.OpenAI":
        try:
            import openai
        except ImportError:
            raise InputError(
                'a served model needs openai; in the mpc-eval checkout, run: pip install ".[judge]"'
            ) from None
        transport = openai.DefaultHttpxClient(
            follow_redirects=False,
            # A proxy from the environment could read plain HTTP, and the user did not name it.
            trust_env=self.url.startswith("https:"),
            event_hooks={"request": [self._set_headers]},
        )
        return openai.OpenAI(
            base_url=self.url, api_key="unused", timeout=self._timeout, max_retries=0, http_client=transport
        )

    def _set_headers(self, request: Any) -> None:
        """The package adds keys, accounts and custom headers from the environment. None of them may leave."""
        allowed = _PLAIN_HEADERS | _OPENAI_HEADERS if self._endpoint.is_openai else _PLAIN_HEADERS
        for name in set(request.headers) - allowed:
            del request.headers[name]
        if self._endpoint.key:
            request.headers["Authorization"] = f"Bearer {self._endpoint.key}"

    def _wait_for_turn(self) -> None:
        while not self._stop.is_set():
            with self._lock:
                now = time.monotonic()
                delay = self._next_turn - now
                if delay <= 0:
                    self._next_turn = now + self._spacing
                    return
            self._stop.wait(delay)
        raise InputError(f"{self.url}: stopped before the request was sent")

    def _pause(self, seconds: float, problem: str) -> None:
        """Hold back every thread, since a rate limit is the account's and not one request's."""
        resume = time.monotonic() + seconds
        if resume - self._last_answer > _RATE_LIMIT_PATIENCE_SECONDS:
            raise InputError(
                f"{self.url}: its rate limit does not lift soon ({problem}). Run this again later"
            )
        with self._lock:
            self._next_turn = max(self._next_turn, resume)

    def _status_problem(self, error: "openai.APIStatusError") -> str:
        """Describe a status that is worth another try, and raise for the others."""
        status = error.status_code
        detail = error.body.get("message") if isinstance(error.body, dict) else None
        problem = f"{status}: {self._quote(str(detail or error.response.text))}"
        if status in (401, 403):
            if self._endpoint.key:
                raise InputError(f"{self.url} refused the key ({problem})") from None
            raise InputError(f"{self.url} wants a key ({problem}). Name the variable that holds it") from None
        if status == 402 or error.code == "insufficient_quota":
            raise InputError(f"{self.url}: the account has no credit left ({problem})") from None
        if status < 400:
            target = self._quote(error.response.headers.get("location", ""))
            raise InputError(
                f"{self.url} redirects to {target}. If you trust that address, name it"
            ) from None
        if status in (404, 405) or (status in (400, 422) and _UNKNOWN_MODEL.search(problem)):
            raise InputError(
                f"{self.url} does not serve the model {self.model!r} ({problem}). Check the name, and the "
                "address, which most often ends in /v1"
            ) from None
        if status < 500 and status not in (408, 409, 429):
            raise RequestFailed(f"{self.url}: {problem}") from None
        return problem

    def _failure(self, problem: str) -> InputError:
        with self._lock:
            self._failures += 1
            never_reached = not self._answered and problem.startswith(_NO_CONNECTION)
            if never_reached or self._failures >= _FAILURES_IN_A_ROW:
                return InputError(f"{self.url} is not answering: {problem}. Check that the server is running")
        return RequestFailed(f"{self.url}: {problem}")

    def _quote(self, text: str) -> str:
        """A server's words, which may repeat the key."""
        if self._endpoint.key:
            text = text.replace(self._endpoint.key, "***")
        return printable(" ".join(text.split())[:300])


def _accepted(body: Mapping[str, object], refused: set[str]) -> dict[str, object]:
    sent = dict(body)
    if "max_tokens" in refused and "max_tokens" in sent:
        sent["max_completion_tokens"] = sent.pop("max_tokens")
    return {name: value for name, value in sent.items() if name not in refused}


def _objections(error: "openai.APIStatusError", sent: Mapping[str, object]) -> set[str]:
    """The parameters that an error names, and that can be left out or renamed."""
    if error.status_code not in (400, 403, 422):
        return set()
    said = error.response.text
    named = {name for name in _OPTIONAL if name in sent and re.search(rf"\b{name}\b", said)}
    if "logprobs" in named:
        named.add("top_logprobs")
    if "max_tokens" in sent and "max_completion_tokens" in said:
        named.add("max_tokens")
    return named


def _read_chat(response: Any) -> Answer:
    choice = response["choices"][0]
    fields = {
        "text": choice["message"].get("content") or "",
        "cut": choice.get("finish_reason") == "length",
        "tokens": (choice.get("logprobs") or {}).get("content") or [],
        "model": response.get("model") or "",
    }
    return msgspec.convert(fields, Answer)


def _delay(earlier_tries: int) -> float:
    """Doubling waits, with jitter so that threads which failed together do not come back together."""
    seconds = min(FIRST_DELAY_SECONDS * 2.0 ** min(earlier_tries, 16), _LONGEST_DELAY_SECONDS)
    return seconds * random.Random().uniform(0.75, 1)


def _asked_delay(headers: Mapping[str, str]) -> float:
    """The wait that a response asks for, as milliseconds, seconds or a date. 0 if it asks for none."""
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return 0.0
