"""The description of one producer's records: how to recognise them, and where they keep our fields."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.table import Order, Table

FAILED = "{count} of its requests failed, and are scored as empty replies"
CUT_OFF = "{count} of its replies were cut off at the token limit"


@dataclass(frozen=True)
class View:
    """Where a producer keeps one field."""

    column: str
    convert: Callable[[Any], Any] | None = None
    """Converts the column's value to the field's. It returns unknown values unchanged, so the field rejects them."""
    otherwise: str | None = None
    """The field to fill instead, if the file or a file of references already has this one."""


@dataclass(frozen=True)
class Shape:
    """One layout of records. A column with one of our own field names has priority over a view."""

    name: str
    """Completes the note "read as ..."."""
    columns: tuple[str, ...]
    """The required columns. The last one holds the reply, if any does."""
    signs: tuple[str, ...] = ()
    """If given, one of these paths must lead to a value in the first row that fills its column."""
    views: Mapping[str, View] = field(default_factory=dict)
    """By field. In a file of references the prediction is the reference, unless that has its own view."""
    replaces: tuple[str, ...] = ()
    """Fields whose name the producer uses for something else."""
    last_resort: bool = False
    """Whether the shape applies only if no other column may be the reply."""
    order: Order = Order.KEPT
    remarks: Callable[[Table], Iterable[str]] = lambda _: ()
    """Yields one remark for each row that the user should know about."""
    fits: Callable[[Table, Wanted], bool] = lambda _table, _wanted: True
    """A further condition on the first block of rows. It may raise an error if the rows are ambiguous."""
    unfold: Callable[[Iterator[Table], Wanted], Iterator[Table]] | None = None
    """Replaces ``views`` where records and rows do not correspond one to one. It converts all blocks."""
