"""A column of the user's own numbers: scores, flags or ratings."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mpc_eval.data import values
from mpc_eval.data.columns.field_map import find_column
from mpc_eval.data.mapped import DECIMAL_COMMA, MappedTable
from mpc_eval.data.records import Records
from mpc_eval.data.turn_rows import repeats_of_the_record
from mpc_eval.support.arrays import Floats

LARGEST = 1e15
_FLAGS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}


def own_numbers(records: Records, name: str) -> Floats | None:
    """The column's numbers (NaN if missing), or None without such a column. Several ratings are averaged.

    Only the system's own file is read, since a number in a reference file does not describe this system's reply.
    """
    own = records.parts[0]
    column = find_column(own.table, name)
    if column is None:
        return None
    numbers = _column_numbers(own, name, column)
    numbers[repeats_of_the_record(own, column)] = np.nan  # a conversation's number counts once
    return numbers


def later_turns(records: Records, name: str) -> int:
    """The number of rows that need no value of their own, since the column describes their whole conversation."""
    own = records.parts[0]
    column = find_column(own.table, name)
    return 0 if column is None else len(repeats_of_the_record(own, column))


def _column_numbers(own: MappedTable, name: str, column: str) -> Floats:
    if (clean := own.table.typed(column, float)) is not None:
        numbers = np.array(clean, np.float64)
        if not (abs(numbers) >= LARGEST).any():
            return numbers
    convert = partial(_mean, decimal_comma=own.has_decimal_commas(own.table.values(column)))
    return np.array(replace(own, columns={name: column}).read(name, convert), np.float64)


def _mean(value: Any, decimal_comma: bool) -> float | None:
    given = values.from_cell(value, lambda parsed: parsed) if isinstance(value, str) else value
    if isinstance(given, Mapping):
        given = list(given.values())
    elif not isinstance(given, list | tuple):
        given = [given]
    try:
        numbers = [_number(values.plain(each), decimal_comma) for each in given]
    except ValueError:
        raise ValueError("a number without a thousands separator, or a list of raters' numbers") from None
    present = [number for number in numbers if number is not None]
    if len(present) < 2:
        return present[0] if present else None
    return round(sum(present) / len(present), 12)  # so that equal means tie, whatever the raters' order


def _number(value: Any, decimal_comma: bool) -> float | None:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        if value.strip().lower() in _FLAGS:
            return _FLAGS[value.strip().lower()]
        value = value.replace("−", "-")
        if decimal_comma or DECIMAL_COMMA.fullmatch(value):
            value = value.replace(",", ".")
    number = values.number(value)
    if number is not None and not abs(number) < LARGEST:
        raise ValueError(number)
    return number
