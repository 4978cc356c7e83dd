"""What ``human score`` and ``human correlate`` return. Their JSON form is a contract."""

from typing import Any

import msgspec
from msgspec import Struct

from mpc_eval.result import Estimate

FORMAT_VERSION = 1


class Preference(Struct):
    """The items on which a system was judged better than the baseline, as good, and worse, with a sign test."""

    criterion: str
    baseline: str
    system: str
    win: int
    tie: int
    lose: int
    p: float | None
    p_adjusted: float | None = None
    verdict: str = "undecided"


class MeanDifference(Preference, kw_only=True):
    """On a scale: system minus baseline over the items rated for both. The p is the paired t-test's."""

    difference: float | None
    low: float | None
    high: float | None


class Agreement(Struct):
    criterion: str
    level: str
    alpha: float | None
    items: int
    """The lines of the sheet that two or more raters filled."""


class Correlation(Struct):
    criterion: str
    metric: str
    pearson: Estimate
    spearman: Estimate
    title: str = ""
    """The metric's."""


class HumanResult(Struct):
    """What the results of a human evaluation share."""

    format_version: int
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields


class Judgements(HumanResult):
    raters: list[str]
    scale: tuple[int, int] | None
    alpha: float
    means: dict[str, dict[str, Estimate]]
    """By system and criterion; empty for win/tie/lose."""
    comparisons: list[Preference]
    agreement: list[Agreement]


class Correlations(HumanResult):
    signature: str
    of_differences: bool
    """Whether preferences were set beside the difference of two systems' scores."""
    correlations: list[Correlation]
