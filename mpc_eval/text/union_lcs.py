"""The union of longest common subsequences between sentences, for summary-level ROUGE-L (Lin 2004, section 3.2)."""

import numpy as np

from mpc_eval.support.arrays import Array, Ints
from mpc_eval.support.kernels import kernel
from mpc_eval.text.ragged import Ragged


def union_lcs(replies: Ragged, references: Ragged, pairs: Ragged, stop: int, tie: int) -> Ragged:
    """Each reference's tokens that are in the LCS of their sentence with any sentence of the row's reply.

    The token ``stop`` separates sentences. Packages choose differently among equally long subsequences:
    at a tie rouge-score drops a token of the reference (``tie`` 1), and `rouge` one of the reply (0).
    """
    chosen = np.zeros(len(references.values), bool)
    cells = int((np.repeat(replies.lengths, pairs.lengths) * references.lengths).max(initial=0))
    _mark_all(
        *(replies.values, replies.offsets, references.values, references.offsets, pairs.offsets),
        *(stop, tie, np.empty(cells, bool), np.empty(replies.lengths.max() + 1, np.int32), chosen),
    )
    return references.filter(chosen)


@kernel
def _sentence_end(tokens: Ints, start: int, end: int, stop: int) -> int:
    while start < end and tokens[start] != stop:
        start += 1
    return start


@kernel
def _mark_lcs(x: Ints, y: Ints, tie: int, upwards: Array, lengths: Ints, chosen: Array) -> None:
    """The standard dynamic programme and its backtrace. Only one row and each cell's direction are stored."""
    for j in range(len(y) + 1):
        lengths[j] = 0
    for i in range(len(x)):
        diagonal = 0
        for j in range(len(y)):
            above, left = lengths[j + 1], lengths[j]
            upwards[i * len(y) + j] = above + tie > left
            lengths[j + 1] = diagonal + 1 if x[i] == y[j] else max(above, left)
            diagonal = above
    i, j = len(x) - 1, len(y) - 1
    while i >= 0 and j >= 0:
        if x[i] == y[j]:
            chosen[i] = True
            i, j = i - 1, j - 1
        elif upwards[i * len(y) + j]:
            i -= 1
        else:
            j -= 1


@kernel
def _mark_all(
    reply: Ints,
    reply_at: Ints,
    gold: Ints,
    gold_at: Ints,
    pairs_at: Ints,
    stop: int,
    tie: int,
    upwards: Array,
    lengths: Ints,
    chosen: Array,
) -> None:
    for row in range(len(reply_at) - 1):
        for pair in range(pairs_at[row], pairs_at[row + 1]):
            x = gold_at[pair]
            while x < gold_at[pair + 1]:
                x_end, y = _sentence_end(gold, x, gold_at[pair + 1], stop), reply_at[row]
                while y < reply_at[row + 1]:
                    y_end = _sentence_end(reply, y, reply_at[row + 1], stop)
                    _mark_lcs(gold[x:x_end], reply[y:y_end], tie, upwards, lengths, chosen[x:x_end])
                    y = y_end + 1
                x = x_end + 1
