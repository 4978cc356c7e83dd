"""What the plots of differences and of confusion hold, before they are HTML or a figure."""

from dataclasses import dataclass
from math import floor, log10

import numpy as np

from mpc_eval.reports import cells
from mpc_eval.result import Comparison, Confusion, Description, Result
from mpc_eval.support.arrays import Floats, Ints, divide
from mpc_eval.support.errors import printable

MAX_DRAWN = 24
"""Systems beyond these are in the table of scores only."""
MAX_BARS = 48
MAX_LABELS = 24
_NAME_LENGTH = 60


def short(name: str, length: int = _NAME_LENGTH) -> str:
    """Names often differ only at one end, so the middle goes."""
    name, keep = printable(name), length // 2
    return name if len(name) <= length else f"{name[: keep - 1]}…{name[-keep:]}"


@dataclass(frozen=True)
class Panel:
    """One metric's differences. Each metric has its own axis, since points of BLEU are not points of PPL."""

    about: Description
    hint: str
    reach: float
    """The axis runs from minus this to plus this."""
    bars: list[tuple[str, Comparison]]
    left_out: int


def difference_panels(result: Result) -> list[Panel]:
    drawn = {system.name for system in result.systems[:MAX_DRAWN]}
    overall = [c for c in result.comparisons if c.slice is None]
    several_baselines, several_tests = len({c.baseline for c in overall}) > 1, len(cells.tests(result)) > 1
    panels = []
    for name in cells.metric_names(result.systems):
        own = [c for c in overall if c.metric == name and c.difference is not None]
        kept = [c for c in own if c.system in drawn][:MAX_BARS]
        if not kept:
            continue
        labels = [
            short(c.system) + f" − {short(c.baseline)}" * several_baselines + f" ({c.test})" * several_tests
            for c in kept
        ]
        reach = _round_up(max(abs(end or 0) for c in kept for end in (c.low, c.high, c.difference)))
        metric = result.about(name)
        hint = "" if not metric.direction else f"{'higher' if metric.direction > 0 else 'lower'} is better"
        bars = list(zip(labels, kept, strict=True))
        panels.append(Panel(metric, hint, reach, bars, len(own) - len(kept)))
    return panels


def _round_up(value: float) -> float:
    """A round number a little above, for the end of an axis."""
    step = 10.0 ** floor(log10(value or 1.0) - 0.3)
    return step * (floor(1.03 * value / step) + 1)


@dataclass(frozen=True)
class HeatMap:
    system: str
    gold: list[str]
    predicted: list[str]
    counts: Ints
    pooled: int
    """How many rare acts share the last row and column."""

    @property
    def shares(self) -> Floats:
        """Percentages of each gold act."""
        return 100 * divide(self.counts, self.counts.sum(axis=1, keepdims=True))


def heat_maps(result: Result) -> list[HeatMap]:
    return [_heat_map(s.name, s.confusion) for s in result.systems[:MAX_DRAWN] if s.confusion]


def _heat_map(system: str, confusion: Confusion) -> HeatMap:
    counts, labels = np.array(confusion.counts), list(map(short, confusion.labels))
    pooled = len(labels) - MAX_LABELS + 1 if len(labels) > MAX_LABELS else 0
    if pooled:
        rare = np.argsort(counts.sum(axis=0) + counts.sum(axis=1), kind="stable")[:pooled]
        common = np.setdiff1d(np.arange(len(labels)), rare)
        merge = np.zeros((len(labels), MAX_LABELS), np.int64)
        merge[common, np.arange(len(common))] = merge[rare, -1] = 1
        counts, labels = merge.T @ counts @ merge, [*(labels[i] for i in common), f"({pooled} rarer)"]
    gold = np.flatnonzero(counts.sum(axis=1))
    return HeatMap(system, [labels[i] for i in gold], labels, counts[gold], pooled)
