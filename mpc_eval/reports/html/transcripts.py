"""Whole conversations as the page's script gets them. See transcripts.js."""

import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np

from mpc_eval.evaluation.row_lookup import Transcript, transcripts
from mpc_eval.reports.html.assets import display_name, present, turn_data
from mpc_eval.reports.html.conversations import Conversations
from mpc_eval.reports.html.replies import Limits, ScoredReply, reply_data, scored_replies, slice_labels
from mpc_eval.reports.html.speakers import Names, answered_speakers
from mpc_eval.support.arrays import Ints

_MAX_SILENT = 50
_CUTS = [
    Limits(turns=turns, characters=characters)
    for turns, characters in (
        (sys.maxsize, 20_000),
        (5_000, 5_000),
        (1_500, 3_000),
        (400, 3_000),
        (100, 1_500),
        (20, 1_000),
        (5, 100),
    )
]


@dataclass(frozen=True)
class _Run:
    """The version of a conversation that one run of one system wrote."""

    transcript: Transcript
    replies: dict[int, ScoredReply]
    """By position in the conversation."""
    outline: dict[str, Any]
    """What the strip needs. It describes every turn, also where texts are omitted."""

    def data(self, limits: Limits) -> dict[str, Any]:
        turns = self.transcript.conversation.turns
        kept = sorted(islice(dict.fromkeys(self._by_importance()), limits.turns))
        found = []
        for position in kept:
            reply = self.replies.get(position)
            own = reply_data(reply, limits) if reply else {"context": True}
            own |= present(predictedAct=own.pop("act", None))
            found.append(own | turn_data(position, turns[position], limits.characters))
        return self.outline | {"turns": found}

    def _by_importance(self) -> Iterator[int]:
        """The positions of the first scored turn, of flagged turns and those they refer to, then of all turns."""
        flagged = sorted(chain.from_iterable(self.outline.get("flags", {}).values()))
        yield self.transcript.positions[0]
        yield from (number - 1 for pair in flagged for number in pair)
        yield from range(len(self.transcript.conversation.turns))


@dataclass(frozen=True)
class WholeConversation:
    """One conversation, with a version from each system that has it."""

    facts: dict[str, Any]
    runs: dict[int, _Run]
    cuts = _CUTS

    def data(self, limits: Limits) -> dict[str, Any]:
        return self.facts | {"transcripts": [self.runs[index].data(limits) for index in sorted(self.runs)]}


def whole_conversations(conversations: Conversations, chosen: Ints) -> list[WholeConversation]:
    scans, places = conversations.scans, np.full(conversations.count, -1)
    assert conversations.speakers is not None
    places[chosen] = np.arange(len(chosen))
    found = [WholeConversation({"row": number + 1}, {}) for number in chosen.tolist()]
    wanted = [np.flatnonzero(places[own] >= 0) for own in conversations.of_rows]
    for index, transcript in transcripts(scans, wanted):
        scan, rows = scans[index], np.array(transcript.rows)
        replies = scored_replies(conversations, scan, rows, transcript.replies())
        for reply, slices in zip(replies, slice_labels(conversations, scan, rows), strict=True):
            reply.facts.update(present(slices=slices))
        flags: dict[int, list[list[int]]] = {}
        for position, reply in zip(transcript.positions, replies, strict=True):
            for flag, *related in reply.facts.pop("flags", ()):
                flags.setdefault(flag, []).append([position + 1, *related])
        outline = _outline(transcript, conversations.speakers.names) | conversations.author(scan)
        whole = found[places[conversations.of_rows[index][rows[0]]]]
        whole.facts.setdefault("id", display_name(transcript.conversation.id))
        by_position = dict(zip(transcript.positions, replies, strict=True))
        whole.runs[index] = _Run(transcript, by_position, outline | present(flags=flags))
    return found


def _outline(transcript: Transcript, names: Names) -> dict[str, Any]:
    """``who`` and ``answers`` have a place in ``members`` for each turn. An empty turn has -1 in ``who``."""
    conversation = transcript.conversation
    speakers = [names[turn.speaker] if turn.text.strip() else None for turn in conversation.turns]
    answered = answered_speakers(conversation, names)
    spoken = Counter(filter(None, speakers))
    silent = [
        name for name in dict.fromkeys(map(names.__getitem__, conversation.roster)) if name not in spoken
    ]
    members = list(dict.fromkeys([*(name for name, _ in spoken.most_common()), *filter(None, answered)]))
    places: dict[str | None, int] = {None: -1} | {name: place for place, name in enumerate(members)}
    return {
        "members": members,
        "who": [places[name] for name in speakers],
        "answers": [places[name] for name in answered],
        "opening": transcript.opening,
        "silent": silent[:_MAX_SILENT],
        "silentCount": len(silent),
    }
