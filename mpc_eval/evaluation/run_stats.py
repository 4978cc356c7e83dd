"""What is kept of a system after one pass over its rows: statistics, and no text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from mpc_eval.data.row import Row
from mpc_eval.data.source_info import SourceInfo
from mpc_eval.data.system_runs import RunKey
from mpc_eval.data.values import Key
from mpc_eval.metrics.base import Metric, Statistics
from mpc_eval.stats.jackknife import row_scores
from mpc_eval.support.arrays import Array, Bools, Floats, Ints

T = TypeVar("T")
TIMED = "timed rows"
"""The tally of rows in blocks that have ``should_reply``."""
CONVERSATIONS = "conversations"
"""The tally of whole conversations."""


def splitting(field: str) -> str:
    """The tally of turns whose slice by this field differs from that of the turn before."""
    return f"changes of {field} within conversations"


@dataclass(frozen=True)
class RunStats:
    """The statistics of one run of one system. Every array and list has one item for each row."""

    name: str
    """The name of the system, which all its runs share."""
    label: str
    """The file, for messages."""
    statistics: dict[str, Statistics]
    """By the name of a metric, a basis or an extra; one that applies to no row is absent."""
    ids: list[Key | None] | None
    dialogues: Ints
    """A number for each row's dialogue, or -1."""
    references: Array
    """A hash of each row's references, or 0. Only rows with equal hashes can be paired."""
    items: Array
    """A hash of what each row answers, as far as that is cheap to find. It reveals a repeated test set."""
    slices: dict[str, Ints]
    """For each field, a number for each row's value, or -1."""
    empty: Bools
    """The rows with an empty reply that is not a silence."""
    silent: Bools
    """The rows with ``should_reply`` in which the system stayed silent."""
    optional: Bools
    """The rows in which a reply metric may have no score: the system stayed silent, or should have."""
    tallies: Counter[str]
    run: str | None = None
    unit: str = "dialogue"
    """What ``dialogues`` numbers: dialogues, or the items of a test set that repeats."""
    positions: Ints | None = None
    """Each row's position in the system's file, once rows have been reordered."""
    floor: bool = False
    """Whether this is a trivial baseline."""
    source: SourceInfo | None = None
    """None for a trivial baseline, which has no file."""
    author: RunKey | None = None
    """Which of the source's systems and runs this is."""
    overlaps: Ints | None = None
    """Without dialogue ids, a number for each group of rows whose contexts overlap, if any do."""
    texts: list[Row] | None = None
    """The rows themselves, kept only until the scorers have seen them."""
    reasons: dict[str, list[str | None]] = field(default_factory=dict)
    """By metric, why each row got its score."""
    written_references: Array | None = None
    """The hashes before Unicode forms and quotes were normalised, if they were. The signature uses these."""

    @property
    def rows(self) -> int:
        return len(self.references)

    @property
    def title(self) -> str:
        """The system's name, with the run where it has several."""
        return self.name if self.run is None else f"{self.name} (run {self.run})"

    def take(self, rows: Ints) -> "RunStats":
        if len(rows) == self.rows and np.array_equal(rows, np.arange(self.rows)):
            return self

        def some(items: Sequence[T]) -> list[T]:
            return list(map(items.__getitem__, rows.tolist()))

        return replace(
            self,
            statistics={name: statistics.take(rows) for name, statistics in self.statistics.items()},
            ids=self.ids and some(self.ids),
            dialogues=self.dialogues[rows],
            references=self.references[rows],
            written_references=None if self.written_references is None else self.written_references[rows],
            items=self.items[rows],
            overlaps=None if self.overlaps is None else self.overlaps[rows],
            slices={name: codes[rows] for name, codes in self.slices.items()},
            empty=self.empty[rows],
            silent=self.silent[rows],
            optional=self.optional[rows],
            positions=self.file_positions()[rows],
            texts=self.texts and some(self.texts),
            reasons={name: some(reasons) for name, reasons in self.reasons.items()},
        )

    def file_positions(self) -> Ints:
        """The position of each row among its run's rows in the file, from 0."""
        return np.arange(self.rows) if self.positions is None else self.positions

    def row_scores(self, metric: Metric, rows: Ints | None = None) -> Floats:
        """Each row's score taken alone, NaN where it has none."""
        if (found := self.statistics.get(metric.name)) is None:
            return np.full(self.rows if rows is None else len(rows), np.nan)
        return row_scores(metric.formula, found if rows is None else found.take(rows))

    def excused(self, metric: Metric) -> Bools:
        """The rows that lack this metric only because of a silence, actual or expected."""
        if not metric.skips_silence or metric.name not in self.statistics:
            return np.zeros(self.rows, bool)
        return self.optional & ~self.statistics[metric.name].counted

    def size(self, metric: Metric) -> int:
        """The number of rows, or of conversations if that is the metric's level."""
        return self.rows if metric.level == "row" else self.tallies[CONVERSATIONS]

    def detail(self, name: str) -> list[int | None]:
        """One of ``Metric.details`` for each row, or None where the row has none."""
        if (found := self.statistics.get(name)) is None:
            return [None] * self.rows
        return [
            value if has else None for value, has in zip(found.values[0].tolist(), found.counted, strict=True)
        ]

    def basis(self, name: str) -> Array:
        return self.statistics[name].values[0] if name in self.statistics else np.zeros(self.rows, np.uint32)

    def units(self, unit: str) -> Ints | None:
        """Each row's independent unit, or None where the rows are. A row without a dialogue is one of its own."""
        if unit == "row" or (last := self.dialogues.max()) < 0:
            return None
        return np.where(self.dialogues >= 0, self.dialogues, last + 1 + np.arange(self.rows))

    def unit_name(self, unit: str) -> str:
        return "row" if unit == "row" or self.dialogues.max() < 0 else self.unit
