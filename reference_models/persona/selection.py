"""Section 4.3: choosing among candidates through a prior and a posterior, and the persona gate."""

import torch
from torch import Tensor, nn

# Finite, so that a row without candidates gives zeros and not NaN.
_EXCLUDED = -1e9


def log_attention(query: Tensor, candidates: Tensor, mask: Tensor) -> Tensor:
    """Log softmax of dot products (equations 2 and 3): (B, H), (B, N, H), (B, N) to (B, N)."""
    scores = (candidates.float() * query.float()[:, None]).sum(-1)
    return scores.masked_fill(~mask, _EXCLUDED).log_softmax(-1).masked_fill(~mask, _EXCLUDED)


def divergence(log_posterior: Tensor, log_prior: Tensor) -> Tensor:
    """KL(posterior, prior) of equations 4 and 5, for each example."""
    return (log_posterior.exp() * (log_posterior - log_prior)).sum(-1)


def mixture(weights: Tensor, candidates: Tensor) -> Tensor:
    """The weighted sum of equation 8."""
    return (weights[..., None] * candidates).sum(1)


def others(cast_mask: Tensor) -> Tensor:
    """The possible addressees: every speaker but the responder."""
    return cast_mask & (torch.arange(cast_mask.shape[1], device=cast_mask.device) > 0)


class PersonaGate(nn.Module):
    """Equations 9 and 10."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.w_a = nn.Linear(hidden, hidden, bias=False)
        self.w_b = nn.Linear(hidden, hidden, bias=False)
        self.v = nn.Linear(hidden, 1, bias=False)

    def forward(self, h_p1: Tensor, h_addr: Tensor) -> Tensor:
        alpha_p = self.v(h_p1).sigmoid()
        h_p: Tensor = alpha_p * self.w_a(h_p1) + (1 - alpha_p) * self.w_b(h_addr)
        return h_p
