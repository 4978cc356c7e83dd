"""The JSON of DiscordChatExporter: one file for each channel or thread, or for each part of one."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec import Struct

from mpc_eval.data.adapters.chat_log import Channel, ChatLog, Message, in_time_order
from mpc_eval.data.adapters.export_files import ExportFile, has_keys
from mpc_eval.data.speech import Skipped
from mpc_eval.data.table import Table
from mpc_eval.data.turns import seconds
from mpc_eval.support.names import unique_names

NAME = "a Discord export"
# The exporter writes a number for each type that it has no name for. 20 and 23 are bots' answers to commands.
_SPOKEN = {
    "Default",
    "Reply",
    "ChatInputCommand",
    "ContextMenuCommand",
    *["0", "19", "20", "23"],
    0,
    19,
    20,
    23,
}
_MARKUP = re.compile(r"<#(\d+)>|<a?(:\w+:)\d+>")


class _User(Struct, gc=False, frozen=True):
    id: str
    name: str | None = None
    nickname: str | None = None


class _Reference(Struct, gc=False, rename="camel"):
    message_id: str | None = None


class _Message(Struct, gc=False):
    id: str
    author: _User
    type: str | int = "Default"
    timestamp: datetime | None = None
    content: str | None = None
    mentions: tuple[_User, ...] | None = None
    reference: _Reference | None = None


class _Channel(Struct, frozen=True):
    id: str
    name: str = "channel"
    type: str | int = ""


class _Export(Struct):
    channel: _Channel
    messages: list[_Message]


def recognises(head: str) -> bool:
    return has_keys(head, "{", r'guild"\s*:\s*\{', r'channel"\s*:\s*\{')


def read(files: Sequence[ExportFile], _: Sequence[ExportFile], log: ChatLog) -> Iterator[Table]:
    channels: dict[str, _Channel] = {}
    entries: dict[str, dict[str, _Message]] = {}
    for file in files:
        export = file.json(_Export)
        channels[export.channel.id] = export.channel
        entries.setdefault(export.channel.id, {}).update((entry.id, entry) for entry in export.messages)
    names = dict(zip(channels, unique_names(channel.name for channel in channels.values()), strict=True))
    for key, channel in channels.items():
        own = entries.pop(key).values()
        for user in dict.fromkeys(user for entry in own for user in (entry.author, *(entry.mentions or ()))):
            log.people.add(user.id, user.nickname, user.name)
        messages = []
        for entry in own:
            if entry.type not in _SPOKEN:
                log.skipped[Skipped.NOTICE] += 1
            elif not entry.content or entry.content.isspace():
                log.skipped[Skipped.MEDIA] += 1
            else:
                messages.append(_message(entry, entry.content, names))
        is_thread = str(channel.type).endswith("Thread")
        log.channels.append(
            Channel(names[key], in_time_order(messages), (), {"channel": names[key]}, is_thread)
        )
    return log.tables()


def _message(entry: _Message, text: str, channels: dict[str, str]) -> Message:
    if "<" in text:  # exported with --markdown false
        text = _MARKUP.sub(lambda markup: markup[2] or f"#{channels.get(markup[1], 'channel')}", text)
    mentions = [user.id for user in entry.mentions] if entry.mentions else ()
    parent = entry.reference.message_id if entry.reference else None
    return Message(text, entry.author.id, seconds(entry.timestamp), entry.id, parent, mentions)
