"""Section 4.4: the attention decoder and its output layer."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from reference_models.persona.encoders import Packing

_SLICE = 2048  # rows of the output layer


@dataclass(frozen=True)
class Encoding:
    """The output of an encoder, which the decoder reads."""

    memory: Tensor  # (B, N, H) nodes to attend over
    mask: Tensor  # (B, N)
    start: Tensor  # (B, H) the decoder's initial state
    addressee: Tensor | None = None  # (B, K) probabilities; all zero where nobody else has spoken
    knowledge: Tensor | None = None  # (B, H) for a decoder that reads it at every step
    loss: Tensor | float = 0.0  # summed over the batch, and added to the NLL in training


Memory = tuple[Tensor, ...]  # each with one row per reply being decoded


class Decoder(nn.Module):
    """A GRU cell with bilinear attention over the encoder's nodes."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.key = nn.Linear(hidden, hidden, bias=False)
        self.cell = nn.GRUCell(inputs + hidden, hidden)

    def memory_of(self, encoding: Encoding) -> Memory:
        keys = self.key(encoding.memory).float()
        padding = torch.zeros_like(keys[..., 0]).masked_fill(~encoding.mask, -torch.inf)
        return keys, encoding.memory.float(), padding

    def attend(self, state: Tensor, memory: Memory) -> Tensor:
        """h_t: the nodes weighted by their bilinear match with s_(t-1)."""
        keys, nodes, padding = memory[:3]
        weights = ((keys * state[:, None]).sum(-1) + padding).softmax(-1)
        return (weights[..., None] * nodes).sum(1)

    def step(self, word: Tensor, state: Tensor, memory: Memory) -> Tensor:
        """Equation 12."""
        new: Tensor = self.cell(torch.cat([word, self.attend(state, memory)], -1), state)
        return new

    def forward(self, words: Tensor, packing: Packing, encoding: Encoding) -> Tensor:
        """Teacher forcing: packed embeddings to packed states. A reply leaves the batch when it ends."""
        memory = tuple(part.index_select(0, packing.order) for part in self.memory_of(encoding))
        state = encoding.start.float().index_select(0, packing.order)
        states = []
        for word in words.split(packing.sizes):
            if len(word) < len(state):
                state, memory = state[: len(word)], tuple(part[: len(word)] for part in memory)
            state = self.step(word, state, memory)
            states.append(state)
        return torch.cat(states)


class Output(nn.Linear):
    """The projection to the vocabulary. It computes the logits in blocks, to save memory."""

    def loss(self, states: Tensor, words: Tensor) -> Tensor:
        """The summed NLL of equation 6."""
        total: Tensor = _SummedNLL.apply(states, self.weight, self.bias, words)  # type: ignore[no-untyped-call]
        return total

    def score(self, states: Tensor, words: Tensor) -> tuple[Tensor, Tensor]:
        """Each word's NLL, and whether it was the top-1 prediction."""
        nll, correct = [], []
        rows = _block_rows(self.weight)
        for block, gold in zip(states.split(rows), words.split(rows), strict=True):
            logits = self(block).float()
            nll.append(nn.functional.cross_entropy(logits, gold, reduction="none"))
            correct.append(logits.argmax(-1) == gold)
        return torch.cat(nll), torch.cat(correct)


def _block_rows(weight: Tensor) -> int:
    """Rows per block: on a CPU, few enough to stay in cache, but enough to amortise reading the weights."""
    return 4096 if weight.is_cuda else max(256, weight.shape[1])


class _SummedNLL(torch.autograd.Function):
    """A fused linear layer and cross-entropy, which computes each block's gradient in the forward pass."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, bias: Tensor, words: Tensor) -> Tensor:
        device = states.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else weight.dtype
        total, d_weight, d_bias = weight.new_zeros(()), torch.zeros_like(weight), torch.zeros_like(bias)
        states, weight, bias = states.to(dtype), weight.to(dtype), bias.to(dtype)
        rows = min(len(states), _block_rows(weight))
        # Reused by every block: allocating this much memory costs more than the arithmetic.
        logits, d_block, d_states = weight.new_empty(rows, len(weight)), torch.empty_like(weight), []
        for block, gold in zip(states.split(rows), words.split(rows), strict=True):
            at_gold = (torch.arange(len(gold), device=gold.device), gold)
            d_logits = torch.addmm(bias, block, weight.T, out=logits[: len(gold)])
            torch.softmax(d_logits, -1, out=d_logits)
            total -= d_logits[at_gold].to(total.dtype).clamp(min=torch.finfo(dtype).tiny).log().sum()
            d_logits[at_gold] -= 1
            d_bias += d_logits.sum(0)
            d_states.append(d_logits @ weight)
            torch.mm(d_logits.T, block, out=d_block)
            # In slices, because adding bf16 to fp32 first copies the whole of it.
            for part, d_part in zip(d_weight.split(_SLICE), d_block.split(_SLICE), strict=True):
                part += d_part
        ctx.save_for_backward(torch.cat(d_states), d_weight, d_bias)
        return total

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return (*(saved.mul_(grads[0]) for saved in ctx.saved_tensors), None)
