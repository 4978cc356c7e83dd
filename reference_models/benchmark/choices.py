"""What a run of the benchmark can vary. The command line reads its defaults here, so this imports little."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reference_models.corpora.conversation import Split

TASKS = ("reply", "speaker", "addressee", "select", "act")
PERSONAS = ("none", "name", "tag", "sent", "doc", "other")
STRUCTURES = ("none", "links", "acts", "both")
SPEAKERS = ("named", "anonymous")


def shipped_template(task: str) -> Path:
    return Path(__file__).with_name("templates") / f"{task}.jinja"


@dataclass(frozen=True)
class Design:
    """With the corpus, this decides the examples and their options. No model or setting does."""

    split: "Split" = "test"
    examples: int | None = None
    turns: int = 5
    """How many earlier turns are in view."""
    characters: int = 300
    """Earlier turns are cut to this length, and a longer turn is no example."""
    seed: int = 0
    """Draws distractors, orders, speakers' numbers and few-shot examples, but not the examples tested."""


@dataclass(frozen=True)
class Setting:
    """What the prompt shows of an example."""

    shots: int = 0
    persona: str = "none"
    structure: str = "none"
    speakers: str = "named"
    tags: int = 10
    """The most tags of one persona."""

    @property
    def suffix(self) -> str:
        """What differs from the defaults, to follow a model's name: ``+shots-2+persona-tag``."""
        changed = [field.name for field in fields(self) if getattr(self, field.name) != field.default]
        return "".join(f"+{name}-{getattr(self, name)}" for name in changed)


@dataclass(frozen=True)
class Generation:
    """How a model is run."""

    max_tokens: int = 64
    """Of a reply. With 0 none is written, and the gold one is only scored."""
    temperature: float = 0.0
    batch_size: int = 32
    precision: str = "fp32"
