"""From the benchmark's files to one table. Every figure and test in it is the scorer's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

import mpc_eval
from mpc_eval.result import Comparison, Estimate
from mpc_eval.result import System as Scores
from reference_models.benchmark.runner import System
from reference_models.tables import save_table

# The leaderboard's columns. Each task's own table has its other metrics too.
HEADLINES = {
    "reply": {"rougeL": "reply ROUGE-L", "bits_per_byte": "reply bits/byte"},
    "speaker": {"speaker_accuracy": "speaker acc."},
    "addressee": {"addressee_accuracy": "addressee acc."},
    "select": {"recall1": "select R@1"},
    "act": {"act_accuracy": "act acc."},
}
_METRICS = {
    "reply": None,
    "speaker": ["speaker_accuracy"],
    "addressee": ["addressee_accuracy"],
    "select": ["recall1", "recall2", "recall5", "mrr"],
    "act": ["act_accuracy", "act_macro_f1"],
}


@dataclass
class Column:
    """One metric of one task."""

    metric: str
    title: str
    models: dict[str, Estimate] = field(default_factory=dict)
    floors: dict[str, Estimate] = field(default_factory=dict)
    against_floor: dict[str, Comparison] = field(default_factory=dict)
    between_settings: list[Comparison] = field(default_factory=list)

    @property
    def best_floor(self) -> str | None:
        return max(self.floors, key=lambda name: self.floors[name].value or 0.0, default=None)


@dataclass
class Standing:
    """How the systems did at one task."""

    task: str
    examples: int
    columns: list[Column]
    scored_by: dict[str, list[str]]
    """By each way of choosing, the systems that used it."""
    unreadable: dict[str, int]


class _Method(msgspec.Struct):
    scored_by: str | None = None
    readable: bool = True


def standings(systems: Sequence[System], out: Path) -> Iterator[Standing]:
    """Score each task that a model took part in, and save its full table under ``out``."""
    for task, headlines in HEADLINES.items():
        taking_part = [system for system in systems if task in system.files]
        models = [system for system in taking_part if system.model]
        if not models:
            continue
        result = mpc_eval.score(_files(taking_part, task), metrics=_METRICS[task], runs=True)
        save_table(result, out / "tables" / task)
        scored = {each.name: each for each in result.systems}
        columns = [_column(metric, title, taking_part, scored, task) for metric, title in headlines.items()]
        columns = [column for column in columns if column.models]
        yield Standing(task, result.systems[0].rows, columns, *_methods(models, task))


def _column(
    metric: str, title: str, systems: Sequence[System], scored: Mapping[str, Scores], task: str
) -> Column:
    column = Column(metric, title)
    having = []
    for system in systems:
        scores = scored[system.label]
        estimate = scores.metrics.get(metric)
        if estimate and estimate.value is not None:
            having.append(system)
        elif task == "reply":
            continue
        else:
            # No answer could be read. The scorer takes that for a system that does not do the task.
            estimate = Estimate(0.0, None, None, scores.rows)
        side = column.models if system.model else column.floors
        side[system.name] = estimate
    if any(system.model for system in having):
        _test(column, having, task)
    return column


def _files(systems: Sequence[System], task: str) -> dict[str, list[Path]]:
    return {system.label: system.files[task] for system in systems}


def _test(column: Column, systems: Sequence[System], task: str) -> None:
    """Each model against the best floor, and each of its settings against its first."""

    def compared(group: Sequence[System]) -> list[Comparison]:
        return mpc_eval.compare(_files(group, task), metrics=[column.metric], runs=True).comparisons

    models = [system for system in systems if system.model]
    floor = [system for system in systems if not system.model and system.name == column.best_floor]
    if floor:
        column.against_floor = {each.system: each for each in compared(floor + models)}
    for model in dict.fromkeys(system.model for system in models):
        settings = [system for system in models if system.model == model]
        if len(settings) > 1:
            column.between_settings += compared(settings)


def _methods(models: Sequence[System], task: str) -> tuple[dict[str, list[str]], dict[str, int]]:
    scored_by: dict[str, list[str]] = {}
    unreadable = {}
    decoder = msgspec.json.Decoder(_Method)
    for system in models:
        rows = [row for path in system.files[task] for row in decoder.decode_lines(path.read_bytes())]
        if rows[0].scored_by:
            scored_by.setdefault(rows[0].scored_by, []).append(system.name)
        if count := sum(not row.readable for row in rows):
            unreadable[system.name] = count
    return scored_by, unreadable
