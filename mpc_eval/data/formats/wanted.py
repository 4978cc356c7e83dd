"""What formats and adapters need to know about how a source will be read."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from mpc_eval.data.schema import MESSAGE_TEXTS, ROWS, TRANSCRIPTS, names_a_field
from mpc_eval.support.names import plain_name


@dataclass(frozen=True)
class Wanted:
    """The reading options, and the column names by which a header or a list of rows is recognised."""

    side: str
    """What bare text is: the ``prediction`` or the ``reference``."""
    requested: Mapping[str, str] = field(default_factory=dict)
    """The user's ``--field`` options."""
    encoding: str = "utf-8"
    input_format: str | None = None
    supplied: Collection[str] = ()
    """The fields that files of references supply."""
    agents: Sequence[str] = ()
    session_gap: float | None = None
    """In seconds."""
    date_order: str | None = None
    speech_only: bool = False
    """Whether the conversations themselves are wanted, without system prompts, and not rows to score."""
    record_keys: Collection[str] = ()
    """A JSON object that has one of these keys is a single record."""

    @property
    def wants_conversations(self) -> bool:
        """Whether a list of messages is a whole conversation, even if it could be a context with its reply."""
        return self.speech_only or bool(self.agents)

    @property
    def rows(self) -> str | None:
        """The key or the sheet that holds the rows, if the user named it."""
        return self.requested.get(ROWS) or None

    def is_title(self, name: str) -> bool:
        """Whether a cell with this text shows that its row is the header."""
        return self.is_known(name) or plain_name(name) in map(plain_name, (*MESSAGE_TEXTS, *TRANSCRIPTS))

    def is_known(self, name: str) -> bool:
        """Whether it names a column that we read."""
        paths = [path for option, path in self.requested.items() if path and option != ROWS]
        named = [*paths, *(path.partition(".")[0] for path in paths)]
        return names_a_field(name) or plain_name(name) in map(plain_name, named)
