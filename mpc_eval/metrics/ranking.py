"""Response selection: the place of the true reply among candidates that the system scored, highest first.

Candidates that tie share their places, as if their order were drawn at random, so a system that gives all one
score gets exactly chance. A row with a gold candidate and no scores counts as a miss.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mpc_eval.data.likelihoods import candidate_scores
from mpc_eval.metrics.base import Basis, Metric, Statistics
from mpc_eval.metrics.block import Block, per_block
from mpc_eval.metrics.profiles import Profile
from mpc_eval.support.arrays import Bools, Floats, Ints, divide


class _Places(NamedTuple):
    """For each row, the true reply shares the places from ``better + 1`` to ``better + tied``."""

    counted: Bools
    candidates: Ints
    better: Ints
    tied: Ints
    """With the true reply itself; 0 in a row without scores."""


@per_block
def _places(block: Block) -> _Places | None:
    if not block.records.part_with("gold_candidate"):
        return None
    scores, offsets, gold = candidate_scores(block.records)
    sizes = np.diff(offsets)
    rows = np.repeat(np.arange(block.size), sizes)
    ranked = (gold >= 0) & (sizes > 0)
    true_scores = np.full(block.size, np.nan)
    true_scores[ranked] = scores[(offsets[:-1] + gold)[ranked]]
    better = np.bincount(rows[scores > true_scores[rows]], minlength=block.size)
    tied = np.bincount(rows[scores == true_scores[rows]], minlength=block.size)
    return _Places(gold >= 0, sizes, better, tied)


def _statistics(places: _Places, shares: Floats) -> Statistics:
    return replace(Statistics.of(places.counted, 100 * shares), answered=bool(places.tied.any()))


def _recall(top: int, block: Block) -> Statistics | None:
    if (places := _places(block)) is None:
        return None
    return _statistics(places, np.clip(divide(top - places.better, places.tied), 0, 1))


def _reciprocal_rank(block: Block) -> Statistics | None:
    if (places := _places(block)) is None:
        return None
    harmonic = np.cumsum(np.r_[0, 1 / np.arange(1, places.candidates.max() + 1)])
    over_shared_places = harmonic[places.better + places.tied] - harmonic[places.better]
    return _statistics(places, np.minimum(divide(over_shared_places, places.tied), 1))


def _pool_sizes(block: Block) -> Ints | None:
    """Recall among 2 does not compare with recall among 10. A row without scores does not say how many it had."""
    if (places := _places(block)) is None:
        return None
    return np.asarray(np.where(places.tied > 0, places.candidates, places.candidates.max()) * places.counted)


def metrics(profile: Profile) -> Iterator[Metric]:
    metric = partial(
        Metric,
        needs="candidate_scores and gold_candidate",
        basis=Basis("numbers of candidates", _pool_sizes),
        default=True,
        rare=True,
        groups=("ranking",),
        reads_reply=False,
        sparse=True,
    )
    for top, where in ((1, "first"), (2, "in the first two"), (5, "in the first five")):
        definition = f"Share of rows whose true reply is ranked {where}; ties share their places."
        yield metric(f"recall{top}", f"R@{top}", definition, statistics=partial(_recall, top))
    definition = "Mean of 100 / the true reply's rank; ties share their places."
    yield metric("mrr", "MRR", definition, statistics=_reciprocal_rank)
