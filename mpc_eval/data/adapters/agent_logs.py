"""What the adapters of agent frameworks share: a run is a list of messages, in one field or one in each row."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mpc_eval.data.adapters.base import Shape
from mpc_eval.data.adapters.chat_log import ChatLog, Message
from mpc_eval.data.adapters.message_rows import read_rows
from mpc_eval.data.adapters.messages import MessageReader, Translator
from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.schema import MESSAGE_LISTS, TURN_FIELDS, view_name
from mpc_eval.data.table import Table
from mpc_eval.support.errors import InputError, excerpt

Run = tuple[Any, list[str]]
"""The messages of one run, and the names of its agents if the log lists them."""

_FIRST_ROWS = 20


@dataclass(frozen=True)
class Framework:
    """How to read one framework's messages."""

    name: str
    is_message: Callable[[Any], bool]
    translator: Translator
    columns: Sequence[str] = ("turns", *MESSAGE_LISTS)
    """The fields that may hold a run."""
    run: Callable[[Any], Run] = lambda messages: (messages, [])
    """Finds the run in the value of such a field."""

    @property
    def runs(self) -> Shape:
        """Records that each hold one run."""
        return Shape(self.name, (), fits=lambda *given: self.column(*given) is not None, unfold=self._unfold)

    @property
    def rows(self) -> Shape:
        """Rows that are the messages of one run."""
        return Shape(
            self.name,
            (),
            fits=lambda table, _: self.is_message(table.take([0]).rows()[0]),
            unfold=lambda tables, wanted: read_rows(tables, wanted, self.translator),
        )

    def column(self, table: Table, wanted: Wanted) -> str | None:
        """The field that holds this framework's messages, if any does."""
        requested = wanted.requested.get("turns")
        for column in [requested] if requested else filter(table.names.__contains__, self.columns):
            for value in table.take(range(min(table.size, _FIRST_ROWS))).parsed(column):
                messages, agents = self.run(value)
                if isinstance(messages, list | tuple) and (agents or any(map(self.is_message, messages))):
                    return column
        return None

    def _unfold(self, tables: Iterator[Table], wanted: Wanted) -> Iterator[Table]:
        column = None
        for table in tables:
            column = self.column(table, wanted) or column
            assert column is not None
            yield self._with_turns(table, column, wanted)

    def _with_turns(self, table: Table, column: str, wanted: Wanted) -> Table:
        log = ChatLog(table.file, wanted)
        reader = MessageReader(log, self.translator)
        runs = list(map(self.run, table.parsed(column)))
        spoken = [
            _messages(given, reader, f"{table.place(row)}, field {column!r}")
            for row, (given, _) in enumerate(runs)
        ]
        reader.finish()
        made: dict[str, list[Any]] = {"turns": list(map(log.turns, spoken))}
        if any(agents for _, agents in runs) and "participants" not in table.names:
            made["participants"] = [agents for _, agents in runs]
        table = table.adding({TURN_FIELDS: lambda: [[each.fields or {} for each in own] for own in spoken]})
        if wanted.requested.get("turns"):
            implied = {field: view_name(column, field) for field in made}
        else:  # the column is hidden, or it would also be read as the context
            implied = {field: field for field in made}
            table = table.hiding([column])
            table = replace(table, names=table.names.union(made))
        table = table.adding({implied[field]: own.copy for field, own in made.items()})
        return log.reported(replace(table, implied=implied))


def _messages(given: Any, reader: MessageReader, place: str) -> list[Message]:
    if not isinstance(given, list | tuple | None):
        raise InputError(f"{place}: expected a list of messages, found {excerpt(given)}")
    messages = []
    for position, each in enumerate(given or ()):
        try:
            message = reader.read(each, position)
        except ValueError as error:
            raise InputError(
                f"{place}, message {position + 1}: expected {error}, found {excerpt(each)}"
            ) from None
        if message:
            messages.append(message)
    return messages


def dumped(message: Any) -> Any:
    """A live message, which is a Pydantic model in all frameworks, as a mapping."""
    return message.model_dump() if hasattr(message, "model_dump") else message
