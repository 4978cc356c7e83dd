"""The encoder of DialogueGCN (Ghosal et al., EMNLP 2019): a typed, weighted graph of the utterances."""

import torch
from torch import Tensor, nn

from reference_models.persona.batches import Context, Gold
from reference_models.persona.decoder import Encoding
from reference_models.persona.seq2seq import Seq2Seq, Sizes, WithPersona, latest

WINDOW = 10  # turns on either side
_ROLES = 10  # nobody, the responder and eight others; further speakers share the last role
_RELATIONS = 2 * _ROLES**2
_BASES = 8


def relations(speakers: Tensor) -> Tensor:
    """Each edge's type, from its two speakers and its direction in time: (B, M target, M source)."""
    role = (speakers + 1).clamp(max=_ROLES - 1)
    turn = torch.arange(speakers.shape[1], device=speakers.device)
    return (role[:, :, None] * _ROLES + role[:, None]) * 2 + (turn[:, None] < turn)


class RelationalLayer(nn.Module):
    """h_i = ReLU(sum_j a_ij / c_ir W_r g_j + a_ii W_0 g_i), where c_ir counts i's edges of type r.

    Each W_r is a mixture of a few shared matrices, as in the R-GCN that the authors build on.
    """

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.bases = nn.Linear(hidden, _BASES * hidden, bias=False)
        self.mixtures = nn.Parameter(torch.randn(_RELATIONS, _BASES) * _BASES**-0.5)
        self.own = nn.Linear(hidden, hidden, bias=False)

    def forward(self, nodes: Tensor, weights: Tensor, types: Tensor, neighbours: Tensor) -> Tensor:
        alike = ((types[..., None] == types[:, :, None]) & neighbours[:, :, None]).sum(-1).clamp(min=1)
        shares = (weights * neighbours / alike)[..., None] * nn.functional.embedding(types, self.mixtures)
        messages = shares.flatten(2) @ self.bases(nodes).view(len(nodes), -1, nodes.shape[-1])
        total: Tensor = messages + weights.diagonal(dim1=1, dim2=2)[..., None] * self.own(nodes)
        return total.relu()


class DialogueGCN(Seq2Seq):
    """A relational and a plain graph convolution over the utterances, with attention as edge weights."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.edge = nn.Linear(sizes.hidden, sizes.hidden, bias=False)
        self.relational = RelationalLayer(sizes.hidden)
        self.plain = nn.Linear(2 * sizes.hidden, sizes.hidden, bias=False)
        self.join = nn.Linear(2 * sizes.hidden, sizes.hidden)

    def encode(self, context: Context, gold: Gold | None) -> Encoding:
        g = self.utterances(context, self.embedding)
        turn = torch.arange(g.shape[1], device=g.device)
        distance = (turn[:, None] - turn).abs()
        neighbours = (distance > 0) & (distance <= WINDOW) & context.turns.mask[:, None]
        scores = (g @ self.edge(g).mT).float()
        weights = scores.masked_fill(~neighbours & (distance > 0), -torch.inf).softmax(-1)
        first = self.relational(g, weights, relations(context.speakers), neighbours)
        second = self.plain(torch.cat([neighbours.to(first.dtype) @ first, first], -1)).relu()
        nodes = self.join(torch.cat([g, second], -1)).tanh()
        return Encoding(nodes, context.turns.mask, start=latest(nodes, context))


class PerDialogueGCN(WithPersona, DialogueGCN):
    """DialogueGCN with the responder's persona."""
