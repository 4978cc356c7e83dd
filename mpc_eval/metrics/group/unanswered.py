"""Questions to a named participant, after which that participant stays silent for a round.

A round is as many turns as the group has members, within the limits below. A question is answered if someone who
was asked speaks within a round, or has a later turn with a reply link to it. A question that has no answer and is
followed by less than a round is excluded.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mpc_eval.data.conversation import EVERYONE, Conversation
from mpc_eval.metrics.group.members import Members, folded, member_key
from mpc_eval.metrics.group.transcripts import NO_TURN, Flags, Transcripts, own_words

_SHORTEST_ROUND, _LONGEST_ROUND = 3, 20
# Question marks, and the final particles of languages that often ask without one.
_ASKS = (
    r"[?？؟\u037e՞፧]|[吗嗎](?!\w)|[すた]か(?!\w)|(?:ไหม|มั้ย|หรือเปล่า|หรือไม่|หรือยัง|อย่างไร|ยังไง)(?:ครับ|คะ)?(?!\S)"
)
_QUESTION = re.compile(_ASKS)
_LINK = re.compile(r"\w://\S+")
_END_OF_SENTENCE = re.compile(
    r"(?<=[.!?؟])(?<!\bmr\.)(?<!\bms\.)(?<!\bdr\.)\s+|(?<=[。\n])|(?<=[!?])(?=[^\x00-\x7f])"
)
_TO_THE_GROUP = re.compile(
    r"^\W*(?:can|could|should|shall)(?:n?'t)? we\b"
    r"|\b(?:any|every|some)(?:one|body)\b|\byou (?:all|guys)\b|大家|皆さん|みんな"
)
_WHOLE_GROUP = (EVERYONE, "everyone", "everybody", "all", "group", "none")
# Common English forms that expect no answer.
_RHETORICAL = re.compile(
    r"\bare you (?:kidding|joking|serious)\b|\bcan't you (?:see|take)\b|\bwho cares\b|(?:^|, )\W*you think you"
    r"|, (?:okay|ok|yeah|huh|eh|shall we)\W*$"
)


class Question(NamedTuple):
    """A turn that asks some members something."""

    position: int
    asked: set[str]
    answered: bool


def questions(conversation: Conversation, members: Members) -> Iterator[Question]:
    """The questions to named participants whose outcome is known."""
    turns = conversation.turns
    asking = [
        (position, asked)
        for position, turn in enumerate(turns)
        if _could_ask(turn.text) and (asked := _asked(conversation, position, members))
    ]
    if not asking:
        return
    spoken = [position for position, turn in enumerate(turns) if turn.speaker and turn.text.strip()]
    speakers = [member_key(turns[position].speaker) for position in spoken]
    replies = {(turns[position].reply_to, key) for position, key in zip(spoken, speakers, strict=True)}
    length = min(max(len(members), _SHORTEST_ROUND), _LONGEST_ROUND)
    for position, asked in asking:
        following = bisect_right(spoken, position)
        next_round = speakers[following : following + length]
        answered = not asked.isdisjoint(next_round) or any((position, key) in replies for key in asked)
        if answered or len(next_round) == length:
            yield Question(position, asked, answered)


def _could_ask(text: str) -> bool:
    return "?" in text or (not text.isascii() and _QUESTION.search(text) is not None)


def _asked(conversation: Conversation, position: int, members: Members) -> set[str]:
    """Who a turn's questions are for: those it addresses by name, else its addressees, else whom it replies to."""
    turn = conversation.turns[position]
    names = turn.addressees
    if not names and turn.reply_to is not None:
        names = (conversation.turns[turn.reply_to].speaker or "",)
    given = {
        key for name in names if (key := member_key(name)) and (key in members or key not in _WHOLE_GROUP)
    }
    text = folded(turn.text)
    # A name alone, as in "Kai?", is as often a suggestion as a question to that member.
    if not given and (text.strip("?! ") in members or not members.named_in(text)):
        return set()
    asked: set[str] = set()
    sentences = list(
        filter(str.strip, _END_OF_SENTENCE.split(own_words(_LINK.sub("", text) if "://" in text else text)))
    )
    for previous, sentence in pairwise(["", *sentences]):
        if _could_ask(sentence) and not _RHETORICAL.search(sentence):
            addressed = members.addressed_in(sentence)
            if not addressed and not _TO_THE_GROUP.search(sentence):
                addressed = members.addressed_in(previous) or given
            asked |= addressed
    return asked - {member_key(turn.speaker)}


def find_unanswered(transcripts: Transcripts) -> Flags:
    """A question counts in the turn that asks it, and ``related`` is its position.

    If that turn is context only, the question counts in the next scored turn of a member who was asked, or else in
    that member's last one. So the score of selected agents includes the questions that they ignore.
    """
    cases, flagged = np.zeros((2, len(transcripts.turns)), np.int32)
    related = np.full(len(cases), NO_TURN, np.int32)
    for start, conversation, members in transcripts:
        scored: dict[str | None, list[int]] | None = None
        for position, asked, answered in questions(conversation, members):
            row = position
            if not conversation.turns[position].target:
                scored = _scored_turns(conversation) if scored is None else scored
                if not (own := next((scored[key] for key in sorted(asked) if key in scored), None)):
                    continue
                row = own[min(bisect_left(own, position), len(own) - 1)]
            cases[start + row] += 1
            if not answered:
                flagged[start + row] += 1
                related[start + row] = position
    return Flags(cases, flagged, related)


def _scored_turns(conversation: Conversation) -> dict[str | None, list[int]]:
    positions: dict[str | None, list[int]] = {}
    for position, turn in enumerate(conversation.turns):
        if turn.target:
            positions.setdefault(member_key(turn.speaker), []).append(position)
    return positions
