"""The options that mean the same in ``score``, ``compare``, ``gate`` and ``report``."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from mpc_eval import choices
from mpc_eval.errors import unknown
from mpc_eval.files import PathLike
from mpc_eval.names import Names
from mpc_eval.text.vectors import Vectors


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


def check_choice(kind: str, name: str, allowed: Iterable[str]) -> None:
    if name not in allowed:
        raise unknown(kind, name, allowed)
