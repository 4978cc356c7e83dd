"""Section 4.1: the recurrent encoders of words, utterances and personas."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from reference_models.persona.batches import Context, Padded


class Packing:
    """The non-padding positions of a batch in ``PackedSequence`` order: by time step, longest row first."""

    def __init__(self, lengths: Tensor) -> None:
        ordered, self.order = lengths.sort(descending=True, stable=True)
        running = torch.arange(int(ordered[0]), device=lengths.device)[:, None] < ordered
        self.steps, ranks = running.nonzero(as_tuple=True)
        self.rows = self.order[ranks]
        self.sizes: list[int] = running.sum(1).tolist()
        places = torch.zeros_like(running, dtype=torch.long)
        places[self.steps, ranks] = torch.arange(len(ranks), device=lengths.device)
        self.mirror = places[ordered[ranks] - 1 - self.steps, ranks]  # the same row, counted from its end
        self.first = self.order.argsort()
        self.last = self.mirror[self.first]


class BiGRU(nn.Module):
    """One bidirectional layer whose two directions have ``hidden`` units together."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.gru = nn.GRU(inputs, hidden // 2, bidirectional=True)

    def forward(self, inputs: Tensor, packing: Packing) -> tuple[Tensor, Tensor]:
        """Packed inputs to the packed states of the forward and of the backward direction."""
        return self.fused(inputs, packing) if inputs.is_cuda else self.stepwise(inputs, packing)

    def fused(self, inputs: Tensor, packing: Packing) -> tuple[Tensor, Tensor]:
        """cuDNN's GRU in fp32. Under autocast it would compute in fp16, even when bf16 was requested."""
        with torch.autocast(inputs.device.type, enabled=False):
            states, _ = self.gru(PackedSequence(inputs.float(), torch.tensor(packing.sizes)))
        ahead, back = states.data.chunk(2, -1)
        return ahead, back

    def stepwise(self, inputs: Tensor, packing: Packing) -> tuple[Tensor, Tensor]:
        """The same function as a loop over time, with both directions in one matrix product.

        This is faster on a CPU, where torch's packed GRU fills a gradient of the whole input at every time step.
        """
        w_input, w_state, b_input, b_state = map(torch.stack, zip(*self.gru.all_weights, strict=True))
        both = torch.stack([inputs, inputs.index_select(0, packing.mirror)])
        projected = torch.baddbmm(b_input[:, None], both, w_input.mT)  # (2, positions, 3 gates x H/2)
        w_state, b_state = w_state.mT.to(projected.dtype), b_state[:, None].to(projected.dtype)
        size = self.gru.hidden_size
        state = projected.new_zeros(2, packing.sizes[0], size)
        states = []
        for step in projected.split(packing.sizes, 1):
            state = state[:, : step.shape[1]]
            input_gates, input_new = step.split(2 * size, -1)
            state_gates, state_new = torch.baddbmm(b_state, state, w_state).split(2 * size, -1)
            reset, keep = (input_gates + state_gates).sigmoid().chunk(2, -1)
            state = torch.lerp((input_new + reset * state_new).tanh(), state, keep)
            states.append(state)
        ahead, back = torch.cat(states, 1).to(inputs.dtype)
        return ahead, back.index_select(0, packing.mirror)


class TextEncoder(nn.Module):
    """Each text as the last states of a BiGRU over its words: (texts, H)."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.words = BiGRU(inputs, hidden)

    def forward(self, texts: Padded, embedding: nn.Module) -> Tensor:
        packing = Packing(texts.lengths)
        ahead, back = self.words(embedding(texts.ids[packing.rows, packing.steps]), packing)
        return torch.cat([ahead.index_select(0, packing.last), back.index_select(0, packing.first)], -1)


class UtteranceEncoder(nn.Module):
    """The hierarchical encoder: H_w from the words, then H_u (B, M, H) from H_w."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.word_level = TextEncoder(inputs, hidden)
        self.sentence_level = BiGRU(hidden, hidden)

    def forward(self, context: Context, embedding: nn.Module) -> Tensor:
        h_w = self.word_level(context.utterances, embedding)
        packing = Packing(context.turns.lengths)
        places = (packing.rows, packing.steps)
        h_u = torch.cat(self.sentence_level(h_w.index_select(0, context.turns.ids[places]), packing), -1)
        return h_u.new_zeros(*context.turns.ids.shape, h_u.shape[-1]).index_put(places, h_u)


class PersonaEncoder(nn.Module):
    """H_p (B, K, H): the mean over a speaker's items (a tag, with its explanation), or zero without any.

    The last states of one long concatenation would represent only its first and last tag.
    """

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.item = TextEncoder(inputs, hidden)

    def forward(self, context: Context, embedding: nn.Module) -> Tensor:
        items = context.personas.pick(self.item(context.items, embedding))  # (personas, J, H)
        return context.cast.pick(items.sum(1) / context.personas.lengths.clamp(min=1)[:, None])
