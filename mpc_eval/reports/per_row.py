"""Each row's own scores, as JSON Lines or CSV."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from mpc_eval.analysis.plan import Run
from mpc_eval.analysis.scan import Scan
from mpc_eval.analysis.slicing import slice_names
from mpc_eval.records import values
from mpc_eval.records.table import BLOCK_ROWS
from mpc_eval.support.errors import InputError
from mpc_eval.support.files import PathLike, atomic_write, refuse_overwrite, uncompressed
from mpc_eval.support.spreadsheets import csv_text

_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def check_destination(run: Run, path: PathLike) -> None:
    refuse_overwrite([path], run.inputs())
    if (
        str(path) == "-"
        or Path(path) != uncompressed(path)
        or Path(path).suffix.lower() in (".parquet", ".xlsx", ".json")
    ):
        raise InputError(f"{path}: per-row scores need a file named .jsonl, .csv or .tsv")


def write_per_row(run: Run, scans: Sequence[Scan], path: PathLike) -> None:
    separator = _SEPARATORS.get(Path(path).suffix.lower())
    metrics = [name for name in run.metrics if any(name in scan.statistics for scan in scans)]
    fields = [
        f"{field} (slice)" if field in ("system", "row", "id", *metrics) else field for field in run.slices
    ]
    header = ["system", "row", "id", *fields, *metrics]
    with atomic_write(path) as stream:
        if separator:
            stream.write(csv_text([header], separator).encode())
        for rows in (rows for scan in scans for rows in _blocks(run, scan, metrics)):
            if separator:
                stream.write(csv_text(rows, separator).encode())
            else:
                stream.write(
                    msgspec.json.Encoder().encode_lines([dict(zip(header, row, strict=True)) for row in rows])
                )


def _blocks(run: Run, scan: Scan, metrics: list[str]) -> Iterator[list[tuple[Any, ...]]]:
    names = {field: np.array([*slice_names(codes)[:-1], None]) for field, codes in run.slices.items()}
    for start in range(0, scan.rows, BLOCK_ROWS):
        rows = np.arange(start, min(start + BLOCK_ROWS, scan.rows))
        block, nothing = scan.take(rows), [None] * len(rows)
        columns = [[values.name(scan.name)] * len(rows), (rows + 1).tolist(), block.ids or nothing]
        columns += [names[field][codes].tolist() for field, codes in block.slices.items()]
        for name in metrics:
            scores = block.row_scores(run.metrics[name])
            columns.append(np.where(np.isnan(scores), None, scores).tolist())  # type: ignore[call-overload]
        yield list(zip(*columns, strict=True))
