"""The options of ``bench`` and ``export``. Each is declared once, for the command line and for Python."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from itertools import product
from typing import Any

from mpc_eval.data.conversation import Split
from mpc_eval.options import check_choices, option
from mpc_eval.support.errors import InputError, check_choice, excerpt
from mpc_eval.support.files import PathLike
from mpc_eval.support.names import Names, listed
from reference_models.benchmark.tasks import TASKS

PERSONAS = ("none", "name", "tag", "sent", "doc", "other")
STRUCTURES = ("none", "links", "acts", "both")
SPEAKERS = ("named", "anonymous")
Numbers = int | str | Iterable[int | str]
PerModel = str | Iterable[str] | Mapping[str, str] | None

_MINIMUM = {"max_tokens": 0, "temperature": 0} | dict.fromkeys(
    ["examples", "turns", "characters", "new_turns", "tags", "batch_size", "concurrency"], 1
)


@dataclass(frozen=True)
class Design:
    """Together with the corpus, this determines the examples. It is the same for every model."""

    split: Split = "test"
    examples: int | None = None
    turns: int = 5
    characters: int = 300
    seed: int = 0
    new_turns: int = 6
    agent: str | None = None


@dataclass(frozen=True)
class Setting:
    """What the prompt shows of an example. Each setting of a model is a separate system."""

    shots: int = 0
    persona: str = "none"
    structure: str = "none"
    speakers: str = "named"
    tags: int = 10

    @property
    def suffix(self) -> str:
        """The values that differ from the defaults, as they follow a model's name: ``+shots-2+persona-tag``."""
        changed = [field.name for field in fields(self) if getattr(self, field.name) != field.default]
        return "".join(f"+{name}-{getattr(self, name)}" for name in changed)


def _several(default: Any, help: str, metavar: str) -> Any:
    """An option that takes ``a,b``, and can also be repeated."""
    return option(default, f"{help}  [default: {default}]", metavar, repeatable=True)


@dataclass(frozen=True, kw_only=True)
class SuiteOptions:
    """The options that determine the examples, the prompts and the decoding."""

    corpus: Any = option(None, "A corpus from `prepare`. Without it, all examples are synthetic.", "FILE")
    tasks: Names = option(
        None,
        f"Any of {', '.join(TASKS)}. By default, all that the corpus and the models allow.",
        "A,B",
        repeatable=True,
    )
    examples: int | None = option(
        None, "The maximum number of examples for each task.  [default: all; 300 if generated]", "N"
    )
    split: str | None = option(
        None,
        "The split to use, or all for the whole corpus.  [default: test; train for training data]",
        among=("train", "dev", "test", "all"),
    )
    turns: int = option(Design.turns, "The number of earlier turns in the context.", "N")
    characters: int = option(
        Design.characters, "Earlier turns are truncated to this length, and longer replies are excluded.", "N"
    )
    new_turns: int = option(Design.new_turns, "The number of turns that the model writes in converse.", "N")
    agent: str | None = option(None, "The member that the model plays in timing and attribution.", "NAME")
    seed: Numbers = _several(0, "The random seed. Several seeds are repeated runs.", "N,N")
    shots: Numbers = _several(0, "The number of few-shot examples, taken from the train split.", "N,N")
    persona: Names = _several("none", "What the prompt shows of the responder.", "|".join(PERSONAS))
    tags: int = option(Setting.tags, "The maximum number of tags in one persona.", "N")
    structure: Names = _several("none", "Show reply links and discourse acts.", "|".join(STRUCTURES))
    speakers: Names = _several("named", "Show names, or numbers instead of names.", "|".join(SPEAKERS))
    messages: str = option(
        "transcript",
        "Send a server one message with the transcript (the default), or one message for each turn.",
        among=("transcript", "turns"),
    )
    prompts: Mapping[str, PathLike] = option({}, "Use this template for a task.", "TASK=FILE", "--prompt")
    max_tokens: int = option(
        64, "The maximum length of a reply. With 0, a local model only scores the reference.", "N"
    )
    temperature: float = option(0.0, "Sample replies. With 0, decoding is greedy.", "T", number=True)
    overwrite: bool = option(False, "Replace earlier results, and ask a server or an agent again.")

    def __post_init__(self) -> None:
        check_choices(self)
        for name, minimum in _MINIMUM.items():
            value = getattr(self, name, None)
            if value is not None and not minimum <= value < 1e9:
                raise InputError(f"--{name.replace('_', '-')} must be at least {minimum}, not {value}")

    @property
    def task_names(self) -> list[str]:
        """Empty if the user named no task."""
        return _choices("task", self.tasks, TASKS)

    @property
    def seeds(self) -> list[int]:
        return _numbers("seed", self.seed) or [0]

    def design(self, seed: int) -> Design:
        split: Any = self.split if self.split in ("train", "dev") else "test"
        return Design(split, self.examples, self.turns, self.characters, seed, self.new_turns, self.agent)

    @property
    def settings(self) -> list[Setting]:
        """Every combination of the values. The number of tags matters only where tags are shown."""
        combinations = product(
            _numbers("shots", self.shots) or [0],
            _choices("persona", self.persona, PERSONAS) or ["none"],
            _choices("structure", self.structure, STRUCTURES) or ["none"],
            _choices("speakers", self.speakers, SPEAKERS) or ["named"],
        )
        return [
            Setting(
                shots,
                persona,
                structure,
                speakers,
                Setting.tags if persona in ("none", "name") else self.tags,
            )
            for shots, persona, structure, speakers in combinations
        ]


@dataclass(frozen=True, kw_only=True)
class BenchOptions(SuiteOptions):
    """All options of ``bench``."""

    baseline: str | None = option(
        None, "Test the other models against this one, instead of the best trivial baseline.", "NAME"
    )
    silence: Names = option(
        None,
        "A reply that means silence, in addition to [silent]. Repeat for several.",
        "TEXT",
        repeatable=True,
    )
    score_failures: bool = option(
        False, "Score failed requests and truncated answers as wrong. By default they stop the run."
    )
    url: PerModel = option(
        None,
        "An OpenAI-compatible server, such as http://localhost:8000/v1. NAME=URL applies to one model.",
        "URL",
        repeatable=True,
    )
    key_variable: PerModel = option(
        None,
        "The environment variable that holds the server's key. NAME=VARIABLE applies to one model.",
        "VARIABLE",
        repeatable=True,
    )
    concurrency: int = option(8, "The number of simultaneous requests, or calls of an agent.", "N")
    choose_by: str = option(
        "likelihood",
        "How a local model chooses: by likelihood (the default), or in text as a served model does.",
        among=("likelihood", "text"),
    )
    batch_size: int = option(32, "The number of sequences that a local model runs at once.", "N")
    precision: str = option(
        "fp32", "The precision of a local model.  [default: fp32]", among=("fp32", "bf16")
    )


def per_model(given: PerModel) -> dict[str, str]:
    """The values of ``--url`` or ``--key-variable`` by model name. A value without a name has the key ``""``."""
    if isinstance(given, Mapping):
        return dict(given)
    values: dict[str, str] = {}
    for text in [given] if isinstance(given, str) else given or ():
        named = re.fullmatch(r"((?:(?!://)[^=])+)=(.*)", text)
        name, value = named.groups() if named else ("", text)
        if values.setdefault(name, value) != value:
            raise InputError("two servers or keys are given for one model; write each as NAME=VALUE")
    return values


def _choices(kind: str, given: Names, allowed: Iterable[str]) -> list[str]:
    names = list(dict.fromkeys(name.lower() for name in listed(given)))
    for name in names:
        check_choice(kind, name, allowed)
    return names


def _numbers(name: str, given: Numbers) -> list[int]:
    texts = listed(map(str, given if isinstance(given, Iterable) and not isinstance(given, str) else [given]))
    for text in texts:
        if not re.fullmatch("[0-9]{1,18}", text):
            raise InputError(f"--{name} takes whole numbers from 0, not {excerpt(text)}")
    return list(dict.fromkeys(map(int, texts)))
