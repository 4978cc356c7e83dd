"""The options that mean the same in every function and command, each with its one default.

The dataclasses hold the values. The typed dicts list the same names, for editors and type checkers.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypedDict

from mpc_eval import choices
from mpc_eval.metrics.base import Metric
from mpc_eval.metrics.judge.options import JudgeKeywords, JudgeOptions
from mpc_eval.support.errors import InputError, check_choice
from mpc_eval.support.files import PathLike
from mpc_eval.support.names import Names, listed
from mpc_eval.vectors.loading import Vectors

MAX_RESAMPLES = 1_000_000

AnyMetric = str | Metric | Callable[[Any], Any]
Metrics = AnyMetric | Iterable[AnyMetric] | None


@dataclass(frozen=True, kw_only=True)
class Options(JudgeOptions):
    """How to read the systems, and what to measure."""

    references: Any = None
    """A path, several paths, a list parallel to the predictions, or records with ids."""
    fields: Mapping[str, str] = field(default_factory=dict)
    encoding: str = "utf-8"
    input_format: str | None = None
    raw: bool = False
    """Whether to score replies exactly as they are, with reasoning and special tokens."""
    unit: str = "dialogue"

    metrics: Metrics = None
    """Names, groups and functions; by default the papers' metrics that the fields allow."""
    scores: Names = None
    """Numeric fields to take as metrics, each ``FIELD`` or ``FIELD:lower``."""
    plugins: PathLike | Iterable[PathLike] = ()
    profile: str = "standard"
    tokenize: str = "profile"
    stem: bool = False
    all_personas: bool = False
    stopwords: PathLike | None = None
    vectors: PathLike | Vectors | None = None
    models: Mapping[str, str] = field(default_factory=dict)
    """For a learned metric, a hub name or folder in place of its own model."""
    device: str | None = None
    runs: bool = False
    """Whether the files of one name are repeated runs, not shards."""

    by: Names = None
    floors: bool = False

    def __post_init__(self) -> None:
        check_choice("unit", self.unit, choices.UNITS)
        check_choice("tokenizer", self.tokenize, choices.TOKENIZERS)
        check_choice("input format", self.input_format or "text", choices.INPUT_FORMATS)


class ReadingKeywords(TypedDict, total=False):
    references: Any
    fields: Mapping[str, str]
    encoding: str
    input_format: str | None
    raw: bool
    unit: str


class MeasuringKeywords(ReadingKeywords, JudgeKeywords, total=False):
    metrics: Metrics
    scores: Names
    plugins: PathLike | Iterable[PathLike]
    profile: str
    tokenize: str
    stem: bool
    all_personas: bool
    stopwords: PathLike | None
    vectors: PathLike | Vectors | None
    models: Mapping[str, str]
    device: str | None
    runs: bool


class ScoreKeywords(MeasuringKeywords, total=False):
    by: Names
    floors: bool


@dataclass(frozen=True)
class Testing:
    """How to test differences."""

    tests: Names = "ttest"
    resamples: int = choices.RESAMPLES
    seed: int = 0
    alpha: float = choices.ALPHA
    all_pairs: bool = False
    common_rows: bool = False

    def __post_init__(self) -> None:
        for name in self.names:
            check_choice("test", name, choices.TESTS)
        if not 1 <= self.resamples <= MAX_RESAMPLES or self.seed < 0 or not 0 < self.alpha < 1:
            raise InputError(
                f"resamples must be from 1 to {MAX_RESAMPLES:,}, the seed 0 or more, and alpha between 0 and 1"
            )

    @cached_property
    def names(self) -> list[str]:
        return listed(self.tests) or ["ttest"]


class CompareKeywords(ScoreKeywords, total=False):
    tests: Names
    resamples: int
    seed: int
    alpha: float
    all_pairs: bool
    common_rows: bool


Limits = Mapping[str, float | str] | None


class GateKeywords(MeasuringKeywords, total=False):
    min: Limits
    max: Limits
    max_drop: Limits
    within: Limits
    alpha: float
    coverage: float | None
    by: Names


def split_keywords(keywords: Mapping[str, Any]) -> tuple[Options, Testing]:
    testing = {name: value for name, value in keywords.items() if name in Testing.__annotations__}
    others = {name: value for name, value in keywords.items() if name not in testing}
    return Options(**others), Testing(**testing)
