"""The definition of a metric: sufficient statistics for each row, and a formula from their sums to the score."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import floor, isfinite, log10
from typing import TYPE_CHECKING, Literal

import numpy as np

from mpc_eval.metrics.formula import Formula, percentage
from mpc_eval.result import Description, System
from mpc_eval.support.arrays import Array, Bools, Floats, Ints
from mpc_eval.text.ragged import Ragged

if TYPE_CHECKING:
    from mpc_eval.data.row import Row
    from mpc_eval.metrics.block import Block
    from mpc_eval.options import Options

Level = Literal["row", "conversation"]
TURN = "turn"
"""The name of the detail that gives a row's position in its conversation, counted from 0."""

_MAX_DECIMALS = 12


@dataclass(frozen=True)
class Statistics:
    """The sufficient statistics of one metric for some rows. Its ``Formula`` receives only their sums."""

    counted: Bools
    """The rows that have what the metric needs."""
    values: Array
    """[column, row]; zero in rows that are not counted."""
    types: Ragged | None = None
    """Each row's n-grams. The totals then end with the number of distinct ones, which is not a sum."""
    answered: bool = True
    """False if the gold labels are present, but the system predicts no such labels."""

    @staticmethod
    def of(counted: Bools, *columns: Array) -> "Statistics":
        values = np.stack(columns)
        if values.dtype == np.int64:
            values = values.astype(np.int32)
        return Statistics(counted, values if counted.all() else np.where(counted, values, 0))

    @staticmethod
    def of_scores(scores: Floats) -> "Statistics":
        """For a mean of one number for each row, where NaN marks a row that is not counted."""
        return Statistics.of(~np.isnan(scores), scores)

    @staticmethod
    def of_conversations(block: "Block", scores: Sequence[float]) -> "Statistics | None":
        """For a mean of one number for each of ``block.conversations``, where NaN is one that does not count."""
        return Statistics.of_scores(np.array(scores, float)).scattered(block.first_rows) if scores else None

    @staticmethod
    def concatenate(parts: Sequence["Statistics | None"], sizes: Sequence[int]) -> "Statistics | None":
        """Join blocks. None is a block in which no row is counted. Later blocks may have more columns."""
        present = [part for part in parts if part is not None]
        if not any(part.answered for part in present) or not any(part.counted.any() for part in present):
            return None
        shape = (max(len(part.values) for part in present), sum(sizes))
        counted, values = np.zeros(shape[1], bool), np.zeros(shape, present[0].values.dtype)
        for part, end, size in zip(parts, np.cumsum(sizes).tolist(), sizes, strict=True):
            if part is not None:
                counted[end - size : end] = part.counted
                values[: len(part.values), end - size : end] = part.values
        types = [part.types for part in present if part.types is not None]
        return Statistics(counted, values, Ragged.concatenate(types) if types else None)

    def take(self, rows: Ints) -> "Statistics":
        types = None if self.types is None else self.types.take(rows)
        return replace(self, counted=self.counted[rows], values=self.values[:, rows], types=types)

    def scattered(self, rows: Bools) -> "Statistics":
        """The inverse of selecting ``rows``: the other rows are not counted. There must be no n-grams."""
        counted, values = (
            np.zeros(len(rows), bool),
            np.zeros((len(self.values), len(rows)), self.values.dtype),
        )
        counted[rows], values[:, rows] = self.counted, self.values
        return replace(self, counted=counted, values=values)

    def only(self, rows: Bools) -> "Statistics":
        """The same statistics, in which only these rows are counted."""
        types = None if self.types is None else self.types.take(np.where(rows, np.arange(len(rows)), -1))
        return replace(self, counted=self.counted & rows, values=self.values * rows, types=types)


@dataclass(frozen=True)
class Basis:
    """Gold data of a metric other than the references. Two systems are comparable only if it is equal."""

    name: str
    fingerprints: Callable[["Block"], Array | None]
    """A whole number for each row that is the same in any run, and 0 where the row has nothing."""

    def statistics(self, block: "Block") -> Statistics | None:
        found = self.fingerprints(block)
        return None if found is None else Statistics(found != 0, found.astype(np.uint32)[None])


@dataclass(frozen=True)
class Scored:
    """The output of a scorer. Every array and list has one item for each row that it was given."""

    statistics: Mapping[str, Statistics]
    """By metric; one that applies to no row may be absent."""
    signature: Mapping[str, str] = field(default_factory=dict)
    """Parts for the signature, such as each model and its revision."""
    tallies: Mapping[str, Array] = field(default_factory=dict)
    """Flags or counts, which reach ``Metric.remarks`` summed over a system."""
    reasons: Mapping[str, Sequence[str | None]] = field(default_factory=dict)
    """By metric, why each row got its score."""
    notes: Sequence[str] = ()
    """Warnings that do not concern a particular system."""


Scorer = Callable[[Sequence["Row"], Sequence[str], "Options"], Scored]
"""A slow computation that runs once. It gets the rows of all systems, and the names of its selected metrics."""


@dataclass(frozen=True)
class Coverage:
    """The counts from which a metric derives its warnings about one system."""

    rows: int
    """The system's rows, or its conversations if that is the metric's level."""
    counted: int
    """How many of them count for this metric."""
    tallies: Counter[str]
    """What was noted in ``Block.tallies`` or ``Scored.tallies``."""


@dataclass(frozen=True)
class Guard:
    """Makes a gate check a metric against any baseline, since a broken system can score well on the others."""

    subject: str
    """What the metric counts, for messages."""
    alarm: Literal["appearance", "kinds", "collapse", "silence"] = "appearance"
    """The rule of ``gating.alarms`` that recognises a severe failure without a test."""
    count: Callable[[System], object] | None = None
    """Reads the number of affected replies from a result that lacks the metric."""


def related_turn(metric: str) -> str:
    """The name of the detail that gives the position of the turn that a flag of this metric refers to."""
    return f"{metric}_turn"


@dataclass(frozen=True)
class Metric:
    """A named score, with everything that tables, tests, gates and reports need to know about it.

    Its statistics come from ``statistics``, a block at a time, or from a ``scorer``, for all rows at once.
    """

    name: str
    title: str
    definition: str
    needs: str
    """The required input, in words, for the message to a user whose file lacks it."""
    statistics: Callable[["Block"], Statistics | None] = lambda _: None
    """None if no row of the block has what it needs."""
    formula: Formula = field(default_factory=Formula)
    scorer: Scorer | None = None
    against_first: bool = False
    """Whether the scorer needs ``Row.rival``, so that the systems must be paired."""
    finish: Callable[[Statistics], Statistics] | None = None
    """A step on the statistics of a whole system."""
    basis: Basis | None = None
    extras: Mapping[str, Callable[["Block"], Statistics | None]] = field(default_factory=dict)
    """Further statistics to keep with it, by name, such as those of a confusion matrix."""
    details: Mapping[str, Callable[["Block"], Statistics | None]] = field(default_factory=dict)
    """Like ``extras``, but each is one integer for a row, which per-row output shows as a column."""
    signature: Callable[[Counter[str]], Mapping[str, str]] = lambda _: {}
    """Parts for the signature, from a system's tallies."""

    level: Level = "row"
    """What one value describes. A conversation's value is in its first row; see ``Statistics.of_conversations``."""
    flags: bool = False
    """Whether it flags turns. Its two columns are then the flagged cases and all cases of a row."""
    direction: Literal[1, -1] = 1
    """Whether higher or lower is better."""
    neutral: bool = False
    """Whether it only describes a system, so that tests say higher or lower, not better or worse."""
    tested: bool = True
    """False for a figure about the measurement itself, on which systems are not compared."""
    pooled: bool = False
    """Whether it is a corpus-level score, which is not meaningful for a single reply."""
    reads_reply: bool = True
    """False if a file without replies can have it, as with labels and losses."""
    counts_silence: bool = False
    """Whether a row in which the system chose to stay silent counts, although the metric reads replies."""
    sparse: bool = False
    """Whether it is normal for only some rows to have its input, as with labels and personas."""
    may_skip: bool = False
    """Whether it decides from each reply if the row counts, so that two systems may be scored on different rows."""
    decimals: int = 2
    """The minimum number of decimals in a table."""

    default: bool = False
    rare: bool = False
    """Whether few files have what it needs, so that the default table does not list it as not computed."""
    groups: tuple[str, ...] = ()
    named_only: bool = False
    """Whether the group ``all`` excludes it, because it downloads something or runs a model."""
    companions: tuple[str, ...] = ()
    """Metrics that are chosen with it, since it means little without them."""
    gated: bool = True
    """Whether a gate checks it by default."""
    guard: Guard | None = None
    tolerance: Callable[[int, int], float] = lambda _old, _new: 0
    """From two systems' numbers of rows, the loss in points that a gate accepts in conversations and in slices."""

    remarks: Callable[[Coverage], Iterable[str]] = lambda _: ()
    """Warnings about one system's score. Metrics may share them: each is printed once."""
    further_need: Callable[[Counter[str]], str | None] = lambda _: None
    """From a system's tallies, why the metric was not computed although the file has what ``needs`` lists."""
    slice_caution: str | None = None
    """A warning that explains why slices are not comparable on this metric."""

    @property
    def gated_formula(self) -> Formula:
        """What a gate tests. A system that asks no question leaves none unanswered, so there 0 of 0 is 0."""
        if self.flags:
            return replace(self.formula, score=lambda totals: np.nan_to_num(percentage(totals)))
        return self.formula.tested()

    @property
    def depends_on_size(self) -> bool:
        """Whether the number of replies alone changes the score, as it does for Distinct."""
        return self.pooled and self.reads_reply

    @property
    def skips_silence(self) -> bool:
        """Whether it excludes silent rows, which only the timing metrics judge."""
        return self.reads_reply and not self.counts_silence and self.level == "row"

    def description(self, scores: Sequence[float] = ()) -> Description:
        """The description that a result stores. Small ``scores`` that are not percentages get more decimals."""
        lowest, highest = (
            end if isfinite(end) else None for end in (self.formula.lowest, self.formula.highest)
        )
        largest, decimals = max(map(abs, scores), default=0), self.decimals
        if highest != 100 and 0 < largest < 1:
            decimals = min(2 - floor(log10(largest)), _MAX_DECIMALS)
        return Description(self.title, 0 if self.neutral else self.direction, lowest, highest, decimals)
