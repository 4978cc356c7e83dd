"""One scored reply or turn as the page's script gets it: its text, scores, flags and what cleaning removed."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mpc_eval.evaluation.row_lookup import Reply, clip
from mpc_eval.evaluation.run_stats import RunStats
from mpc_eval.metrics.base import related_turn
from mpc_eval.reports.html.assets import display_name, present
from mpc_eval.reports.html.conversations import Conversations
from mpc_eval.support.arrays import Ints

LABELS = ("act", "speaker", "addressee")


@dataclass(frozen=True)
class Limits:
    """How much of a conversation the page keeps."""

    turns: int = sys.maxsize
    references: int = sys.maxsize
    characters: int = sys.maxsize


@dataclass(frozen=True)
class ScoredReply:
    """A reply with what the evaluation found."""

    reply: Reply
    reasons: dict[int, str]
    """A judge's reasons, by the place of the metric."""
    facts: dict[str, Any]
    """The fields that no limit shortens."""


def scored_replies(
    conversations: Conversations, scan: RunStats, rows: Ints, replies: Sequence[Reply]
) -> list[ScoredReply]:
    """Replies of one scan. They have scores of their own where the system's score is a mean over several."""
    by_dialogue = conversations.evaluation.by_dialogue
    scores = {
        place: conversations.reply_scores(scan, metric)[rows].tolist()
        for place, metric in enumerate(conversations.metrics)
        if (not metric.flags if by_dialogue else scan.run)
    }
    explained = {
        p: scan.reasons[m.name] for p, m in enumerate(conversations.metrics) if m.name in scan.reasons
    }
    flags, cells = _flags(conversations, scan, rows), conversations.cells_of(scan)[rows].tolist()
    author = {} if by_dialogue else conversations.author(scan)
    found = []
    for index, (row, reply, cell) in enumerate(zip(rows.tolist(), replies, cells, strict=True)):
        reasons = {place: text for place, given in explained.items() if (text := given[row])}
        own = {place: values[index] for place, values in scores.items() if np.isfinite(values[index])}
        facts = present(cell=cell if cell >= 0 else None, scores=own, flags=flags.get(index))
        found.append(ScoredReply(reply, reasons, author | facts))
    return found


def _flags(conversations: Conversations, scan: RunStats, rows: Ints) -> dict[int, list[list[int]]]:
    """For each flagged one of ``rows``: the place of the flag, and the number of any turn that it refers to."""
    found: dict[int, list[list[int]]] = {}
    for place, metric in enumerate(conversations.flags):
        if counts := scan.statistics.get(metric.name):
            related = scan.statistics.get(related_turn(metric.name))
            for index in np.flatnonzero(counts.values[0, rows]).tolist():
                row = rows[index]
                numbers = [int(related.values[0, row]) + 1] if related and related.counted[row] else []
                found.setdefault(index, []).append([place, *numbers])
    return found


def slice_labels(conversations: Conversations, scan: RunStats, rows: Ints) -> list[list[str]]:
    """For each row, its value of each sliced field."""
    found: list[list[str]] = [[] for _ in rows]
    for name, values in conversations.values.items():
        labels = conversations.value_labels[name]
        for own, code in zip(found, scan.slices[name][rows].tolist(), strict=True):
            own.append(labels[values[code]])
    return found


def reply_data(scored: ScoredReply, limits: Limits) -> dict[str, Any]:
    reply = scored.reply
    kinds: dict[str, list[str]] = {}
    for removal in reply.removed:
        kinds.setdefault(removal.kind, []).append(removal.text)
    return scored.facts | present(
        text=clip(reply.text, limits.characters),
        **{label: display_name(getattr(reply, label)) for label in LABELS},
        removed=[[kind, clip(" ".join(texts), limits.characters)] for kind, texts in kinds.items()],
        reasons=[[place, clip(text, limits.characters)] for place, text in scored.reasons.items()],
    )
