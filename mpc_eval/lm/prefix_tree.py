"""Running a causal model on a prefix tree, so that tokens which several inputs start with are read only once.

The sorted inputs are merged into a tree, and the tree runs as one sequence in which each token attends only to its
ancestors. Nothing is padded. A large tree runs in parts, and each part reuses the attention keys and values of the
prefix that it shares with the previous part.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers.cache_utils import DynamicCache, DynamicLayer

from mpc_eval.lm.base import GenerationConfig, Likelihood, Path, Tokens
from mpc_eval.lm.decoding import Draft, extend
from mpc_eval.lm.network import Network, score_tokens

# Larger trees use matrix products better, but the cost of attention is quadratic in the size.
_NODES_ON_CPU, _NODES_ON_GPU = 256, 2048
# Beyond any of these lengths, a model's attention differs from plain causal attention.
_SPAN_SETTINGS = (
    "max_position_embeddings",
    "original_max_position_embeddings",
    "sliding_window",
    "window_size",
    "attention_chunk_size",
)
_ATTENTION_LAYERS = {"full_attention", "sliding_attention", "chunked_attention"}

KeysAndValues = list[tuple[Tensor, Tensor]]
"""For each layer, two tensors [sequence, head, token, width]."""


class Tree:
    """Sorted paths with their common prefixes merged. The first ``cached`` nodes have been read before."""

    def __init__(self, stem: Tokens) -> None:
        self.cached = len(stem)
        self.tokens = list(stem)
        self.paths: list[Path] = []
        self.nodes: list[list[int]] = []
        """For each path, the nodes of its tokens. The last token of an answer predicts nothing, and has none."""

    def add(self, path: Path) -> None:
        tokens = _inputs(path)
        previous = self.nodes[-1] if self.nodes else list(range(self.cached))
        nodes = previous[: _shared_length(tokens, [self.tokens[node] for node in previous])]
        predicting = len(path.prompt) - 1
        if len(nodes) > predicting and nodes[predicting] < self.cached:  # its logits were not kept
            del nodes[predicting:]
        new = tokens[len(nodes) :]
        self.nodes.append([*nodes, *range(len(self.tokens), len(self.tokens) + len(new))])
        self.tokens += new
        self.paths.append(path)

    def attention(self) -> np.ndarray[Any, np.dtype[np.bool_]]:
        """Whether each new node attends to each node: [new node, node]."""
        visible = np.zeros((len(self.tokens) - self.cached, len(self.tokens)), bool)
        start = self.cached
        for nodes in self.nodes:
            if (end := nodes[-1] + 1) > start:
                rows = slice(start - self.cached, end - self.cached)
                visible[rows, nodes[: start - end]] = True
                visible[rows, start:end] = np.tri(end - start, dtype=bool)
                start = end
        return visible


def _inputs(path: Path) -> Tokens:
    return path.prompt + path.answer[:-1]


def _shared_length(one: Tokens, other: Tokens) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((place for place, (a, b) in pairs if a != b), min(len(one), len(other)))


class TreeNetwork(Network):
    """A model with attention layers only. Inputs longer than its attention window run in padded batches."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        config = model.config.get_text_config()
        self.span = min(getattr(config, name, None) or math.inf for name in _SPAN_SETTINGS)
        self.forget()

    def forget(self) -> None:
        self._last_tokens: Tokens = []
        self._last_states: KeysAndValues = []

    def is_exact(self) -> bool:
        """Recurrence, convolutions and ALiBi would mix the branches, so the model is tested on a small tree."""
        layers = set(getattr(self.model.config.get_text_config(), "layer_types", None) or ())
        if (
            self.has_encoder
            or layers - _ATTENTION_LAYERS
            or {"position_ids", "logits_to_keep"} - self.parameters
        ):
            return False
        return self.agrees_with_plain(self.likelihoods)

    @torch.inference_mode()
    def likelihoods(self, paths: Sequence[Path]) -> list[Likelihood]:
        long = [index for index, path in enumerate(paths) if len(_inputs(path)) > self.span]
        found = dict(zip(long, super().likelihoods([paths[index] for index in long]), strict=True))
        order = sorted(set(range(len(paths))) - found.keys(), key=paths.__getitem__)
        scores = [each for _, own, _, _ in self._run([paths[index] for index in order]) for each in own]
        found.update(zip(order, scores, strict=True))
        return [found[index] for index in range(len(paths))]

    @torch.inference_mode()
    def generate(self, drafts: Sequence[Draft], config: GenerationConfig) -> None:
        """Unlike ``generate`` of transformers, this reads shared prefixes once and stops working on finished rows."""
        width = max(len(draft.prompt) for draft in drafts)
        longest = max(max(draft.max_tokens, len(draft.reference or ())) for draft in drafts)
        if width + longest > self.span or not config.max_tokens:
            super().generate(drafts, config)
            return
        drafts = sorted(drafts, key=lambda draft: draft.prompt)
        cache, logits = self._read_prompts(drafts, width, width + longest)
        _, mask = self.padded([draft.prompt for draft in drafts], "left")
        while True:
            tokens = extend(drafts, logits, config)
            rows = _unfinished_rows(drafts)
            if not rows:
                return
            if len(rows) < len(drafts):
                for layer in cache.layers:
                    layer.keep(rows)
                drafts, tokens, mask = [drafts[row] for row in rows], tokens[rows], mask[rows]
            positions = mask.sum(1, keepdim=True)
            mask = torch.cat([mask, torch.ones_like(tokens)], dim=1)
            logits = self.model(
                input_ids=tokens,
                attention_mask=mask,
                position_ids=positions,
                **self._with_cache(cache),
            ).logits[:, -1]

    def _read_prompts(self, drafts: Sequence[Draft], width: int, capacity: int) -> tuple[Any, Tensor]:
        """Score the references, and return the prompts' left-padded cache and the logits after each prompt."""
        cache: Any = DynamicCache()
        logits: list[Tensor] = []
        paths = [Path(draft.prompt, draft.reference or [0]) for draft in drafts]
        for tree, scores, first_logits, states in self._run(paths):
            if not logits:
                cache.layers += [_BatchLayer(own, len(drafts), width, capacity) for own in states]
            for nodes, score, own in zip(tree.nodes, scores, first_logits, strict=True):
                draft = drafts[len(logits)]
                draft.likelihood = score if draft.reference else None
                for layer, state in zip(
                    cache.layers, self._select(states, nodes[: len(draft.prompt)]), strict=True
                ):
                    layer.fill(len(logits), state)
                logits.append(own)
        return cache, torch.stack(logits)

    def _run(self, paths: Sequence[Path]) -> Iterator[tuple[Tree, list[Likelihood], Tensor, KeysAndValues]]:
        """For each tree: its paths' likelihoods, the logits after their prompts, and its nodes' keys and values."""
        size = _NODES_ON_CPU if self.model.device.type == "cpu" else _NODES_ON_GPU
        start = 0
        while start < len(paths):
            tree = Tree(self._last_tokens[: _shared_length(self._last_tokens, paths[start].prompt[:-1])])
            for index in range(start, len(paths)):
                full = len(tree.tokens) - tree.cached >= size
                if tree.paths and (full or len(tree.tokens) + len(_inputs(paths[index])) > self.span):
                    break
                tree.add(paths[index])
            start += len(tree.paths)
            yield tree, *self._run_tree(tree)

    def _run_tree(self, tree: Tree) -> tuple[list[Likelihood], Tensor, KeysAndValues]:
        device, dtype = self.model.device, self.model.dtype
        cache: Any = DynamicCache()
        for layer, (keys, values) in enumerate(self._last_states if tree.cached else ()):
            cache.update(keys[:, :, : tree.cached], values[:, :, : tree.cached], layer)
        predictors = [
            node - tree.cached
            for path, nodes in zip(tree.paths, tree.nodes, strict=True)
            for node in nodes[len(path.prompt) - 1 :]
        ]
        wanted, rows = np.unique(predictors, return_inverse=True)
        visible = torch.from_numpy(tree.attention()).to(device)
        mask = torch.zeros_like(visible, dtype=dtype).masked_fill(~visible, torch.finfo(dtype).min)
        logits = self.model(
            input_ids=torch.tensor([tree.tokens[tree.cached :]], device=device),
            position_ids=visible.sum(1)[None] - 1,
            attention_mask=mask[None, None],
            **self._with_cache(cache),
            logits_to_keep=torch.from_numpy(wanted).to(device),
        ).logits[0]
        states: KeysAndValues = [(layer.keys, layer.values) for layer in cache.layers]
        self._last_tokens, self._last_states = _inputs(tree.paths[-1]), self._select(states, tree.nodes[-1])
        answers = [path.answer for path in tree.paths]
        first_rows = rows[[0, *accumulate(map(len, answers[:-1]))]]
        return score_tokens(logits, rows.tolist(), answers), logits[first_rows.tolist()], states

    def _with_cache(self, cache: Any) -> dict[str, Any]:
        return {self.cache_name: cache, "use_cache": True}

    def _select(self, states: KeysAndValues, nodes: list[int]) -> KeysAndValues:
        index = torch.tensor(nodes, device=self.model.device)
        return [(keys.index_select(2, index), values.index_select(2, index)) for keys, values in states]


class _BatchLayer(DynamicLayer):
    """One layer's cache for a batch. It is allocated once, whereas ``DynamicLayer`` is copied at every step."""

    def __init__(self, like: tuple[Tensor, Tensor], rows: int, length: int, capacity: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.is_initialized = True
        self._buffers = [each.new_zeros(rows, each.shape[1], capacity, each.shape[3]) for each in like]
        self._show(length)

    def _show(self, length: int) -> None:
        self._length = length
        self.keys, self.values = (buffer[:, :, :length] for buffer in self._buffers)

    def fill(self, row: int, states: tuple[Tensor, Tensor]) -> None:
        for buffer, state in zip(self._buffers, states, strict=True):
            buffer[row, :, self._length - state.shape[2] : self._length] = state[0]

    def keep(self, rows: list[int]) -> None:
        for buffer in self._buffers:
            for place, row in enumerate(rows):
                if place != row:
                    buffer[place] = buffer[row]
        self._buffers = [buffer[: len(rows)] for buffer in self._buffers]
        self._show(self._length)

    def update(self, key_states: Tensor, value_states: Tensor, *_: Any, **__: Any) -> Any:
        for buffer, state in zip(self._buffers, (key_states, value_states), strict=True):
            buffer[:, :, self._length] = state[:, :, 0]
        self._show(self._length + 1)
        return self.keys, self.values


def _unfinished_rows(drafts: Sequence[Draft]) -> list[int]:
    """The last rows take the places of finished ones, so that few rows of the cache have to move."""
    rows = [row for row, draft in enumerate(drafts) if not draft.finished]
    last = reversed(rows)
    return [next(last) if drafts[place].finished else place for place in range(len(rows))]


def fastest_network(model: Any) -> Network:
    network = TreeNetwork(model)
    return network if network.is_exact() else Network(model)
