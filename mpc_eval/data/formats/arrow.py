"""Parquet files, and Arrow's record batches."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO

from mpc_eval.data.table import BLOCK_ROWS, Table, numbered
from mpc_eval.support.errors import InputError, excerpt


def parquet_tables(stream: BinaryIO, name: str) -> Iterator[Table]:
    import pyarrow.parquet

    try:
        yield from arrow_tables(pyarrow.parquet.ParquetFile(stream).iter_batches(BLOCK_ROWS), name)
    except (pyarrow.ArrowException, UnicodeError) as error:
        raise InputError(f"{name}: not a readable Parquet file ({error})") from None


def arrow_tables(batches: Iterable[Any], name: str) -> Iterator[Table]:
    first = 1
    for batch in batches:
        if batch.num_rows:
            yield _table(batch, name, first)
        first += batch.num_rows


def _table(batch: Any, name: str, first: int) -> Table:
    def column(title: str) -> list[Any]:
        try:
            return list(batch.column(title).to_pylist())
        except (KeyError, ValueError) as error:
            raise InputError(f"{name}: cannot read the column {excerpt(title)}: {error}") from None

    def few(title: str, rows: Sequence[int]) -> list[Any] | None:
        try:
            values = batch.column(title)
            return [values[row].as_py() for row in rows]
        except (KeyError, ValueError):
            return None

    place = numbered(name, "row", range(first, first + batch.num_rows))
    return Table(batch.num_rows, frozenset(batch.schema.names), column, place, few=few)
