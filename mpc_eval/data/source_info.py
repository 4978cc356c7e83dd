"""What is known about a source once it has been read. Evaluation code uses this instead of the reader."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from mpc_eval.data.records import Records
from mpc_eval.data.system_runs import RunKey


@dataclass(frozen=True, eq=False)
class SourceInfo:
    """A description of one source, which all the systems and runs in it share."""

    label: str
    read_again: Callable[[], Iterator[tuple[RunKey, Records]]]
    """Yields each block of the source, with the system and the run that wrote it."""
    columns: tuple[str, ...]
    unused_columns: tuple[str, ...]
    """The columns that hold no field."""
    own_fields: frozenset[str]
    fields: frozenset[str]
    """Its own fields, and those that the files of references supply."""
    has_replies: bool
    """False for a file that has only labels or scores."""
    whole_conversations: bool
    """Whether the rows are the turns of generated conversations, so that systems are paired by dialogue."""
    read_as_log: bool
    """Whether speech was separated from other entries, such as tool calls."""
    unanswered: int
    """The number of references for which it has no row."""
    kept_tags: bool
    """Whether a leading tag was scored as text because it is not an act."""
