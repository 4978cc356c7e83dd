"""Python objects: records, replies, columns, and pandas, Arrow or Hugging Face tables."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from mpc_eval.data.formats.arrow import arrow_tables
from mpc_eval.data.formats.layouts import Columns, is_record, key_column
from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.table import BLOCK_ROWS, INDEX, Table, follow, numbered
from mpc_eval.data.turns import role
from mpc_eval.support.errors import InputError, excerpt


def is_table(data: Any) -> bool:
    return hasattr(data, "columns") or hasattr(data, "column_names")


def is_pandas(data: Any) -> bool:
    return hasattr(data, "iloc")


def as_list(column: Any) -> list[Any]:
    if is_pandas(column):
        return list(column.astype(object).where(column.notna(), None))
    return list(column.to_pylist() if hasattr(column, "to_pylist") else column)


def is_keyed_by_row(mapping: Mapping[Any, Any]) -> bool:
    """Whether it maps keys to records, like the result of ``DataFrame.to_dict("index")``."""
    first = next(iter(mapping.values()), None)
    return isinstance(first, Mapping) and is_record(first, Wanted("prediction"))


def object_tables(data: Any, name: str, wanted: Wanted) -> Iterator[Table]:
    if is_pandas(data) and is_table(data):
        return _blocks(_frame_table(data, name))
    if hasattr(data, "with_format"):  # a Hugging Face dataset, which may be a selection of its Arrow table
        return arrow_tables(data.with_format("arrow").iter(BLOCK_ROWS), name)
    if hasattr(data, "to_batches"):
        return arrow_tables(data.to_batches(BLOCK_ROWS), name)
    if is_table(data):
        import pyarrow

        return object_tables(pyarrow.table(data), name, wanted)
    if isinstance(data, Mapping):
        return _mapping_tables(data, name, wanted.side)
    items = as_list(data) if is_pandas(data) else data
    if items and isinstance(items[0], Mapping):
        return _row_tables(items, name)
    if role(follow(items, ["0", "0"])):
        return _column_tables({"messages": data}, name)
    return _column_tables({wanted.side: data}, name)


def _mapping_tables(data: Mapping[Any, Any], name: str, side: str) -> Iterator[Table]:
    if isinstance(data, Columns):
        return _column_tables(data, name)
    if is_keyed_by_row(data) and all(isinstance(row, Mapping) for row in data.values()):
        column = key_column(data, next(iter(data.values())))
        return _row_tables([{column: key, **row} for key, row in data.items()], name)
    if data and all(isinstance(value, str) for value in data.values()) and not is_record(data, Wanted(side)):
        return _column_tables({side: data}, name)
    return _column_tables(data, name)


def _frame_table(frame: Any, name: str) -> Table:
    """A named index is a column. An unnamed one is the column ``index``, by which frames can be joined."""
    titles = list(map(str, frame.columns))
    levels = {str(title or INDEX): level for level, title in enumerate(frame.index.names)}

    @cache
    def column(title: str) -> list[Any]:
        if titles.count(title) > 1:
            raise InputError(f"{name}: has the column {excerpt(title)} more than once; rename one")
        if title in titles:
            return as_list(frame.iloc[:, titles.index(title)])
        return list(frame.index.get_level_values(levels[title]))

    place = numbered(name, "item", range(1, len(frame) + 1))
    return Table(len(frame), frozenset([*titles, *levels]), column, place)


def _blocks(table: Table) -> Iterator[Table]:
    def block(start: int) -> Table:
        return replace(
            table,
            size=min(BLOCK_ROWS, table.size - start),
            column=lambda title: table.column(title)[start : start + BLOCK_ROWS],
            place=lambda row: table.place(start + row),
        )

    return map(block, range(0, table.size, BLOCK_ROWS))


def _row_tables(items: list[Any], name: str) -> Iterator[Table]:
    for start in range(0, len(items), BLOCK_ROWS):
        rows = items[start : start + BLOCK_ROWS]
        place = numbered(name, "item", range(start + 1, len(items) + 1))
        if set(map(type, rows)) != {dict}:
            for index, row in enumerate(rows):
                if not isinstance(row, Mapping):
                    raise InputError(f"{place(index)}: expected a record like item 1, found {excerpt(row)}")
            rows = list(map(dict, rows))
        yield Table.of_rows(rows, place)


def _column_tables(data: Mapping[Any, Any], name: str) -> Iterator[Table]:
    if any(isinstance(values, str) or not isinstance(values, Iterable) for values in data.values()):
        raise InputError(f"{name}: each column must be a list; put a single record in a list: [{{...}}]")
    aligned = _aligned_series(_aligned_mappings(data), name)
    columns = {str(title): as_list(values) for title, values in aligned.items()}
    sizes = {title: len(values) for title, values in columns.items()}
    if len(set(sizes.values())) > 1:
        raise InputError(f"{name}: the columns differ in length: {sizes}")
    if not columns:
        return iter(())
    return _blocks(Table.of_columns(columns, numbered(name, "item", range(1, max(sizes.values()) + 1))))


def _aligned_mappings(data: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """Columns that map each row's key to its value, as ``DataFrame.to_dict()`` gives."""
    keyed = {title: values for title, values in data.items() if isinstance(values, Mapping)}
    if not keyed:
        return data
    keys = dict.fromkeys(key for values in keyed.values() for key in values)
    aligned = {title: list(map(values.get, keys)) for title, values in keyed.items()}
    return {key_column(keys, data): list(keys), **data, **aligned}


def _aligned_series(data: Mapping[Any, Any], name: str) -> Mapping[Any, Any]:
    """Series with the same labels in another order are put in the order of the first."""
    series = {title: values for title, values in data.items() if is_pandas(values)}
    if not series:
        return data
    labels = next(iter(series.values())).index
    aligned = {INDEX: list(labels), **data} if labels.nlevels == 1 else dict(data)
    for title, values in series.items():
        own = values.index
        if own.equals(labels) or not own.is_unique or len(own) != len(labels) or not own.isin(labels).all():
            continue
        if only_counts(list(own)) or only_counts(list(labels)):
            raise InputError(
                f"{name}: one Series has a shuffled index and another the default one; pair them by index with "
                ".sort_index(), or by position with .reset_index(drop=True)"
            )
        aligned[title] = values.reindex(labels)
    return aligned


def only_counts(labels: list[Any], start: int = 0) -> bool:
    """Whether the labels are only the positions of the rows, and so do not identify them."""
    return labels == list(range(start, start + len(labels)))
