"""ConvoKit corpora: ``utterances.jsonl``, and the optional metadata in ``conversations.json``."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct, field, json

from mpc_eval.data import values
from mpc_eval.data.adapters.chat_log import Channel, ChatLog, Message, in_time_order
from mpc_eval.data.adapters.export_files import ExportFile, has_keys
from mpc_eval.data.formats.json_lines import UNREADABLE, line_tables
from mpc_eval.data.schema import names_a_field
from mpc_eval.data.speech import Skipped
from mpc_eval.data.table import Table
from mpc_eval.data.turns import seconds

NAME = "a ConvoKit corpus"
REMOVED = ("[deleted]", "[removed]")
_PICKLED = "<##bin{"
"""The start of a placeholder for a value that ConvoKit stores in a pickle file, which is never opened."""

Id = str | int | None


class _Stored(Struct, gc=False):
    """An utterance as the file has it. Old versions write ``user`` and ``root``."""

    id: Id
    text: str | None = None
    speaker: Id = None
    user: Id = None
    conversation_id: Id = None
    root: Id = None
    reply_to: Id = None
    hyphenated_reply_to: Id = field(default=None, name="reply-to")
    timestamp: float | str | None = None
    meta: dict[str, Any] | None = None


def recognises(head: str) -> bool:
    return has_keys(head, "[{", r'reply[-_]to"', r'(conversation_id|root)"', r'meta"')


def read(files: Sequence[ExportFile], others: Sequence[ExportFile], log: ChatLog) -> Iterator[Table]:
    for file in files:
        metadata = conversation_metadata(file, others) or {}
        for key, utterances in conversations(file).items():
            messages = []
            for message in utterances:
                if message.speaker is not None:
                    log.people.add(message.speaker)
                if not message.text or message.text.isspace():
                    log.skipped[Skipped.MEDIA] += 1
                elif message.text.strip() in REMOVED:
                    log.skipped[Skipped.DELETED] += 1
                else:
                    message.fields = _plain_fields(message.fields)
                    messages.append(message)
            columns = _plain_fields(metadata.get(key))
            log.channels.append(Channel(key, in_time_order(messages), (), columns, is_conversation=True))
    return log.tables()


def conversations(file: ExportFile) -> dict[str, list[Message]]:
    """All utterances by conversation id. One without that id belongs to its parent's conversation, as in ConvoKit."""
    found = defaultdict(list)
    conversation_of: dict[str | None, str] = {}
    for entry in _stored(file):
        own, parent = _first(entry.id), _first(entry.hyphenated_reply_to, entry.reply_to)
        key = conversation_of[own] = (
            _first(entry.conversation_id, entry.root) or conversation_of.get(parent) or str(own)
        )
        speaker, time = _first(entry.speaker, entry.user), seconds(entry.timestamp)
        found[key].append(Message(entry.text or "", speaker, time, own, parent, fields=entry.meta))
    return found


def conversation_metadata(file: ExportFile, others: Sequence[ExportFile]) -> dict[str, Any] | None:
    """By conversation id. None if there is no ``conversations.json`` beside the file of utterances."""
    for other in others:
        if other.path == file.path.with_name("conversations.json"):
            return {key: own.get("meta", own) for key, own in other.json(dict[str, dict[str, Any]]).items()}
    return None


def _stored(file: ExportFile) -> list[_Stored]:
    if file.path.suffix == ".json":
        return file.json(list[_Stored])
    text = file.text()
    with suppress(*UNREADABLE):
        return json.Decoder(_Stored).decode_lines(text)
    tables = line_tables([(1, text)], file.label)  # slower, but it reads NaN and locates errors
    return [entry for table in tables for entry in file.convert(table.rows(), list[_Stored])]


def _first(*keys: Id) -> str | None:
    for key in keys:
        if key is not None:
            return values.name(key)
    return None


def _plain_fields(meta: Any) -> dict[str, Any]:
    """The metadata that can be sliced by or scored, unless its name has another meaning for us."""
    items = meta.items() if isinstance(meta, dict) else ()
    return {
        key: value
        for key, value in items
        if isinstance(value, str | int | float)
        and not names_a_field(key)
        and not str(value).startswith(_PICKLED)
    }
