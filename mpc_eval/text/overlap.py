"""Shared n-grams and the longest common subsequence, with one bit for each position of the reply."""

from typing import NamedTuple

import numpy as np

from mpc_eval.support.arrays import Ints, offsets_of
from mpc_eval.support.kernels import in_threads, kernel
from mpc_eval.text.ragged import Ragged

ORDERS = 5
# A reply is matched in stripes. The last n-gram of one reaches up to 5 bits further, and all fit an int64.
_STRIPE = 58
_STRIPE_BITS = (1 << _STRIPE) - 1
_STEPS_PER_THREAD = 50_000


class Overlap(NamedTuple):
    """What replies share with their targets: references, turns or personas. A pair is a reply and one target."""

    clipped: Ints
    """[order, row]: the reply's n-grams, each counted at most as often as any one of its targets has it."""
    shared: Ints
    """[order, pair]: the same for one target alone."""
    lcs: Ints
    """[pair]"""


def overlap(replies: Ragged, targets: Ragged, pairs: Ragged, orders: int = ORDERS) -> Overlap:
    """Match reply i against the targets that ``pairs`` lists for it, in up to 6 orders of n-gram."""
    n_tokens = int(max(replies.values.max(initial=0), targets.values.max(initial=0))) + 1
    result = Overlap(
        np.zeros((orders, len(replies)), np.int32),
        np.zeros((orders, len(pairs.values)), np.int32),
        np.zeros(len(pairs.values), np.int32),
    )
    stripes = replies.lengths // _STRIPE + 1

    def work(start: int, stop: int) -> None:
        _overlap(
            *(start, stop, replies.values, replies.offsets),
            *(targets.values, targets.offsets, pairs.values, pairs.offsets),
            np.zeros(n_tokens, np.int64),
            np.zeros((4, targets.lengths.max(initial=0) + 1), np.int64),
            np.zeros((stripes.max(initial=0), orders), np.int64),
            *result,
        )

    steps = stripes * np.diff(offsets_of(targets.lengths[pairs.values])[pairs.offsets])
    in_threads(work, steps, _STEPS_PER_THREAD)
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
    first_row: int,
    last_row: int,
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
    ``alive`` lists the target's n-grams that the stripe has at all, which soon are few.
    """
    masks, carries, spent, alive = scratch[0], scratch[1], scratch[2], scratch[3]
    orders = len(shared)
    for row in range(first_row, last_row):
        end = reply_at[row + 1]
        stripes = (end - reply_at[row] + _STRIPE - 1) // _STRIPE
        for pair in range(pairs_at[row], pairs_at[row + 1]):
            first = target_at[pairs[pair]]
            length = target_at[pairs[pair] + 1] - first
            for stripe in range(stripes):
                start = reply_at[row] + stripe * _STRIPE
                stop = min(end, start + _STRIPE + orders - 1)
                for position in range(start, stop):
                    places[np.uint32(reply[position])] |= 1 << (position - start)
                unmatched, later, count = _STRIPE_BITS, -1 if stripe else 0, 0
                for j in range(length):
                    masks[j] = places[np.uint32(target[np.uint64(first + j)])]
                    hits = unmatched & masks[j]
                    total = unmatched + hits + (carries[j] & later)
                    carries[j], spent[j] = total >> _STRIPE, spent[j] & later
                    unmatched = (total | (unmatched - hits)) & _STRIPE_BITS
                    alive[np.uint64(count)] = j
                    count += masks[j] != 0
                masks[length] = 0
                for position in range(start, stop):
                    places[np.uint32(reply[position])] = 0
                lcs[pair] += _count_bits(unmatched ^ _STRIPE_BITS)
                for order in range(orders):
                    taken = longer = 0
                    for index in range(count):
                        # masks[at] marks where the reply has the n-gram that starts there in the target.
                        at = np.uint64(alive[index])
                        free = masks[at] & _STRIPE_BITS & ~taken & ((spent[at] >> order & 1) - 1)
                        taken |= free & -free
                        spent[at] |= np.int64(free != 0) << order
                        masks[at] &= masks[at + np.uint64(1)] >> 1
                        alive[np.uint64(longer)] = at
                        longer += masks[at] != 0
                    shared[order, pair] += _count_bits(taken)
                    clipped[order, row] += _count_bits(taken & ~claimed[stripe, order])
                    claimed[stripe, order] |= taken
                    if not (count := longer):
                        break
        for stripe in range(stripes):
            for order in range(orders):
                claimed[stripe, order] = 0
