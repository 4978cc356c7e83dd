"""What ``human score`` and ``human correlate`` return. Their JSON form is a contract."""

from typing import Any

import msgspec
from msgspec import Struct

from mpc_eval.result import Estimate

FORMAT_VERSION = 1


class Preference(Struct):
    """The numbers of items on which a system won, tied and lost against the baseline, with a sign test."""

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
    """On a scale: the system minus the baseline, over the items rated for both, with a paired t-test."""

    difference: float | None
    low: float | None
    high: float | None


class Agreement(Struct):
    """Krippendorff's alpha for one criterion."""

    criterion: str
    level: str
    alpha: float | None
    items: int
    """The number of items that two or more raters rated."""


class Correlation(Struct):
    """The correlation of one metric with the ratings for one criterion."""

    criterion: str
    metric: str
    pearson: Estimate
    spearman: Estimate
    title: str = ""
    """The metric's title."""
    level: str = "reply"
    """What was rated: each ``reply``, or each whole ``conversation``."""


class HumanResult(Struct):
    """What the results of a human evaluation share."""

    format_version: int
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields


class Judgements(HumanResult, omit_defaults=True):
    """The systems' ratings, the tests between them and the raters' agreement."""

    raters: list[str]
    scale: tuple[int, int] | None
    alpha: float
    means: dict[str, dict[str, Estimate]]
    """By system and criterion; empty for win/tie/lose."""
    comparisons: list[Preference]
    agreement: list[Agreement]
    lower_is_better: list[str] = []
    """The criteria on which the lower mean wins."""


class Correlations(HumanResult):
    """The correlation of each metric with the ratings."""

    signature: str
    of_differences: bool
    """Whether preferences were correlated with the difference between two systems' scores."""
    correlations: list[Correlation]
