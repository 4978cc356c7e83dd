"""Reading a message from a mapping, with the key names that people and tools commonly use."""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple

from mpc_eval.data import values
from mpc_eval.data.adapters.chat_log import ChatLog, Message
from mpc_eval.data.adapters.message_times import MessageTimes
from mpc_eval.data.schema import MESSAGE_TEXTS
from mpc_eval.data.speech import Skipped, why_not_speech
from mpc_eval.data.turns import first_of
from mpc_eval.support.names import plain_name

Translator = Callable[[Any], Mapping[str, Any] | Skipped]
"""Translates a producer's message to the keys ``speaker``, ``text`` and so on, or says why it is not speech."""

_SCIENTIFIC_ID = re.compile(r"(\d)(?:[.,](\d+))?E\+(\d\d)")
_ROUNDED_FROM = 11  # the exponent from which spreadsheets round the numbers that they display and export


class Keys(NamedTuple):
    """For each part of a message, the keys that may hold it, the likeliest first."""

    text: tuple[str, ...]
    speaker: tuple[str, ...]
    speaker_id: tuple[str, ...]
    alias: tuple[str, ...]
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
    alias=("displayname", "realname", "fullname", "nickname", "nick", "username", "screenname", "handle"),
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
        self._times = MessageTimes(log)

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
        self._times.finish()

    def _find_layout(self, names: tuple[Any, ...]) -> tuple[Keys, list[str]]:
        requested = self._log.wanted.requested
        self._log.served.update(field for field, key in requested.items() if named(names, [key]))
        keys = find_keys(names, requested)
        used = {
            *self._other_uses,
            *(key for part in keys._replace(role=(), alias=()) for key in part[:1]),
            *keys.text,
        }
        return keys, [name for name in names if name not in used]

    def _message(self, row: Any, position: int) -> Message | Skipped | None:
        if type(row) is not dict and not isinstance(row, Mapping):
            raise ValueError("a message")
        keys, others = self._layout(tuple(row))
        content, name = first_of(row, keys.text), first_of(row, keys.speaker)
        text = content if type(content) is str else _text(content)
        if keys.is_notice and str(first_of(row, keys.is_notice)).lower() in ("true", "1"):
            return Skipped.NOTICE
        role = str(first_of(row, keys.role)).lower() if keys.role else None
        if reason := why_not_speech(row, role, text, position):
            return reason
        if content is None and (name is None or position == 0):  # a header, as in SillyTavern's files
            return None
        key = first_of(row, keys.speaker_id) if keys.speaker_id else None
        aliases = [row[alias] for alias in keys.alias] if keys.alias else ()
        if isinstance(name, dict):
            key, aliases = name.get("id", key), [name[alias] for alias in _alias_keys(tuple(name))]
            name = name.get("name") or name.get("username")
        try:
            message = Message(text, self._speaker(name, key, *aliases))
        except TypeError:
            raise ValueError("a single name or id as the speaker") from None
        if not text or text.isspace():  # its sender is still a member, whom others may mention
            return Skipped.MEDIA
        if keys.reply_to:
            message.id = _key(row, keys.id) if keys.id else position
            message.reply_to = _key(row, keys.reply_to)
        if keys.thread:
            message.thread = _key(row, keys.thread)
        if keys.addressee and (addressee := first_of(row, keys.addressee)) is not None:
            message.mentions = values.from_cell(addressee, _names)
        if keys.time or keys.date:
            self._times.set(message, first_of(row, keys.date), first_of(row, keys.time))
        if others:
            message.fields = {key: row[key] for key in others}
        return message

    def _add_speaker(self, given_name: Any, given_key: Any, *aliases: Any) -> str | None:
        """The speaker's id, which is the name if there is no other."""
        name = None if given_name is None else values.name(given_name)
        key = name if given_key is None else values.name(given_key)
        if key is not None:
            self._log.people.add(key, None if key == name else name)
            self._log.people.add_aliases(key, *(alias for alias in aliases if isinstance(alias, str)))
        return key


@lru_cache(maxsize=64)
def _alias_keys(keys: tuple[Any, ...]) -> tuple[str, ...]:
    return named(keys, _NAMES.alias)


def _key(row: Mapping[str, Any], keys: tuple[str, ...]) -> values.Key | None:
    """The id of a message, in which a number may have the form that a spreadsheet gave it."""
    value = first_of(row, keys)
    key = None if value is None else values.key(value)
    if not isinstance(key, str):
        return key
    if not key.isascii():  # full-width digits
        return values.key(unicodedata.normalize("NFKC", key))
    if "E+" not in key or not (number := _SCIENTIFIC_ID.fullmatch(key)):
        return key
    first, decimals, exponent = number[1], number[2] or "", int(number[3])
    if exponent >= _ROUNDED_FROM and len(decimals) < exponent:
        raise ValueError(f"complete ids (a spreadsheet rounded {key}; import the column as text)")
    return key if decimals[exponent:].strip("0") else int(first + decimals[:exponent].ljust(exponent, "0"))


def _names(given: Any) -> list[str]:
    return list(filter(None, map(values.name, given if isinstance(given, list | tuple) else [given])))


def _text(content: Any) -> str:
    text = values.message_text(content)
    if isinstance(text, list | dict):
        raise ValueError("text")
    return "" if text is None else str(text)
