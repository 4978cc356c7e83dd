"""One row at a time, for users' functions and for metrics that ask a model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

from mpc_eval.data import values
from mpc_eval.data.columns.field_map import find_column
from mpc_eval.data.conversation import Conversation, Turn
from mpc_eval.data.records import Records
from mpc_eval.data.turn_rows import EarlierTurns, LastTurns, spoken_turns


def answered_turns(records: Records) -> list[int | None]:
    """For each row, the index of the turn that it answers: its ``reply_to``, or else the addressee's last turn."""
    last_turns = LastTurns()

    def answered(
        context: Sequence[Turn] | None, link: values.Key | None, addressee: str | None
    ) -> int | None:
        if isinstance(link, int) and 0 <= link < len(context or ()):
            return link
        return last_turns.of(context).get(values.person(addressee)) if context and addressee else None

    return list(map(answered, records.contexts, records.keys("reply_to"), records.names("addressee")))


def parent(turn: Turn, index: int) -> int | None:
    """The index of the earlier turn that the turn at ``index`` answers."""
    return turn.reply_to if turn.reply_to is not None and 0 <= turn.reply_to < index else None


def _references(records: Records) -> list[list[str]]:
    return [records.references[start:end] for start, end in pairwise(records.reference_offsets)]


def _personas(records: Records) -> list[dict[str, str]]:
    rows = records.read("personas", values.personas, dict[str, values.Persona])
    return [
        {name: text for name, persona in (everyone or {}).items() if (text := values.joined(persona))}
        for everyone in rows
    ]


_FIELDS: dict[str, Callable[[Records], Sequence[Any]]] = {
    "prediction": lambda records: records.predictions,
    "references": _references,
    "reference": lambda records: [own[0] if own else None for own in _references(records)],
    "context": lambda records: [turns or [] for turns in records.contexts],
    "answers": answered_turns,
    "speaker": lambda records: records.names("speaker"),
    "addressee": lambda records: records.names("addressee"),
    "act": lambda records: records.labels("act") or [None] * records.size,
    "predicted_speaker": lambda records: records.names("predicted_speaker"),
    "predicted_addressee": lambda records: records.names("predicted_addressee"),
    "predicted_act": lambda records: records.labels("predicted_act") or [None] * records.size,
    "persona": lambda records: records.own_personas,
    "personas": _personas,
    "id": lambda records: records.ids,
    "dialogue_id": lambda records: records.dialogue_ids,
}


class _Columns(dict[str, Sequence[Any]]):
    """A block's fields, each read when a row first asks for it."""

    def __init__(self, records: Records) -> None:
        self.records = records

    def __missing__(self, name: str) -> Sequence[Any]:
        if name in _FIELDS:
            return self.setdefault(name, _FIELDS[name](self.records))
        for part in self.records.parts:
            if column := find_column(part.table, name):
                return self.setdefault(name, list(map(values.plain, part.table.values(column))))
        if name == "raw_prediction":  # last, so that a file's own column of that name stays readable
            return self.setdefault(name, [text or "" for text in self.records.given_predictions])
        raise KeyError(name)

    @cached_property
    def conversations(self) -> Sequence[Conversation | None]:
        rows = spoken_turns(self.records.parts[0])
        return [record.conversation for record, _ in rows] if rows else [None] * self.records.size

    def names(self) -> list[str]:
        own = {name for part in self.records.parts for name in part.table.names}
        return [*_FIELDS, *sorted(own - _FIELDS.keys())]


class Row(Mapping[str, Any]):
    """One reply with its conversation. Fields have their standard names, whatever the file calls them.

    ``row.prediction`` and ``row["prediction"]`` are the same. All other columns of the file are also available,
    unchanged. A missing field is None or empty.
    """

    prediction: str
    """The reply as it is scored: cleaned, and without its act token."""
    raw_prediction: str
    """The reply before cleaning."""
    references: list[str]
    reference: str | None
    """The first reference."""
    context: list[Turn]
    answers: int | None
    """The index of the turn that the reply answers, if the row has ``reply_to`` or ``addressee``."""
    speaker: str | None
    addressee: str | None
    act: str | None
    predicted_speaker: str | None
    predicted_addressee: str | None
    predicted_act: str | None
    persona: str | None
    """The speaker's persona."""
    personas: dict[str, str]
    """All personas, by speaker."""
    id: values.Key | None
    dialogue_id: values.Key | None

    __slots__ = ("_columns", "_index", "rival")

    def __init__(self, columns: _Columns, index: int) -> None:
        self._columns, self._index = columns, index
        self.rival: str | None = None
        """The first system's reply to this row, if a metric asked for it."""

    @property
    def place(self) -> str:
        """The location of the row, for messages: ``a.jsonl, line 7``."""
        return self._columns.records.place(self._index)

    @property
    def conversation(self) -> Conversation | None:
        """The whole conversation, if the row is one of its turns. All its rows give the same object."""
        return self._columns.conversations[self._index]

    def __getitem__(self, name: str) -> Any:
        value = self._columns[name][self._index]
        return value[:] if isinstance(value, EarlierTurns) else value

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"the row has no field {name!r}") from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns.names())

    def __len__(self) -> int:
        return len(self._columns.names())

    def __repr__(self) -> str:
        return f"Row({dict(self)!r})"


def rows_of(records: Records) -> list[Row]:
    columns = _Columns(records)
    return [Row(columns, index) for index in range(records.size)]
