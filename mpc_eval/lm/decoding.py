"""Choosing each next token of a batch of answers."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from mpc_eval.lm.base import GenerationConfig, Likelihood, Tokens


@dataclass
class Draft:
    """An answer that is being generated."""

    prompt: Tokens
    max_tokens: int
    has_ended: Callable[[Tokens], bool]
    sampler: random.Random
    """Each answer has its own, so that a sample does not depend on the batch or on an interruption."""
    reference: Tokens | None = None
    """An answer to score after the same prompt."""
    process: Callable[[Tensor], Tensor] | None = None
    """Changes the logits [vocabulary] before each token is chosen, for example to suppress tokens."""
    likelihood: Likelihood | None = None
    tokens: Tokens = field(default_factory=list)
    alternatives: list[list[tuple[int, float]]] = field(default_factory=list)
    """For each token, the most probable tokens at its position, with their log-probabilities."""
    ended: bool = False

    @property
    def finished(self) -> bool:
        return self.ended or len(self.tokens) >= self.max_tokens


def extend(drafts: Sequence[Draft], logits: Tensor, config: GenerationConfig) -> Tensor:
    """Add one token to each unfinished draft. ``logits`` is [draft, vocabulary], and the result is [draft, 1]."""
    logits = logits.float()
    if any(draft.process for draft in drafts):
        rows = zip(drafts, logits, strict=True)
        logits = torch.stack([draft.process(row) if draft.process else row for draft, row in rows])
    if config.temperature:
        cumulative = (logits / config.temperature).softmax(1).cumsum(1)
        draws = torch.tensor([[draft.sampler.random()] for draft in drafts], device=logits.device)
        tokens = (cumulative < (1 - draws).clamp(min=1e-9) * cumulative[:, -1:]).sum(1, keepdim=True)
    else:
        tokens = logits.argmax(1, keepdim=True)
    if config.top_logprobs:
        values, indices = logits.log_softmax(1).topk(min(config.top_logprobs, logits.shape[1]))
        for draft, others, logprobs in zip(drafts, indices.tolist(), values.tolist(), strict=True):
            if not draft.finished:
                draft.alternatives.append(list(zip(others, logprobs, strict=True)))
    for draft, (token,) in zip(drafts, tokens.tolist(), strict=True):
        if not draft.finished:
            draft.tokens.append(token)
            draft.ended = draft.has_ended(draft.tokens)
    return tokens
