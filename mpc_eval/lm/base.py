"""The interface of a language model, and the types that every back end takes and returns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import msgspec

from mpc_eval.data.cleaning.reasoning import split_reasoning
from mpc_eval.support.errors import InputError

Messages = Sequence[Mapping[str, str]]
Tokens = list[int]

NO_ANSWER_AFTER_REASONING = (
    "the model stopped before it gave an answer, probably because its reasoning used all the tokens. "
    "Raise the token limit, or turn off reasoning"
)


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """Where and how a model runs. Each back end reads the fields that concern it."""

    url: str | None = None
    """The address of an OpenAI-compatible server."""
    key_variable: str | None = None
    """The environment variable that holds the API key for ``url``."""
    concurrency: int = 8
    """The maximum number of simultaneous requests to a server, or calls of a function."""
    timeout: float = 120.0
    """The maximum number of seconds for one request."""
    per_minute: float | None = None
    """The maximum number of requests per minute."""
    device: str | None = None
    """The torch device of a local model. The default is a GPU, if there is one."""
    precision: str = "fp32"
    """The number format of a local model: ``fp32`` or ``bf16``."""
    batch_size: int = 32
    """The maximum number of sequences that a local model runs at once."""


@dataclass(frozen=True)
class Prompt:
    """One input of a model."""

    messages: Messages = ()
    """Chat messages. A local model without a chat template gets them as running text."""
    id: str = ""
    """Names the prompt in error messages, and is its ``custom_id`` in a batch file."""
    arguments: tuple[Any, ...] = ()
    """What a Python function is called with, instead of the messages. Other back ends ignore them."""
    prefill: str | None = None
    """A local model starts its answer with these words, in a new paragraph if it has no chat template."""
    reference: str | None = None
    """A local model also scores this answer, without reading the prompt twice: see ``Completion.likelihood``."""


@dataclass(frozen=True, kw_only=True)
class GenerationConfig:
    """How answers are generated."""

    max_tokens: int = 64
    temperature: float = 0.0
    seed: int | None = None
    top_logprobs: int = 0
    """How many of the most probable tokens to return for each generated token."""
    single_line: bool = False
    """Whether a local model stops at the end of the first line of its answer."""
    allow_empty: bool = False
    """Whether an empty response of a server means silence. Otherwise it may be an outage, and is retried."""


class Path(NamedTuple):
    """A prompt and an answer to it, as token ids."""

    prompt: Tokens
    answer: Tokens


class Likelihood(NamedTuple):
    """How probable a model finds an answer, including the token that ends the answer."""

    log_probability: float
    tokens: int
    correct: int
    """The number of tokens that were the model's most probable token."""


class Alternative(msgspec.Struct):
    """A token and its log-probability."""

    token: str
    logprob: float | None = None


class Token(Alternative):
    """A generated token, with the most probable tokens at its position."""

    top_logprobs: list[Alternative] | None = None


class Completion(msgspec.Struct, omit_defaults=True):
    """A model's answer to one prompt. The cache stores it, so the encoded field names must not change."""

    text: str
    """As the model wrote it, with any reasoning. It is empty if a function returned None."""
    truncated: bool = msgspec.field(default=False, name="cut")
    """Whether generation stopped at the token limit."""
    tokens: list[Token] = []
    """Empty unless ``top_logprobs`` was requested and the model provides them."""
    model: str = ""
    """The server's name for the model that answered, which often includes its version."""
    error: str | None = None
    """Why this prompt has no answer. Such a completion must never be scored or stored.

    Examples: the request failed or was moderated, the prompt did not fit, or reasoning used all the tokens.
    """
    refused: tuple[str, ...] = ()
    """Generation settings that the server refused, such as ``temperature``. Its own defaults applied."""
    likelihood: Likelihood | None = None
    """The likelihood of the prompt's ``reference``, from a local model."""

    def checked(self) -> "Completion":
        """This completion, with an ``error`` if the model stopped before it began its answer."""
        split = split_reasoning(self.text)
        if self.error is None and (not split.finished or (self.truncated and not split.answer.strip())):
            self.error = NO_ANSWER_AFTER_REASONING
        return self


OnCompletion = Callable[[int, Completion], None]
"""Receives the index of a prompt and its completion, as soon as it is ready. It may be called from any thread."""


class LM(Protocol):
    """A language model. A back end subclasses this protocol, and loads nothing heavy until it is first used.

    A problem with one prompt is reported in ``Completion.error``. A problem that affects every prompt, such as an
    outage, a refused key or a function that raises, is an ``InputError``.
    """

    name: str
    """A short name for tables and folders."""
    identity: str
    """The name, revision and precision, or the address and name. It goes into cache keys and run records."""
    reproducible: bool = False
    """Whether ``identity`` determines the answers. A server or a function can change without notice."""
    has_likelihoods: bool = False

    def generate(
        self, prompts: Sequence[Prompt], config: GenerationConfig, on_completion: OnCompletion | None = None
    ) -> list[Completion]:
        """Return one completion for each prompt, in order."""

    def loglikelihood(self, requests: Sequence[tuple[Prompt, str]]) -> list[Likelihood]:
        """Score each answer after its prompt. Requests in one call that start alike share the work."""
        raise InputError(f"{self.name} does not provide likelihoods; use a local model")

    def close(self) -> None:
        """Release memory and connections."""
        return


def require_one_model(served: Iterable[str], hint: str) -> None:
    """Refuse to combine answers whose ``Completion.model`` differs."""
    names = sorted(set(filter(None, served)))
    if len(names) > 1:
        raise InputError(
            f"the server's model has changed: some answers come from {names[0]!r} and others from "
            f"{names[1]!r}, so they cannot be combined. {hint}"
        )
