"""How probable a causal language model finds a reply after some turns of a plain transcript."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from mpc_eval.lm.base import ModelOptions, Path, Tokens
from mpc_eval.lm.huggingface import HuggingFace
from mpc_eval.lm.local import LocalModel

_CONTEXT_TOKENS = 128
"""Older turns are read while the context stays within this. The answered turn may be longer."""
_MAX_TOKENS = 512

Request = tuple[tuple[str, ...], str]
"""The lines of a transcript, such as ``A: Hello.``, and what B says next."""
NO_CONTEXT = ("A: ...",)


class ReplyLikelihood(NamedTuple):
    log_probability: float
    tokens: int
    truncated: bool


class ReplyModel(LocalModel):
    """The model of ``quality``. It uses no chat template, since the transcript is a document and not a request."""

    def __init__(self, name: str, options: ModelOptions, warnings: list[str]) -> None:
        super().__init__(name, options, warnings)
        self._lm = HuggingFace(name, options)

    def tags(self) -> list[str]:
        # Results that were cached without this tag did not respect GPT-Neo's local attention.
        window = self.files.config().get("window_size")
        return [f"window{window}"] * bool(window) + super().tags()

    def likelihoods(self, requests: Sequence[Request], title: str) -> list[ReplyLikelihood]:
        """No reply may be empty."""
        return self.cached(title, ReplyLikelihood, requests, self._likelihoods, _shared_prefix, 64)

    def _likelihoods(self, requests: list[Request]) -> list[ReplyLikelihood]:
        paths, truncated = zip(*map(self._path, requests), strict=True)
        with self._lm.running() as network:
            found = zip(network.likelihoods(paths), truncated, strict=True)
        return [ReplyLikelihood(each.log_probability, each.tokens, flag) for each, flag in found]

    def _ids(self, text: str) -> Tokens:
        # A reply that spells out a special token is still only text.
        encoded = self._lm.tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False)
        return list(encoded["input_ids"])

    @cached_property
    def _opening(self) -> Tokens:
        """The token that starts a document. A chat model's own first token may start a message instead."""
        start = self._lm.tokenizer.get_added_vocab().get("<|endoftext|>", self._lm.tokenizer.bos_token_id)
        return [] if start is None else [start]

    def _path(self, request: Request) -> tuple[Path, bool]:
        lines, reply = request
        half = min(_MAX_TOKENS, self._lm.context_window, self._lm.tokenizer.model_max_length) // 2
        opening, cue = self._opening, self._ids("B:")
        context = self._ids(lines[-1] + "\n")
        room = half - len(opening) - len(cue)
        truncated = len(context) > room
        context = context[-room:]
        for line in reversed(lines[:-1]):
            older = self._ids(line + "\n")
            if len(older) + len(context) > min(_CONTEXT_TOKENS, room):
                truncated = True
                break
            context = older + context
        # A reply that the tokeniser drops entirely is scored as if it were another cue.
        answer = self._ids(" " + reply) or cue
        return Path(opening + context + cue, answer[:half]), truncated or len(answer) > half


def _shared_prefix(request: Request) -> str:
    """Requests with a real context share that context. The others share at most the first word of the reply."""
    lines, reply = request
    return reply.partition(" ")[0] if lines == NO_CONTEXT else lines[-1]
