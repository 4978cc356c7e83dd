"""chrF (Popović 2015), as sacrebleu computes it: an F-score with beta 2 over character 1- to 6-grams.

White space is ignored and case is kept. Each row adds the counts of its best reference, precision and recall are
means over the orders that both sides have, and with no such order the score is 0.
"""

from collections.abc import Iterator

import numpy as np

from mpc_eval.metrics.base import Metric, Statistics
from mpc_eval.metrics.block import Block
from mpc_eval.metrics.formula import Formula
from mpc_eval.metrics.profiles import Profile
from mpc_eval.support.arrays import Array, Floats, divide
from mpc_eval.text.overlap import overlap
from mpc_eval.text.tokenisers import LETTERS

_ORDERS, _BETA = 6, 2


def _f_score(counts: Array) -> Floats:
    """From the matches, the reply's n-grams and the reference's, each [order, any]."""
    matches, in_reply, in_reference = np.split(counts, 3)
    orders = ((in_reply > 0) & (in_reference > 0)).sum(axis=0)
    precision = divide(divide(matches, in_reply).sum(axis=0), orders)
    recall = divide(divide(matches, in_reference).sum(axis=0), orders)
    return 100 * divide((1 + _BETA**2) * precision * recall, _BETA**2 * precision + recall)


def _counts(block: Block) -> Statistics | None:
    if not block.records.references:
        return None
    replies, references = block.predictions(LETTERS), block.references(LETTERS)
    shorter_by = np.arange(_ORDERS)[:, None]
    in_reference = np.maximum(references.lengths - shorter_by, 0)
    in_reply = np.maximum(block.for_each_reference(replies.lengths) - shorter_by, 0)
    in_reply[in_reference == 0] = 0
    counts = np.concatenate(
        [overlap(replies, references, block.pairs, _ORDERS).shared, in_reply, in_reference]
    )
    return Statistics.of(block.has_reference, *counts[:, block.best(_f_score(counts))])


def _chrf(totals: Floats) -> Floats:
    return np.where(totals[0] > 0, _f_score(totals[1:]), np.nan)


def metrics(profile: Profile) -> Iterator[Metric]:
    definition = (
        "Corpus F-score of character 1- to 6-grams with beta 2 and case kept, as sacrebleu computes it."
    )
    yield Metric("chrf", "chrF", definition, "reference", _counts, Formula(_chrf))
