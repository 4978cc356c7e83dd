"""Which conversations are behind each number in the report. It is computed before their text is chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.run_stats import RunStats
from mpc_eval.evaluation.slicing import slice_names
from mpc_eval.metrics.base import Metric
from mpc_eval.metrics.labels import ACT_PAIRS
from mpc_eval.reports.html.assets import present
from mpc_eval.reports.html.speakers import Speakers
from mpc_eval.reports.plots import MAX_DRAWN, heat_maps, labels, run_labels, system_labels
from mpc_eval.result import Result
from mpc_eval.support.arrays import Floats, Ints, divide

_FURTHER_DECIMALS = 2


@dataclass(frozen=True)
class Groups:
    """Pairs of a conversation and a group that it is in, such as a slice or a cell of a matrix."""

    conversations: Ints
    codes: Ints
    count: int
    """The number of groups."""

    @staticmethod
    def of(conversations: Sequence[Ints], codes: Sequence[Ints], count: int) -> "Groups":
        """From several scans' rows, where -1 is no group."""
        members, groups = np.concatenate(conversations), np.concatenate(codes)
        pairs = np.sort((members * count + groups)[groups >= 0])
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        return Groups(pairs // count, pairs % count, count)

    def sizes(self) -> Ints:
        return np.bincount(self.codes, minlength=self.count)


class Conversations:
    """Everything that a reader could open, numbered from 0 in the order of the first system.

    A conversation is a row of the test set, or a whole conversation if the systems generated those. A system has
    several replies in it if it has several runs or wrote several turns.
    """

    def __init__(self, evaluation: Evaluation, result: Result) -> None:
        self.evaluation, self.result = evaluation, result
        self.systems = [system.name for system in result.systems[:MAX_DRAWN] if not system.floor]
        self.scans = [scan for scan in evaluation.scans if scan.name in self.systems]
        self.names = system_labels(result)
        self.heat_maps = {heat.system: heat for heat in heat_maps(result)}
        self.values = {field: slice_names(codes) for field, codes in evaluation.slices.items()}
        self.field_labels = labels(self.values)
        self.value_labels = {field: labels(values) for field, values in self.values.items()}
        self.metric_keys = labels(evaluation.metrics)
        self.flags = [each for each in evaluation.metrics.values() if each.flags and self._has(each)]
        self.speakers = Speakers(self.scans, self.flags) if evaluation.by_dialogue else None
        self.run_names = run_labels(self.scans)
        self.of_rows = self._numbered()
        """For each scan, each row's conversation."""
        self.count = max(int(own.max()) for own in self.of_rows) + 1
        self._reply_scores: dict[tuple[str, str], Floats] = {}
        self._cells: dict[str, Ints] = {}

    def _has(self, metric: Metric) -> bool:
        return any(metric.name in scan.statistics for scan in self.scans)

    def _numbered(self) -> list[Ints]:
        """Where conversations share a dialogue id, the first ones of all systems are shown together, and so on."""
        if self.speakers is None:
            return [np.arange(scan.rows) for scan in self.scans]
        width = max(int(own.max()) for own in self.speakers.ordinals) + 1
        keys = [
            scan.dialogues.astype(np.int64) * width + own
            for scan, own in zip(self.scans, self.speakers.ordinals, strict=True)
        ]
        known = np.unique(np.concatenate(keys))
        return [np.searchsorted(known, own) for own in keys]

    def author(self, scan: RunStats) -> dict[str, Any]:
        """The place of the scan's system, and the name of its run."""
        return present(system=self.systems.index(scan.name), run=self.run_names.get((scan.name, scan.run)))

    @cached_property
    def faults(self) -> Ints:
        """For each conversation, the number of turns of all systems that have a flag for an error."""
        found = np.zeros(self.count, np.int64)
        for scan, own in zip(self.scans, self.of_rows, strict=True):
            counts = [scan.statistics.get(metric.name) for metric in self.flags if not metric.neutral]
            flagged = sum((each.values[0] for each in counts if each), np.zeros(scan.rows, np.int64))
            found += np.bincount(own[flagged > 0], minlength=self.count)
        return found

    def _runs(self, system: str) -> list[tuple[RunStats, Ints]]:
        return [pair for pair in zip(self.scans, self.of_rows, strict=True) if pair[0].name == system]

    @cached_property
    def metrics(self) -> list[Metric]:
        """The metrics that score a single reply or conversation. The page starts with the first one."""

        def rank(metric: Metric) -> tuple[bool, ...]:
            lacking = any(metric.name not in scan.statistics for scan in self.scans)
            asked_for = metric.scorer is not None or metric.name in self.evaluation.plan.columns
            return lacking, not metric.tested, metric.neutral, not asked_for, metric.default

        metrics = [each for each in self.evaluation.metrics.values() if self._has(each)]
        return sorted((each for each in metrics if not each.pooled or each.level == "conversation"), key=rank)

    def reply_scores(self, scan: RunStats, metric: Metric) -> Floats:
        """The score of each row of a scan, rounded for the page."""
        if (key := (scan.title, metric.name)) not in self._reply_scores:
            self._reply_scores[key] = self.rounded(metric, scan.row_scores(metric))
        return self._reply_scores[key]

    def rounded(self, metric: Metric, scores: Floats) -> Floats:
        with np.errstate(over="ignore"):
            found = np.round(scores, self.result.about(metric.name).decimals + _FURTHER_DECIMALS)
        return np.where(np.isfinite(found), found, scores)

    @cached_property
    def scores(self) -> dict[str, Floats]:
        """By metric, [system, conversation]: the mean over its replies, or NaN.

        They are rounded as the page gets them, so that both sides count the same differences.
        """
        return {
            metric.name: self.rounded(metric, np.array([self._means(metric, name) for name in self.systems]))
            for metric in self.metrics
        }

    def _means(self, metric: Metric, system: str) -> Floats:
        runs = self._runs(system)
        scores = np.concatenate([scan.row_scores(metric) for scan, _ in runs])
        known = ~np.isnan(scores)
        owners = np.concatenate([own for _, own in runs])[known]
        sums = np.bincount(owners, scores[known], self.count)
        return divide(sums, np.bincount(owners, minlength=self.count), np.nan)

    def differing(self, metric: str) -> list[list[int]]:
        """[system][earlier system]: the number of conversations in which their scores differ."""
        scores = np.nan_to_num(self.scores[metric], nan=np.inf)
        return [(scores[:index] != own).sum(axis=1).tolist() for index, own in enumerate(scores)]

    @cached_property
    def slices(self) -> dict[str, Groups]:
        """By field. A code is a place in ``values``."""
        scans = self.scans if self.evaluation.by_dialogue else self.scans[:1]
        return {
            field: Groups.of(
                self.of_rows[: len(scans)], [scan.slices[field] % len(values) for scan in scans], len(values)
            )
            for field, values in self.values.items()
        }

    @cached_property
    def cells(self) -> dict[str, Groups]:
        """By system. A code is a cell of its heat map."""
        found = {}
        for system in self.systems:
            if heat := self.heat_maps.get(system):
                scans, owners = zip(*self._runs(system), strict=True)
                found[system] = Groups.of(owners, list(map(self.cells_of, scans)), heat.counts.size)
        return found

    def cells_of(self, scan: RunStats) -> Ints:
        """Each row's cell in its system's heat map, or -1."""
        if scan.title not in self._cells:
            self._cells[scan.title] = self._find_cells(scan)
        return self._cells[scan.title]

    def _find_cells(self, scan: RunStats) -> Ints:
        confusion = self.result.systems[self.systems.index(scan.name)].confusion
        if confusion is None or (pairs := scan.statistics.get(ACT_PAIRS)) is None:
            return np.full(scan.rows, -1)
        places = {label: place for place, label in enumerate(confusion.per_label)}
        # The code -1, for no predicted act, finds the last label.
        label_of = np.array([*(places.get(act, 0) for act in self.evaluation.shared.acts.values()), -1])
        gold, predicted = label_of[pairs.values]
        return np.where(pairs.counted, self.heat_maps[scan.name].cell_of[gold, predicted], -1)
