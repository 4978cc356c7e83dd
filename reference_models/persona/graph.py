"""Section 4.2: the graph of utterances and personas, and its convolution."""

import torch
from torch import Tensor, nn

from reference_models.persona.batches import NOBODY


def adjacency(speakers: Tensor, turn_mask: Tensor, cast_size: int) -> Tensor:
    """Figure 2's edges as A[target, source], without self-loops: (B, M + K, M + K), utterances first."""
    turn = torch.arange(speakers.shape[1], device=speakers.device)
    follows = (turn[:, None] == turn + 1) & turn_mask[:, :, None]  # (i), one way
    spoke = speakers[:, :, None] == torch.arange(cast_size, device=speakers.device)  # (ii)
    same_speaker = (speakers[:, :, None] == speakers[:, None]) & (speakers != NOBODY)[:, None]  # (iii)
    to_turns = torch.cat([follows | (same_speaker & (turn[:, None] != turn)), spoke], 2)
    to_personas = torch.cat([spoke.mT, spoke.new_zeros(len(spoke), cast_size, cast_size)], 2)
    return torch.cat([to_turns, to_personas], 1)


def normalised(edges: Tensor) -> Tensor:
    """D^-1/2 (A + I) D^-1/2 of equation 1, with D the row sums."""
    looped = edges + torch.eye(edges.shape[-1], device=edges.device)
    scale = looped.sum(-1).rsqrt()
    return scale[..., :, None] * looped * scale[..., None, :]


class GCN(nn.Module):
    """Two layers of equation 1. ReLU and dropout follow the first (section 5.3)."""

    def __init__(self, hidden: int, dropout: float) -> None:
        super().__init__()
        self.first = nn.Linear(hidden, hidden, bias=False)
        self.second = nn.Linear(hidden, hidden, bias=False)
        self.dropout = nn.Dropout(dropout)
        # Torch's default would shrink the nodes about fourfold before the decoder sees them.
        nn.init.kaiming_uniform_(self.first.weight, nonlinearity="relu")
        nn.init.xavier_uniform_(self.second.weight)

    def forward(self, nodes: Tensor, edges: Tensor) -> Tensor:
        spread = normalised(edges)
        nodes = self.dropout((spread @ self.first(nodes)).relu())
        convolved: Tensor = spread @ self.second(nodes)
        return convolved
