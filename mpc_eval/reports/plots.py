"""The content of the difference plots and the confusion matrices, shared by the HTML page and the figure files."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import floor, log10
from os.path import commonprefix
from pathlib import PurePath

import numpy as np

from mpc_eval.evaluation.run_stats import RunStats
from mpc_eval.reports import cells
from mpc_eval.result import Comparison, Confusion, Description, Result
from mpc_eval.support.arrays import Floats, Ints, divide
from mpc_eval.support.errors import printable
from mpc_eval.support.names import unique_names

MAX_DRAWN = 24
"""Systems beyond these are in the table of scores only."""
MAX_BARS = 48
MAX_LABELS = 24
_NAME_LENGTH = 60
_HINTS = {1: "higher is better", -1: "lower is better"}


def short(name: str, length: int = _NAME_LENGTH) -> str:
    """Shorten a name in the middle, because names often differ only at one end."""
    name, keep = printable(name), length // 2
    return name if len(name) <= length else f"{name[: keep - 1]}…{name[-keep:]}"


def labels(names: Iterable[str], length: int = _NAME_LENGTH) -> dict[str, str]:
    """A short label for each name, and no two alike. Names that differ only in the middle keep that part."""
    found = {name: short(name, length) for name in names}
    alike: dict[str, list[str]] = {}
    for name in sorted(name for name in found if len(name) > length):
        alike.setdefault(found[name], []).append(name)
    quarter = length // 4
    for group in alike.values():
        for index, name in enumerate(group):
            if neighbours := group[max(0, index - 1) : index] + group[index + 1 : index + 2]:
                parting = max(len(commonprefix([name, other])) for other in neighbours)  # noqa: RUF071
                middle = name[max(0, parting - quarter + 1) : parting + quarter - 1]
                found[name] = printable(f"{name[:quarter]}…{middle}…{name[-quarter:]}")
    return dict(zip(found, unique_names(found.values()), strict=True))


def system_labels(result: Result, length: int = _NAME_LENGTH) -> dict[str, str]:
    return labels((system.name for system in result.systems), length)


def run_labels(scans: Sequence[RunStats]) -> dict[tuple[str, str | None], str]:
    """A label for each pair of a system and a run. A run that its file does not name gets the name of that file."""
    found: dict[tuple[str, str | None], str] = {}
    for system in dict.fromkeys(scan.name for scan in scans if scan.run):
        runs = [scan for scan in scans if scan.name == system]
        names = [str(scan.run) for scan in runs]
        if not any(scan.author and scan.author.run for scan in runs):
            paths = [PurePath(scan.source.label if scan.source else "") for scan in runs]
            choices = (
                [path.stem for path in paths],
                [path.parent.name for path in paths],
                list(map(str, paths)),
            )
            names = next((each for each in choices if len(set(each)) == len(runs)), names)
        short_names = labels(names)
        found |= {(system, scan.run): short_names[name] for scan, name in zip(runs, names, strict=True)}
    return found


@dataclass(frozen=True)
class Panel:
    """One metric's differences. Each metric has its own axis, since points of BLEU are not points of PPL."""

    about: Description
    reach: float
    """The axis runs from minus this to plus this."""
    bars: list[tuple[str, Comparison]]
    left_out: int

    @property
    def hint(self) -> str:
        return _HINTS.get(self.about.direction, "")


def difference_panels(result: Result, names: dict[str, str]) -> list[Panel]:
    """``names`` holds each system's label."""
    drawn = {system.name for system in result.systems[:MAX_DRAWN]}
    overall = [c for c in result.comparisons if c.slice is None]
    several_baselines, several_tests = len({c.baseline for c in overall}) > 1, len(cells.tests(result)) > 1
    panels = []
    for name in cells.metric_names(result.systems):
        own = [c for c in overall if c.metric == name and c.difference is not None]
        kept = [c for c in own if c.system in drawn][:MAX_BARS]
        if not kept:
            continue
        bars = []
        for bar in kept:
            label = names[bar.system]
            if several_baselines:
                label += f" − {names[bar.baseline]}"
            if several_tests:
                label += f" ({bar.test})"
            bars.append((label, bar))
        reach = _round_up(max(abs(end or 0) for c in kept for end in (c.low, c.high, c.difference)))
        panels.append(Panel(result.about(name), reach, bars, len(own) - len(kept)))
    return panels


def _round_up(value: float) -> float:
    """A round number a little above, for the end of an axis."""
    step = 10.0 ** floor(log10(value or 1.0) - 0.3)
    return step * (floor(1.03 * value / step) + 1)


@dataclass(frozen=True)
class HeatMap:
    """A confusion matrix of a size that can be drawn. Its labels are whole."""

    system: str
    gold: list[str]
    predicted: list[str]
    counts: Ints
    right: list[int]
    """For each row, the column of its right predictions."""
    pooled: int
    """How many rare acts share the last row. Their right and their wrong predictions have a column each."""
    cell_of: Ints
    """[gold, predicted] among the confusion's own labels: the cell, counted row by row."""

    @property
    def shares(self) -> Floats:
        """Percentages of each gold act."""
        return 100 * divide(self.counts, self.counts.sum(axis=1, keepdims=True))


def share_text(share: float) -> str:
    return f"{share:.0f}%" if share >= 1 else "<1%"


def heat_maps(result: Result) -> list[HeatMap]:
    """All systems get the same columns and pool the same rare acts, so that their matrices can be compared."""
    confusions = {each.name: each.confusion for each in result.systems[:MAX_DRAWN] if each.confusion}
    uses: Counter[str] = Counter()
    for confusion in confusions.values():
        counts = np.array(confusion.counts)
        uses.update(dict(zip(confusion.per_label, (counts + counts.T).sum(axis=1).tolist(), strict=False)))
    rare = set(sorted(uses, key=uses.__getitem__)[: 1 - MAX_LABELS]) if len(uses) > MAX_LABELS else set()
    no_act = {label for each in confusions.values() for label in each.labels[len(each.per_label) :]}
    common = [*(act for act in uses if act not in rare), *no_act]
    return [_heat_map(system, confusion, common, len(rare)) for system, confusion in confusions.items()]


def _heat_map(system: str, confusion: Confusion, common: list[str], pooled: int) -> HeatMap:
    counts, places = np.array(confusion.counts), {label: place for place, label in enumerate(common)}
    gold, predicted = common, common
    if pooled:
        gold = [*common, f"({pooled} rarer)"]
        predicted = [*common, "(rarer, right)", "(rarer, wrong)"]
    place = np.array([places.get(label, len(common)) for label in confusion.labels])
    columns = place + ((place == len(common)) & ~np.eye(len(counts), dtype=bool))
    used = np.unique(place[counts.any(axis=1)])
    cell_of = np.searchsorted(used, place)[:, None] * len(predicted) + columns
    merged = np.zeros((len(used), len(predicted)), np.int64)
    np.add.at(merged.ravel(), cell_of[counts > 0], counts[counts > 0])
    return HeatMap(system, [gold[row] for row in used], predicted, merged, used.tolist(), pooled, cell_of)
