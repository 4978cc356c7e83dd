"""One pass over all systems and learned metrics: select the rows, find the models, and collect the scores."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from mpc_eval.data.row import Row
from mpc_eval.lm.base import ModelOptions
from mpc_eval.lm.local import LocalModel
from mpc_eval.metrics.base import Scored, Statistics
from mpc_eval.metrics.learned.english_only import require_english
from mpc_eval.metrics.learned.inputs import Example, RowScore
from mpc_eval.options import Options
from mpc_eval.support import launcher
from mpc_eval.support.errors import unknown


@dataclass(frozen=True)
class LearnedMetric:
    """Everything about one learned metric."""

    name: str
    title: str
    definition: str
    needs: str
    """What a row must have, in words."""
    reads: str
    """What the model reads of a long row, in words."""
    score: Callable[..., Iterable[RowScore]]
    """Takes the usable inputs, the metric's model, and then the model of each metric in ``also_uses``."""
    model_type: type[LocalModel]
    default_model: str
    multilingual_model: str = ""
    """The model to suggest for text that is not English. A metric that shares its model needs none."""
    also_uses: tuple[str, ...] = ()
    shares_model_of: str | None = None
    """If ``--model`` replaces the model of that metric, it also replaces this one."""
    prepare: Callable[[Row], Any] = Example.of
    is_usable: Callable[[Any], object] = lambda example: example.turns
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Further fields of its ``Metric``."""
    companions: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Metrics for the further values of each ``RowScore``: their names, and the fields in which they differ."""


def score(
    declared: Mapping[str, LearnedMetric], rows: Sequence[Row], names: Sequence[str], options: Options
) -> Scored:
    notes: list[str] = []
    jobs = _jobs(declared, rows, names, options, notes)
    statistics, signature, tallies = {}, {}, {}
    while jobs:  # a model's memory is freed with the last job that uses it
        metric, usable, models = jobs.pop(0)
        scores = list(metric.score(list(usable.values()), *models))
        columns = np.full((1 + len(metric.companions), len(rows)), np.nan)
        columns[:, list(usable)] = np.transpose([each.values for each in scores])
        for name, column in zip((metric.name, *metric.companions), columns, strict=True):
            statistics[name] = Statistics.of_scores(column)
        truncated = np.zeros(len(rows), bool)
        truncated[list(usable)] = [each.truncated for each in scores]
        tallies[f"truncated {metric.name}"] = truncated
        signature[metric.name] = "+".join(model.signature for model in models)
    launcher.leave_reporting_to_first()
    return Scored(statistics, signature, tallies, notes=list(dict.fromkeys(notes)))


def _jobs(
    declared: Mapping[str, LearnedMetric],
    rows: Sequence[Row],
    names: Sequence[str],
    options: Options,
    notes: list[str],
) -> list[tuple[LearnedMetric, dict[int, Any], list[LocalModel]]]:
    """Each chosen metric with its usable inputs and its models. A wrong model name fails here, before any work."""
    given = options.models
    for name in given:
        if name not in declared:
            raise unknown("metric for a model", name, declared)
    chosen = [each for each in declared.values() if not {each.name, *each.companions}.isdisjoint(names)]
    needed = [name for each in chosen for name in (each.name, *each.also_uses) if name not in given]
    owners = [declared[name].shares_model_of or name for name in needed]
    require_english(rows, {name: declared[name].multilingual_model for name in owners if name not in given})
    settings = ModelOptions(device=options.device, precision=options.precision)
    open_model: Callable[..., LocalModel] = cache(lambda kind, name: kind(str(name), settings, notes))
    inputs = cache(lambda prepare: list(map(prepare, rows)))

    def model_of(metric: LearnedMetric) -> LocalModel:
        fallback = given.get(metric.shares_model_of or metric.name, metric.default_model)
        return open_model(metric.model_type, given.get(metric.name, fallback))

    jobs = []
    for metric in chosen:
        if usable := {
            index: each for index, each in enumerate(inputs(metric.prepare)) if metric.is_usable(each)
        }:
            jobs.append(
                (metric, usable, [model_of(declared[name]) for name in (metric.name, *metric.also_uses)])
            )
    return jobs
