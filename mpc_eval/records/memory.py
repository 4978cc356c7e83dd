"""Tables from Python objects: records, replies, columns, and pandas, Arrow or Hugging Face tables."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from mpc_eval.records.table import BLOCK_ROWS, Table, numbered
from mpc_eval.support.errors import InputError, excerpt


def is_table(data: Any) -> bool:
    return hasattr(data, "columns") or hasattr(data, "column_names")


def memory_tables(data: Any, name: str, field: str) -> Iterator[Table]:
    """``field`` is what bare strings are."""
    if hasattr(data, "iloc"):  # pandas
        data = data.reset_index() if data.index.name and data.index.name not in data.columns else data
        plain = data.astype(object).where(data.notna(), None)
        data = {str(title): plain[title].tolist() for title in plain.columns}
    elif hasattr(data, "with_format"):  # a Hugging Face dataset, which may be a selection of its Arrow table
        return arrow_tables(data.with_format("arrow").iter(BLOCK_ROWS), name)
    elif hasattr(data, "to_batches"):
        return arrow_tables(data.to_batches(BLOCK_ROWS), name)
    elif is_table(data):
        import pyarrow

        return memory_tables(pyarrow.table(data), name, field)
    if isinstance(data, Mapping):
        return _column_tables(data, name)
    if data and isinstance(data[0], Mapping):
        return _row_tables(data, name)
    return _column_tables({field: data}, name)


def arrow_tables(batches: Iterable[Any], name: str) -> Iterator[Table]:
    first = 1
    for batch in batches:
        if batch.num_rows:
            yield _arrow_table(batch, name, first)
        first += batch.num_rows


def _arrow_table(batch: Any, name: str, first: int) -> Table:
    def column(title: str) -> list[Any]:
        try:
            return list(batch.column(title).to_pylist())
        except (KeyError, ValueError) as error:
            raise InputError(f"{name}: cannot read the column {excerpt(title)}: {error}") from None

    place = numbered(name, "row", range(first, first + batch.num_rows))
    return Table(batch.num_rows, frozenset(batch.schema.names), column, place)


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


def _column_tables(data: Mapping[str, Any], name: str) -> Iterator[Table]:
    if any(isinstance(values, str) or not isinstance(values, Iterable) for values in data.values()):
        raise InputError(f"{name}: each column must be a list; put a single record in a list: [{{...}}]")
    columns = {title: list(values) for title, values in data.items()}
    sizes = {title: len(values) for title, values in columns.items()}
    if len(set(sizes.values())) > 1:
        raise InputError(f"{name}: the columns differ in length: {sizes}")
    size = max(sizes.values(), default=0)
    for start in range(0, size, BLOCK_ROWS):
        block = {title: values[start : start + BLOCK_ROWS] for title, values in columns.items()}
        yield Table.of_columns(block, numbered(name, "item", range(start + 1, size + 1)))
