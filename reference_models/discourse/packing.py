"""A causal model's logits for a batch, computed without padding and only where there is a loss.

The sequences of a batch are packed into one row. A prefix that several of them share, such as the system
prompt or a persona, is stored once. Only attention sees the separate sequences.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from mpc_eval.lm.base import Path
from mpc_eval.lm.network import Network
from mpc_eval.lm.prefix_tree import Tree, TreeNetwork

_PACKED_ATTENTION = "mpc_packed"


class Packed(NamedTuple):
    """B sequences of at most L tokens, as the N nodes of their prefix tree."""

    tokens: Tensor  # (N,)
    sequences: Tensor  # (B, L), the nodes of each sequence, padded on the right
    origins: Tensor  # (N,), where each node first occurs, as an index into B * L
    outputs: Tensor  # (answer tokens,), the positions that predict the answers, as indices into B * L


def pack(paths: Sequence[Path]) -> Packed:
    """The input that predicts each answer after its prompt."""
    tree, order = Tree([]), sorted(range(len(paths)), key=paths.__getitem__)
    for index in order:
        tree.add(paths[index])
    rows = [nodes for _, nodes in sorted(zip(order, tree.nodes, strict=True))]
    # Until the origins are known, the padding has a number that no node has.
    padded = pad_sequence(
        [torch.tensor(nodes) for nodes in rows], batch_first=True, padding_value=len(tree.tokens)
    )
    width = padded.shape[1]
    outputs = [
        row * width + position
        for row, (path, nodes) in enumerate(zip(paths, rows, strict=True))
        for position in range(len(path.prompt) - 1, len(nodes))
    ]
    _, origins = np.unique(padded.numpy(), return_index=True)
    return Packed(
        tokens=torch.tensor(tree.tokens),
        sequences=padded % len(tree.tokens),
        origins=torch.from_numpy(origins[: len(tree.tokens)]),
        outputs=torch.tensor(outputs),
    )


def _packed_attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, _mask: None, packed: Packed, **kwargs: Any
) -> tuple[Tensor, None]:
    """Causal attention within each sequence. Inputs are (1, heads, N, width); the output is (1, N, heads, width)."""

    def separate(states: Tensor) -> Tensor:
        rows = states[0].transpose(0, 1).index_select(0, packed.sequences.flatten())
        return torch.unflatten(rows, 0, packed.sequences.shape).transpose(1, 2)  # (B, heads, L, width)

    # Padding follows the real tokens, so causal attention needs no mask.
    output, _ = sdpa_attention_forward(
        module, separate(query), separate(key), separate(value), None, **kwargs
    )
    return output.flatten(0, 1).index_select(0, packed.origins)[None], None


AttentionInterface.register(_PACKED_ATTENTION, _packed_attention)


def _can_pack(network: Network, length: int) -> bool:
    """Whether tokens interact only by full causal attention, through a function that can be replaced."""
    model = network.model
    return (
        isinstance(network, TreeNetwork)
        and length <= network.span
        and model.is_backend_compatible()
        and model.config._attn_implementation == "sdpa"
    )


def answer_logits(network: Network, packed: Packed) -> Tensor:
    """The logits that predict each token of the answers, (answer tokens, vocabulary).

    Other architectures, such as recurrent ones, get padded rows.
    """
    packs = _can_pack(network, packed.sequences.shape[1])
    outputs = packed.sequences.flatten()[packed.outputs] if packs else packed.outputs
    with network.model.get_output_embeddings().register_forward_pre_hook(
        lambda _, hidden: hidden[0].flatten(0, 1)[outputs][None]
    ):
        output = (_run_packed if packs else _run_padded)(network.model, packed)
    logits: Tensor = output.logits[0]
    return logits.float()


def _run_padded(model: Any, packed: Packed) -> Any:
    tokens = packed.tokens[packed.sequences]
    return model(input_ids=tokens, attention_mask=torch.ones_like(tokens), use_cache=False)


def _run_packed(model: Any, packed: Packed) -> Any:
    positions = packed.origins % packed.sequences.shape[1]
    model.set_attn_implementation(_PACKED_ATTENTION)
    try:
        return model(
            input_ids=packed.tokens[None], position_ids=positions[None], use_cache=False, packed=packed
        )
    finally:
        model.set_attn_implementation("sdpa")
