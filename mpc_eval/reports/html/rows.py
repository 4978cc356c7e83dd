"""The chosen conversations with their text, as the page's script gets them, and as many as fit."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from markupsafe import Markup

from mpc_eval.data.acts import UNKNOWN_ACT
from mpc_eval.evaluation.row_lookup import Exchange, Reply, clip, exchanges, utterances
from mpc_eval.evaluation.run_stats import Scan
from mpc_eval.reports.html.assets import display_name, present, script_json, turn_data
from mpc_eval.reports.html.conversations import Conversations
from mpc_eval.support.arrays import Floats, Ints
from mpc_eval.support.names import plain_label

_FEWEST_ROWS = 20
"""Texts are cut only where one conversation would take more than its share among so many."""
_LABELS = ("act", "speaker", "addressee")


@dataclass(frozen=True)
class _Limits:
    turns: int = sys.maxsize
    references: int = sys.maxsize
    characters: int = sys.maxsize


_SAMPLED = _Limits(turns=30, references=20)
_CUTS = [replace(_SAMPLED, characters=length) for length in (sys.maxsize, 20_000, 1_500, 100)]


@dataclass(frozen=True)
class _Said:
    reply: Reply
    reasons: dict[int, str]
    """By the place of a metric."""
    facts: dict[str, Any]


@dataclass(frozen=True)
class _Fetched:
    exchange: Exchange
    facts: dict[str, Any]
    replies: list[_Said] = field(default_factory=list)


def encoded_rows(conversations: Conversations, chosen: Ints, room: int) -> list[Markup]:
    """All conversations whole if they fit into ``room`` bytes; otherwise the first ones, with shorter contexts."""
    fetched = _fetch(conversations, chosen)
    if len(chosen) == conversations.count:
        whole = _fitting((script_json(_row(each, _Limits())) for each in fetched), room)
        if len(whole) == len(chosen):
            return whole
    return _fitting((_within(each, room // _FEWEST_ROWS) for each in fetched), room)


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


def _within(fetched: _Fetched, room: int) -> Markup:
    for limits in _CUTS:
        row = script_json(_row(fetched, limits))
        if _size(row) <= room:
            break
    return row


def _fetch(conversations: Conversations, chosen: Ints) -> list[_Fetched]:
    scans, first = conversations.scans, conversations.scans[0]
    if conversations.evaluation.by_dialogue:
        fetched = _dialogues(conversations, chosen)
    else:
        numbers, slices = (first.file_positions()[chosen] + 1).tolist(), _slices(conversations, first, chosen)
        ids = [first.ids[row] if first.ids else None for row in chosen.tolist()]
        fetched = [
            _Fetched(exchange, present(row=number, id=display_name(key), slices=own))
            for exchange, number, key, own in zip(exchanges(scans, chosen), numbers, ids, slices, strict=True)
        ]
        for index, scan in enumerate(scans):
            replies = [each.exchange.replies[index] for each in fetched]
            for each, said in zip(fetched, _said(conversations, scan, chosen, replies), strict=True):
                each.replies.append(said)
    if not conversations.evaluation.plan.profile.unknown_is_an_act:
        for each in fetched:
            if each.exchange.act == UNKNOWN_ACT:  # no prediction of it counts as right or wrong
                each.exchange.act = None
    if conversations.scores:
        scores = np.array([own[:, chosen] for own in conversations.scores.values()]).transpose(2, 0, 1)
        for each, own in zip(fetched, _listed(scores), strict=True):
            each.facts["scores"] = own
    return fetched


def _dialogues(conversations: Conversations, chosen: Ints) -> list[_Fetched]:
    """Each has the context that the first system started from, and then every system's own turns."""
    scans, places = conversations.scans, np.full(conversations.count, -1)
    places[chosen] = np.arange(len(chosen))
    openings = np.unique(conversations.of_rows[0], return_index=True)[1][chosen]
    fetched = [
        _Fetched(Exchange([], exchange.context), {"row": number + 1})
        for exchange, number in zip(exchanges(scans[:1], openings), chosen.tolist(), strict=True)
    ]
    wanted = [np.flatnonzero(places[own] >= 0) for own in conversations.of_rows]
    for scan, own, rows, turns in zip(
        scans, conversations.of_rows, wanted, utterances(scans, wanted), strict=True
    ):
        replies = _said(conversations, scan, rows, [turn.reply for turn in turns])
        for place, turn, said, slices in zip(
            places[own[rows]].tolist(), turns, replies, _slices(conversations, scan, rows), strict=True
        ):
            said.facts.update(present(by=display_name(turn.speaker), slices=slices))
            fetched[place].facts.update(present(id=display_name(turn.dialogue_id)))
            fetched[place].replies.append(said)
    return fetched


def _slices(conversations: Conversations, scan: Scan, rows: Ints) -> list[list[str]]:
    found: list[list[str]] = [[] for _ in rows]
    for name, labels in conversations.value_labels.items():
        values = list(labels.values())
        for own, code in zip(found, scan.slices[name][rows].tolist(), strict=True):
            own.append(values[code])
    return found


def _said(conversations: Conversations, scan: Scan, rows: Ints, replies: Sequence[Reply]) -> list[_Said]:
    """One scan's replies. They carry scores of their own where the system's score is a mean of several."""
    metrics, system = conversations.metrics, conversations.systems.index(scan.name)
    scores: list[Any] = [None] * len(rows)
    if metrics and (scan.run or conversations.evaluation.by_dialogue):
        scores = _listed(np.array([conversations.rounded(m, scan.row_scores(m, rows)) for m in metrics]).T)
    explained = {place: scan.reasons[m.name] for place, m in enumerate(metrics) if m.name in scan.reasons}
    run, cells = display_name(scan.run), conversations.cells_of(scan)[rows].tolist()
    found = []
    for row, reply, cell, own in zip(rows.tolist(), replies, cells, scores, strict=True):
        reasons = {place: text for place, given in explained.items() if (text := given[row])}
        facts = present(system=system, run=run, cell=cell if cell >= 0 else None, scores=own)
        found.append(_Said(reply, reasons, facts))
    return found


def _listed(scores: Floats) -> list[Any]:
    """With None for what JSON cannot hold."""
    return list(np.where(np.isfinite(scores), scores, None).tolist())  # type: ignore[call-overload]


def _reply(said: _Said, gold: Exchange, limits: _Limits) -> dict[str, Any]:
    reply = said.reply
    found: dict[str, Any] = said.facts | {"text": clip(reply.text, limits.characters)}
    for label in _LABELS:
        guess, truth = getattr(reply, label), getattr(gold, label)
        if guess is not None:
            found[label] = display_name(guess)
        if plain_label(truth) and plain_label(guess) == plain_label(truth):
            found.setdefault("right", []).append(label)
    if reply.removed:
        kinds: dict[str, list[str]] = {}
        for removal in reply.removed:
            kinds.setdefault(removal.kind, []).append(removal.text)
        found["removed"] = [[kind, clip(" ".join(texts), limits.characters)] for kind, texts in kinds.items()]
    if said.reasons:
        found["reasons"] = [[place, clip(text, limits.characters)] for place, text in said.reasons.items()]
    return found


def _row(fetched: _Fetched, limits: _Limits) -> dict[str, Any]:
    """Turns are numbered from 1. A context that is cut keeps its end, and the turn that is answered."""
    row = fetched.exchange
    kept = set(range(len(row.context))[-limits.turns :])
    if row.answers is not None and row.context:
        kept.add(row.answers)
    return fetched.facts | present(
        turns=[turn_data(index, row.context[index], limits.characters) for index in sorted(kept)],
        to=None if row.answers is None else row.answers + 1,
        speaker=display_name(row.speaker),
        addressee=display_name(row.addressee),
        act=display_name(row.act),
        persona=row.persona and clip(row.persona, limits.characters),
        references=[clip(text, limits.characters) for text in row.references[: limits.references]],
        moreReferences=len(row.references[limits.references :]) or None,
        replies=[_reply(said, row, limits) for said in fetched.replies],
    )
