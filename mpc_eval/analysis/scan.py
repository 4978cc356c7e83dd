"""What is kept of a system after one pass over its rows: statistics, and no text."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from mpc_eval.metrics.base import Metric, Statistics
from mpc_eval.metrics.block import Block
from mpc_eval.metrics.slices import slice_values
from mpc_eval.records.reader import RecordReader
from mpc_eval.records.values import Key
from mpc_eval.stats.jackknife import row_scores
from mpc_eval.support.arrays import Array, Codes, Floats, Ints, run_sums

Collector = Callable[[Block], Statistics | None]


@dataclass(frozen=True)
class Scan:
    name: str
    label: str
    """The file, for messages."""
    statistics: dict[str, Statistics]
    """By collector; one that no row served is absent."""
    ids: list[Key | None] | None
    dialogues: Ints
    """A number for each row's dialogue, or -1."""
    references: Array
    """A hash of each row's references, or 0."""
    slices: dict[str, Ints]
    """For each field, a number for each row's value, or -1."""
    empty: Array
    tallies: Counter[str]
    positions: Ints | None = None
    """Each row's position in the system's file, once rows have been reordered."""
    floor: bool = False
    origin: tuple[RecordReader, str | None] | None = None
    """The reading that its rows came from, and their value of the system column, to fetch text again."""

    @property
    def rows(self) -> int:
        return len(self.references)

    def take(self, rows: Ints) -> "Scan":
        return replace(
            self,
            statistics={name: statistics.take(rows) for name, statistics in self.statistics.items()},
            ids=self.ids and list(map(self.ids.__getitem__, rows.tolist())),
            dialogues=self.dialogues[rows],
            references=self.references[rows],
            slices={name: codes[rows] for name, codes in self.slices.items()},
            empty=self.empty[rows],
            positions=rows if self.positions is None else self.positions[rows],
        )

    def row_scores(self, metric: Metric, rows: Ints | None = None) -> Floats:
        """Each row's score taken alone, NaN where it has none."""
        if (found := self.statistics.get(metric.name)) is None:
            return np.full(self.rows if rows is None else len(rows), np.nan)
        return row_scores(metric, found if rows is None else found.take(rows))

    def basis(self, name: str) -> Array:
        return self.statistics[name].values[0] if name in self.statistics else np.zeros(self.rows, np.uint32)

    def units(self, unit: str) -> Ints | None:
        """None where rows are the units. A row without a dialogue is a unit of its own."""
        if unit == "row" or (last := self.dialogues.max()) < 0:
            return None
        return np.where(self.dialogues >= 0, self.dialogues, last + 1 + np.arange(self.rows))


@dataclass
class Scanner:
    """Takes one system's blocks in turn."""

    collectors: Mapping[str, Collector]
    dialogues: Codes[Key]
    slices: Mapping[str, Codes[str]]
    _sizes: list[int] = field(default_factory=list)
    _statistics: dict[str, list[Statistics | None]] = field(default_factory=dict)
    _ids: list[Key | None] = field(default_factory=list)
    _columns: list[list[Array]] = field(default_factory=list)
    _tallies: Counter[str] = field(default_factory=Counter)

    def add(self, block: Block) -> None:
        for name, collect in self.collectors.items():
            self._statistics.setdefault(name, []).append(collect(block))
        records = block.records
        dialogues = np.full(block.size, -1, np.int32)
        if records.part_with("dialogue_id"):
            dialogues = self.dialogues.encode(records.dialogue_ids)
        slices = [codes.encode(slice_values(block, name)) for name, codes in self.slices.items()]
        self._columns.append([dialogues, _reference_hashes(block), block.empty, *slices])
        self._sizes.append(block.size)
        self._ids += records.ids
        words = np.diff(block.reference_texts.words.offsets)
        self._tallies["blank references"] += int((words == 0).sum())
        self._tallies["references"] += len(words)
        self._tallies["reference words"] += int(words.sum())
        self._tallies.update(block.tallies)

    def finish(self, name: str, label: str, floor: bool) -> Scan:
        joined = {
            collector: Statistics.concatenate(self._statistics.pop(collector), self._sizes)
            for collector in self.collectors
        }
        statistics = {collector: found for collector, found in joined.items() if found is not None}
        dialogues, references, empty, *codes = map(np.concatenate, zip(*self._columns, strict=True))
        ids = self._ids if any(key is not None for key in self._ids) else None
        slices = dict(zip(self.slices, codes, strict=True))
        return Scan(
            name, label, statistics, ids, dialogues, references, slices, empty, self._tallies, floor=floor
        )


def _reference_hashes(block: Block) -> Array:
    """Scrambled, so that a sum over rows still tells which references share a row."""
    sums = run_sums(block.reference_texts.hashes(), block.pairs.offsets)
    return np.asarray((sums ^ (sums >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15))
