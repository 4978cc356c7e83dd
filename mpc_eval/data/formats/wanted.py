"""What a format needs to know of the columns that will be read."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from mpc_eval.data.schema import ROWS, names_a_field
from mpc_eval.support.names import plain_name


@dataclass(frozen=True)
class Wanted:
    """Enough to tell a header from a title, and the rows from what is wrapped around them."""

    side: str
    """What bare text is: the ``prediction`` or the ``reference``."""
    requested: Mapping[str, str] = field(default_factory=dict)
    """The user's ``--field`` options."""
    encoding: str = "utf-8"
    input_format: str | None = None
    supplied: Collection[str] = ()
    """The fields that files of references supply."""

    @property
    def rows(self) -> str | None:
        """The key or the sheet that holds the rows, if the user named it."""
        return self.requested.get(ROWS) or None

    def is_known(self, name: str) -> bool:
        """Whether it names a column that we read."""
        paths = [path for option, path in self.requested.items() if path and option != ROWS]
        named = [*paths, *(path.partition(".")[0] for path in paths)]
        return names_a_field(name) or plain_name(name) in map(plain_name, named)
