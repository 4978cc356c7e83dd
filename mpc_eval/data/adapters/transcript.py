"""A whole conversation in one text field, with ``Name: text`` at the start of each turn."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from mpc_eval.data.adapters.base import Shape
from mpc_eval.data.adapters.chat_log import ChatLog, Message
from mpc_eval.data.adapters.messages import find_keys, named
from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.schema import TRANSCRIPTS, view_name
from mpc_eval.data.table import Table
from mpc_eval.support.errors import InputError, excerpt

_COLUMNS = (*TRANSCRIPTS, "text")
_LABEL = re.compile(
    r"""(?mx) ^[ \t]* (?:[\[(][\d:.\ APM]+[\])][ \t]*)?                    # a time of day
    (?:\*\*)? ((?![-*>]\ |\d+[.)]\ )[^\s:：*,!?]+ (?:\ [^\s:：*,!?]+){0,3}?) (?:\*\*)? \ ?   # up to four words
    (?: :(?:\*\*)?(?:[ \t]+|\r?$) | ： )"""
)


def _column(table: Table, wanted: Wanted) -> str | None:
    """Beside a column of speakers, a text is one message."""
    requested = wanted.requested.get("turns")
    has_speakers = bool(find_keys(table.names - {"name"}, wanted.requested).speaker)
    for column in [requested] if requested else named(table.names, _COLUMNS):
        text = table.first(column)
        if isinstance(text, str) and not (has_speakers and (requested or column == "text")):
            labels = _LABEL.findall(text)
            if len(labels) > 1 or (labels and column != "text"):
                return column
    return None


def _messages(text: str, participants: Any) -> list[Message]:
    """Text before the first name is a title. If participants are listed, no other label starts a turn."""
    labels = list(_LABEL.finditer(text))
    if isinstance(participants, list):
        listed = {str(name).casefold() for name in participants}
        labels = [label for label in labels if label[1].casefold() in listed] or labels
    ends = [*(label.start() for label in labels[1:]), len(text)]
    return [
        Message(text[label.end() : end].strip(), label[1]) for label, end in zip(labels, ends, strict=False)
    ]


def _unfold(tables: Iterator[Table], wanted: Wanted) -> Iterator[Table]:
    column = None
    for table in tables:
        column = column or _column(table, wanted)
        assert column is not None
        log, turns = ChatLog(table.file, wanted), []
        members = table.parsed("participants")
        for row, text in enumerate(table.values(column)):
            messages = _messages(text, members[row]) if isinstance(text, str) else []
            if text and not messages:
                raise InputError(
                    f"{table.place(row)}, field {column!r}: expected 'Name: text' lines, found {excerpt(text)}"
                )
            for message in messages:
                log.people.add(message.speaker)
            turns.append(messages)
        name = view_name(column, "turns")
        yield replace(table.adding({name: list(map(log.turns, turns)).copy}), implied={"turns": name})


SHAPES = (Shape("transcripts", (), fits=lambda *given: _column(*given) is not None, unfold=_unfold),)
