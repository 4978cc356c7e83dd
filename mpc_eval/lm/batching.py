"""How models are put to work: once for each input, in batches of like length, and shared among processes."""

import math
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from mpc_eval.lm import loading
from mpc_eval.lm.cache import Cache
from mpc_eval.support import launcher

if TYPE_CHECKING:
    import torch

Item = TypeVar("Item", bound=Hashable)
Value = TypeVar("Value")

# Raise this when a change alters what a model is asked, so that answers cached before are not used.
_RECIPES_VERSION = 2
_TOKENS_ON_CPU, _TOKENS_ON_GPU = 1024, 16_384


class RowScore(NamedTuple):
    values: Sequence[float]
    """The metric's, then those of its companions."""
    cut: bool
    """Whether the model read less than the row has."""


class Model:
    """A model that is loaded when the cache first fails to answer for it. Each use of one is a subclass."""

    kind = "AutoModel"
    max_tokens = 256

    def __init__(self, files: loading.ModelFiles, device: str | None, warnings: list[str]) -> None:
        self.files, self._device, self._warnings = files, device, warnings

    @property
    def signature(self) -> str:
        return self.files.signature

    @cached_property
    def device(self) -> "torch.device":
        return loading.choose_device(self._device)

    @cached_property
    def tokenizer(self) -> Any:
        return loading.load_tokenizer(self.files)

    @cached_property
    def network(self) -> Any:
        return loading.load_model(self.files, self.kind, self.device, **self.settings())

    def settings(self) -> dict[str, Any]:
        """Changes to the model's configuration."""
        return {}

    @cached_property
    def limit(self) -> int:
        """The most tokens in one input."""
        positions = getattr(self.network.config, "max_position_embeddings", None) or self.max_tokens
        # RoBERTa and its kin count positions from after the padding token's.
        padding = getattr(getattr(self.network.base_model, "embeddings", None), "padding_idx", None)
        unused = 0 if padding is None else padding + 1
        return int(min(self.max_tokens, self.tokenizer.model_max_length, positions - unused))

    def encode(self, *texts: list[str]) -> tuple[Any, list[bool]]:
        """Texts, or pairs of them, as tokens within the limit; and whether each was cut."""
        encoded = self.tokenizer(*texts, truncation=True, max_length=self.limit)
        return encoded, [len(ids) == self.limit for ids in encoded["input_ids"]]

    def outputs(self, encoded: Any) -> Iterator[tuple[list[int], Any, "torch.Tensor"]]:
        """For each batch: the indices of its inputs, the network's output, and the mask [input, token]."""
        import torch

        budget = _TOKENS_ON_CPU if self.device.type == "cpu" else _TOKENS_ON_GPU
        lengths = [len(ids) for ids in encoded["input_ids"]]
        for batch in by_length(lengths, budget):
            inputs = {}
            for name, column in encoded.items():
                filler = (self.tokenizer.pad_token_id or 0) if name == "input_ids" else 0
                padded = [column[i] + [filler] * (lengths[batch[0]] - lengths[i]) for i in batch]
                inputs[name] = torch.tensor(padded, device=self.device)
            with torch.inference_mode():
                output = self.network(**inputs)
            yield batch, output, inputs["attention_mask"]

    def answers(
        self,
        question: Sequence[str],
        kind: type[Value],
        items: Sequence[Item],
        compute: Callable[[list[Item]], Iterable[Value]],
        group: Callable[[Item], str],
        at_once: int,
    ) -> list[Value]:
        """A value for each item, from the cache or from ``compute``, which gets about ``at_once`` at a time.

        ``question`` is a title for the progress bar, then whatever else decides the values. Items of one
        ``group`` share work, so they stay together.

        Under a launcher each process starts on groups of its own, and finds the others' in the cache. It never
        waits for them, so the result is whole even if it is the only process that scores.
        """
        with self.cache(kind, *question) as cache:

            def unless_done_meanwhile(batch: list[Item]) -> list[Value]:
                found, missing = cache.split(batch)
                if missing:
                    found.update(zip(missing, compute(missing), strict=True))
                return [found[item] for item in batch]

            values = cache.fill(
                items, unless_done_meanwhile, lambda missing: own_first(missing, group, at_once), question[0]
            )
        if cache.warning and cache.warning not in self._warnings:
            self._warnings.append(cache.warning)
        return values

    def cache(self, kind: type[Value], *question: str) -> Cache[Any, Value]:
        return Cache(kind, _RECIPES_VERSION, self.files.revision, *question)


def token_budget(device: "torch.device") -> int:
    """The number of tokens in a batch that uses the device well."""
    return _TOKENS_ON_CPU if device.type == "cpu" else _TOKENS_ON_GPU


def by_length(
    lengths: Sequence[int], max_tokens: int, max_size: float = math.inf, max_padding: float = 0.04
) -> Iterator[list[int]]:
    """Batches of indices, longest first.

    A batch has at most ``max_size`` items and ``max_tokens`` tokens, including its padding. The padding is at most
    the share ``max_padding`` of ``max_tokens``.
    """
    batch: list[int] = []
    padding = 0
    for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        if batch:
            width = lengths[batch[0]]
            padding += width - lengths[index]
            full = len(batch) >= max_size or width * (len(batch) + 1) > max_tokens
            if full or padding > max_padding * max_tokens:
                yield batch
                batch, padding = [], 0
        batch.append(index)
    if batch:
        yield batch


def own_first(items: Sequence[Item], group: Callable[[Item], str], at_once: int) -> Iterator[list[Item]]:
    """Batches of whole groups: this process's share, then each other's from its end, where its owner comes last."""
    rank, processes = launcher.rank(), launcher.processes()
    shares: list[list[list[Item]]] = [[] for _ in range(processes)]
    previous = None
    for item in sorted(items, key=group):
        key = group(item)
        share = shares[zlib.crc32(key.encode()) % processes]
        # A group is split only when it is large, as when a system gives one reply to everything.
        if not share or len(share[-1]) >= (2 * at_once if key == previous else at_once):
            share.append([])
        share[-1].append(item)
        previous = key
    yield from shares[rank]
    for step in range(1, processes):
        yield from reversed(shares[(rank + step) % processes])
