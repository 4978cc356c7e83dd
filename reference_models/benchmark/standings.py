"""Scoring the files of a run. Every figure and every test is the scorer's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import mpc_eval
from mpc_eval.result import Comparison, Description, Estimate
from reference_models.benchmark.folders import read_rows
from reference_models.benchmark.runner import System
from reference_models.benchmark.tasks.base import Task


@dataclass
class Column:
    """One metric of one task, as a column of the leaderboard."""

    metric: str
    about: Description
    models: dict[str, Estimate] = field(default_factory=dict)
    baselines: dict[str, Estimate] = field(default_factory=dict)
    """The trivial baselines."""
    tests: list[Comparison] = field(default_factory=list)
    """Each model against the best trivial baseline, or against the model of ``--baseline``."""
    between_settings: list[Comparison] = field(default_factory=list)

    @property
    def best_baseline(self) -> str | None:
        direction = self.about.direction or 1
        return max(
            self.baselines, key=lambda name: direction * (self.baselines[name].value or 0.0), default=None
        )


@dataclass
class Standing:
    """The results of all systems at one task."""

    task: Task
    result: mpc_eval.Result
    columns: list[Column]
    methods: dict[str, list[str]]
    """For each way of choosing an option, the systems that used it."""
    unreadable: Counter[str]
    failed: Counter[str]


def standing(task: Task, systems: Sequence[System], baseline: str | None) -> Standing:
    """Score the systems that have files of this task."""
    systems = [system for system in systems if task.name in system.files]
    result = mpc_eval.score(
        _files(systems, task), metrics=task.metrics, by=list(task.slices), **_options(systems, task)
    )
    columns = [_column(task, metric, systems, result, baseline) for metric in task.headlines]
    found = Standing(task, result, [column for column in columns if column.models], {}, Counter(), Counter())
    for system in (system for system in systems if system.model):
        rows = [row for path in system.files[task.name] for row in read_rows(path)]
        if method := rows[0].get("scored_by"):
            found.methods.setdefault(method, []).append(system.name)
        found.failed[system.name] = sum("error" in row for row in rows)
        found.unreadable[system.name] = sum(
            not row.get("readable", True) and "error" not in row for row in rows
        )
    return found


def _files(systems: Sequence[System], task: Task) -> dict[str, list[Path]]:
    return {system.label: system.files[task.name] for system in systems}


def _options(systems: Sequence[System], task: Task) -> dict[str, Any]:
    return {"runs": any(len(system.files[task.name]) > 1 for system in systems), "raw": task.raw}


def _column(
    task: Task, metric: str, systems: Sequence[System], result: mpc_eval.Result, baseline: str | None
) -> Column:
    about = result.about(metric)
    column = Column(metric, Description(task.headlines[metric], about.direction, decimals=about.decimals))
    scores = {each.name: each for each in result.systems}
    having = []
    for system in systems:
        own = scores[system.label]
        estimate = own.metrics.get(metric)
        if estimate and estimate.value is not None:
            having.append(system)
        elif task.writes:
            continue
        else:
            # None of its answers could be parsed, which the scorer takes for a system that does not do the task.
            estimate = own.metrics[metric] = Estimate(0.0, None, None, own.rows)
            own.skipped.pop(metric, None)
            for part in (part for parts in own.slices.values() for part in parts.values()):
                part.metrics[metric] = Estimate(0.0, None, None, part.rows)
        (column.models if system.model else column.baselines)[system.name] = estimate

    def compared(group: Sequence[System]) -> list[Comparison]:
        if len(group) < 2:
            return []
        return mpc_eval.compare(_files(group, task), metrics=[metric], **_options(group, task)).comparisons

    models = [system for system in having if system.model]
    if baseline is None:
        reference = [system for system in having if not system.model and system.name == column.best_baseline]
    else:
        reference = [system for system in models if system.name == baseline]
    if reference:
        column.tests = compared(reference + [system for system in models if system is not reference[0]])
    for model in dict.fromkeys(system.model for system in models):
        column.between_settings += compared([system for system in models if system.model == model])
    return column
