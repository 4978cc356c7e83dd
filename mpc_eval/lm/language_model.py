"""How likely a causal language model finds a reply after some turns.

Inputs that start alike are merged into a tree, and a tree runs as one sequence in which each token attends only
to its ancestors. So a context is read once for all systems' replies, and nothing is padded.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from mpc_eval.lm.batching import Model
from mpc_eval.support.errors import InputError

if TYPE_CHECKING:
    import torch

CONTEXT_TOKENS = 128
"""Older turns are read while the context stays within this. The answered turn may be longer."""
_TEXT_TOKENS = 256
_TREE_ON_CPU, _TREE_ON_GPU = 256, 2048

Request = tuple[tuple[str, ...], str]
"""The lines of a transcript, such as ``A: Hello.``, and what B says next."""
NO_CONTEXT = ("A: ...",)


class Likelihood(NamedTuple):
    log_probability: float
    tokens: int
    cut: bool


class Path(NamedTuple):
    """Token ids."""

    prompt: list[int]
    reply: list[int]


class Tree:
    """Paths with their common beginnings merged. A node is known by its index."""

    def __init__(self) -> None:
        self.nodes: dict[tuple[int | None, int], int] = {}
        """By parent and token."""
        self.predictors: list[list[int]] = []
        """For each path, the node before each token of its reply."""
        self.paths: list[Path] = []

    def add(self, path: Path) -> None:
        parent, visited = None, []
        for token in [*path.prompt, *path.reply[:-1]]:
            parent = self.nodes.setdefault((parent, token), len(self.nodes))
            visited.append(parent)
        self.paths.append(path)
        self.predictors.append(visited[len(path.prompt) - 1 :])

    def inputs(self) -> dict[str, "torch.Tensor"]:
        """Tokens and positions [1, node], and what is added to attention [1, 1, node, node]."""
        import numpy as np
        import torch

        sees = np.eye(len(self.nodes), dtype=bool)
        for (parent, _), node in self.nodes.items():
            if parent is not None:
                sees[node] |= sees[parent]
        mask = torch.where(torch.from_numpy(sees), 0.0, torch.finfo(torch.float32).min)
        return {
            "input_ids": torch.tensor([[token for _, token in self.nodes]]),
            "position_ids": torch.from_numpy(sees.sum(axis=1) - 1)[None],
            "attention_mask": mask[None, None],
        }


def trees(paths: Sequence[Path], size: int) -> Iterator[Tree]:
    """Of about ``size`` nodes. A tree grows well past that rather than part the replies to one prompt."""
    tree = Tree()
    for path in paths:
        if tree.paths and len(tree.nodes) >= (2 * size if path.prompt == tree.paths[-1].prompt else size):
            yield tree
            tree = Tree()
        tree.add(path)
    yield tree


class LanguageModel(Model):
    kind = "AutoModelForCausalLM"
    max_tokens = 2 * _TEXT_TOKENS

    def likelihoods(self, requests: Sequence[Request], title: str) -> list[Likelihood]:
        """Of replies that are not empty."""
        return self.answers([title], Likelihood, requests, self._likelihoods, _shared_start, 64)

    def _likelihoods(self, requests: list[Request]) -> list[Likelihood]:
        paths, cut = zip(*map(self._path, requests), strict=True)
        order = sorted(range(len(paths)), key=lambda index: paths[index])
        in_order = [paths[index] for index in order]
        if self._takes_trees:
            size = _TREE_ON_CPU if self.device.type == "cpu" else _TREE_ON_GPU
            totals = [total for tree in trees(in_order, size) for total in self.together(tree)]
        else:
            totals = [self.alone(path) for path in in_order]
        found = dict(zip(order, totals, strict=True))
        return [Likelihood(found[index], len(path.reply), cut[index]) for index, path in enumerate(paths)]

    def _ids(self, text: str) -> list[int]:
        # A reply that spells out a special token is still only text.
        encoded = self.tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False)
        return list(encoded["input_ids"])

    @cached_property
    def _opening(self) -> list[int]:
        """What starts a plain document. A chat model's own first token may start a message, which is another thing."""
        start = self.tokenizer.get_added_vocab().get("<|endoftext|>", self.tokenizer.bos_token_id)
        return [] if start is None else [start]

    def _path(self, request: Request) -> tuple[Path, bool]:
        lines, reply = request
        most = self.limit // 2
        opening, cue = self._opening, self._ids("B:")
        context = self._ids(lines[-1] + "\n")
        room = most - len(opening) - len(cue)
        cut = len(context) > room
        context = context[-room:]
        for line in reversed(lines[:-1]):
            older = self._ids(line + "\n")
            if len(older) + len(context) > min(CONTEXT_TOKENS, room):
                cut = True
                break
            context = older + context
        # A reply that the tokeniser drops whole is as unlikely as another cue.
        said = self._ids(" " + reply) or cue
        return Path(opening + context + cue, said[:most]), cut or len(said) > most

    def together(self, tree: Tree) -> list[float]:
        """The log-probability of each path's reply."""
        import torch

        wanted = sorted({node for nodes in tree.predictors for node in nodes})
        places = {node: place for place, node in enumerate(wanted)}
        inputs = tree.inputs() | {"logits_to_keep": torch.tensor(wanted)}
        rows = [places[node] for nodes in tree.predictors for node in nodes]
        tokens = [token for path in tree.paths for token in path.reply]
        with torch.inference_mode():
            output = self.network(
                **{name: each.to(self.device) for name, each in inputs.items()}, use_cache=False
            )
            picked = output.logits[0].log_softmax(dim=1)[rows, tokens].cpu()
        return [float(part.sum()) for part in picked.split([len(path.reply) for path in tree.paths])]

    def alone(self, path: Path) -> float:
        import torch

        with torch.inference_mode():
            logits = self.network(torch.tensor([path.prompt + path.reply], device=self.device)).logits[0]
            predicted = logits[len(path.prompt) - 1 : -1].log_softmax(dim=1)
            return float(predicted[range(len(path.reply)), path.reply].sum())

    @cached_property
    def _takes_trees(self) -> bool:
        """Models with recurrence, convolutions or ALiBi would mix the branches, so each is tried on a small tree."""
        # transformers loads BERT as a causal model, which then sees the tokens that it is to predict.
        if hasattr(self.network.base_model, "encoder") and not getattr(
            self.network.config, "is_decoder", False
        ):
            raise InputError(f"quality needs a causal language model, and {self.files.name} is an encoder")
        window = getattr(self.network.config, "sliding_window", None)
        if window and window < self.limit:
            return False
        paths = [self._path((("A: Hello.",), reply))[0] for reply in ("Good day to you.", "How are you?")]
        try:
            together = self.together(next(trees(paths, _TREE_ON_CPU)))
        except (TypeError, ValueError, RuntimeError, IndexError):  # it takes no such mask, or no positions
            return False
        return abs(together[-1] - self.alone(paths[-1])) < 1e-3


def _shared_start(request: Request) -> str:
    """Requests with a real context share it; those after a stand-in share at most the reply's first word."""
    lines, reply = request
    return reply.partition(" ")[0] if lines == NO_CONTEXT else lines[-1]
