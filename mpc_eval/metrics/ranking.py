"""Response selection: the rank of the true reply among candidates that the system scored, highest first.

Tied candidates share their ranks, as if their order were random, so a system that gives all the same score is
exactly at chance. A row with a gold candidate and no scores counts as a miss.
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


class _Ranks(NamedTuple):
    """For each row, the true reply shares the ranks from ``better + 1`` to ``better + tied``."""

    counted: Bools
    candidates: Ints
    better: Ints
    tied: Ints
    """With the true reply itself; 0 in a row without scores."""


@per_block
def _ranks(block: Block) -> _Ranks | None:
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
    return _Ranks(gold >= 0, sizes, better, tied)


def _statistics(ranks: _Ranks, shares: Floats) -> Statistics:
    return replace(Statistics.of(ranks.counted, 100 * shares), answered=bool(ranks.tied.any()))


def _recall(top: int, block: Block) -> Statistics | None:
    if (ranks := _ranks(block)) is None:
        return None
    return _statistics(ranks, np.clip(divide(top - ranks.better, ranks.tied), 0, 1))


def _reciprocal_rank(block: Block) -> Statistics | None:
    if (ranks := _ranks(block)) is None:
        return None
    harmonic = np.cumsum(np.r_[0, 1 / np.arange(1, ranks.candidates.max() + 1)])
    over_shared_ranks = harmonic[ranks.better + ranks.tied] - harmonic[ranks.better]
    return _statistics(ranks, np.minimum(divide(over_shared_ranks, ranks.tied), 1))


def _pool_sizes(block: Block) -> Ints | None:
    """Recall among 2 is not comparable with recall among 10. A row without scores has no known number."""
    if (ranks := _ranks(block)) is None:
        return None
    return np.asarray(np.where(ranks.tied > 0, ranks.candidates, ranks.candidates.max()) * ranks.counted)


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
        definition = f"Share of rows whose true reply is ranked {where}; ties share their ranks."
        yield metric(f"recall{top}", f"R@{top}", definition, statistics=partial(_recall, top))
    definition = "Mean of 100 / the true reply's rank; ties share their ranks."
    yield metric("mrr", "MRR", definition, statistics=_reciprocal_rank)
