"""Decoding by maximum mutual information (Li, Galley, Brockett, Gao and Dolan, NAACL 2016).

Sampled replies are reranked by log p(reply | context) - weight * log p(reply), which penalises generic replies.
"""

import torch
from torch import Tensor

from reference_models.persona import search
from reference_models.persona.batches import Padded
from reference_models.persona.decoder import Encoding
from reference_models.persona.seq2seq import Seq2Seq
from reference_models.persona.vocabulary import END
from reference_models.settings import Decoding


def without_context(encoding: Encoding) -> Encoding:
    """An encoding of zeros, with which the decoder of any checkpoint estimates the unconditional p(reply)."""
    knowledge = None if encoding.knowledge is None else torch.zeros_like(encoding.knowledge)
    memory, start = torch.zeros_like(encoding.memory), torch.zeros_like(encoding.start)
    return Encoding(memory, encoding.mask, start, knowledge=knowledge)


def rerank(network: Seq2Seq, encoding: Encoding, draws: Tensor, decoding: Decoding) -> list[list[int]]:
    """The best candidate for each example. ``draws`` (B, candidates, max words) are uniform random numbers."""
    unconditional = without_context(encoding)
    candidates, scores = [], []
    for own_draws in draws.unbind(1):
        replies = search.sample(network, encoding, own_draws, decoding.top_k, decoding.temperature)
        ended = Padded(Padded.of([[*reply, END] for reply in replies]).ids.to(draws.device))
        conditional_nll, _ = network.score(encoding, ended)
        unconditional_nll, _ = network.score(unconditional, ended)
        candidates.append(replies)
        scores.append(decoding.mmi_weight * unconditional_nll - conditional_nll)
    return [candidates[best][row] for row, best in enumerate(torch.stack(scores).argmax(0).tolist())]
