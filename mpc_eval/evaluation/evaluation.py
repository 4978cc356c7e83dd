"""The outcome of a plan, which is the input of summaries, tests, gates and reports."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from mpc_eval.evaluation.plan import Plan
from mpc_eval.evaluation.run_stats import RunStats, splitting
from mpc_eval.metrics.base import Metric
from mpc_eval.metrics.block import Shared
from mpc_eval.support.arrays import Codes


@dataclass(frozen=True)
class Evaluation:
    """The scans of all systems, with what they share. Each step returns a new one."""

    plan: Plan
    scans: list[RunStats]
    """In the order given, with a system's runs together, and the trivial baselines last."""
    metrics: Mapping[str, Metric]
    shared: Shared
    slices: Mapping[str, Codes[str]]
    """For each field of ``by``, the values behind the numbers in ``RunStats.slices``."""
    notes: tuple[str, ...] = ()
    """Warnings for the user, each once."""
    signature: Mapping[str, str] = field(default_factory=dict)
    """The parts that scorers added."""
    by_dialogue: bool = False
    """Whether the systems wrote whole conversations, so that they are paired by dialogue and not by row."""

    def noting(self, notes: Iterable[str]) -> "Evaluation":
        return replace(self, notes=tuple(dict.fromkeys([*self.notes, *notes])))

    def sliced_metrics(self, field: str) -> dict[str, Metric]:
        """The metrics that have a score in slices by this field. Conversation-level metrics need whole ones."""
        splits = any(scan.tallies[splitting(field)] for scan in self.scans)
        return {name: each for name, each in self.metrics.items() if each.level == "row" or not splits}

    def systems(self) -> dict[str, list[RunStats]]:
        """Each system's runs."""
        runs: dict[str, list[RunStats]] = {}
        for scan in self.scans:
            runs.setdefault(scan.name, []).append(scan)
        return runs
