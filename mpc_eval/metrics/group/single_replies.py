"""Impersonation in single replies, whose other participants are the speakers of the context."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mpc_eval.data import values
from mpc_eval.data.conversation import Turn
from mpc_eval.data.records import Records
from mpc_eval.metrics.base import Statistics
from mpc_eval.metrics.block import Block
from mpc_eval.metrics.group.impersonation import could_have_label, writes_for_another
from mpc_eval.metrics.group.members import Members
from mpc_eval.support.errors import InputError

_SAMPLED_ROWS = 16
_LABELLED_LINE = re.compile(r"([^\s:：][^:：]{0,39})(?:: |：)")


def impersonation_in_replies(block: Block) -> Statistics:
    """Every reply is a case, provided that the contexts name speakers.

    Reading all contexts is slow, so only those of a sample and of the replies that may have a label are read.
    """
    records, flagged, named = block.records, np.zeros(block.size, np.int8), False
    if records.part_with("context"):
        suspects = [row for row, text in enumerate(records.predictions) if could_have_label(text)]
        sample = range(0, block.size, -(-block.size // _SAMPLED_ROWS))
        try:
            if suspects:
                replies = [records.predictions[row] for row in suspects]
                flagged[suspects] = list(_flags(records.take(suspects), replies))
            named = bool(flagged.any()) or any(map(_speakers, records.take(sample).contexts))
        except InputError:  # this metric is computed by default, so a context of an unknown form is no error
            pass
    return replace(Statistics.of(block.everywhere, flagged, np.ones_like(flagged)), answered=named)


def _flags(records: Records, replies: Sequence[str]) -> Iterator[bool]:
    columns = (
        records.names("predicted_speaker"),
        records.names("speaker"),
        records.read("personas", values.personas),
    )
    for reply, context, predicted, speaker, personas in zip(replies, records.contexts, *columns, strict=True):
        others = _speakers(context)
        members = Members([speaker, *others, *(personas or ())])
        yield bool(others) and writes_for_another(reply, predicted or speaker, members)


def _speakers(context: Sequence[Turn] | None) -> list[str]:
    """The turns' speakers, or else the labels of a transcript in which every line starts with one."""
    if names := [turn.speaker for turn in context or () if turn.speaker]:
        return names
    lines = (line for turn in context or () for line in turn.text.splitlines() if line.strip())
    labels = list(map(_LABELLED_LINE.match, lines))
    return [label[1] for label in labels if label] if all(labels) else []
