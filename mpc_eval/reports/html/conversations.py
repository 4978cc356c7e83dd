"""Which conversations are behind each figure, worked out from the scans' numbers before any text is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.run_stats import Scan
from mpc_eval.evaluation.slicing import slice_names
from mpc_eval.metrics.base import Metric
from mpc_eval.metrics.labels import ACT_PAIRS
from mpc_eval.reports.plots import MAX_DRAWN, heat_maps, labels, system_labels
from mpc_eval.result import Result
from mpc_eval.support.arrays import Floats, Ints, divide

_FURTHER_DECIMALS = 2


@dataclass(frozen=True)
class Groups:
    """Pairs of a conversation and a group that it is in, such as a slice or a cell of a matrix."""

    conversations: Ints
    codes: Ints
    count: int
    """Of the groups."""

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
    """All that a reader could open, numbered from 0 in the first system's order.

    A conversation is a row of the test set, or a dialogue where the systems wrote whole ones. A system has several
    replies in it if it has several runs, or wrote several turns.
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
        self.of_rows = self._numbered()
        """For each scan, each row's conversation."""
        self.count = int(self.of_rows[0].max()) + 1

    def _numbered(self) -> list[Ints]:
        if not self.evaluation.by_dialogue or self.scans[0].dialogues.min() < 0:
            return [np.arange(scan.rows) for scan in self.scans]
        dialogues = np.unique(self.scans[0].dialogues)
        return [np.searchsorted(dialogues, scan.dialogues) for scan in self.scans]

    def _runs(self, system: str) -> list[tuple[Scan, Ints]]:
        return [pair for pair in zip(self.scans, self.of_rows, strict=True) if pair[0].name == system]

    @cached_property
    def metrics(self) -> list[Metric]:
        """Those that score a single reply. The first is shown at the start: if possible, one that was asked for."""

        def rank(metric: Metric) -> tuple[bool, ...]:
            lacking = any(metric.name not in scan.statistics for scan in self.scans)
            asked_for = metric.scorer is not None or metric.name in self.evaluation.plan.columns
            return lacking, not metric.tested, metric.neutral, not asked_for, metric.default

        present = {name for scan in self.scans for name in scan.statistics}
        metrics = self.evaluation.metrics.values()
        return sorted((each for each in metrics if not each.pooled and each.name in present), key=rank)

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

    def cells_of(self, scan: Scan) -> Ints:
        """Each row's cell in its system's heat map, or -1."""
        confusion = self.result.systems[self.systems.index(scan.name)].confusion
        if confusion is None or (pairs := scan.statistics.get(ACT_PAIRS)) is None:
            return np.full(scan.rows, -1)
        places = {label: place for place, label in enumerate(confusion.per_label)}
        # The code -1, for no predicted act, finds the last label.
        label_of = np.array([*(places.get(act, 0) for act in self.evaluation.shared.acts.values()), -1])
        gold, predicted = label_of[pairs.values]
        return np.where(pairs.counted, self.heat_maps[scan.name].cell_of[gold, predicted], -1)
