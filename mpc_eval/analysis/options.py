"""The options that mean the same in ``score``, ``compare``, ``gate`` and ``report``."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from mpc_eval import choices
from mpc_eval.support.errors import InputError, unknown
from mpc_eval.support.files import PathLike
from mpc_eval.support.names import Names, listed
from mpc_eval.vectors.loading import Vectors

MAX_RESAMPLES = 1_000_000


@dataclass(frozen=True)
class Options:
    metrics: Names = None
    """Names or groups; by default the papers' metrics that the fields allow."""
    profile: str = "standard"
    tokenize: str = "profile"
    stem: bool = False
    all_personas: bool = False
    stopwords: PathLike | None = None
    vectors: PathLike | Vectors | None = None
    by: Names = None
    unit: str = "dialogue"
    floors: bool = False
    references: Any = None
    """A path, several paths, a list parallel to the predictions, or records with ids."""
    fields: Mapping[str, str] = field(default_factory=dict)
    encoding: str = "utf-8"
    input_format: str | None = None

    def __post_init__(self) -> None:
        check_choice("unit", self.unit, choices.UNITS)
        check_choice("tokenizer", self.tokenize, choices.TOKENIZERS)
        check_choice("input format", self.input_format or "text", choices.INPUT_FORMATS)


@dataclass(frozen=True)
class Testing:
    tests: Names = "ttest"
    resamples: int = 10_000
    seed: int = 0
    alpha: float = 0.05
    all_pairs: bool = False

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

    @staticmethod
    def taken_from(options: dict[str, Any]) -> "Testing":
        """Remove its keywords from those of a call."""
        return Testing(**{name: options.pop(name) for name in Testing.__annotations__ if name in options})


def check_choice(kind: str, name: str, allowed: Iterable[str]) -> None:
    if name not in allowed:
        raise unknown(kind, name, allowed)
