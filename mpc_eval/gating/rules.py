"""The limits and settings of a gate."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from mpc_eval import choices
from mpc_eval.metrics.base import Metric
from mpc_eval.metrics.catalogue import metric_name
from mpc_eval.options import Testing
from mpc_eval.support.errors import InputError, excerpt

KINDS = ("min", "max", "max_drop", "within")
_FROM_BASELINE = ("max_drop", "within")


@dataclass(frozen=True)
class Limit:
    """Points, or a percentage of the baseline's score."""

    amount: float
    percent: bool = False

    def points(self, baseline: float) -> float:
        return self.amount * abs(baseline) / 100 if self.percent else self.amount

    def in_words(self, baseline: float) -> str:
        return f"{self.amount:g}% ({self.points(baseline):.4g})" if self.percent else f"{self.amount:g}"


@dataclass(frozen=True)
class Rules:
    """The limits of each kind by metric, and the metrics that are tested against the baseline without one."""

    min: dict[str, Limit]
    max: dict[str, Limit]
    max_drop: dict[str, Limit]
    within: dict[str, Limit]
    watched: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    """The metrics that the user named. They must be present, even if the baseline lacks them too."""
    alpha: float = choices.ALPHA
    coverage: float = 100
    """The percentage of the rows that a metric with a limit must be scored on."""

    def __post_init__(self) -> None:
        Testing(alpha=self.alpha)
        if not 0 <= self.coverage <= 100:
            raise InputError("--coverage is a percentage of the rows, from 0 to 100")

    def limited(self) -> list[str]:
        return list({**self.min, **self.max, **self.max_drop, **self.within})

    def allowance(self, name: str) -> Limit | None:
        """The drop that the user accepts, which replaces the default test."""
        return self.within.get(name) or self.max_drop.get(name)


def read_limits(kind: str, limits: Any, known: Mapping[str, Metric]) -> dict[str, Limit]:
    option = "--" + kind.replace("_", "-")
    if not isinstance(limits, Mapping):
        raise InputError(f"{kind} must map metrics to numbers, as in {kind} = {{ bleu1 = 10 }}")
    found = {}
    for name, given in limits.items():
        limit = _limit(given)
        if limit is None:
            raise InputError(f"{option} for {excerpt(name)} must be a number, not {excerpt(given)}")
        if limit.percent and kind not in _FROM_BASELINE:
            raise InputError(
                f"{option} {name}={given} could be a score or a share of the baseline's; for a score drop the % "
                "sign, and for a share use --max-drop or --within"
            )
        found[metric_name(str(name), known)] = limit
    return found


def _limit(given: Any) -> Limit | None:
    if isinstance(given, bool) or not isinstance(given, str | Real):
        return None
    text = str(given).strip()
    try:
        amount = float(text.removesuffix("%"))
    except ValueError:
        return None
    return Limit(amount, text.endswith("%")) if math.isfinite(amount) else None
