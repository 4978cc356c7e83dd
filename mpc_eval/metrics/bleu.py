"""BLEU (Papineni et al. 2002): the brevity penalty times the geometric mean of clipped n-gram precisions.

The variants share their counts. An empty reply adds its reference's length and no match.
"""

from collections.abc import Iterator
from functools import partial
from math import inf

import numpy as np

from mpc_eval.metrics.base import Metric, Statistics
from mpc_eval.metrics.block import Block, per_block
from mpc_eval.metrics.formula import Formula
from mpc_eval.metrics.profiles import Profile
from mpc_eval.metrics.usable import dropped_rows, usable_rows
from mpc_eval.support.arrays import Array, Floats, divide
from mpc_eval.text.overlap import ORDERS
from mpc_eval.text.tokenisers import Tokeniser


@per_block
def _closest_length(block: Block, tokeniser: Tokeniser) -> Array:
    """The length of the reference nearest to the reply's, the shorter of two equally near."""
    lengths = block.references(tokeniser).lengths
    excess = lengths - block.for_each_reference(block.predictions(tokeniser).lengths)
    return lengths[block.best(-2 * abs(excess) - (excess > 0))]


def _counts(profile: Profile, order: int, block: Block) -> Statistics | None:
    """Columns: the reference length, the matches of each order, the n-grams of each order."""
    if not block.records.references:
        return None
    tokeniser = profile.bleu_tokeniser or profile.tokeniser
    length = block.predictions(tokeniser).lengths
    return Statistics.of(
        usable_rows(block, profile),
        _closest_length(block, tokeniser),
        *block.overlap(tokeniser).clipped[:order],
        *(np.maximum(length - n, 0) for n in range(order)),
    )


def _brevity_penalty(reference_length: Array, length: Array) -> Floats:
    return np.exp(np.minimum(0, 1 - divide(reference_length, length, np.inf)))


def _sacrebleu(totals: Floats, effective_order: bool = False) -> Floats:
    """The k-th order without a match gets 1 / 2^k of one. A single row ignores orders longer than itself."""
    matches, ngrams = np.split(totals[2:], 2)
    product, halves, orders = np.ones(totals.shape[1]), np.ones(totals.shape[1]), 0
    for matched, possible in zip(matches, ngrams, strict=True):
        halves[matched == 0] /= 2
        product *= divide(np.where(matched == 0, halves, matched), possible, float(effective_order))
        orders += (possible > 0) if effective_order else 1
    score = 100 * _brevity_penalty(totals[1], ngrams[0]) * product ** divide(1, orders)
    return np.where(matches[0] > 0, score, np.where(totals[0] > 0, 0, np.nan))


def _coco(totals: Floats) -> Floats:
    """coco-caption avoids zeros by adding 1e-15 above each fraction bar and 1e-9 below."""
    matches, ngrams = np.split(totals[2:], 2)
    precision = ((matches + 1e-15) / (ngrams + 1e-9)).prod(axis=0) ** (1 / len(matches))
    score = 100 * _brevity_penalty(totals[1] + 1e-9, ngrams[0] + 1e-15) * precision
    return np.where(totals[0] > 0, score, np.nan)


def _sentence_bleu(profile: Profile, order: int, block: Block) -> Statistics | None:
    counts = _counts(profile, ORDERS, block)
    if counts is None:
        return None
    matches, ngrams = np.split(counts.values[1:], 2)
    if profile.bleu == "product":
        precision = divide(matches[:order], ngrams[:order]).prod(axis=0)
    else:
        smoothed = _method3(matches, ngrams) if profile.bleu == "method3" else _method7(matches, ngrams)
        precision = smoothed[:order].prod(axis=0) ** (1 / order)
    return Statistics.of(counts.counted, 100 * _brevity_penalty(counts.values[0], ngrams[0]) * precision)


def _method3(matches: Array, ngrams: Array) -> Floats:
    """nltk's smoothing 3: the k-th order without a match gets 1 / 2^k of one, even in a reply too short for it."""
    pseudo_counts = 0.5 ** np.cumsum(matches == 0, axis=0)
    precisions = np.where(matches > 0, matches, pseudo_counts) / np.maximum(ngrams, 1)
    return np.where(matches[0] > 0, precisions, 0.0)


def _method7(matches: Array, ngrams: Array) -> Floats:
    """Chen and Cherry's smoothing 7 as nltk 3.5 computed it, which can lift a precision above 1."""
    length, denominators = ngrams[0], np.maximum(ngrams, 1)
    precisions = matches / denominators
    for n in range(ORDERS - 1):
        pseudo_count = (n + 5 / np.log(np.maximum(length, 2))) / denominators[n]
        precisions[n] = np.where(matches[n] > 0, precisions[n], pseudo_count)
    smoothed = [precisions[0] + 1]
    for n in range(ORDERS - 1):
        smoothed.append((smoothed[-1] + precisions[n] + precisions[n + 1]) / 3)
    return np.where((matches[0] > 0) & (length > 1), smoothed[1:], 0.0)


_DEFINITIONS = {
    "sacrebleu": "Cumulative corpus BLEU up to {}-grams, as sacrebleu computes it.",
    "coco": "Cumulative corpus BLEU up to {}-grams, as coco-caption computes it.",
    "product": "Mean sentence BLEU up to {}-grams, unsmoothed, with the precisions multiplied and no root.",
    "method3": "Mean sentence BLEU up to {}-grams of characters, with nltk's smoothing 3.",
    "method7": "Mean sentence BLEU up to {}-grams with nltk 3.5's smoothing 7; it can exceed 100.",
}


def metrics(profile: Profile) -> Iterator[Metric]:
    for order in range(1, ORDERS):
        statistics = partial(_counts, profile, order)
        if profile.bleu == "sacrebleu":
            formula = Formula(_sacrebleu, evidence=order, row_score=partial(_sacrebleu, effective_order=True))
        elif profile.bleu == "coco":
            formula = Formula(_coco, evidence=order)
        else:
            statistics = partial(_sentence_bleu, profile, order)
            formula = Formula(highest=inf if profile.bleu == "method7" else 100)
        yield Metric(
            f"bleu{order}",
            f"BLEU-{order}",
            _DEFINITIONS[profile.bleu].format(order),
            "reference",
            statistics,
            formula,
            default=order in profile.default_bleu,
            groups=("bleu",),
            remarks=dropped_rows,
        )
