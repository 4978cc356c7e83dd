"""Three trivial baselines, which any real system should outperform."""

from collections.abc import Iterator

import numpy as np

from mpc_eval.data.records import Records
from mpc_eval.result import FLOOR

CONSTANT_REPLY = "I don't know."


def trivial_baselines(records: Records) -> Iterator[tuple[str, Records]]:
    """The name and the replies of each baseline. A reply is empty if its row lacks the field that it needs."""
    yield f"{FLOOR}constant", records.with_predictions([CONSTANT_REPLY] * records.size)
    offsets, references, replies = records.reference_offsets, records.references, [""] * records.size
    # Each row takes the reference of the next in a shuffled ring, so never its own.
    ring = np.random.default_rng(records.size).permutation(np.flatnonzero(np.diff(offsets)))
    for row, other in zip(ring.tolist(), offsets[np.roll(ring, 1)].tolist(), strict=True):
        replies[row] = references[other] if len(ring) > 1 else ""
    # Staying silent exactly where there is no reference would leak the gold labels.
    if records.timing and references:
        for row in np.flatnonzero(records.timing.should_not_reply).tolist():
            replies[row] = references[row % len(references)]
    yield f"{FLOOR}random gold", records.with_predictions(replies)
    last_turns = [(context[-1].text or "") if context else "" for context in records.contexts]
    yield f"{FLOOR}last turn", records.with_predictions(last_turns)
