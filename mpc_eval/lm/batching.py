"""Grouping inputs into batches of similar length, and sharing them among processes."""

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

from mpc_eval.support import launcher

if TYPE_CHECKING:
    import torch

Item = TypeVar("Item")

_TOKENS_ON_CPU, _TOKENS_ON_GPU = 1024, 16_384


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
    """Batches of whole groups: first this process's share, and then each other share in reverse order."""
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
