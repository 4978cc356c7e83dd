"""Shared n-grams and the longest common subsequence, with one bit for each position of the reply."""

from typing import NamedTuple

import numpy as np

from mpc_eval.arrays import Ints
from mpc_eval.jit import kernel
from mpc_eval.text.ragged import Ragged

ORDERS = 5
# A reply is matched in stripes. The last n-gram of one reaches ORDERS - 1 bits further, and all fit an int64.
_STRIPE = 58
_STRIPE_BITS = (1 << _STRIPE) - 1


class Overlap(NamedTuple):
    clipped: Ints
    """[order, row]: the reply's n-grams, each counted at most as often as any one of its targets has it."""
    shared: Ints
    """[order, pair]: the same for one target alone."""
    lcs: Ints
    """[pair]"""


def overlap(replies: Ragged, targets: Ragged, pairs: Ragged) -> Overlap:
    """Match reply i against the targets that ``pairs`` lists for it."""
    n_tokens = int(max(replies.values.max(initial=0), targets.values.max(initial=0))) + 1
    result = Overlap(
        np.zeros((ORDERS, len(replies)), np.int32),
        np.zeros((ORDERS, len(pairs.values)), np.int32),
        np.zeros(len(pairs.values), np.int32),
    )
    _overlap(
        *(replies.values, replies.offsets, targets.values, targets.offsets, pairs.values, pairs.offsets),
        np.zeros(n_tokens, np.int64),
        np.zeros((3, targets.lengths.max(initial=0) + 1), np.int64),
        np.zeros((replies.lengths.max(initial=0) // _STRIPE + 1, ORDERS), np.int64),
        *result,
    )
    return result


@kernel
def _count_bits(bits: int) -> int:
    count = 0
    while bits:
        bits &= bits - 1
        count += 1
    return count


@kernel
def _overlap(
    reply: Ints,
    reply_at: Ints,
    target: Ints,
    target_at: Ints,
    pairs: Ints,
    pairs_at: Ints,
    places: Ints,
    scratch: Ints,
    claimed: Ints,
    clipped: Ints,
    shared: Ints,
    lcs: Ints,
) -> None:
    """Each n-gram of a target claims the first free equal n-gram of the reply.

    Every target claims from the front, so the union of their claims is BLEU's clipping by the largest count.
    The LCS is the bit-vector recurrence of Crochemore et al. (2001), with a carry between stripes.
    """
    masks, carries, spent = scratch[0], scratch[1], scratch[2]
    for row in range(len(reply_at) - 1):
        end = reply_at[row + 1]
        stripes = (end - reply_at[row] + _STRIPE - 1) // _STRIPE
        for pair in range(pairs_at[row], pairs_at[row + 1]):
            first = target_at[pairs[pair]]
            length = target_at[pairs[pair] + 1] - first
            for stripe in range(stripes):
                start = reply_at[row] + stripe * _STRIPE
                stop = min(end, start + _STRIPE + ORDERS - 1)
                for position in range(start, stop):
                    places[np.uint32(reply[position])] |= 1 << (position - start)
                unmatched, later = _STRIPE_BITS, -1 if stripe else 0
                for j in range(length):
                    masks[j] = places[np.uint32(target[np.uint64(first + j)])]
                    hits = unmatched & masks[j]
                    total = unmatched + hits + (carries[j] & later)
                    carries[j], spent[j] = total >> _STRIPE, spent[j] & later
                    unmatched = (total | (unmatched - hits)) & _STRIPE_BITS
                for position in range(start, stop):
                    places[np.uint32(reply[position])] = 0
                lcs[pair] += _count_bits(unmatched ^ _STRIPE_BITS)
                for order in range(ORDERS):
                    taken = longer = 0
                    masks[length] = 0
                    for j in range(length - order):
                        # masks[j] marks where the target's n-gram at j starts in the reply.
                        free = masks[j] & _STRIPE_BITS & ~taken & ((spent[j] >> order & 1) - 1)
                        taken |= free & -free
                        spent[j] |= np.int64(free != 0) << order
                        masks[j] &= masks[j + 1] >> 1
                        longer |= masks[j]
                    shared[order, pair] += _count_bits(taken)
                    clipped[order, row] += _count_bits(taken & ~claimed[stripe, order])
                    claimed[stripe, order] |= taken
                    if not longer:
                        break
        for stripe in range(stripes):
            for order in range(ORDERS):
                claimed[stripe, order] = 0
