"""Likelihoods and replies from a transformers model, in token ids.

A prompt is read once, however many continuations follow it, and the start that all prompts share is read once in all.
"""

import copy
import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

Tokens = list[int]

# Sharing a start puts the padding after it. That is harmless where every token attends to all before it, and takes its
# position from position_ids. Sliding windows, ALiBi and recurrent layers may count the padding, so they share nothing.
_FULL_ATTENTION = {"gemma", "gpt2", "gpt_neox", "llama", "mistral", "olmo2", "phi", "qwen2", "qwen3"}
# Continuations are read together while the shortest is at least this share of the longest.
_LIKE_LENGTH = 0.6


class Likelihood(NamedTuple):
    log_probability: float
    hits: int
    """Tokens that were the model's likeliest."""


@dataclass
class State:
    """A batch of B prompts that the model has read."""

    cache: Any
    mask: Tensor  # (B, tokens read); for an encoder-decoder, (B, the encoder's tokens)
    logits: Tensor  # (B, vocabulary), for the next token
    encoded: Tensor | None = None  # (B, the encoder's tokens, width)

    def keep(self, rows: Sequence[int]) -> "State":
        """These rows, which may repeat. The cache is changed in place, so this state is used up."""
        index = torch.tensor(rows, device=self.mask.device)
        self.cache.reorder_cache(index)
        encoded = None if self.encoded is None else self.encoded[index]
        return State(self.cache, self.mask[index], self.logits[index], encoded)

    def branch(self, rows: Sequence[int]) -> "State":
        return State(copy.deepcopy(self.cache), self.mask, self.logits, self.encoded).keep(rows)


class Network:
    """A causal or encoder-decoder model. Call it under ``torch.inference_mode``."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.encodes = bool(model.config.is_encoder_decoder)
        self._accepted = set(inspect.signature(model.forward).parameters)
        # transformers 5 renamed it.
        self._cache_name = "cache" if "cache" in self._accepted else "past_key_values"
        self._start: Tokens = []
        self._start_state: State | None = None

    @property
    def can_pad(self) -> bool:
        """A causal model that cannot be told positions might count padding, and so reads one prompt at a time."""
        return self.encodes or "position_ids" in self._accepted

    def reads_in_steps(self) -> bool:
        """Whether a text read in two steps is as likely as when read at once, on which all here rests.

        It is not for BERT and its kin, which load as causal models but look ahead, nor for some recurrent layers.
        """
        if self.encodes:
            return True
        prompts, answer = [[11, 12], [13, 14, 15, 16, 17]], [18, 19, 20, 21]
        state = self.read(prompts if self.can_pad else prompts[:1])
        if not hasattr(state.cache, "reorder_cache"):
            return False
        ((in_steps,),) = self.likelihoods(state, [[answer]])
        tokens, _ = self._padded([prompts[0] + answer], "right")
        logits = self.model(input_ids=tokens).logits.float()
        at_once = -_losses(logits[:, 1:-1], tokens[:, 2:]).sum().item()
        tolerance = 1e-3 if self.model.dtype == torch.float32 else 5e-2
        return math.isclose(in_steps.log_probability, at_once, rel_tol=tolerance)

    def share_start(self, prompts: Sequence[Tokens]) -> None:
        """Name all prompts that will be read, so that what they start with is read only now."""
        config = self.model.config
        self._start, self._start_state = [], None
        if config.model_type not in _FULL_ATTENTION or getattr(config, "sliding_window", None):
            return
        # Each keeps a token of its own, whose output predicts the next.
        columns = zip(*(prompt[:-1] for prompt in prompts), strict=False)
        start = [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]
        if start:
            self._start, self._start_state = start, self.read([start])

    def read(self, prompts: Sequence[Tokens]) -> State:
        if self.encodes:
            tokens, mask = self._padded(prompts, "right")
            encoded = self.model.get_encoder()(input_ids=tokens, attention_mask=mask)[0]
            state = State(None, mask, torch.empty(0), encoded)
            first = self.model.generation_config.decoder_start_token_id
            tokens, mask = self._padded([[first]] * len(prompts), "right")
        else:
            tokens, mask = self._padded([prompt[len(self._start) :] for prompt in prompts], "left")
            state = State(None, mask[:, :0], torch.empty(0))
            if self._start_state:
                state = self._start_state.branch([0] * len(prompts))
        self._advance(state, tokens, mask, last_only=True)
        return state

    def _padded(self, rows: Sequence[Tokens], side: str) -> tuple[Tensor, Tensor]:
        width = max(map(len, rows))
        tokens = torch.zeros(len(rows), width, dtype=torch.long)
        mask = torch.zeros_like(tokens)
        for number, row in enumerate(rows):
            place = slice(width - len(row), width) if side == "left" else slice(len(row))
            tokens[number, place] = torch.tensor(row)
            mask[number, place] = 1
        return tokens.to(self.model.device), mask.to(self.model.device)

    def _advance(self, state: State, tokens: Tensor, mask: Tensor, last_only: bool = False) -> Tensor:
        """Read further tokens into ``state``, and give the logits after each, (B, tokens, vocabulary)."""
        inputs: dict[str, Any] = {self._cache_name: state.cache, "use_cache": True}
        if self.encodes:
            inputs |= {"decoder_input_ids": tokens, "encoder_outputs": (state.encoded,)}
        else:
            state.mask = torch.cat([state.mask, mask], dim=1)
            inputs["input_ids"] = tokens
            if "position_ids" in self._accepted:
                inputs["position_ids"] = (state.mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
            if last_only and "logits_to_keep" in self._accepted:
                inputs["logits_to_keep"] = 1
        output = self.model(attention_mask=state.mask, **inputs)
        logits: Tensor = output.logits.float()
        state.cache, state.logits = output.get(self._cache_name), logits[:, -1]
        return logits

    def likelihoods(self, state: State, continuations: Sequence[Sequence[Tokens]]) -> list[list[Likelihood]]:
        """For each prompt of ``state``, the likelihood of each of its continuations."""
        places = [(row, number) for row, own in enumerate(continuations) for number in range(len(own))]
        found = {}
        for group in _by_length(places, lambda place: len(continuations[place[0]][place[1]])):
            rows = [row for row, _ in group]
            wanted = [continuations[row][number] for row, number in group]
            tokens, mask = self._padded(wanted, "right")
            # The prompt's own output predicts the first token, and nothing follows the last.
            pieces = [(state.logits[rows, None], tokens[:, :1])]
            if tokens.shape[1] > 1:
                pieces.append(
                    (self._advance(state.branch(rows), tokens[:, :-1], mask[:, :-1]), tokens[:, 1:])
                )
            losses = torch.cat([_losses(logits, gold) for logits, gold in pieces], dim=1)
            hits = torch.cat([logits.argmax(2) == gold for logits, gold in pieces], dim=1)
            totals = losses.where(mask.bool(), 0).double().sum(1).tolist()
            for place, total, count in zip(group, totals, (hits * mask).sum(1).tolist(), strict=True):
                found[place] = Likelihood(-total, count)
        return [[found[row, number] for number in range(len(own))] for row, own in enumerate(continuations)]

    def generate(
        self, state: State, max_tokens: int, temperature: float, is_end: Callable[[int], bool]
    ) -> list[Tokens]:
        """Each prompt's reply, with its end token. ``state`` is used up.

        Unlike transformers' ``generate``, this stops working on a reply once it has ended.
        """
        replies: list[Tokens] = [[] for _ in state.mask]
        unfinished = replies
        for written in range(1, max_tokens + 1):
            if temperature:
                tokens = (state.logits / temperature).softmax(1).multinomial(1)
            else:
                tokens = state.logits.argmax(1, keepdim=True)
            for reply, (token,) in zip(unfinished, tokens.tolist(), strict=True):
                reply.append(token)
            going = [row for row, reply in enumerate(unfinished) if not is_end(reply[-1])]
            if not going or written == max_tokens:
                break
            if len(going) < len(unfinished):
                state, tokens, unfinished = (
                    state.keep(going),
                    tokens[going],
                    [unfinished[row] for row in going],
                )
            self._advance(state, tokens, torch.ones_like(tokens))
        return replies


def _losses(logits: Tensor, gold: Tensor) -> Tensor:
    return cross_entropy(logits.flatten(0, 1), gold.flatten(), reduction="none").view_as(gold)


def _by_length(
    places: Sequence[tuple[int, int]], length: Callable[[tuple[int, int]], int]
) -> Iterator[list[tuple[int, int]]]:
    group: list[tuple[int, int]] = []
    for place in sorted(places, key=length, reverse=True):
        if group and length(place) < _LIKE_LENGTH * length(group[0]):
            yield group
            group = []
        group.append(place)
    yield group
