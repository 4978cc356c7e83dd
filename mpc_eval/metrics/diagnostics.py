"""Signs of a degenerate system: short, empty, stock, looping or parroted replies."""

from collections.abc import Iterator
from functools import partial
from math import inf

import numpy as np

from mpc_eval.metrics.base import Metric, Statistics
from mpc_eval.metrics.block import Block
from mpc_eval.metrics.distinct import reply_ngrams
from mpc_eval.metrics.formula import Formula, percentage
from mpc_eval.metrics.profiles import Profile
from mpc_eval.text.interning import fold
from mpc_eval.text.overlap import overlap
from mpc_eval.text.tokenisers import Tokeniser

COMMONEST = 10


def _length(tokeniser: Tokeniser, block: Block) -> Statistics:
    return Statistics.of(block.everywhere, block.predictions(tokeniser).lengths)


def _empty(block: Block) -> Statistics:
    return Statistics.of(block.everywhere, (block.empty & ~block.records.silent) * np.int8(100))


def _leaked(block: Block) -> Statistics:
    leaked = np.zeros(block.size, np.int8)
    leaked[list(block.records.removed)] = 100
    return Statistics.of(block.everywhere, leaked)


def _reply_hashes(tokeniser: Tokeniser, block: Block) -> Statistics:
    tokens = block.predictions(tokeniser)
    return Statistics.of(~block.records.silent, fold(tokens.values.astype(np.uint64), tokens.offsets))


def _mark_commonest(hashes: Statistics) -> Statistics:
    """A silent row is a row without a stock reply. Excluding it would raise the share of any ten replies."""
    spoken = hashes.counted
    _, replies, counts = np.unique(hashes.values[0, spoken], return_inverse=True, return_counts=True)
    # Replies that tie for the last places share them, so that no result depends on the order of the rows.
    last = np.sort(counts)[-COMMONEST:][0]
    share = min(1.0, (COMMONEST - (counts > last).sum()) / (counts == last).sum())
    shares = np.select([counts > last, counts == last], [1.0, share])
    marks = np.zeros(len(spoken))
    marks[spoken] = 100 * shares[replies]
    return Statistics.of(np.ones(len(spoken), bool), marks)


def _repetition(tokeniser: Tokeniser, block: Block) -> Statistics:
    pairs = reply_ngrams(block, tokeniser, 2)
    return Statistics.of(block.everywhere, pairs.lengths - pairs.distinct().lengths, pairs.lengths)


def _copying(tokeniser: Tokeniser, block: Block) -> Statistics | None:
    turns = [[turn.text or "" for turn in context or ()] for context in block.records.contexts]
    if not any(turns):
        return None
    tokens, listed, _ = block.other_texts(turns, tokeniser, "context")
    replies = block.predictions(tokeniser)
    copied = overlap(replies, tokens, listed).clipped[1]
    return Statistics.of(listed.lengths > 0, copied, np.maximum(replies.lengths - 1, 0))


def metrics(profile: Profile) -> Iterator[Metric]:
    tokeniser = profile.tokeniser
    yield Metric(
        "length",
        "Length",
        "Mean number of tokens in a reply.",
        "prediction",
        partial(_length, tokeniser),
        Formula(highest=inf),
        neutral=True,
        gated=False,
        groups=("diagnostics",),
    )
    fault = partial(Metric, direction=-1, needs="prediction", groups=("diagnostics",))
    guard = partial(fault, counts_silence=True)
    yield guard("empty_rate", "Empty", "Share of replies that are empty or absent.", statistics=_empty)
    yield guard(
        "leak_rate",
        "Leaks",
        "Share of replies that had reasoning, special tokens or tags, their speaker's name or the prompt in them.",
        statistics=_leaked,
    )
    yield guard(
        "top10_share",
        "Top-10 share",
        "Share of replies that are among the system's ten commonest.",
        statistics=partial(_reply_hashes, tokeniser),
        finish=_mark_commonest,
        pooled=True,
    )
    yield fault(
        "repetition",
        "Repetition",
        "Share of token pairs that repeat an earlier pair of the same reply.",
        statistics=partial(_repetition, tokeniser),
        formula=Formula(percentage),
    )
    yield fault(
        "context_copy",
        "Context copy",
        "Share of the replies' token pairs that stand in a turn of their context.",
        needs="context",
        statistics=partial(_copying, tokeniser),
        formula=Formula(percentage),
    )
