"""Distinct-n (Li et al. 2016), distinct n-grams over all n-grams, and the entropy of 4-grams (Zhang et al. 2018).

No n-gram spans two replies. With no n-gram at all each score is 0.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import inf

import numpy as np

from mpc_eval.metrics.base import Metric, Statistics
from mpc_eval.metrics.block import Block, per_block
from mpc_eval.metrics.formula import Formula
from mpc_eval.metrics.profiles import Profile
from mpc_eval.support.arrays import Floats, divide
from mpc_eval.text.ragged import Ragged
from mpc_eval.text.tokenisers import Tokeniser

_UNEQUAL_SLICES = "Distinct falls as a slice grows, so slices of unequal size are not comparable on it"


class Entropy(Formula):
    """A formula whose last total is not the number of distinct n-grams, but the sum of c log c over their counts."""


@per_block
def reply_ngrams(block: Block, tokeniser: Tokeniser, order: int) -> Ragged:
    if order == 1:
        return block.predictions(tokeniser)
    return block.shared.lexicon.bigrams(reply_ngrams(block, tokeniser, order - 1), tokeniser, order)


def _pooled(tokeniser: Tokeniser, order: int, block: Block) -> Statistics:
    ngrams = reply_ngrams(block, tokeniser, order)
    return replace(Statistics.of(block.everywhere, ngrams.lengths), types=ngrams)


def _share(totals: Floats) -> Floats:
    rows, ngrams, distinct = totals
    return np.where(rows > 0, 100 * divide(distinct, ngrams), np.nan)


def _entropy(totals: Floats) -> Floats:
    rows, ngrams, concentration = totals
    nats = np.log(np.maximum(ngrams, 1)) - divide(concentration, ngrams)
    # A single n-gram has the entropy 0, apart from rounding errors.
    return np.where(rows > 0, np.where(nats > 1e-12, nats, 0), np.nan)


def _per_reply(tokeniser: Tokeniser, order: int, block: Block) -> Statistics:
    ngrams = reply_ngrams(block, tokeniser, order)
    return Statistics.of(block.everywhere, 100 * divide(ngrams.distinct().lengths, ngrams.lengths))


def metrics(profile: Profile) -> Iterator[Metric]:
    for order, unit in ((1, "tokens"), (2, "token pairs")):
        name, title, share = f"dist{order}", f"Distinct-{order}", f"Share of distinct {unit} among all {unit}"
        metric = partial(Metric, needs="prediction", gated=False)
        yield metric(
            name,
            title,
            f"{share}, pooled over replies. It falls as the file grows.",
            statistics=partial(_pooled, profile.tokeniser, order),
            formula=Formula(_share, fewest_units=20),
            default=True,
            pooled=True,
            groups=("dist", "distinct"),
            slice_caution=_UNEQUAL_SLICES,
        )
        definition = f"{share} within each reply, as a mean over rows."
        per_reply = partial(_per_reply, profile.tokeniser, order)
        yield metric(f"{name}_per_reply", f"{title}/reply", definition, statistics=per_reply)
    yield Metric(
        "entropy4",
        "Entropy-4",
        "Entropy of the replies' pooled 4-grams, in nats. It rises as the file grows.",
        "prediction",
        partial(_pooled, profile.tokeniser, 4),
        Entropy(_entropy, highest=inf, fewest_units=20),
        pooled=True,
        gated=False,
        slice_caution="Entropy-4 rises as a slice grows, so slices of unequal size are not comparable on it",
    )
