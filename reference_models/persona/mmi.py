"""Decoding by maximum mutual information (Li, Galley, Brockett, Gao and Dolan, NAACL 2016).

Of several sampled replies, the one is kept that has the highest
log p(reply | context) - weight * log p(reply), which passes over replies that fit anywhere.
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
    """All zeros, under which the decoder is a language model of replies: the p(reply) of any checkpoint."""
    knowledge = None if encoding.knowledge is None else torch.zeros_like(encoding.knowledge)
    memory, start = torch.zeros_like(encoding.memory), torch.zeros_like(encoding.start)
    return Encoding(memory, encoding.mask, start, knowledge=knowledge)


def rerank(network: Seq2Seq, encoding: Encoding, draws: Tensor, decoding: Decoding) -> list[list[int]]:
    """The best of the candidates that uniform ``draws`` (B, candidates, max words) give."""
    anywhere = without_context(encoding)
    candidates, scores = [], []
    for own_draws in draws.unbind(1):
        replies = search.sample(network, encoding, own_draws, decoding.top_k, decoding.temperature)
        ended = Padded(Padded.of([[*reply, END] for reply in replies]).ids.to(draws.device))
        nll_here, _ = network.judge(encoding, ended)
        nll_anywhere, _ = network.judge(anywhere, ended)
        candidates.append(replies)
        scores.append(decoding.mmi_weight * nll_anywhere - nll_here)
    return [candidates[best][row] for row, best in enumerate(torch.stack(scores).argmax(0).tolist())]
