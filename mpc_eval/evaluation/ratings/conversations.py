"""Whole conversations as rated items. A conversation's rating and scores belong to its first row."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
from msgspec import structs

from mpc_eval.data.conversation import Turn
from mpc_eval.data.row import Row, rows_of
from mpc_eval.evaluation.ratings.key import digest
from mpc_eval.evaluation.row_lookup import reread
from mpc_eval.evaluation.run_stats import RunStats
from mpc_eval.metrics.base import Metric
from mpc_eval.support.arrays import Floats, Ints, divide


@dataclass(frozen=True)
class Transcript:
    """A whole conversation as raters see it, with cleaned turns."""

    turns: list[Turn]
    personas: dict[str, str]
    place: str
    """Where it is in its file, for messages."""

    @property
    def digest(self) -> str:
        return digest(json.dumps([[turn.speaker, turn.text.strip()] for turn in self.turns]))


def has_conversations(scan: RunStats) -> bool:
    return bool(scan.source and scan.source.whole_conversations)


def _split_id(row_id: object) -> tuple[str, int]:
    """The id of a turn is its conversation's id, a slash and its position."""
    conversation, _, position = str(row_id).rpartition("/")
    return conversation, int(position)


def conversation_starts(scan: RunStats) -> Ints:
    """The first row of each conversation. In a scan of single replies, these are all rows."""
    if not has_conversations(scan):
        return np.arange(scan.rows)
    neighbours = pairwise(map(_split_id, scan.ids or ()))
    return np.flatnonzero([True, *(one[0] != other[0] or one[1] >= other[1] for one, other in neighbours)])


def item_scores(scan: RunStats, metric: Metric, of_conversations: bool) -> Floats:
    """Each row's score, or each conversation's mean score in its first row and NaN in the other rows."""
    scores = scan.row_scores(metric)
    if not of_conversations:
        return scores
    starts, means = conversation_starts(scan), np.full(scan.rows, np.nan)
    counted = ~np.isnan(scores)
    totals, counts = (
        np.add.reduceat(column, starts) for column in (np.where(counted, scores, 0), 1 * counted)
    )
    means[starts] = divide(totals, counts, np.nan)
    return means


def transcripts(scans: Sequence[RunStats], first_rows: Sequence[Ints]) -> list[list[Transcript]]:
    """For each scan, the conversations that start at these rows."""
    rows, owners = [], []
    for scan, chosen in zip(scans, first_rows, strict=True):
        bounds = np.r_[conversation_starts(scan), scan.rows]
        sizes = bounds[np.searchsorted(bounds, chosen, side="right")] - chosen
        owners.append(np.repeat(np.arange(len(chosen)), sizes))
        rows.append(np.repeat(chosen - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum()))
    found: list[dict[int, Transcript]] = [{} for _ in scans]
    for system, places, records in reread(scans, rows):  # a block never splits a conversation
        numbered = zip(owners[system][places].tolist(), rows_of(records), strict=True)
        for number, group in groupby(numbered, lambda pair: pair[0]):
            found[system][number] = _transcript([row for _, row in group])
    return [[own[number] for number in range(len(own))] for own in found]


def _transcript(rows: list[Row]) -> Transcript:
    assert rows[0].conversation is not None
    turns = list(rows[0].conversation.turns)
    for row in rows:
        position = _split_id(row.id)[1]
        turns[position] = structs.replace(turns[position], text=row.prediction)
    personas = rows[0].personas | {row.speaker: row.persona for row in rows if row.speaker and row.persona}
    return Transcript(turns, personas, rows[0].place)
