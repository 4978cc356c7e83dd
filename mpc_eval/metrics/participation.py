"""How evenly the speakers of a whole conversation share its turns."""

from collections.abc import Collection, Iterator
from math import log

import numpy as np

from mpc_eval.data.turn_rows import spoken_turns
from mpc_eval.metrics.base import Metric, Statistics
from mpc_eval.metrics.block import Block
from mpc_eval.metrics.formula import Formula, percentage
from mpc_eval.metrics.profiles import Profile


def evenness(turn_counts: Collection[int]) -> float:
    """The entropy of the speakers' shares of the turns, over the log of their number. A monologue gets 0.

    This is the normalised speaker entropy of MPCEval (arXiv 2603.04969), which counts the context's turns too.
    """
    if len(turn_counts) < 2:
        return 0.0
    total = sum(turn_counts)
    entropy = -sum(count / total * log(count / total) for count in turn_counts)
    return min(1.0, entropy / log(len(turn_counts)))


def _participation(block: Block) -> Statistics | None:
    """A conversation's rows share a weight of 1, so that a long one counts no more than a short one."""
    rows = spoken_turns(block.records.parts[0])
    if rows is None:
        return None
    conversations = [conversation for conversation, _ in rows]
    scores = {each: evenness(each.turn_counts.values()) for each in set(conversations)}
    weights = np.array([1 / len(each.scored) for each in conversations])
    has_speakers = np.array([bool(each.turn_counts) for each in conversations])
    return Statistics.of(has_speakers, weights * [scores[each] for each in conversations], weights)


def metrics(profile: Profile) -> Iterator[Metric]:
    yield Metric(
        "participation",
        "Participation",
        "Entropy of a conversation's turn counts over the log of its number of speakers; the mean over conversations.",
        "turns with speakers",
        _participation,
        Formula(percentage, evidence=None),
        neutral=True,
        pooled=True,
        reads_reply=False,
        gated=False,
        default=True,
        sparse=True,
        rare=True,
    )
