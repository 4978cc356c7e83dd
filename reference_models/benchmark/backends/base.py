"""The interface between the runner and a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace

from mpc_eval.lm.base import GenerationConfig
from reference_models.benchmark.items import Question, Style
from reference_models.benchmark.options import Setting, SuiteOptions
from reference_models.benchmark.tasks.base import Task
from reference_models.rows import Row

Save = Callable[[int, Row], None]
"""Receives the index of a question and the model's fields for it, as soon as they are known."""

# A ranking of ten candidates takes about thirty tokens, even if replies are limited to fewer.
_CHOICE_TOKENS = 64


class Backend(ABC):
    """A model that answers the questions of tasks. It loads nothing heavy before ``answer`` is called."""

    style: Style
    identity: str
    """The model's name, revision and precision, or its address."""
    reproducible: bool = True
    """Whether the identity determines the answers. A server or an agent can change without notice."""

    def __init__(self, options: SuiteOptions) -> None:
        self.options = options
        self.warnings: list[str] = []

    def applied(self, setting: Setting) -> Setting:
        """The part of a setting that affects this model."""
        return applied(setting, self.style)

    def decoding(self, task: Task) -> Row:
        """The generation settings that the model really uses for a task."""
        config = generation_config(task, self.options)
        return {"max_tokens": config.max_tokens, "temperature": config.temperature}

    def obstacle(self, task: Task, questions: Sequence[Question]) -> str | None:
        """Why the model cannot take a task, if it cannot."""
        return None

    @abstractmethod
    def answer(self, task: Task, questions: Sequence[Question], save: Save) -> None:
        """Answer every question, or raise ``InputError``."""

    def close(self) -> None:  # noqa: B027
        """Release memory and connections."""


def applied(setting: Setting, style: Style) -> Setting:
    """Separate turns have no place for few-shot examples or annotations, and a checkpoint reads no prompt."""
    if style is Style.TURNS:
        return replace(setting, shots=0, structure="none")
    return Setting() if style is Style.CORPUS else setting


def generation_config(task: Task, options: SuiteOptions) -> GenerationConfig:
    """Only freely written turns are sampled."""
    return GenerationConfig(
        max_tokens=options.max_tokens if task.writes else max(options.max_tokens, _CHOICE_TOKENS),
        temperature=float(options.temperature) if task.writes else 0.0,
        seed=task.design.seed,
        allow_empty=task.allows_silence,
    )


def text_style(options: SuiteOptions) -> Style:
    """The style of a server, or of a batch of requests to one."""
    return Style.TURNS if options.messages == "turns" else Style.TEXT
