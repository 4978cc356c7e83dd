"""Whether a system speaks when it should, over the rows that have ``should_reply``.

In those rows an empty reply is a silence. A silence is judged here and by no metric of the reply's text.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from mpc_eval.metrics.base import Basis, Metric, Statistics
from mpc_eval.metrics.block import Block
from mpc_eval.metrics.formula import Formula
from mpc_eval.metrics.profiles import Profile
from mpc_eval.support.arrays import Array, Floats, divide


def _gold(block: Block) -> Array | None:
    timing = block.records.timing
    return None if timing is None else timing.should_reply + 2 * timing.should_not_reply


def _outcomes(block: Block) -> Statistics | None:
    """Columns: correct decisions; correct replies; rows in which a reply is expected."""
    if (timing := block.records.timing) is None:
        return None
    replied = timing.should_reply & ~timing.silent
    correct = replied | (timing.should_not_reply & timing.silent)
    columns = (column.view(np.int8) for column in (correct, replied, timing.should_reply))
    return Statistics.of(timing.should_reply | timing.should_not_reply, *columns)


def _balanced_accuracy(totals: Floats) -> Floats:
    rows, correct, replied, expected = totals
    return 50 * (divide(replied, expected, np.nan) + divide(correct - replied, rows - expected, np.nan))


def _accuracy(totals: Floats) -> Floats:
    return 100 * divide(totals[1], totals[0], np.nan)


def _interruptions(block: Block) -> Statistics | None:
    timing = block.records.timing
    return None if timing is None else Statistics.of(timing.should_not_reply, ~timing.silent * np.int8(100))


def _misses(block: Block) -> Statistics | None:
    timing = block.records.timing
    return None if timing is None else Statistics.of(timing.should_reply, timing.silent * np.int8(100))


def metrics(profile: Profile) -> Iterator[Metric]:
    metric = partial(
        Metric,
        basis=Basis("values of should_reply", _gold),
        default=True,
        rare=True,
        sparse=True,
        reads_reply=False,
        groups=("timing",),
    )
    yield metric(
        "timing_accuracy",
        "Timing acc.",
        "Balanced accuracy of the decision to speak or stay silent. Always speaking scores 50.",
        "should_reply",
        _outcomes,
        Formula(
            _balanced_accuracy,
            row_score=_accuracy,
            explain=lambda _: "should_reply has the same value in every row",
        ),
    )
    yield metric(
        "interruption_rate",
        "Interruptions",
        "Share of the rows with should_reply false in which the system spoke.",
        "should_reply set to false",
        _interruptions,
        direction=-1,
    )
    yield metric(
        "missed_rate",
        "Missed",
        "Share of the rows with should_reply true in which the system stayed silent.",
        "should_reply set to true",
        _misses,
        direction=-1,
    )
