"""NIST-4 (Doddington 2002), as mteval computes it: the information in the matched n-grams, over all n-grams.

An n-gram's information is log2 of how often the references have its first n - 1 words, over how often they have all
of it. Matches are clipped against all of a row's references together. Empty replies score 0.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import inf, log

import numpy as np

from mpc_eval.metrics.base import Metric, Statistics
from mpc_eval.metrics.block import Block
from mpc_eval.metrics.distinct import reply_ngrams
from mpc_eval.metrics.formula import Formula
from mpc_eval.metrics.profiles import Profile
from mpc_eval.support.arrays import Array, Floats, Ints, divide
from mpc_eval.support.kernels import kernel
from mpc_eval.text.ragged import Ragged
from mpc_eval.text.tokenisers import Tokeniser

_ORDERS = 4
_BETA = log(2) / log(1.5) ** 2  # replies of two thirds the references' length keep half their score


def _matches(tokeniser: Tokeniser, block: Block) -> Statistics | None:
    """The information is known only once all references are read, so they are kept for ``_weigh``.

    For each of their tokens ``types`` has the n-grams that start there: twice the n-gram's number, plus 1 if it
    matches, or -1 where the text ends too soon.
    """
    if not block.records.references:
        return None
    tokens = ngrams = block.references(tokeniser)
    found = np.full((len(tokens.values), _ORDERS), -1, np.int32)
    for order in range(1, _ORDERS + 1):
        if order > 1:
            ngrams = block.shared.lexicon.bigrams(ngrams, tokeniser, order)
        own = reply_ngrams(block, tokeniser, order)
        counts = np.zeros((max(own.values.max(initial=0), ngrams.values.max(initial=0)) + 1, 3), np.int32)
        arrays = (own.values, own.offsets, ngrams.values, ngrams.offsets, tokens.offsets, block.pairs.offsets)
        _mark_matches(*arrays, counts, found[:, order - 1])
    row_starts, length = tokens.offsets[block.pairs.offsets], block.predictions(tokeniser).lengths
    statistics = Statistics.of(
        block.has_reference,
        divide(np.diff(row_starts), block.pairs.lengths),
        *(np.maximum(length - n, 0) for n in range(_ORDERS)),
    )
    return replace(statistics, types=Ragged(found.ravel(), _ORDERS * row_starts))


@kernel
def _mark_matches(
    reply: Ints,
    reply_at: Ints,
    gold: Ints,
    gold_at: Ints,
    out_at: Ints,
    pairs_at: Ints,
    counts: Ints,
    out: Array,
) -> None:
    """``counts`` has for each n-gram its uses in the reply, in this reference, and the matches so far."""
    for row in range(len(reply_at) - 1):
        for ngram in reply[reply_at[row] : reply_at[row + 1]]:
            counts[ngram, 0] += 1
        for pair in range(pairs_at[row], pairs_at[row + 1]):
            own = gold[gold_at[pair] : gold_at[pair + 1]]
            for place, ngram in enumerate(own):
                counts[ngram, 1] += 1
                matches = counts[ngram, 2] < min(counts[ngram, 0], counts[ngram, 1])
                counts[ngram, 2] += matches
                out[out_at[pair] + place] = 2 * ngram + matches
            for ngram in own:
                counts[ngram, 1] = 0
        for ngram in reply[reply_at[row] : reply_at[row + 1]]:
            counts[ngram, 0] = counts[ngram, 2] = 0


def _weigh(matches: Statistics) -> Statistics:
    """Columns: the information of each order, the mean length of the references, the n-grams of each order."""
    assert matches.types is not None
    found, row_starts = matches.types.values.reshape(-1, _ORDERS), matches.types.offsets // _ORDERS
    information, shorter = [], None
    for marks in found.T:
        uses = np.bincount(marks[marks >= 0] // 2)
        places = np.flatnonzero((marks >= 0) & (marks % 2 == 1))
        prefixes = len(found) if shorter is None else shorter[0][shorter[1][places] // 2]
        rows = np.searchsorted(row_starts, places, side="right") - 1
        information.append(
            np.bincount(rows, np.log2(prefixes / uses[marks[places] // 2]), len(matches.counted))
        )
        shorter = uses, marks
    return Statistics.of(matches.counted, *information, *matches.values)


def _nist(totals: Floats) -> Floats:
    information, reference_length, ngrams = (
        totals[1 : 1 + _ORDERS],
        totals[1 + _ORDERS],
        totals[2 + _ORDERS :],
    )
    ratio = np.clip(divide(ngrams[0], reference_length, 1), 1e-9, 1)
    score = np.exp(-_BETA * np.log(ratio) ** 2) * (information / np.maximum(ngrams, 1)).sum(axis=0)
    return np.where(totals[0] > 0, score, np.nan)


def metrics(profile: Profile) -> Iterator[Metric]:
    yield Metric(
        "nist4",
        "NIST-4",
        "Information in the matched 1- to 4-grams, with a brevity penalty, as mteval computes it.",
        "reference",
        partial(_matches, profile.tokeniser),
        Formula(_nist, highest=inf),
        finish=_weigh,
    )
