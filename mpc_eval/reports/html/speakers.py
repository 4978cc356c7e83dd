"""Who speaks how much in whole conversations, who gets the flags, and who answers whom."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mpc_eval.data.conversation import Conversation
from mpc_eval.data.row import parent
from mpc_eval.evaluation.row_lookup import Transcript, transcripts
from mpc_eval.evaluation.run_stats import RunStats
from mpc_eval.metrics.base import Metric
from mpc_eval.metrics.group.members import member_key
from mpc_eval.reports.html.assets import display_name
from mpc_eval.support.arrays import Ints
from mpc_eval.text.characters import space_out

NO_SPEAKER = "(no speaker)"
MATRIX_SPEAKERS = 12


class Names(dict[str | None, str]):
    """Maps each spelling of a speaker's name to the one that the page shows, which is the first that was seen."""

    def __init__(self) -> None:
        self.by_key: dict[str | None, str] = {}

    def __missing__(self, name: str | None) -> str:
        key = member_key(name)
        self[name] = self.by_key.setdefault(key, (key and display_name(name)) or NO_SPEAKER)
        return self[name]


def answered_speakers(conversation: Conversation, names: Names) -> list[str | None]:
    """Whom each turn answers: the speaker of its ``reply_to``, else its addressee, else the previous speaker.

    An empty turn, or one without a speaker, answers nobody and is not a previous speaker.
    """
    turns, members = conversation.turns, {member_key(name): name for name in conversation.roster}
    found: list[str | None] = []
    previous = None
    for position, turn in enumerate(turns):
        if not turn.text.strip() or not member_key(turn.speaker):
            found.append(None)
            continue
        if (link := parent(turn, position)) is not None:
            answered = turns[link].speaker
        else:
            answered = next(filter(None, map(members.get, map(member_key, turn.addressees))), previous)
        found.append(names[answered] if member_key(answered) else None)
        previous = turn.speaker
    return found


@dataclass
class Speaker:
    """One row of the table of speakers. Empty turns and the turns of a record's ``context`` are not counted."""

    name: str
    turns: int = 0
    words: int = 0
    conversations: int = 0
    """The number of conversations that it is a member of."""
    silent_in: int = 0
    """The number of those in which it says nothing."""
    flagged: Counter[str] = field(default_factory=Counter)
    cases: Counter[str] = field(default_factory=Counter)
    """For each flagging metric, the number of cases that it examined."""

    @property
    def silent(self) -> bool:
        return self.silent_in == self.conversations > 0

    def rate(self, metric: str) -> float | None:
        return 100 * self.flagged[metric] / self.cases[metric] if self.cases[metric] else None


@dataclass
class Group:
    """The speakers of one system, over all its conversations and runs."""

    total: Speaker = field(default_factory=lambda: Speaker("All"))
    by_name: dict[str, Speaker] = field(default_factory=dict)
    answers: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The number of turns for each pair of a speaker and the speaker who is answered."""

    def speaker(self, name: str) -> Speaker:
        return self.by_name.get(name) or self.by_name.setdefault(name, Speaker(name))

    @cached_property
    def speakers(self) -> list[Speaker]:
        """Those with the most turns come first."""
        return sorted(self.by_name.values(), key=lambda each: (-each.turns, each.silent))

    @cached_property
    def named(self) -> list[str]:
        return [each.name for each in self.speakers if each.name != NO_SPEAKER]

    def matrix(self) -> tuple[list[str], Ints]:
        """The most active speakers, and the counts [speaker, answered]. Any others share a last row and column."""
        names = self.named
        shown = names if len(names) <= MATRIX_SPEAKERS + 1 else names[:MATRIX_SPEAKERS]
        places = {name: place for place, name in enumerate(shown)}
        counts = np.zeros((min(len(names), MATRIX_SPEAKERS + 1),) * 2, np.int64)
        for (speaker, answered), count in self.answers.items():
            counts[places.get(speaker, -1), places.get(answered, -1)] += count
        return shown, counts

    def add(self, transcript: Transcript, names: Names) -> None:
        conversation, opening = transcript.conversation, transcript.opening
        members = {name: self.speaker(names[name]) for name in conversation.roster if member_key(name)}
        silent = {each.name for each in members.values()}
        for name in silent:
            self.by_name[name].conversations += 1
        self.total.conversations += 1
        answered = answered_speakers(conversation, names)
        for position, turn in enumerate(conversation.turns):
            if not turn.text.strip():
                continue
            name = names[turn.speaker]
            silent.discard(name)
            if position >= opening:
                words = len(space_out(turn.text).split())
                for each in (self.speaker(name), self.total):
                    each.turns += 1
                    each.words += words
                if other := answered[position]:
                    self.answers[name, other] += 1
        for name in silent:
            self.by_name[name].silent_in += 1

    def add_flags(self, metric: str, counts: Ints, speakers: Sequence[str]) -> None:
        """``counts`` is [flagged or cases, row], and ``speakers`` has the speaker of each row."""
        for row in np.flatnonzero(counts[1]).tolist():
            speaker = self.speaker(speakers[row])
            speaker.flagged[metric] += int(counts[0, row])
            speaker.cases[metric] += int(counts[1, row])
        self.total.flagged[metric] += int(counts[0].sum())
        self.total.cases[metric] += int(counts[1].sum())


class Speakers:
    """The speakers of all systems, from one more pass over their conversations."""

    def __init__(self, scans: Sequence[RunStats], flags: Sequence[Metric]) -> None:
        self.names = Names()
        self.by_system = {scan.name: Group() for scan in scans}
        self.ordinals = [np.zeros(scan.rows, np.int64) for scan in scans]
        """For each row of each scan, the number of earlier conversations that have the same dialogue id."""
        seen: Counter[tuple[int, int]] = Counter()
        speakers = [[NO_SPEAKER] * scan.rows for scan in scans]
        for index, transcript in transcripts(scans, [np.arange(scan.rows) for scan in scans]):
            self.by_system[scans[index].name].add(transcript, self.names)
            dialogue = (index, int(scans[index].dialogues[transcript.rows[0]]))
            self.ordinals[index][transcript.rows] = seen[dialogue]
            seen[dialogue] += 1
            for row, position in zip(transcript.rows, transcript.positions, strict=True):
                speakers[index][row] = self.names[transcript.conversation.turns[position].speaker]
        for scan, own in zip(scans, speakers, strict=True):
            for metric in flags:
                if found := scan.statistics.get(metric.name):
                    self.by_system[scan.name].add_flags(metric.name, found.values, own)

    @cached_property
    def have_speakers(self) -> bool:
        return any(self.names.by_key)

    @cached_property
    def largest_share(self) -> float:
        """The largest share of turns of any speaker. The bars of all systems have this scale."""
        groups = [group for group in self.by_system.values() if group.total.turns]
        return max((group.speakers[0].turns / group.total.turns for group in groups), default=1)

    @cached_property
    def coloured(self) -> list[str]:
        """All speakers, if they are so few that each can keep one colour throughout the page."""
        names = [name for key, name in self.names.by_key.items() if key]
        return names if len(names) <= MATRIX_SPEAKERS else []
