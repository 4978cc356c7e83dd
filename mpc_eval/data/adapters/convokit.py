"""ConvoKit corpora: ``utterances.jsonl``, with the metadata in ``conversations.json`` if it is there."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct, field

from mpc_eval.data import values
from mpc_eval.data.adapters.chat_log import Channel, ChatLog, Message, in_time_order
from mpc_eval.data.adapters.export_files import ExportFile, has_keys
from mpc_eval.data.formats.json_lines import line_tables
from mpc_eval.data.schema import names_a_field
from mpc_eval.data.speech import Skipped
from mpc_eval.data.table import Table
from mpc_eval.data.turns import seconds

NAME = "a ConvoKit corpus"
_REMOVED = ("[deleted]", "[removed]")

Id = str | int | None


class _Utterance(Struct, gc=False):
    """Old versions write ``user`` and ``root``."""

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
        listing = next(
            (each for each in others if each.path == file.path.with_name("conversations.json")), None
        )
        about = listing.json(dict[str, dict[str, Any]]) if listing else {}
        conversations = defaultdict(list)
        for entry in _utterances(file):
            if not entry.text or entry.text.isspace():
                log.skipped[Skipped.MEDIA] += 1
            elif entry.text.strip() in _REMOVED:
                log.skipped[Skipped.DELETED] += 1
            else:
                conversations[_first(entry.conversation_id, entry.root, entry.id)].append(_message(entry))
        for key, messages in conversations.items():
            own = about.get(str(key), {})
            columns = _plain_fields(own.get("meta", own))
            log.channels.append(Channel(key, in_time_order(messages), (), columns, is_conversation=True))
    return log.tables()


def _utterances(file: ExportFile) -> Iterator[_Utterance]:
    if file.path.suffix == ".json":
        yield from file.json(list[_Utterance])
        return
    for table in line_tables([(1, file.text())], file.label):
        yield from file.convert(table.rows(), list[_Utterance])


def _message(entry: _Utterance) -> Message:
    speaker, parent = _first(entry.speaker, entry.user), _first(entry.hyphenated_reply_to, entry.reply_to)
    time, fields = seconds(entry.timestamp), _plain_fields(entry.meta)
    return Message(entry.text or "", speaker, time, _first(entry.id), parent, fields=fields)


def _first(*keys: Id) -> str | None:
    return next((values.name(key) for key in keys if key is not None), None)


def _plain_fields(meta: Any) -> dict[str, Any]:
    """The metadata that can be sliced by or scored, unless its name has another meaning for us."""
    items = meta.items() if isinstance(meta, dict) else ()
    return {
        key: value for key, value in items if isinstance(value, str | int | float) and not names_a_field(key)
    }
