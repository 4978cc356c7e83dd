"""Recognising the producer of a source's records, and applying its adapter."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from mpc_eval.data.adapters.base import Shape
from mpc_eval.data.adapters.registry import CONVERSATION_ADAPTERS, RECORD_ADAPTERS, shapes_of
from mpc_eval.data.conversation import Turn
from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.schema import FIELDS, may_name_a_reply, names_side, view_name
from mpc_eval.data.table import Table, follow
from mpc_eval.support.errors import InputError


def reshaped(tables: Iterable[Table], wanted: Wanted) -> Iterator[Table]:
    """Each table, with the fields that its producer's shape implies."""
    tables = iter(tables)
    for table in tables:
        shape = _shape(table, wanted)
        if shape is None:
            yield table
            continue
        rest = chain([table], _of_one_shape(tables, shape, wanted))
        if shape.unfold:
            shaped = shape.unfold(rest, wanted)
        else:
            shaped = (_with_views(each.cached(), shape, wanted) for each in rest)
        yield from (each.remarking({f"read as {shape.name}": 1}) for each in shaped if each.size)


def _shape(table: Table, wanted: Wanted) -> Shape | None:
    def first_fit(shapes: Iterable[Shape], table: Table) -> Shape | None:
        return next((shape for shape in shapes if _fits(shape, table, wanted)), None)

    if table.implied:  # an adapter of exports made it
        return None
    shape = first_fit(shapes_of(RECORD_ADAPTERS, table.names), table)
    if shape or not _may_be_conversations(table, wanted):
        return shape
    requested = wanted.requested.get("turns")
    if not requested and "turns" in table.names and any(table.typed("turns", list[Turn]) or ()):
        return None  # our own form, which is faster to confirm than each adapter's is to rule out
    for column in [requested] if requested else table.names & {"turns", *FIELDS["turns"].aliases}:
        if isinstance(table.first(column), list):  # no other column can then be the conversation
            table = table.hiding(table.names - {column.partition(".")[0]})
    return first_fit(shapes_of(CONVERSATION_ADAPTERS, None if requested else table.names), table)


def _may_be_conversations(table: Table, wanted: Wanted) -> bool:
    """Beside a reply, predicted labels or losses, a list of messages is a context."""
    requested = wanted.requested
    if wanted.side != "prediction" or requested.get("prediction") or requested.get("turns") == "":
        return False
    if wanted.speech_only or requested.get("turns"):
        return True
    if any(FIELDS[name].scorable for name in FIELDS.keys() & {*table.names, *requested}):
        return False
    return not _has_replies(table, wanted)


def _has_replies(table: Table, wanted: Wanted) -> bool:
    return any(names_side(name, wanted.side) for name in table.names)


def _of_one_shape(tables: Iterable[Table], shape: Shape, wanted: Wanted) -> Iterator[Table]:
    """The later tables, which must not be rows with replies of their own."""
    for table in tables:
        if shape.columns:
            differs = shape.columns[-1] not in table.names and _has_replies(table, wanted)
        else:
            differs = not _may_be_conversations(table, wanted)
        if differs:
            raise InputError(
                f"{table.place(0)}: the rows before were {shape.name}; use the same format for all rows"
            )
        yield table


def _fits(shape: Shape, table: Table, wanted: Wanted) -> bool:
    if not table.names.issuperset(shape.columns):
        return False
    if "prediction" in shape.views and wanted.requested.get("turns") == shape.columns[-1]:
        return False
    if shape.last_resort:
        if _has_replies(table, wanted) or any(map(may_name_a_reply, table.names)):
            return False
        if wanted.requested.get(wanted.side) or wanted.requested.get("turns"):
            return False
        if wanted.requested.get("reference", "").partition(".")[0] in shape.columns:
            return False
    if shape.signs and not any(_shows(table, sign) for sign in shape.signs):
        return False
    return shape.fits(table, wanted)


def _shows(table: Table, sign: str) -> bool:
    column, *steps = sign.split(".")
    return follow(table.first(column), steps) is not None


def _with_views(table: Table, shape: Shape, wanted: Wanted) -> Table:
    views = dict(shape.views)
    if wanted.side == "reference" and "prediction" in views:
        views.setdefault("reference", views.pop("prediction"))
    implied, shaped = {}, table
    for name, view in views.items():
        if view.otherwise and (name in table.names or name in wanted.supplied):
            name = view.otherwise
        if view.column not in table.names or (name in table.names and name not in shape.replaces):
            continue
        implied[name] = view.column
        if view.convert:
            implied[name] = view_name(view.column, name)
            shaped = shaped.deriving(implied[name], partial(_converted, view.column, view.convert))
        if shape.last_resort and shaped.first(implied[name]) is None:
            del implied[name]
    shaped = replace(shaped, implied=implied, order=shape.order)
    return shaped.remarking(Counter(shape.remarks(table)))


def _converted(column: str, convert: Callable[[Any], Any], table: Table) -> list[Any]:
    return list(map(convert, table.parsed(column)))
