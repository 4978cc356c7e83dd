"""PersonaTKG (Ju, Feng, Lv, Wang and Zhang, COLING 2022) and the two ablations of its Table 6."""

import torch
from torch import Tensor, nn

from reference_models.persona.batches import Context, Gold
from reference_models.persona.decoder import Encoding
from reference_models.persona.encoders import PersonaEncoder
from reference_models.persona.graph import GCN, adjacency
from reference_models.persona.selection import PersonaGate, divergence, log_attention, mixture, others
from reference_models.persona.seq2seq import Seq2Seq, Sizes


class PersonaTKG(Seq2Seq):
    """A GCN over utterance and persona nodes, followed by addressee selection (sections 4.1 to 4.3)."""

    reads_personas = True

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.personas = PersonaEncoder(sizes.embedding, sizes.hidden)
        self.gcn = GCN(sizes.hidden, sizes.dropout)
        self.gate = PersonaGate(sizes.hidden)

    def encode(self, context: Context, gold: Gold | None) -> Encoding:
        h_u = self.utterances(context, self.embedding)
        h_p = self.personas(context, self.embedding)
        nodes = self.convolve(torch.cat([h_u, h_p], 1), context)  # (B, M + K, H)
        mask = torch.cat([context.turns.mask, context.cast.mask], 1)
        start, addressee, kl = self.address(nodes[:, h_u.shape[1] :], others(context.cast.mask), gold)
        return Encoding(nodes, mask, start, addressee, loss=kl)

    def convolve(self, nodes: Tensor, context: Context) -> Tensor:
        edges = adjacency(context.speakers, context.turns.mask, context.cast.ids.shape[1])
        convolved: Tensor = self.gcn(nodes, edges)
        return convolved

    def address(
        self, h_p: Tensor, candidates: Tensor, gold: Gold | None
    ) -> tuple[Tensor, Tensor | None, Tensor | float]:
        """The decoder's initial state, the prior over addressees, and the KL loss."""
        h_p1 = h_p[:, 0]
        prior = log_attention(h_p1, h_p, candidates)  # equation 2
        if gold is None:
            return self.gate(h_p1, mixture(prior.exp(), h_p)), prior.exp(), 0.0
        h_y = self.utterances.word_level(gold.reply, self.embedding)
        posterior = log_attention(h_y, h_p, candidates)  # equation 3
        return self.gate(h_p1, mixture(posterior.exp(), h_p)), prior.exp(), divergence(posterior, prior).sum()


class WithoutGCN(PersonaTKG):
    """Ablation: addressee selection and the decoder read the encoders' outputs directly."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        del self.gcn

    def convolve(self, nodes: Tensor, context: Context) -> Tensor:
        return nodes


class WithoutAddressee(PersonaTKG):
    """Ablation: the decoder's initial state comes from the responder's persona node only."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.w_a: nn.Linear = self.gate.w_a
        del self.gate

    def address(self, h_p: Tensor, candidates: Tensor, gold: Gold | None) -> tuple[Tensor, None, float]:
        return self.w_a(h_p[:, 0]), None, 0.0
