"""The random parts of a study: which rows are rated, in which order, on which side, and by whom."""

import numpy as np

from mpc_eval.evaluation.ratings.inclusion import dialogue_first_chances
from mpc_eval.support.arrays import Floats, Ints

_SHARED_FRACTION = 0.2
_LEAST_SHARED = 30

Arrangement = list[tuple[int, tuple[int, ...]]]
"""For each item, the number of the sampled row and the systems that it shows."""


def draw(size: int, dialogues: Ints | None, n: int, generator: np.random.Generator) -> tuple[Ints, Floats]:
    """Up to ``n`` of ``size`` rows in random order, and the probability with which each was drawn.

    No dialogue gives a second row before all have given one, because the tests treat items as independent.
    Without ``dialogues``, the sample is uniform.
    """
    rows, n = generator.permutation(size), min(n, size)
    if dialogues is None:
        return rows[:n], np.full(n, n / size)
    rows = rows[np.argsort(dialogues[rows], kind="stable")]
    rounds = np.arange(size) - np.searchsorted(dialogues[rows], dialogues[rows])
    rows = generator.permutation(rows[np.lexsort((generator.random(size), rounds))[:n]])
    return rows, dialogue_first_chances(np.unique(dialogues, return_inverse=True)[1], n)[rows]


def side_by_side(rows: int, systems: int, generator: np.random.Generator) -> Arrangement:
    """Each system is A in half of its items, so that a rater's bias towards one side cancels out."""
    items: Arrangement = []
    for system in range(1, systems):
        flipped = (generator.permutation(rows) + generator.integers(2)) % 2
        items += [(row, (system, 0) if flip else (0, system)) for row, flip in enumerate(flipped)]
    return [items[index] for index in generator.permutation(len(items))]


def rated_alone(rows: int, systems: int, generator: np.random.Generator) -> Arrangement:
    """Replies to one context follow each other in random order, so that raters read the context once."""
    return [(row, (system,)) for row in range(rows) for system in generator.permutation(systems).tolist()]


def divide(arrangement: Arrangement, raters: int, overlap: int | None) -> dict[int, int]:
    """The rater, from 1, of each sampled row that only one rater gets. All raters get the other rows.

    One rater gets all items about a row, so that a strict rater lowers every system's mean equally. Rows are
    dealt in the order of their sides, so that each rater sees a system about equally often as A and as B.
    """
    sides: dict[int, list[tuple[int, ...]]] = {}
    for row, systems in arrangement:
        sides.setdefault(row, []).append(systems)
    rows = sorted(sides, key=lambda row: (sorted(sides[row], key=max), row))
    if overlap is None:
        overlap = min(max(round(_SHARED_FRACTION * len(rows)), _LEAST_SHARED), (len(rows) + 1) // 2)
    if raters == 1 or overlap >= len(rows):
        return {}
    shared = {rows[(2 * step + 1) * len(rows) // (2 * overlap)] for step in range(overlap)}
    return {row: place % raters + 1 for place, row in enumerate(row for row in rows if row not in shared)}
