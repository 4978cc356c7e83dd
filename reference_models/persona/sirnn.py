"""The encoder of SI-RNN (Zhang, Lee, Polymenakos and Radev, AAAI 2018): a state for each speaker."""

import torch
from torch import Tensor, nn

from reference_models.persona.batches import NOBODY, Context, Gold
from reference_models.persona.decoder import Encoding
from reference_models.persona.selection import log_attention, mixture, others
from reference_models.persona.seq2seq import Seq2Seq, Sizes, WithPersona, latest


class InteractiveGRU(nn.Module):
    """A GRU cell that also reads the other party's state, through a reset gate of its own."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.gates = nn.Linear(inputs + 2 * hidden, 3 * hidden)
        self.proposal = nn.Linear(inputs + 2 * hidden, hidden)

    def forward(self, said: Tensor, own: Tensor, other: Tensor) -> Tensor:
        reset_own, reset_other, keep = self.gates(torch.cat([said, own, other], -1)).sigmoid().chunk(3, -1)
        proposal = self.proposal(torch.cat([said, reset_own * own, reset_other * other], -1)).tanh()
        new: Tensor = keep * own + (1 - keep) * proposal
        return new


class SIRNN(Seq2Seq):
    """Updates each speaker's state as sender, addressee or observer, and learns to select the addressee."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        hidden = sizes.hidden
        self.sender = InteractiveGRU(2 * hidden, hidden)
        self.addressee = InteractiveGRU(2 * hidden, hidden)
        self.observer = nn.GRUCell(2 * hidden, hidden)
        self.query = nn.Linear(2 * hidden, hidden, bias=False)
        self.parties_start = nn.Linear(2 * hidden, hidden, bias=False)

    def track(self, h_u: Tensor, context: Context) -> Tensor:
        """Every speaker's state after the last turn: (B, K, H)."""
        size, cast_size = context.cast.ids.shape
        slots = torch.arange(cast_size, device=h_u.device)
        states = h_u.new_zeros(size, cast_size, h_u.shape[-1])
        for turn, utterance in enumerate(h_u.unbind(1)):
            sends = context.speakers[:, turn, None] == slots  # (B, K)
            hears = context.addressees[:, turn, None] == slots
            sender, addressee = mixture(sends, states), mixture(hears, states)
            said = torch.cat([sender, utterance], -1)
            new = self.observer(said.repeat_interleave(cast_size, 0), states.flatten(0, 1)).view_as(states)
            new = torch.where(hears[..., None], self.addressee(said, addressee, sender)[:, None], new)
            new = torch.where(sends[..., None], self.sender(said, sender, addressee)[:, None], new)
            states = torch.where(context.turns.mask[:, turn, None, None], new, states)
        return states

    def encode(self, context: Context, gold: Gold | None) -> Encoding:
        h_u = self.utterances(context, self.embedding)
        states = self.track(h_u, context)
        summary = states.masked_fill(~context.cast.mask[..., None], -torch.inf).amax(1)
        query = self.query(torch.cat([states[:, 0], summary], -1))
        log_p = log_attention(query, states, others(context.cast.mask))
        parties = torch.cat([states[:, 0], mixture(log_p.exp(), states)], -1)
        return Encoding(
            memory=torch.cat([h_u, states], 1),
            mask=torch.cat([context.turns.mask, context.cast.mask], 1),
            start=latest(h_u, context) + self.parties_start(parties),
            addressee=log_p.exp(),
            loss=0.0
            if gold is None
            else nn.functional.nll_loss(log_p, gold.addressee, ignore_index=NOBODY, reduction="sum"),
        )


class PerSIRNN(WithPersona, SIRNN):
    """SIRNN with the responder's persona."""
