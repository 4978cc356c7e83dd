"""The options of the judge and of its correction. ``mpc_eval.options`` adds them to the others."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypedDict

from mpc_eval.support.files import PathLike


@dataclass(frozen=True, kw_only=True)
class JudgeOptions:
    judge: str | None = None
    """A model at ``judge_url``, or without one a hub model or folder to run here."""
    judge_url: str | None = None
    calibrate: Mapping[str, str] = field(default_factory=dict)
    """For a metric, the field that holds people's ratings of some rows."""

    def judge_inputs(self) -> list[PathLike]:
        """The files that these options name, so that no output replaces one."""
        return []


class JudgeKeywords(TypedDict, total=False):
    judge: str | None
    judge_url: str | None
    calibrate: Mapping[str, str]
