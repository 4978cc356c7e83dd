"""The options of the judge and of its correction. ``mpc_eval.options`` adds them to the others."""

import glob
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from mpc_eval.support.errors import InputError
from mpc_eval.support.files import PathLike
from mpc_eval.support.names import paths_listed

MAX_CONCURRENCY = 1000  # as many connections as the client keeps


@dataclass(frozen=True, kw_only=True)
class JudgeOptions:
    """Which LLM judges, how it is asked, and which people's ratings correct a metric."""

    judge: str | None = None
    """A model at ``judge_url``, or without one a hub model or folder to run here."""
    judge_url: str | None = None
    judge_key_env: str | None = None
    """The environment variable that holds the key for ``judge_url``."""
    judge_criteria: PathLike | None = None
    """A TOML file of further criteria."""
    judge_brief: bool = False
    """Whether to ask for the verdict alone, without reasons."""
    judge_turns: int | None = None
    """How many of the last turns the judge sees; by default as many as a rater's sheet holds."""
    judge_max_tokens: int = 512
    judge_max_missing: float = 0.1
    """The share of a system's rows that may stay without a verdict."""
    judge_concurrency: int = 8
    judge_rpm: float | None = None
    """The most requests a minute."""
    judge_timeout: float = 120.0

    calibrate: Mapping[str, str] = field(default_factory=dict)
    """For a metric, the field that holds people's ratings of some rows, or the criterion of the sheets."""
    calibrate_sheets: PathLike | Iterable[PathLike] = ()
    calibrate_key: PathLike | None = None

    def check_judge(self) -> None:
        positive = {
            "--judge-turns": self.judge_turns,
            "--judge-max-tokens": self.judge_max_tokens,
            "--judge-concurrency": self.judge_concurrency,
            "--judge-rpm": self.judge_rpm,
            "--judge-timeout": self.judge_timeout,
        }
        for name, value in positive.items():
            if value is not None and not 0 < value < 1e9:
                raise InputError(f"{name} must be a number above 0")
        if self.judge_concurrency > MAX_CONCURRENCY:
            raise InputError(f"--judge-concurrency may be {MAX_CONCURRENCY:,} at most")
        if not 0 <= self.judge_max_missing <= 1:
            raise InputError("--judge-max-missing is a share from 0 to 1, such as 0.2")

    def judge_inputs(self) -> list[PathLike]:
        """The files that these options name, so that no output replaces one."""
        paths = [path for path in (self.judge_criteria, self.calibrate_key) if path]
        for sheet in map(str, paths_listed(self.calibrate_sheets)):  # each a file, a pattern or a folder
            paths += [sheet, *glob.glob(sheet), *Path(sheet).glob("*.[cC][sS][vV]")]  # noqa: PTH207
        return paths


class JudgeKeywords(TypedDict, total=False):
    judge: str | None
    judge_url: str | None
    judge_key_env: str | None
    judge_criteria: PathLike | None
    judge_brief: bool
    judge_turns: int | None
    judge_max_tokens: int
    judge_max_missing: float
    judge_concurrency: int
    judge_rpm: float | None
    judge_timeout: float
    calibrate: Mapping[str, str]
    calibrate_sheets: PathLike | Iterable[PathLike]
    calibrate_key: PathLike | None
