"""Batching. The order depends only on the seed, so the batch of any update can be reproduced."""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from reference_models.corpora.conversation import Target, stable_fraction


def chunks(indices: Sequence[int], size: int) -> list[list[int]]:
    return [list(indices[start : start + size]) for start in range(0, len(indices), size)]


def by_length(lengths: Sequence[int], size: int) -> list[list[int]]:
    """Batches for evaluation. The longest comes first, so that running out of memory happens early."""
    return chunks(sorted(range(len(lengths)), key=lambda index: -lengths[index]), size)


def training_batches(
    lengths: Sequence[int], size: int, bucket_batches: int, seed: int
) -> Iterator[list[int]]:
    """Epoch after epoch of batches, each sorted by length.

    Examples are sorted only within a shuffled pool, and pools are used up in turn. So models that measure
    length differently still see the same examples in part of an epoch.
    """
    for epoch in count():
        random = np.random.default_rng([seed, epoch])
        for pool in chunks(random.permutation(len(lengths)).tolist(), size * bucket_batches):
            batches = chunks(sorted(pool, key=lengths.__getitem__), size)
            yield from (batches[index] for index in random.permutation(len(batches)))


def subset(targets: list[Target], size: int | None) -> list[Target]:
    """At most ``size`` targets in their order, chosen by id: the same for every system and seed."""
    if size is None:
        return targets
    ranked = sorted(range(len(targets)), key=lambda index: stable_fraction(targets[index].id))
    return [targets[index] for index in sorted(ranked[:size])]
