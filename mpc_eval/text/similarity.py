"""The three embedding similarities of pairs of texts, in memory that does not grow with their number."""

import numpy as np

from mpc_eval.arrays import Floats, Ints
from mpc_eval.jit import kernel
from mpc_eval.text.ragged import Ragged

_TILE = 256


def similarities(matrix: Floats, replies: Ragged, targets: Ragged, pairs_at: Ints) -> Floats:
    """[average, extrema, greedy] for each target; reply i goes with targets ``pairs_at[i]:pairs_at[i + 1]``.

    Values of ``replies`` and ``targets`` are rows of ``matrix``.
    """
    longest = min(len(matrix), int(max(replies.lengths.max(initial=0), targets.lengths.max(initial=0))))
    out = np.zeros((3, len(targets)))
    _similarities(
        *(matrix, replies.values, replies.offsets, targets.values, targets.offsets, pairs_at),
        np.zeros(len(matrix), np.int32),
        np.empty((2, longest, matrix.shape[1]), np.float32),
        np.empty((2, 2, longest), np.float32),
        np.empty((2, 3, matrix.shape[1]), np.float32),
        np.empty(_TILE * longest, np.float32),
        out,
    )
    return np.clip(out, -1, 1)


@kernel
def _cosine(a: Floats, b: Floats) -> float:
    ab = aa = bb = 0.0
    for d in range(len(a)):
        x, y = np.float64(a[d]), np.float64(b[d])
        ab, aa, bb = ab + x * y, aa + x * x, bb + y * y
    return ab / np.sqrt(aa * bb) if aa * bb > 0 else 0.0


@kernel
def _gather(matrix: Floats, words: Ints, counts: Ints, units: Floats, notes: Floats, pooled: Floats) -> int:
    """Fill in a text's distinct words as unit vectors with their counts, and its sum and extrema."""
    total, high, low = pooled[0], pooled[1], pooled[2]
    for d in range(len(total)):
        total[d] = high[d] = low[d] = 0
    for word in words:
        counts[word] += 1
    size = 0
    for word in words:
        if counts[word]:
            vector, unit, count, square = matrix[word], units[size], np.float32(counts[word]), np.float32(0)
            for d in range(len(vector)):
                x = vector[d]
                square += x * x
                total[d] += count * x
                high[d] = x if x > high[d] else high[d]
                low[d] = x if x < low[d] else low[d]
            scale = np.float32(1 / np.sqrt(square) if square > 0 else 0)
            for d in range(len(vector)):
                unit[d] = vector[d] * scale
            notes[0, size], counts[word] = count, 0
            size += 1
    for d in range(len(total)):
        high[d] = high[d] if high[d] >= -low[d] else low[d]
    return size


@kernel
def _similarities(
    matrix: Floats,
    reply: Ints,
    reply_at: Ints,
    target: Ints,
    target_at: Ints,
    pairs_at: Ints,
    counts: Ints,
    units: Floats,
    notes: Floats,
    pooled: Floats,
    scratch: Floats,
    out: Floats,
) -> None:
    """The first axis of units, notes and pooled is the side. notes holds each word's count and best cosine."""
    for row in range(len(reply_at) - 1):
        words = reply[reply_at[row] : reply_at[row + 1]]
        m = _gather(matrix, words, counts, units[0], notes[0], pooled[0])
        for pair in range(pairs_at[row], pairs_at[row + 1]):
            others = target[target_at[pair] : target_at[pair + 1]]
            n = _gather(matrix, others, counts, units[1], notes[1], pooled[1])
            if m == 0 or n == 0:
                continue
            best, forward, backward = notes[1, 1], 0.0, 0.0
            for j in range(n):
                best[j] = -1
            for start in range(0, m, _TILE):
                size = min(_TILE, m - start)
                cosines = scratch[: size * n].reshape(size, n)
                np.dot(units[0][start : start + size], units[1][:n].T, cosines)
                for i in range(size):
                    top = np.float32(-1)
                    for j in range(n):
                        top = cosines[i, j] if cosines[i, j] > top else top
                        best[j] = cosines[i, j] if cosines[i, j] > best[j] else best[j]
                    forward += notes[0, 0, start + i] * top
            for j in range(n):
                backward += notes[1, 0, j] * best[j]
            out[0, pair] = _cosine(pooled[0, 0], pooled[1, 0])
            out[1, pair] = _cosine(pooled[0, 1], pooled[1, 1])
            out[2, pair] = (forward / len(words) + backward / len(others)) / 2
