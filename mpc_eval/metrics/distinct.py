"""Distinct-n (Li et al. 2016): distinct n-grams over all n-grams. No n-gram spans two replies.

With no n-gram at all the pooled score is 0, and so is that of a single reply.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from mpc_eval.metrics.base import Metric, Statistics
from mpc_eval.metrics.block import Block, per_block
from mpc_eval.metrics.formula import Formula
from mpc_eval.metrics.profiles import Profile
from mpc_eval.support.arrays import Floats, divide
from mpc_eval.text.ragged import Ragged
from mpc_eval.text.tokenisers import Tokeniser

_UNEQUAL_SLICES = "Distinct falls as a slice grows, so slices of unequal size do not compare on it"


@per_block
def reply_ngrams(block: Block, tokeniser: Tokeniser, order: int) -> Ragged:
    tokens = block.predictions(tokeniser)
    return tokens if order == 1 else block.shared.lexicon.bigrams(tokens, tokeniser)


def _pooled(tokeniser: Tokeniser, order: int, block: Block) -> Statistics:
    ngrams = reply_ngrams(block, tokeniser, order)
    return replace(Statistics.of(block.everywhere, ngrams.lengths), types=ngrams)


def _share(totals: Floats) -> Floats:
    rows, ngrams, distinct = totals
    return np.where(rows > 0, 100 * divide(distinct, ngrams), np.nan)


def _per_reply(tokeniser: Tokeniser, order: int, block: Block) -> Statistics:
    ngrams = reply_ngrams(block, tokeniser, order)
    return Statistics.of(block.everywhere, 100 * divide(ngrams.distinct().lengths, ngrams.lengths))


def metrics(profile: Profile) -> Iterator[Metric]:
    for order, unit in ((1, "tokens"), (2, "token pairs")):
        name, title, share = f"dist{order}", f"Distinct-{order}", f"Distinct {unit} over all {unit}"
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
