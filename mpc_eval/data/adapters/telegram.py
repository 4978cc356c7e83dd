"""The ``result.json`` of Telegram Desktop: the export of one chat, or of a whole account."""

from collections.abc import Iterator, Sequence

from msgspec import Struct, field

from mpc_eval.data.adapters.chat_log import Channel, ChatLog, Message
from mpc_eval.data.adapters.export_files import ExportFile, has_keys
from mpc_eval.data.speech import Skipped
from mpc_eval.data.table import Table
from mpc_eval.data.turns import seconds
from mpc_eval.support.names import unique_names

NAME = "a Telegram export"


class _Entity(Struct, gc=False):
    text: str = ""
    user_id: int | None = None
    """Whom it mentions, if that person has no user name."""


class _Message(Struct, gc=False):
    id: int | None = None
    type: str = "message"
    date: str | None = None
    """In the local time of the exporting computer. Exports before 2022 have no other time."""
    date_unixtime: float | None = None
    sender: str | None = field(default=None, name="from")
    from_id: str | int | None = None
    text: str | list[str | _Entity] | None = None
    reply_to_message_id: int | None = None
    reply_to_peer_id: str | int | None = None
    """Set if the message that it answers is in another chat."""
    forwarded_from: str | None = None
    actor: str | None = None
    actor_id: str | int | None = None
    members: list[str | None] | None = None
    action: str | None = None
    title: str | None = None


class _Chat(Struct):
    name: str | None = None
    messages: list[_Message] = []


class _Chats(Struct):
    chats: list[_Chat] = field(default_factory=list, name="list")


class _Export(_Chat):
    chats: _Chats = field(default_factory=_Chats)
    left_chats: _Chats = field(default_factory=_Chats)


def recognises(head: str) -> bool:
    of_a_chat = r'(date_unixtime"|from_id"|actor_id"|type"\s*:\s*"((private|public)_\w*(group|channel)|personal_chat)")'
    of_an_account = (
        r'(personal_information|frequent_contacts|contacts|chats)"\s*:\s*\{\s*"(about|list|user_id)"'
    )
    return has_keys(head, "{", r'messages"\s*:\s*\[', of_a_chat) or has_keys(head, "{", of_an_account)


def read(files: Sequence[ExportFile], _: Sequence[ExportFile], log: ChatLog) -> Iterator[Table]:
    exports = [file.json(_Export) for file in files]
    chats = [
        chat
        for each in exports
        for chat in (each, *each.chats.chats, *each.left_chats.chats)
        if chat.messages
    ]
    _add_people([entry for chat in chats for entry in chat.messages], log)
    for chat, name in zip(chats, unique_names(chat.name or "chat" for chat in chats), strict=True):
        topics = _topics(chat, log)
        titles = unique_names(name if title is None else f"{name}/{title}" for title, _ in topics)
        for title, (_title, messages) in zip(titles, topics, strict=True):
            log.channels.append(Channel(title, messages, (), {"channel": title}))
        chat.messages.clear()
    return log.tables()


def _person(key: str | int | None, name: str | None) -> str | None:
    """Old exports and mentions have the number of a user without its prefix."""
    return f"user{key}" if isinstance(key, int) else key or name


def _add_people(entries: list[_Message], log: ChatLog) -> None:
    known = dict.fromkeys((entry.from_id or entry.actor_id, entry.sender or entry.actor) for entry in entries)
    for key, name in known:
        if person := _person(key, name):
            log.people.add(person, name or "Deleted Account", person.removeprefix("user") if key else None)
    names = {name for _, name in known}
    for entry in entries:
        if entry.members or entry.forwarded_from:  # these people are known by name only
            for name in (*(entry.members or ()), entry.forwarded_from):
                if name and name not in names:
                    log.people.add(name)


def _topics(chat: _Chat, log: ChatLog) -> list[tuple[str | None, list[Message]]]:
    """The messages of each topic of a forum, with its title. A message belongs to the topic of the one it answers."""
    general: list[Message] = []
    topics: list[tuple[str | None, list[Message]]] = [(None, general)]
    topic_of: dict[int | None, list[Message]] = {}
    for entry in chat.messages:
        parent = None if entry.reply_to_peer_id else entry.reply_to_message_id
        topic = topic_of.get(parent, general)
        if entry.action == "topic_created":
            topic = []
            topics.append((entry.title or "topic", topic))
        if topic is not general and entry.id is not None:
            topic_of[entry.id] = topic
        text, mentions = (entry.text, ()) if isinstance(entry.text, str) else _joined(entry.text or [], log)
        if entry.type != "message":
            log.skipped[Skipped.NOTICE] += 1
        elif not text or text.isspace():
            log.skipped[Skipped.MEDIA] += 1
        else:
            time = entry.date_unixtime or seconds(entry.date)
            topic.append(
                Message(text, _person(entry.from_id, entry.sender), time, entry.id, parent, mentions)
            )
    return topics


def _joined(parts: list[str | _Entity], log: ChatLog) -> tuple[str, Sequence[str]]:
    """The text of a formatted message, and the people that it mentions by id."""
    mentions = []
    for part in parts:
        if isinstance(part, _Entity) and part.user_id:
            mentions.append(f"user{part.user_id}")
            log.people.add_fallback_name(mentions[-1], part.text)
    return "".join(part if isinstance(part, str) else part.text for part in parts), mentions
