"""Messages as mappings, with the key names that people and tools commonly use."""

import re
from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import Any, NamedTuple

from mpc_eval.data import values
from mpc_eval.data.adapters.chat_log import ChatLog, Message
from mpc_eval.data.adapters.local_times import CLOCK, DATE, local_times, seconds_of_day
from mpc_eval.data.schema import MESSAGE_TEXTS
from mpc_eval.data.speech import Skipped, why_not_speech
from mpc_eval.data.turns import seconds
from mpc_eval.support.errors import excerpt
from mpc_eval.support.names import plain_name

Translator = Callable[[Any], Mapping[str, Any] | Skipped]
"""Translates a producer's message to the keys ``speaker``, ``text`` and so on, or says why it is not speech."""

_LOCAL_TIME = re.compile(f"({DATE})({CLOCK})?")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WRITTEN_TIME = re.compile(
    r"(?i)(?:(?P<month>[a-z]{3})[a-z]*\.? (?P<later_day>\d\d?)|(?P<day>\d\d?)[ -](?P<later_month>[a-z]{3})[a-z]*\.?)"
    rf",?[ -](?P<year>\d{{4}}|\d\d)(?P<clock>{CLOCK})?"
)
_SILLY_TAVERN_CLOCK = re.compile(r" ?@(\d+)h ?(\d+)m ?(\d+)s.*")


class Keys(NamedTuple):
    """For each part of a message, the keys that may hold it, the likeliest first."""

    text: tuple[str, ...]
    speaker: tuple[str, ...]
    speaker_id: tuple[str, ...]
    role: tuple[str, ...]
    time: tuple[str, ...]
    date: tuple[str, ...]
    id: tuple[str, ...]
    reply_to: tuple[str, ...]
    addressee: tuple[str, ...]
    thread: tuple[str, ...]
    is_notice: tuple[str, ...]


_NAMES = Keys(
    text=(*MESSAGE_TEXTS, "value"),
    speaker=(
        *("speaker", "speakername", "name", "agent", "author", "authorname", "sender", "sendername"),
        *("displayname", "nickname", "nick", "username", "user", "character", "from", "role"),
    ),
    speaker_id=("speakerid", "authorid", "senderid", "userid", "fromid"),
    role=("role",),
    time=("time", "timestamp", "ts", "datetime", "createdat", "createdutc", "senddate", "sentat"),
    date=("date",),
    id=("messageid", "msgid", "utteranceid", "id", "turnid", "ts"),
    reply_to=("replyto", "replytoid", "replytomessageid", "inreplyto", "parentid", "threadts"),
    addressee=("addressee", "addressees"),
    thread=("threadts", "thread"),
    is_notice=("issystem",),
)
_PART_OF_FIELD = {
    "turns": "text",
    "speaker": "speaker",
    "id": "id",
    "reply_to": "reply_to",
    "addressee": "addressee",
}


def named(keys: Collection[Any], names: Collection[str]) -> tuple[str, ...]:
    """The keys that are spellings of these names, in the order of the names."""
    spellings = {plain_name(key): key for key in sorted(key for key in keys if isinstance(key, str))}
    return tuple(spellings[name] for name in map(plain_name, names) if name in spellings)


def find_keys(keys: Collection[Any], requested: Mapping[str, str]) -> Keys:
    """``--field`` names a key, or turns one off. For the text it is ``--field turns=NAME``."""
    found = Keys(*(named(keys, names) for names in _NAMES))
    chosen = {
        part: named(keys, [requested[field]]) for field, part in _PART_OF_FIELD.items() if field in requested
    }
    return found._replace(
        **{part: own for part, own in chosen.items() if own or part not in ("text", "speaker")}
    )


class MessageReader:
    """Call ``read`` for each message, and ``finish`` before the times are used."""

    def __init__(self, log: ChatLog, translator: Translator | None, other_uses: Collection[str] = ()) -> None:
        """Keys with ``other_uses``, such as the id of the conversation, do not become fields of the turn."""
        self._log, self._translator, self._other_uses = log, translator, other_uses
        self._layout, self._speaker = cache(self._find_layout), cache(self._add_speaker)
        self._local: list[tuple[Message, str, str]] = []
        self._unread: str | None = None

    def read(self, given: Any, position: int) -> Message | None:
        """None if it is not speech. Without an id, a message is known by its position in the conversation.

        Raises:
            ValueError: If it is not a message. The error says what was expected.
        """
        row = self._translator(given) if self._translator else given
        message = row if isinstance(row, Skipped) else self._message(row, position)
        if isinstance(message, Skipped):
            self._log.skipped[message] += 1
            return None
        return message

    def finish(self) -> None:
        if self._unread:
            self._log.notes.append(
                f"ignoring times such as {excerpt(self._unread)}; write them as 2024-03-14 09:00"
            )
        if self._local:
            messages, dates, clocks = zip(*self._local, strict=True)
            for message, time in zip(messages, local_times(dates, clocks, self._log, False), strict=True):
                message.time = time

    def _find_layout(self, names: tuple[Any, ...]) -> tuple[Keys, list[str]]:
        requested = self._log.wanted.requested
        self._log.served.update(field for field, key in requested.items() if named(names, [key]))
        keys = find_keys(names, requested)
        used = {*self._other_uses, *(key for part in keys._replace(role=()) for key in part[:1]), *keys.text}
        return keys, [name for name in names if name not in used]

    def _message(self, row: Any, position: int) -> Message | Skipped | None:
        if type(row) is not dict and not isinstance(row, Mapping):
            raise ValueError("a message")
        keys, others = self._layout(tuple(row))
        content, name = _first(row, keys.text), _first(row, keys.speaker)
        text = content if type(content) is str else _text(content)
        if keys.is_notice and str(_first(row, keys.is_notice)).lower() in ("true", "1"):
            return Skipped.NOTICE
        role = str(_first(row, keys.role)).lower() if keys.role else None
        if reason := why_not_speech(row, role, text, position):
            return reason
        if not text or text.isspace():
            is_header = content is None and (name is None or position == 0)  # as in SillyTavern's files
            return None if is_header else Skipped.MEDIA
        key = _first(row, keys.speaker_id) if keys.speaker_id else None
        if isinstance(name, dict):
            key = name.get("id", key)
            name = name.get("name") or name.get("username")
        try:
            message = Message(text, self._speaker(name, key))
        except TypeError:
            raise ValueError("a single name or id as the speaker") from None
        if keys.reply_to:
            message.id = _key(row, keys.id) if keys.id else position
            message.reply_to = _key(row, keys.reply_to)
        if keys.thread:
            message.thread = _key(row, keys.thread)
        if keys.addressee and (addressee := _first(row, keys.addressee)) is not None:
            message.mentions = values.from_cell(addressee, _names)
        if keys.time or keys.date:
            self._set_time(message, _first(row, keys.date), _first(row, keys.time))
        if others:
            message.fields = {key: row[key] for key in others}
        return message

    def _add_speaker(self, given_name: Any, given_key: Any) -> str | None:
        """The speaker's id, which is the name if there is no other."""
        name = None if given_name is None else values.name(given_name)
        key = name if given_key is None else values.name(given_key)
        if key is not None:
            self._log.people.add(key, None if key == name else name)
        return key

    def _set_time(self, message: Message, date: Any, time: Any) -> None:
        message.time = seconds(date if time is None else time)
        if message.time is not None:
            return
        text = " ".join(str(part) for part in (date, time) if part is not None)
        if local := _LOCAL_TIME.fullmatch(_SILLY_TAVERN_CLOCK.sub(r" \1:\2:\3", text).strip()):
            self._local.append((message, local[1], local[2] or ""))
        elif text:
            message.time = _with_month_name(text)
            self._unread = self._unread or (text if message.time is None else None)


def _with_month_name(text: str) -> float | None:
    """An English date such as ``14-Mar-2024 09:00`` or ``June 19, 2023 2:20pm``."""
    written = _WRITTEN_TIME.fullmatch(text.strip())
    month = written and (written["month"] or written["later_month"]).lower()
    if not written or month not in _MONTHS:
        return None
    year = written["year"] if len(written["year"]) == 4 else f"20{written['year']}"
    day = seconds(f"{year}-{_MONTHS.index(month) + 1:02}-{int(written['day'] or written['later_day']):02}")
    return None if day is None else day + seconds_of_day(written["clock"] or "")


def _first(row: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        value = row[key]
        if type(value) is str or (value := values.plain(value)) is not None:
            return value
    return None


def _key(row: Mapping[str, Any], keys: tuple[str, ...]) -> values.Key | None:
    value = _first(row, keys)
    return None if value is None else values.key(value)


def _names(given: Any) -> list[str]:
    return list(filter(None, map(values.name, given if isinstance(given, list | tuple) else [given])))


def _text(content: Any) -> str:
    text = values.message_text(content)
    if isinstance(text, list | dict):
        raise ValueError("text")
    return "" if text is None else str(text)
