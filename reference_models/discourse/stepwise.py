"""Running an encoder-decoder's decoder: the source is read once, and finished replies leave the batch."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache, EncoderDecoderCache
from transformers.modeling_outputs import BaseModelOutput

from mpc_eval.lm.network import cache_argument
from reference_models.settings import Decoding

# Removing rows copies the cache, which is worthwhile only when this share of them has finished.
_FINISHED_SHARE = 0.2


class Encoded:
    """A batch of encoded sources. It keeps the keys and values of cross-attention once they are computed."""

    def __init__(self, network: Any, states: Tensor, mask: Tensor, cross: Any = None) -> None:
        self.network, self.states, self.mask = network, states, mask
        self._cross: Any = DynamicCache() if cross is None else cross

    def __getitem__(self, rows: slice | list[int]) -> "Encoded":
        cross = DynamicCache()
        for number, layer in enumerate(self._cross.layers):
            cross.update(layer.keys[rows], layer.values[rows], number)
        return Encoded(self.network, self.states[rows], self.mask[rows], cross)

    def logits(self, tokens: Tensor, earlier: Any = None) -> Tensor:
        """The decoder's output for ``tokens``, which follow those in the self-attention cache ``earlier``."""
        caching: dict[str, Any] = {"use_cache": not torch.is_grad_enabled()}
        if caching["use_cache"]:
            name = cache_argument(self.network)
            caching[name] = EncoderDecoderCache(DynamicCache() if earlier is None else earlier, self._cross)
        logits: Tensor = self.network(
            encoder_outputs=BaseModelOutput(self.states),
            attention_mask=self.mask,
            decoder_input_ids=tokens,
            **caching,
        ).logits
        return logits.float()


def generate(
    encoded: Encoded, prompt: Tensor, end: int, suppressed: Sequence[int], decoding: Decoding
) -> Tensor:
    """Greedy or sampled replies, (batch, ``max_tokens``), padded with ``end``.

    They are the replies that ``generate`` of transformers gives for the same seed.
    """
    replies = prompt.new_full((len(prompt), decoding.max_tokens), end)
    rows = torch.arange(len(prompt), device=prompt.device)
    unfinished, banned = torch.ones_like(rows, dtype=torch.bool), prompt.new_tensor(suppressed)
    tokens, earlier = prompt, DynamicCache()
    for step in range(decoding.max_tokens):
        logits = encoded.logits(tokens, earlier)[:, -1].index_fill_(1, banned, -torch.inf)
        chosen = (
            _sample(logits, rows, len(prompt), decoding)
            if decoding.strategy == "sample"
            else logits.argmax(1)
        )
        replies[rows, step] = chosen.where(unfinished, end)
        unfinished &= chosen != end
        kept = unfinished.nonzero()[:, 0].tolist()
        if not kept:
            break
        if len(kept) <= (1 - _FINISHED_SHARE) * len(rows):
            earlier.batch_select_indices(prompt.new_tensor(kept))
            encoded, rows, unfinished, chosen = encoded[kept], rows[kept], unfinished[kept], chosen[kept]
        tokens = chosen[:, None]
    return replies


def _sample(logits: Tensor, rows: Tensor, batch_size: int, decoding: Decoding) -> Tensor:
    """Top-k sampling for these ``rows`` of a batch, with the random numbers that ``torch.multinomial`` would use.

    That function divides each probability by exponential noise, and takes the largest result.
    """
    vocabulary = logits.shape[1]
    # Tokens that tie with the k-th are candidates too.
    values, candidates = logits.topk(min(2 * decoding.top_k, vocabulary))
    least = values[:, min(decoding.top_k, vocabulary) - 1, None]
    probabilities = (values.masked_fill(values < least, -torch.inf) / decoding.temperature).softmax(1)
    if logits.device.type == "cpu":
        # The same numbers as exponential_ gives, without a logarithm for every token of the vocabulary.
        uniform = torch.rand(batch_size, vocabulary, dtype=torch.float64)[rows[:, None], candidates]
        noise = -(-uniform).log1p().float()
    else:
        noise = logits.new_empty(batch_size, vocabulary).exponential_()[rows[:, None], candidates]
    return candidates.gather(1, (probabilities / noise).argmax(1, keepdim=True))[:, 0]
