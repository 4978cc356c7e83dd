"""Slack exports: ``users.json``, lists of channels, and a folder for each channel with one JSON file a day."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from msgspec import Struct

from mpc_eval.data.adapters.chat_log import Channel, ChatLog, Message, in_time_order
from mpc_eval.data.adapters.export_files import ExportFile, has_keys
from mpc_eval.data.speech import Skipped
from mpc_eval.data.table import Table
from mpc_eval.data.turns import seconds

NAME = "a Slack export"
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_USER_LISTS = ("users.json", "org_users.json")
_CHANNEL_LISTS = ("channels.json", "groups.json", "dms.json", "mpims.json")
_SPOKEN = {
    None,
    "",
    "bot_message",
    "file_share",
    "me_message",
    "reply_broadcast",
    "slackbot_response",
    "thread_broadcast",
}
_SKIPPED = {"tombstone": Skipped.DELETED, "message_deleted": Skipped.DELETED, "message_changed": Skipped.EDIT}
_MARKUP = re.compile(r"<(?!@)([#!]?)([^<>|]+)(?:\|([^<>]*))?>")


class _Profile(Struct, gc=False, frozen=True):
    display_name: str | None = None
    real_name: str | None = None
    name: str | None = None
    email: str | None = None


class _User(Struct):
    id: str
    name: str | None = None
    real_name: str | None = None
    profile: _Profile | None = None


class _Channel(Struct):
    id: str = ""
    name: str | None = None
    members: list[str] | None = None


class _Message(Struct, gc=False):
    ts: str | float
    text: str | None = None
    subtype: str | None = None
    user: str | None = None
    thread_ts: str | float | None = None
    user_profile: _Profile | None = None
    bot_id: str | None = None
    username: str | None = None
    bot_profile: _Profile | None = None


def recognises(head: str) -> bool:
    return has_keys(
        head, "[", r'ts"\s*:\s*"?\d+\.\d+"?\s*[,}]', r'(type"\s*:\s*"message"|user"\s*:\s*"[UW][A-Z\d]+")'
    )


def read(recognised: Sequence[ExportFile], files: Sequence[ExportFile], log: ChatLog) -> Iterator[Table]:
    channels: dict[str, _Channel] = {}
    of_messages = {file.path for file in recognised}
    days: dict[PurePosixPath, list[ExportFile]] = defaultdict(list)
    for file in files:
        if file.path.name in _USER_LISTS:
            for user in file.json(list[_User]):
                own = user.profile or _Profile()
                log.people.add(user.id, own.display_name, user.real_name, own.real_name, user.name, own.email)
        elif file.path.name in _CHANNEL_LISTS:
            for channel in file.json(list[_Channel]):
                channels[channel.id] = channels[channel.name or channel.id] = channel
        elif _DAY.fullmatch(file.path.stem):
            days[file.path.parent].append(file)
        elif file.path in of_messages:  # other tools write a whole channel into one file
            days[file.path.with_suffix("")].append(file)
    for folder, own_days in days.items():
        entries = {
            entry.ts: entry
            for day in own_days
            for entry in day.json(list[_Message])
            if _is_spoken(entry, log)
        }
        messages = in_time_order([_message(entry, channels, log) for entry in entries.values()])
        members = channels.get(folder.name, _Channel()).members or ()
        log.channels.append(Channel(folder.name, messages, members, {"channel": folder.name}))
    return log.tables()


def _is_spoken(entry: _Message, log: ChatLog) -> bool:
    own = entry.user_profile or entry.bot_profile
    if own and entry.user and entry.user not in log.people:  # a guest, or an export without its list of users
        log.people.add(entry.user, own.display_name, own.real_name, own.name)
    if entry.subtype not in _SPOKEN:
        log.skipped[_SKIPPED.get(entry.subtype or "", Skipped.NOTICE)] += 1
    elif not entry.text or entry.text.isspace():
        log.skipped[Skipped.MEDIA] += 1
    else:
        return True
    return False


def _message(entry: _Message, channels: Mapping[str, _Channel], log: ChatLog) -> Message:
    speaker = entry.user
    if speaker is None and (entry.bot_id or entry.username):
        # One webhook may post under several names.
        speaker = " ".join(filter(None, (entry.bot_id, entry.username)))
        log.people.add(speaker, entry.username, (entry.bot_profile or _Profile()).name, entry.bot_id)
    text = entry.text or ""
    if "<" in text:
        text = _MARKUP.sub(lambda markup: _shown(markup, channels), text)
    if "&" in text:
        text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    return Message(text, speaker, seconds(entry.ts), entry.ts, entry.thread_ts, (), entry.thread_ts)


def _shown(markup: re.Match[str], channels: Mapping[str, _Channel]) -> str:
    """A link, a channel or a mention of a group, as Slack displays it."""
    kind, target, label = markup.groups()
    if kind == "#":
        return f"#{label or channels.get(target, _Channel()).name or target}"
    if kind == "!" and target in ("here", "channel", "everyone"):
        return f"@{target}"
    return label or target
