"""PostKS (Lian et al., IJCAI 2019), with the items of the responder's persona as its knowledge."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from reference_models.persona.batches import Context, Gold, Padded
from reference_models.persona.decoder import Decoder, Encoding, Memory, Output
from reference_models.persona.encoders import TextEncoder
from reference_models.persona.selection import divergence, log_attention, mixture
from reference_models.persona.seq2seq import Seq2Seq, Sizes

_TEMPERATURE = 0.67


class FusionDecoder(Decoder):
    """The hierarchical gated fusion unit: a GRU on the last word, a GRU on the knowledge, and a gate."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__(inputs, hidden)
        self.knowledge_cell = nn.GRUCell(2 * hidden, hidden)
        self.w_y = nn.Linear(hidden, hidden, bias=False)
        self.w_k = nn.Linear(hidden, hidden, bias=False)
        self.w_z = nn.Linear(2 * hidden, hidden, bias=False)

    def memory_of(self, encoding: Encoding) -> Memory:
        assert encoding.knowledge is not None
        return (*super().memory_of(encoding), encoding.knowledge)

    def step(self, word: Tensor, state: Tensor, memory: Memory) -> Tensor:
        attended = self.attend(state, memory)
        s_y = self.cell(torch.cat([word, attended], -1), state)
        s_k = self.knowledge_cell(torch.cat([memory[-1], attended], -1), state)
        gate = self.w_z(torch.cat([self.w_y(s_y), self.w_k(s_k)], -1).tanh()).sigmoid()
        fused: Tensor = gate * s_y + (1 - gate) * s_k
        return fused


class PostKS(Seq2Seq):
    """Selects one persona item, by the posterior in training and by the prior at test time."""

    reads_personas = True

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.decoder = FusionDecoder(sizes.embedding, sizes.hidden)
        self.knowledge = TextEncoder(sizes.embedding, sizes.hidden)
        self.posterior = nn.Linear(2 * sizes.hidden, sizes.hidden)
        self.bag_of_words = Output(sizes.hidden, sizes.vocabulary)

    def encode(self, context: Context, gold: Gold | None) -> Encoding:
        encoding = super().encode(context, gold)
        own = Padded(context.personas.ids[context.cast.ids[:, 0]])
        items = own.pick(self.knowledge(context.items, self.embedding))  # (B, J, H)
        prior = log_attention(encoding.start, items, own.mask)
        if gold is None:
            # The most probable item rather than a sample, so that PPL does not depend on a seed.
            chosen = nn.functional.one_hot(prior.argmax(-1), prior.shape[1])
            return replace(encoding, knowledge=mixture(chosen, items))
        y = self.knowledge(gold.reply, self.embedding)
        posterior = log_attention(self.posterior(torch.cat([encoding.start, y], -1)), items, own.mask)
        knowledge = mixture(nn.functional.gumbel_softmax(posterior, _TEMPERATURE, hard=True), items)
        log_p = self.bag_of_words(knowledge).float().log_softmax(-1)
        bag_loss = -(log_p.gather(1, gold.reply.ids.clamp(min=0)) * gold.reply.mask).sum()
        return replace(encoding, knowledge=knowledge, loss=divergence(posterior, prior).sum() + bag_loss)
