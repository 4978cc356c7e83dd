"""The three embedding similarities of pairs of texts, in memory that does not grow with their number."""

import numpy as np

from mpc_eval.support.arrays import Floats, Ints
from mpc_eval.support.kernels import in_threads, kernel
from mpc_eval.text.ragged import Ragged

_WORD_PAIRS_PER_THREAD = 100_000


def similarities(matrix: Floats, replies: Ragged, targets: Ragged, pairs_at: Ints) -> Floats:
    """[average, extrema, greedy] for each target; reply i goes with targets ``pairs_at[i]:pairs_at[i + 1]``.

    Values of ``replies`` and ``targets`` are rows of ``matrix``.
    """
    out = np.zeros((3, len(targets)))
    longest = int(max(replies.lengths.max(initial=0), targets.lengths.max(initial=0))) + 4

    def work(start: int, stop: int) -> None:
        _similarities(
            *(matrix, replies.values, replies.offsets[start : stop + 1], targets.values, targets.offsets),
            pairs_at[start : stop + 1],
            np.zeros(len(matrix), np.int32),
            np.zeros((2, longest), np.int32),
            np.zeros((2, 3, longest), np.float32),
            np.empty((2, 3, matrix.shape[1]), np.float32),
            out,
        )

    in_threads(work, (replies.lengths + 8) * (np.diff(targets.offsets[pairs_at]) + 8), _WORD_PAIRS_PER_THREAD)
    return np.clip(out, -1, 1)


@kernel
def _cosine(a: Floats, b: Floats) -> float:
    ab = aa = bb = 0.0
    for d in range(len(a)):
        x, y = np.float64(a[d]), np.float64(b[d])
        ab, aa, bb = ab + x * y, aa + x * x, bb + y * y
    return ab / np.sqrt(aa * bb) if aa * bb > 0 else 0.0


@kernel
def _gather(matrix: Floats, text: Ints, counts: Ints, words: Ints, notes: Floats, pooled: Floats) -> int:
    """List a text's distinct words with their counts and inverse norms, and pool its sum and extrema."""
    total, high, low = pooled[0], pooled[1], pooled[2]
    for d in range(len(total)):
        total[d] = high[d] = low[d] = 0
    for word in text:
        counts[word] += 1
    size = 0
    for word in text:
        if counts[word]:
            vector, count, square = matrix[word], np.float32(counts[word]), np.float32(0)
            for d in range(len(vector)):
                x = vector[d]
                square += x * x
                total[d] += count * x
                high[d] = x if x > high[d] else high[d]
                low[d] = x if x < low[d] else low[d]
            words[size], notes[0, size], counts[word] = word, count, 0
            notes[1, size] = 1 / np.sqrt(square) if square > 0 else 0
            size += 1
    for d in range(len(total)):
        high[d] = high[d] if high[d] >= -low[d] else low[d]
    # Words are matched four at a time; the last group is padded with zero-weight copies of the last word.
    while size % 4:
        words[size], notes[0, size], notes[1, size] = words[size - 1], 0, notes[1, size - 1]
        size += 1
    return size


@kernel
def _best_cosines(matrix: Floats, words: Ints, notes: Floats, m: int, n: int) -> None:
    """Four words against two in each pass over the dimensions, which keeps the multipliers busy."""
    for index in range(max(m, n)):
        notes[0, 2, index] = notes[1, 2, index] = -1
    for i in range(0, m, 4):
        a0, a1, a2, a3 = (
            matrix[words[0, i]],
            matrix[words[0, i + 1]],
            matrix[words[0, i + 2]],
            matrix[words[0, i + 3]],
        )
        for j in range(0, n, 2):
            b0, b1 = matrix[words[1, j]], matrix[words[1, j + 1]]
            p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = np.float32(0)
            for d in range(len(b0)):
                p0, p1, p2, p3 = (
                    p0 + a0[d] * b0[d],
                    p1 + a1[d] * b0[d],
                    p2 + a2[d] * b0[d],
                    p3 + a3[d] * b0[d],
                )
                q0, q1, q2, q3 = (
                    q0 + a0[d] * b1[d],
                    q1 + a1[d] * b1[d],
                    q2 + a2[d] * b1[d],
                    q3 + a3[d] * b1[d],
                )
            products = (p0, p1, p2, p3, q0, q1, q2, q3)
            for k in range(8):
                x, y = np.uint64(i + k % 4), np.uint64(j + k // 4)
                cosine = products[k] * notes[0, 1, x] * notes[1, 1, y]
                notes[0, 2, x] = cosine if cosine > notes[0, 2, x] else notes[0, 2, x]
                notes[1, 2, y] = cosine if cosine > notes[1, 2, y] else notes[1, 2, y]


@kernel
def _similarities(
    matrix: Floats,
    reply: Ints,
    reply_at: Ints,
    target: Ints,
    target_at: Ints,
    pairs_at: Ints,
    counts: Ints,
    words: Ints,
    notes: Floats,
    pooled: Floats,
    out: Floats,
) -> None:
    """The first axis of words, notes and pooled is the side. Notes are count, inverse norm and best cosine."""
    for row in range(len(reply_at) - 1):
        text = reply[reply_at[row] : reply_at[row + 1]]
        m = _gather(matrix, text, counts, words[0], notes[0], pooled[0])
        for pair in range(pairs_at[row], pairs_at[row + 1]):
            other = target[target_at[pair] : target_at[pair + 1]]
            n = _gather(matrix, other, counts, words[1], notes[1], pooled[1])
            if m and n:
                _best_cosines(matrix, words, notes, m, n)
                out[0, pair] = _cosine(pooled[0, 0], pooled[1, 0])
                out[1, pair] = _cosine(pooled[0, 1], pooled[1, 1])
                for i in range(m):
                    out[2, pair] += notes[0, 0, i] * notes[0, 2, i] / (2 * len(text))
                for j in range(n):
                    out[2, pair] += notes[1, 0, j] * notes[1, 2, j] / (2 * len(other))
