"""The requests and responses of OpenAI's chat completions API, which servers and batch files share."""

import math
from typing import Any

import msgspec

from mpc_eval.lm.base import Completion, GenerationConfig, Prompt, Token

# No tokeniser needs much less than one token per word, or per eight characters of a script without spaces.
_MIN_TOKENS_PER_WORD, _MAX_WORD_CHARACTERS = 0.9, 8
_MIN_CONTEXT_WINDOW = 128  # a lower count of tokens is a placeholder


class TemporaryFailure(Exception):
    """A response with the status 200 that holds no answer. Another try may succeed."""

    def __init__(self, message: str, details: object = None) -> None:
        super().__init__(message)
        self.details: dict[str, Any] = details if isinstance(details, dict) else {}
        """The API's error object, if there is one."""


def request_body(prompt: Prompt, model: str, config: GenerationConfig) -> dict[str, Any]:
    body: dict[str, Any] = {"model": model}
    if config.seed is not None:
        body["seed"] = config.seed
    body |= {"max_tokens": config.max_tokens, "temperature": config.temperature}
    if config.top_logprobs:
        body |= {"logprobs": True, "top_logprobs": config.top_logprobs}
    return body | {"messages": list(prompt.messages)}


def read_completion(response: Any, prompt: Prompt, allow_empty: bool) -> Completion:
    """Interpret a chat completion. Raises TemporaryFailure if it reports an error or is malformed."""
    try:
        return _read(response, prompt, allow_empty)
    except (msgspec.ValidationError, LookupError, TypeError, AttributeError):
        raise TemporaryFailure(
            "the response is not a chat completion of an OpenAI-compatible server"
        ) from None


def error_message(error: object) -> str:
    return str(error.get("message") or error if isinstance(error, dict) else error)


def _read(response: Any, prompt: Prompt, allow_empty: bool) -> Completion:
    if error := response.get("error") or response["choices"][0].get("error"):
        raise TemporaryFailure(error_message(error), error)
    choice = response["choices"][0]
    message, reason = choice["message"], choice.get("finish_reason")
    usage = response.get("usage") or {}
    if reason in ("error", "abort"):
        raise TemporaryFailure(f"the server stopped with the finish_reason {reason!r}")
    if reason == "content_filter":
        return Completion("", error="the server's content filter blocked the answer")
    if problem := _dropped_context(prompt, usage.get("prompt_tokens") or 0):
        return Completion("", error=problem)

    text = _text(message.get("content")) or message.get("refusal") or ""
    if not text.strip() and reason != "length" and not allow_empty:
        # A server's reasoning parser may put the whole output there when it finds no closing tag.
        text = _text(message.get("reasoning_content") or message.get("reasoning"))
        if not text.strip() and not (reason == "stop" and usage.get("completion_tokens")):
            raise TemporaryFailure("the response is empty")
    tokens = msgspec.convert((choice.get("logprobs") or {}).get("content") or [], list[Token])
    for token in tokens:
        token.top_logprobs = [each for each in token.top_logprobs or () if math.isfinite(each.logprob or 0)]
    return Completion(text, reason == "length", tokens, str(response.get("model") or "")).checked()


def _text(content: Any) -> str:
    """The content may be a list of parts, of which reasoning has a type of its own."""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    return str.encode(content or "", errors="replace").decode()  # a lone surrogate could not be stored


def _dropped_context(prompt: Prompt, tokens_read: int) -> str | None:
    """Some servers, such as Ollama, silently drop the start of a prompt that exceeds their context window."""
    if tokens_read < _MIN_CONTEXT_WINDOW:
        return None
    words = sum(
        1 if word.isascii() else max(len(word) // _MAX_WORD_CHARACTERS, 1)
        for message in prompt.messages
        for word in message["content"].split()
    )
    if tokens_read >= _MIN_TOKENS_PER_WORD * words:
        return None
    return (
        f"the server read only {tokens_read:,} tokens of a prompt of about {words:,} words, so it dropped part of it. "
        "Raise its context window (OLLAMA_CONTEXT_LENGTH for Ollama), or show fewer turns"
    )
