"""What every kind of model is to the benchmark, and the one predictor that they all become."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from reference_models.benchmark.choices import Design
from reference_models.benchmark.prompts import Question
from reference_models.benchmark.tasks import gold_record
from reference_models.corpora.conversation import Corpus, Split, Target
from reference_models.predictor import Row
from reference_models.settings import Decoding


class Contestant(ABC):
    """A model that answers questions. It loads nothing heavy until ``encode`` is called."""

    listed = False
    """It answers in words, and so needs the options in the prompt."""
    prompted = True
    """It reads prompts, so each setting makes another system of it."""
    limit = ""
    """Why there may be a task that it cannot do."""

    @abstractmethod
    def identity(self, task: str) -> str:
        """Changes whenever its answers to the same questions would."""

    def can_do(self, questions: Sequence[Question]) -> bool:
        return True

    def encode(self, questions: Sequence[Question]) -> Sequence[Any]:
        """One example for each question of a task."""
        return questions

    def length(self, example: Any) -> int:
        return 0

    @abstractmethod
    def answer(self, examples: Sequence[Any], seed: int) -> list[Row]:
        """The model's side of each row."""

    def close(self) -> None:  # noqa: B027
        """Free memory and connections."""


@dataclass
class Entry:
    """A contestant at one task: the ``Predictor`` of one file."""

    contestant: Contestant
    questions: Sequence[Question]
    design: Design

    def __post_init__(self) -> None:
        self._by_id = {question.item.target.id: question for question in self.questions}

    def identity(self) -> str:
        parts = [self.contestant.identity(self.questions[0].item.task)]
        parts += [question.digest for question in self.questions]
        return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]

    def targets(self, corpus: Corpus, split: Split) -> list[Target]:
        return [question.item.target for question in self.questions]

    def examples(self, corpus: Corpus, targets: Sequence[Target]) -> Sequence[Any]:
        return self.contestant.encode([self._by_id[target.id] for target in targets])

    def length(self, example: Any) -> int:
        return self.contestant.length(example)

    def predict(self, examples: Sequence[Any], decoding: Decoding) -> list[Row]:
        return self.contestant.answer(examples, decoding.seed)

    def record(self, corpus: Corpus, target: Target) -> Row:
        return gold_record(self._by_id[target.id].item, corpus, self.design)
