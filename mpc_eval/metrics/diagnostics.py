"""Signs of a degenerate system: short, empty, generic, repetitive or copied replies."""

from collections.abc import Iterator
from functools import partial
from math import inf

import numpy as np

from mpc_eval.metrics.base import Guard, Metric, Statistics
from mpc_eval.metrics.block import Block
from mpc_eval.metrics.distinct import reply_ngrams
from mpc_eval.metrics.formula import Formula, percentage
from mpc_eval.metrics.group.transcripts import transcripts_of
from mpc_eval.metrics.profiles import Profile
from mpc_eval.support.arrays import Ints
from mpc_eval.support.kernels import kernel
from mpc_eval.text.interning import fold
from mpc_eval.text.lexicon import Texts
from mpc_eval.text.overlap import overlap
from mpc_eval.text.tokenisers import Tokeniser

TOP_REPLIES = 10
# The most frequent replies are those of the whole system. When two of them change ranks, many rows of a slice
# change together, which is not evidence of collapse.
_TOLERATED_RISE = 10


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


def _mark_most_frequent(hashes: Statistics) -> Statistics:
    """A silent row is a row without a frequent reply. Excluding it would raise the share of any ten replies."""
    spoken = hashes.counted
    _, replies, counts = np.unique(hashes.values[0, spoken], return_inverse=True, return_counts=True)
    # Replies that tie for the last places share them, so that no result depends on the order of the rows.
    last = np.sort(counts)[-TOP_REPLIES:][0]
    share = min(1.0, (TOP_REPLIES - (counts > last).sum()) / (counts == last).sum())
    shares = np.select([counts > last, counts == last], [1.0, share])
    marks = np.zeros(len(spoken))
    marks[spoken] = 100 * shares[replies]
    return Statistics.of(np.ones(len(spoken), bool), marks)


def _tolerated_rise(old_rows: int, new_rows: int) -> float:
    """With fewer rows, any ten replies are a larger share."""
    before, now = (min(100, 100 * TOP_REPLIES / rows) for rows in (old_rows, new_rows))
    return round(_TOLERATED_RISE + max(now - before, 0))


def _repetition(tokeniser: Tokeniser, block: Block) -> Statistics:
    pairs = reply_ngrams(block, tokeniser, 2)
    return Statistics.of(block.everywhere, pairs.lengths - pairs.distinct().lengths, pairs.lengths)


def _copying(tokeniser: Tokeniser, block: Block) -> Statistics | None:
    if block.conversations:
        return _copying_in_conversations(tokeniser, block)
    turns = [[turn.text or "" for turn in context or ()] for context in block.records.contexts]
    if not any(turns):
        return None
    tokens, listed, _ = block.other_texts(turns, tokeniser, "context")
    replies = block.predictions(tokeniser)
    copied = overlap(replies, tokens, listed).clipped[1]
    return Statistics.of(listed.lengths > 0, copied, np.maximum(replies.lengths - 1, 0))


def _copying_in_conversations(tokeniser: Tokeniser, block: Block) -> Statistics:
    """The same counts as for single replies, in one pass instead of one for each turn's context."""
    transcripts, lexicon = transcripts_of(block), block.shared.lexicon
    tokens = lexicon.tokenise(block.spelt_alike(Texts(transcripts.texts)), tokeniser)
    pairs = lexicon.bigrams(tokens, tokeniser)
    copied, rows = np.zeros(len(pairs), np.int32), transcripts.targets
    most, own = np.zeros((2, pairs.values.max(initial=0) + 1), np.int32)
    _count_copied(pairs.values, pairs.offsets, transcripts.starts, most, own, copied)
    return Statistics.of(transcripts.positions[rows] > 0, copied[rows], pairs.lengths[rows])


@kernel
def _count_copied(pairs: Ints, offsets: Ints, starts: Ints, most: Ints, own: Ints, copied: Ints) -> None:
    """A token pair counts at most as often as a single earlier turn contains it, which ``most`` records."""
    for conversation in range(len(starts) - 1):
        for turn in range(starts[conversation], starts[conversation + 1]):
            for pair in pairs[offsets[turn] : offsets[turn + 1]]:
                own[pair] += 1
                copied[turn] += own[pair] <= most[pair]
            for pair in pairs[offsets[turn] : offsets[turn + 1]]:
                most[pair], own[pair] = max(most[pair], own[pair]), 0
        for pair in pairs[offsets[starts[conversation]] : offsets[starts[conversation + 1]]]:
            most[pair] = 0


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
    diagnostic = partial(Metric, direction=-1, needs="prediction", groups=("diagnostics",))
    guard = partial(diagnostic, counts_silence=True)
    yield guard(
        "empty_rate",
        "Empty",
        "Share of replies that are empty or absent.",
        statistics=_empty,
        guard=Guard("empty replies", count=lambda system: system.empty),
    )
    yield guard(
        "leak_rate",
        "Leaks",
        "Share of replies that contained reasoning, special tokens or tags, their speaker's name or the prompt.",
        statistics=_leaked,
        guard=Guard("leaks", "kinds", count=lambda system: system.leaked),
    )
    yield guard(
        "top10_share",
        "Top-10 share",
        "Share of replies that are among the system's ten most frequent replies.",
        statistics=partial(_reply_hashes, tokeniser),
        finish=_mark_most_frequent,
        guard=Guard("generic replies", "collapse"),
        tolerance=_tolerated_rise,
        pooled=True,
    )
    yield diagnostic(
        "repetition",
        "Repetition",
        "Share of token pairs that repeat an earlier pair of the same reply.",
        statistics=partial(_repetition, tokeniser),
        formula=Formula(percentage),
    )
    yield diagnostic(
        "context_copy",
        "Context copy",
        "Share of the replies' token pairs that appear in a turn of their context.",
        needs="context",
        statistics=partial(_copying, tokeniser),
        formula=Formula(percentage),
    )
