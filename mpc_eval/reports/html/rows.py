"""The chosen conversations with their text, as JSON for the page's script, and as many of them as fit."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from markupsafe import Markup

from mpc_eval.data.acts import UNKNOWN_ACT
from mpc_eval.evaluation.row_lookup import Exchange, clip, exchanges
from mpc_eval.reports.html.assets import display_name, present, script_json, turn_data
from mpc_eval.reports.html.conversations import Conversations
from mpc_eval.reports.html.replies import (
    LABELS,
    Limits,
    ScoredReply,
    reply_data,
    scored_replies,
    slice_labels,
)
from mpc_eval.reports.html.sample import FEWEST_CONVERSATIONS
from mpc_eval.reports.html.transcripts import WholeConversation, whole_conversations
from mpc_eval.support.arrays import Ints
from mpc_eval.support.names import plain_label

_CUTS = [Limits(30, 20, characters) for characters in (sys.maxsize, 20_000, 1_500, 100)]


@dataclass(frozen=True)
class _Row:
    """One row of the test set, with the reply of each system."""

    exchange: Exchange
    facts: dict[str, Any]
    replies: list[ScoredReply] = field(default_factory=list)
    cuts = _CUTS

    def data(self, limits: Limits) -> dict[str, Any]:
        """Turns are numbered from 1. A shortened context keeps its end, and the turn that is answered."""
        row = self.exchange
        kept = set(range(len(row.context))[-limits.turns :])
        if row.answers is not None and row.context:
            kept.add(row.answers)
        return self.facts | present(
            turns=[turn_data(index, row.context[index], limits.characters) for index in sorted(kept)],
            to=None if row.answers is None else row.answers + 1,
            **{label: display_name(getattr(row, label)) for label in LABELS},
            persona=row.persona and clip(row.persona, limits.characters),
            references=[clip(text, limits.characters) for text in row.references[: limits.references]],
            moreReferences=len(row.references[limits.references :]) or None,
            replies=[reply_data(each, limits) | present(right=self._right(each)) for each in self.replies],
        )

    def _right(self, scored: ScoredReply) -> list[str]:
        """The labels that the system predicted correctly."""
        gold = {label: plain_label(getattr(self.exchange, label)) for label in LABELS}
        return [
            each for each in LABELS if gold[each] and gold[each] == plain_label(getattr(scored.reply, each))
        ]


def encoded_rows(conversations: Conversations, chosen: Ints, room: int) -> list[Markup]:
    """All conversations in full if they fit into ``room`` bytes. Otherwise the first ones, with long ones shortened."""
    fetched = _fetch(conversations, chosen)
    if len(chosen) == conversations.count:
        whole = _fitting((script_json(each.data(Limits())) for each in fetched), room)
        if len(whole) == len(chosen):
            return whole
    return _fitting((_within(each, room // min(FEWEST_CONVERSATIONS, len(chosen))) for each in fetched), room)


def _size(text: str) -> int:
    return len(text.encode("utf-8", "backslashreplace"))


def _fitting(rows: Iterator[Markup], room: int) -> list[Markup]:
    kept = []
    for row in rows:
        room -= _size(row)
        if room < 0:
            break
        kept.append(row)
    return kept


def _within(fetched: _Row | WholeConversation, room: int) -> Markup:
    for limits in fetched.cuts:
        row = script_json(fetched.data(limits))
        if _size(row) <= room:
            break
    return row


def _fetch(conversations: Conversations, chosen: Ints) -> Sequence[_Row | WholeConversation]:
    fetch = whole_conversations if conversations.evaluation.by_dialogue else _rows
    fetched: Sequence[_Row | WholeConversation] = fetch(conversations, chosen)
    if conversations.scores:
        scores = np.array([own[:, chosen] for own in conversations.scores.values()]).transpose(2, 0, 1)
        listed = np.where(np.isfinite(scores), scores, None).tolist()  # type: ignore[call-overload]
        for each, own in zip(fetched, listed, strict=True):
            each.facts["scores"] = own
    return fetched


def _rows(conversations: Conversations, chosen: Ints) -> list[_Row]:
    scans, first = conversations.scans, conversations.scans[0]
    numbers, slices = (
        (first.file_positions()[chosen] + 1).tolist(),
        slice_labels(conversations, first, chosen),
    )
    ids = [first.ids[row] if first.ids else None for row in chosen.tolist()]
    rows = [
        _Row(exchange, present(row=number, id=display_name(key), slices=own))
        for exchange, number, key, own in zip(exchanges(scans, chosen), numbers, ids, slices, strict=True)
    ]
    for index, scan in enumerate(scans):
        replies = [row.exchange.replies[index] for row in rows]
        for row, scored in zip(rows, scored_replies(conversations, scan, chosen, replies), strict=True):
            row.replies.append(scored)
    if not conversations.evaluation.plan.profile.unknown_is_an_act:
        for row in rows:
            if row.exchange.act == UNKNOWN_ACT:  # no prediction of it counts as right or wrong
                row.exchange.act = None
    return rows
