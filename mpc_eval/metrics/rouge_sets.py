"""The counts of the `rouge` package 1.0.1, which takes sets of n-grams and a union of sentence LCSs."""

import numpy as np

from mpc_eval.metrics.block import Block
from mpc_eval.support.arrays import Array, Ints
from mpc_eval.support.kernels import kernel
from mpc_eval.text.interning import split_texts
from mpc_eval.text.overlap import overlap
from mpc_eval.text.paper_tokenisers import SENTENCE_END
from mpc_eval.text.tokenisers import Tokeniser


def set_sizes(block: Block, tokeniser: Tokeniser, kind: str) -> tuple[Array, Array, Array]:
    """For each reference: the overlap, the reply's size and its own."""
    lexicon = block.shared.lexicon
    stop = int(lexicon.vocabulary(tokeniser).encode(split_texts([SENTENCE_END])).values[0])
    marked = block.predictions(tokeniser), block.references(tokeniser)
    words = [side.filter(side.values != stop) for side in marked]
    replies, references = (
        (lexicon.bigrams(side, tokeniser) if kind == "2" else side).distinct() for side in words
    )
    if kind == "L":
        shared: Ints = np.zeros(len(references), np.int32)
        _union_lcs(
            *(marked[0].values, marked[0].offsets, marked[1].values, marked[1].offsets, block.pairs.offsets),
            stop,
            np.zeros(len(lexicon.vocabulary(tokeniser)), np.int32),
            np.empty(int((block.for_each_reference(marked[0].lengths) * marked[1].lengths).max()), np.bool_),
            np.empty(marked[0].lengths.max() + 1, np.int32),
            shared,
        )
    else:
        shared = overlap(replies, references, block.pairs).shared[0]
    return shared, block.for_each_reference(replies.lengths), references.lengths


@kernel
def _sentence_end(tokens: Ints, start: int, end: int, stop: int) -> int:
    while start < end and tokens[start] != stop:
        start += 1
    return start


@kernel
def _mark_lcs(x: Ints, y: Ints, seen: Ints, mark: int, upwards: Array, lengths: Ints) -> int:
    """Mark the words of the LCS that the package's backtracking finds, and count the new ones."""
    for j in range(len(y) + 1):
        lengths[j] = 0
    for i in range(len(x)):
        diagonal = 0
        for j in range(len(y)):
            above, left = lengths[j + 1], lengths[j]
            upwards[i * len(y) + j] = above > left
            lengths[j + 1] = diagonal + 1 if x[i] == y[j] else max(above, left)
            diagonal = above
    i, j, new = len(x) - 1, len(y) - 1, 0
    while i >= 0 and j >= 0:
        if x[i] == y[j]:
            new += seen[x[i]] != mark
            seen[x[i]] = mark
            i, j = i - 1, j - 1
        elif upwards[i * len(y) + j]:
            i -= 1
        else:
            j -= 1
    return new


@kernel
def _union_lcs(
    reply: Ints,
    reply_at: Ints,
    gold: Ints,
    gold_at: Ints,
    pairs_at: Ints,
    stop: int,
    seen: Ints,
    upwards: Array,
    lengths: Ints,
    counts: Ints,
) -> None:
    """The distinct words in the LCS of any reference sentence with any reply sentence."""
    for row in range(len(reply_at) - 1):
        for pair in range(pairs_at[row], pairs_at[row + 1]):
            x = gold_at[pair]
            while x < gold_at[pair + 1]:
                x_end, y = _sentence_end(gold, x, gold_at[pair + 1], stop), reply_at[row]
                while y < reply_at[row + 1]:
                    y_end = _sentence_end(reply, y, reply_at[row + 1], stop)
                    counts[pair] += _mark_lcs(gold[x:x_end], reply[y:y_end], seen, pair + 1, upwards, lengths)
                    y = y_end + 1
                x = x_end + 1
