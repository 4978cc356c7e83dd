"""The probability with which each row was sampled for rating.

``human sample`` takes a row from every dialogue before it takes a second from any. A row of a long dialogue is
thus less likely to be rated than one of a short dialogue, so its rating gets a larger weight.
"""

import math

import numpy as np

from mpc_eval.support.arrays import Floats, Ints


def dialogue_first_chances(units: Ints, n: int) -> Floats:
    """Each row's inclusion probability, given each row's dialogue number and the sample size."""
    sizes = np.bincount(units)
    certain, left, open_dialogues = _rounds(sizes, n)
    expected = certain + (sizes > certain) * left / max(open_dialogues, 1)
    return np.asarray(expected[units] / sizes[units])


def dialogue_first_log_odds(units: Ints, drawn: Ints) -> float:
    """The log likelihood ratio of a dialogue-first sample to a uniform one. It is -inf if the first is impossible."""
    sizes = np.bincount(units)
    counts = np.bincount(units[drawn], minlength=len(sizes))
    certain, left, open_dialogues = _rounds(sizes, len(drawn))
    if not np.isin(counts - certain, (0, 1)).all():
        return -math.inf
    within = sum(map(_log_choose, sizes[counts > 0].tolist(), counts[counts > 0].tolist()))
    return _log_choose(len(units), len(drawn)) - _log_choose(open_dialogues, left) - within


def _rounds(sizes: Ints, n: int) -> tuple[Ints, int, int]:
    """The rows that each dialogue gives in whole rounds, the rows still to draw, and the dialogues with any left."""
    # Round k takes a row from each dialogue that has more than k.
    taken = np.cumsum(len(sizes) - np.cumsum(np.bincount(sizes))[:-1])
    whole_rounds = int(np.searchsorted(taken, n, side="right"))
    certain = np.minimum(sizes, whole_rounds)
    return certain, n - int(certain.sum()), int((sizes > whole_rounds).sum())


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
