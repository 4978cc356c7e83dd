"""Decoding by maximum mutual information (Li, Galley, Brockett, Gao and Dolan, NAACL 2016).

Of several sampled replies, the one is kept that has the highest
log p(reply | context) - weight * log p(reply), which passes over replies that fit anywhere.
"""

import torch
from torch import Tensor

from reference_models.persona import search
from reference_models.persona.batches import Context, Padded
from reference_models.persona.decoder import Encoding
from reference_models.persona.seq2seq import Seq2Seq
from reference_models.persona.vocabulary import END, UNKNOWN
from reference_models.settings import Decoding


def wordless(context: Context) -> Context:
    """The same speakers and personas, with every word of the turns unknown."""
    ids = context.utterances.ids
    return context._replace(utterances=Padded(ids.masked_fill(context.utterances.mask, UNKNOWN)))


def rerank(
    network: Seq2Seq, context: Context, encoding: Encoding, draws: Tensor, decoding: Decoding
) -> list[list[int]]:
    """The best of the candidates that uniform ``draws`` (B, candidates, max words) give."""
    anywhere = network.encode(wordless(context), None)
    candidates, scores = [], []
    for own_draws in draws.unbind(1):
        replies = search.sample(network, encoding, own_draws, decoding.top_k, decoding.temperature)
        ended = Padded(Padded.of([[*reply, END] for reply in replies]).ids.to(draws.device))
        nll_here, _ = network.judge(encoding, ended)
        nll_anywhere, _ = network.judge(anywhere, ended)
        candidates.append(replies)
        scores.append(decoding.mmi_weight * nll_anywhere - nll_here)
    return [candidates[best][row] for row, best in enumerate(torch.stack(scores).argmax(0).tolist())]
