"""Each row's own scores, as JSON Lines, as CSV or in memory."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from mpc_eval.data import values
from mpc_eval.data.table import BLOCK_ROWS
from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.plan import Plan
from mpc_eval.evaluation.run_stats import RunStats
from mpc_eval.evaluation.slicing import slice_names
from mpc_eval.row_table import RowTable
from mpc_eval.support.errors import InputError
from mpc_eval.support.files import PathLike, atomic_write, refuse_overwrite, uncompressed
from mpc_eval.support.names import unique_names
from mpc_eval.support.spreadsheets import csv_text

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_OTHER_FORMATS = (".parquet", ".xlsx", ".json")


def check_destination(plan: Plan, path: PathLike) -> None:
    refuse_overwrite([path], plan.inputs())
    if str(path) == "-" or Path(path) != uncompressed(path) or Path(path).suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"{path}: per-row scores need a file named .jsonl, .csv or .tsv")


def per_row_table(evaluation: Evaluation) -> RowTable:
    layout = _Layout(evaluation)
    return RowTable(row for rows in layout.blocks() for row in layout.records(rows))


def write_per_row(evaluation: Evaluation, path: PathLike) -> None:
    layout, separator = _Layout(evaluation), _SEPARATORS.get(Path(path).suffix.lower())
    with atomic_write(path) as stream:
        if separator:
            stream.write(csv_text([layout.header], separator).encode())
        for rows in layout.blocks():
            if separator:
                stream.write(csv_text(rows, separator).encode())
            else:
                stream.write(msgspec.json.Encoder().encode_lines(layout.records(rows)))


class _Layout:
    """The columns: which row it is, its slices, its scores, any reasons that a judge gave, and details of flags."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation, scans = evaluation, evaluation.scans
        self.metrics = [name for name in evaluation.metrics if any(name in scan.statistics for scan in scans)]
        self.explained = [name for name in self.metrics if any(name in scan.reasons for scan in scans)]
        self.has_runs = any(scan.run for scan in scans)
        leading = ["system", "run", "row", "id"] if self.has_runs else ["system", "row", "id"]
        taken = {*leading, *self.metrics}
        slices = [f"{field} (slice)" if field in taken else field for field in evaluation.slices]
        reasons = [f"{name}_reason" for name in self.explained]
        details = dict.fromkeys(
            detail for name in self.metrics for detail in evaluation.metrics[name].details
        )
        self.details = list(details) if evaluation.by_dialogue else []
        self.header = unique_names([*leading, *slices, *self.metrics, *reasons, *self.details])
        self.values = {
            field: np.array([*slice_names(codes)[:-1], None]) for field, codes in evaluation.slices.items()
        }

    def records(self, rows: Sequence[tuple[Any, ...]]) -> list[dict[str, Any]]:
        return [dict(zip(self.header, row, strict=True)) for row in rows]

    def blocks(self) -> Iterator[list[tuple[Any, ...]]]:
        for scan in self.evaluation.scans:
            for start in range(0, scan.rows, BLOCK_ROWS):
                yield self._rows(scan.take(np.arange(start, min(start + BLOCK_ROWS, scan.rows))))

    def _rows(self, block: RunStats) -> list[tuple[Any, ...]]:
        nothing = [None] * block.rows
        columns: list[Sequence[Any]] = [[values.name(block.name)] * block.rows]
        if self.has_runs:
            columns.append([block.run] * block.rows)
        columns += [(block.file_positions() + 1).tolist(), block.ids or nothing]
        columns += [self.values[field][codes].tolist() for field, codes in block.slices.items()]
        for name in self.metrics:
            scores = block.row_scores(self.evaluation.metrics[name])
            columns.append(np.where(np.isnan(scores), None, scores).tolist())  # type: ignore[call-overload]
        columns += [block.reasons.get(name, nothing) for name in self.explained]
        columns += map(block.detail, self.details)
        return list(zip(*columns, strict=True))
