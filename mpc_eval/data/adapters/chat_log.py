"""What all adapters of conversations share: they list messages, and this module makes conversations of them.

It resolves names, mentions and reply links, splits channels by thread and by silence, and counts skipped entries.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from msgspec import Struct

from mpc_eval.data.adapters.people import People
from mpc_eval.data.conversation import EVERYONE, Turn
from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.schema import ALIASES, TURN_FIELDS
from mpc_eval.data.sessions import DEFAULT_GAP, pieces, session_starts
from mpc_eval.data.speech import Skipped, skipped_note
from mpc_eval.data.table import BLOCK_ROWS, Table
from mpc_eval.support.errors import InputError


class Message(Struct, gc=False):
    """One spoken message. People and messages are referred to by the producer's ids."""

    text: str
    speaker: Hashable
    """None is no particular person."""
    time: float | None = None
    id: Hashable = None
    reply_to: Hashable = None
    mentions: Sequence[Hashable] = ()
    """The addressees that the producer lists. Those in the text are found later."""
    thread: Hashable = None
    fields: Mapping[str, Any] | None = None
    """Further fields of the turn, to slice by or to score."""


@dataclass
class Channel:
    """Messages in the order in which they were sent."""

    name: Hashable
    messages: list[Message]
    members: Sequence[Hashable] = ()
    columns: Mapping[str, Any] = field(default_factory=dict)
    """Further fields of its conversations."""
    is_conversation: bool = False
    """Whether the producer calls it one conversation, so that only an explicit ``--session-gap`` splits it."""


class ChatLog:
    """Fill ``people``, ``channels`` and ``skipped``, then take the ``tables``."""

    def __init__(self, label: str, wanted: Wanted) -> None:
        self.label, self.wanted = label, wanted
        self.people = People(wanted.agents)
        self.channels: list[Channel] = []
        self.skipped: Counter[Skipped] = Counter()
        self.notes: list[str] = []
        self.served: set[str] = set()
        """The fields of ``--field`` options that were found in the messages."""
        self.keeps_times = True
        """False if the times are good enough to find the silences, but their dates are uncertain."""

    def turns(self, messages: Sequence[Message]) -> list[Turn]:
        """The messages of one thread or channel. Links to other messages are dropped."""
        name = self.people.name
        speakers = {
            key: name(key) for key in dict.fromkeys(each.speaker for each in messages) if key is not None
        }
        positions: dict[Hashable, int] = {}
        turns = []
        for position, message in enumerate(messages):
            turn = Turn(message.text, speakers.get(message.speaker), positions.get(message.reply_to))
            if self.keeps_times:
                turn.time = message.time
            if message.mentions or "@" in message.text:
                self._add_addressees(turn, message)
            if message.id is not None:
                positions[message.id] = position
            turns.append(turn)
        return turns

    def _add_addressees(self, turn: Turn, message: Message) -> None:
        turn.text, in_text = self.people.read_mentions(message.text)
        listed = [key if key == EVERYONE else self.people.name(key) for key in message.mentions]
        mentioned = dict.fromkeys(listed or in_text)
        names = tuple(str(name) for name in mentioned if name not in (turn.speaker, EVERYONE))
        if names:
            turn.addressee = names[0] if len(names) == 1 else names
        elif EVERYONE in mentioned:
            turn.addressee = EVERYONE

    def tables(self) -> Iterator[Table]:
        """One record for each conversation."""
        records = [record for channel in self.channels for record in self._records(channel)]
        if not records:
            cause = f" ({skipped_note(self.skipped)})" if self.skipped else ""
            raise InputError(f"{self.label}: has no messages with text{cause}")
        self.channels.clear()
        aliases = self.people.aliases()
        for start in range(0, len(records), BLOCK_ROWS):
            table = self._table(records[start : start + BLOCK_ROWS], aliases)
            yield table if start else self.reported(table)

    def reported(self, table: Table) -> Table:
        """The table, with this log's warnings and counts of skipped entries."""
        return replace(table, skipped=self.skipped, served=self.served).remarking(
            dict.fromkeys(self.notes, 1)
        )

    def _table(self, records: list[dict[str, Any]], aliases: Mapping[str, list[str]]) -> Table:
        table = Table.of_rows(
            records, lambda row: f"{self.label}, conversation {records[row]['dialogue_id']}"
        )
        table = table.hiding([TURN_FIELDS]).adding({ALIASES: lambda: [aliases] * len(records)})
        own = table.names & {"dialogue_id", "turns", "participants"}
        return replace(table, implied={name: name for name in own})

    def _records(self, channel: Channel) -> Iterator[dict[str, Any]]:
        members = [self.people.name(key) for key in channel.members]
        shared = {**channel.columns, "participants": members} if members else channel.columns
        conversations = sorted(self._conversations(channel), key=lambda each: each[0])
        for number, (_, messages, turns) in enumerate(conversations, 1):
            is_whole = channel.is_conversation and len(conversations) == 1
            record = {**shared, "dialogue_id": channel.name if is_whole else f"{channel.name}/{number}"}
            if any(message.fields for message in messages):
                record[TURN_FIELDS] = [message.fields or {} for message in messages]
            record["turns"] = turns
            yield record

    def _conversations(self, channel: Channel) -> Iterator[tuple[float, list[Message], list[Turn]]]:
        """The start time, messages and turns of each thread and each session."""
        threads = defaultdict(list)
        for message in channel.messages:
            threads[message.thread].append(message)
        gap = self.wanted.session_gap or (None if channel.is_conversation else DEFAULT_GAP)
        for thread, messages in threads.items():
            starts = session_starts([each.time for each in messages], gap) if gap and thread is None else [0]
            for part, turns in pieces(self.turns(messages), starts):
                yield messages[part.start].time or 0, messages[part], turns


def in_time_order(messages: Sequence[Message]) -> list[Message]:
    """The messages sorted by time, or as they are if one has no time."""
    if any(message.time is None for message in messages):
        return list(messages)
    return sorted(messages, key=lambda message: message.time or 0)
