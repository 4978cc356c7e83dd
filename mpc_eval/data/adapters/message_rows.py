"""One message in each row of a table. This is also the layout of SillyTavern's chats."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from mpc_eval.data import values
from mpc_eval.data.adapters.base import Shape
from mpc_eval.data.adapters.chat_log import Channel, ChatLog, Message, in_time_order
from mpc_eval.data.adapters.messages import MessageReader, Translator, find_keys, named
from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.mapped import MappedTable
from mpc_eval.data.schema import FIELDS, SESSION_NAMES, holds_references, names_side
from mpc_eval.data.table import Table
from mpc_eval.support.errors import InputError, excerpt

_CONVERSATION = ("dialogue_id", *FIELDS["dialogue_id"].aliases, *SESSION_NAMES, "conversation", "dialogue")
_CHANNEL = ("channel", "channel_name", "channel_id", "room", "chat")
_OF_THE_CONVERSATION = ("participants", "personas", "split")
_LONGEST_NAME = 60


class _Group(NamedTuple):
    """What the rows of one conversation or channel have in common."""

    conversation: values.Key | None
    channel: values.Key | None
    system: values.Key | None
    run: values.Key | None
    file: int | None
    """The number of its file, if nothing else identifies it."""


def _fits(table: Table, wanted: Wanted) -> bool:
    """Rows with a context or a reference are replies to score, and their text column must be named."""
    keys = find_keys(table.names, wanted.requested)
    if named(table.names, ("context", *FIELDS["context"].aliases)) or any(
        map(holds_references, wanted.supplied)
    ):
        return False
    if any(names_side(name, "reference") and name not in ("label", "labels") for name in table.names):
        return False
    if not any(
        isinstance(table.first(key), str | list)
        for key in keys.text
        if key != "value" or "from" in keys.speaker
    ):
        return False
    name = next(
        (name for key in (*keys.speaker, *keys.speaker_id) if (name := table.first(key)) is not None), None
    )
    return isinstance(name, dict) or (name is not None and len(str(name)) <= _LONGEST_NAME)


def read_rows(
    tables: Iterator[Table], wanted: Wanted, translator: Translator | None = None
) -> Iterator[Table]:
    """The conversations that the rows form. They are held in memory, since their rows may be interleaved."""
    blocks = [table.cached() for table in tables]
    log = ChatLog(blocks[0].file, wanted)
    columns = _grouping_columns(blocks, wanted)
    shared = {name for table in blocks for name in named(table.names, _OF_THE_CONVERSATION)}
    reader = MessageReader(log, translator, {*filter(None, (columns[0], *columns[2:])), *shared})
    channels: dict[_Group, Channel] = {}
    sizes: dict[_Group, int] = defaultdict(int)
    files = {file: number for number, file in enumerate(dict.fromkeys(table.file for table in blocks))}
    for table in blocks:
        for index, (row, group) in enumerate(
            zip(table.rows(), _groups(table, columns, files[table.file]), strict=True)
        ):
            if group not in channels:
                channels[group] = _channel(group, columns, is_log=translator is not None)
            try:
                message = reader.read(row, sizes[group])
            except ValueError as error:
                raise InputError(f"{table.place(index)}: expected {error}, found {excerpt(row)}") from None
            sizes[group] += 1
            if message:
                _append(channels[group], message, row, shared)
    reader.finish()
    if translator is None and "is_user" not in blocks[0].names:  # SillyTavern mixes local times with UTC
        for channel in channels.values():
            channel.messages = in_time_order(channel.messages)
    blocks.clear()
    log.channels = [channel for channel in channels.values() if channel.messages]
    return log.tables()


def _append(channel: Channel, message: Message, row: dict[str, Any], shared: set[str]) -> None:
    if shared and not channel.messages:
        own = {name: values.from_cell(row.get(name), lambda parsed: parsed) for name in shared}
        channel.columns = {**channel.columns, **own}
    channel.messages.append(message)


def _channel(group: _Group, columns: Sequence[str | None], is_log: bool) -> Channel:
    name: Hashable = next(
        each for each in (group.conversation, group.channel, group.file) if each is not None
    )
    own = {column: key for column, key in zip(columns[2:], (group.system, group.run), strict=True) if column}
    return Channel(name, [], (), own, is_conversation=is_log or group.conversation is not None)


def _groups(table: Table, columns: Sequence[str | None], file: int) -> Iterator[_Group]:
    def group(conversation: Any, channel: Any, system: Any, run: Any) -> _Group:
        if conversation is not None:
            return _Group(conversation, None, system, run, None)
        return _Group(None, channel, system, run, file if channel is None else None)

    return map(cache(group), *(_keys(table, column) for column in columns))


def _keys(table: Table, column: str | None) -> list[values.Key | None]:
    return MappedTable(table, {"id": column}).keys("id") if column else [None] * table.size


def _grouping_columns(blocks: list[Table], wanted: Wanted) -> list[str | None]:
    """The columns of the conversation, the channel, the system and the run."""
    names = frozenset().union(*(table.names for table in blocks))

    def column(field: str, usual: Sequence[str]) -> str | None:
        found = named(names, [wanted.requested[field]] if wanted.requested.get(field) else usual)
        return next((name for name in found if not isinstance(blocks[0].first(name), dict | list)), None)

    def whole(name: str | None) -> list[values.Key | None]:
        return [key for table in blocks for key in _keys(table, name)]

    conversation = column("dialogue_id", _CONVERSATION) if wanted.requested.get("dialogue_id") != "" else None
    if conversation is None and column("", ("id",)) == "id":
        ids = [key for key in _keys(blocks[0], "id") if key is not None]
        conversation = "id" if ids and 2 * len(set(ids)) <= len(ids) else None
    system = column("system", ("system", "system_name")) or column("system", FIELDS["system"].aliases)
    if system and not named([system], ("system", "system_name", wanted.requested.get("system", ""))):
        speaker = next(iter(find_keys(names, wanted.requested).speaker), None)
        if _follows_speakers(whole(conversation), whole(speaker), whole(system)):
            system = None
    return [conversation, column("", _CHANNEL), system, column("run", ("run",))]


def _follows_speakers(conversations: list[Any], speakers: list[Any], models: list[Any]) -> bool:
    """Whether ``model`` names what plays each speaker, and not the system that wrote the whole conversation."""
    triples = set(zip(conversations, speakers, models, strict=True))
    varies = len({(conversation, model) for conversation, _, model in triples}) > len(set(conversations))
    return None in models or (varies and len(triples) == len({triple[:2] for triple in triples}))


SHAPES = (Shape("messages, one in each row", (), fits=_fits, unfold=read_rows),)
