"""The base classes of tasks. A task defines its examples, prompt, parsing, metrics and trivial baselines."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from statistics import fmean
from typing import Any, ClassVar

from mpc_eval import InputError
from reference_models import batching
from reference_models.benchmark import answers
from reference_models.benchmark.context import aliases
from reference_models.benchmark.demo import demo_corpus
from reference_models.benchmark.items import Item, Question
from reference_models.benchmark.options import Design, Setting
from reference_models.benchmark.view import View
from reference_models.corpora.conversation import Corpus, Target
from reference_models.rows import Row, corpus_fields


class NoExamples(InputError):
    """The corpus has no example of a task."""


class Task(ABC):
    """One task on one corpus with one seed. By default, the answer is one of several options."""

    name: ClassVar[str]
    template: ClassVar[str]
    """The prompt, as a Jinja template."""
    needs: ClassVar[str]
    """What a corpus must have for this task, as the end of a sentence."""
    metrics: ClassVar[list[str] | None]
    """The scorer's metrics for the task's own table. None selects its defaults."""
    raw: ClassVar[bool] = False
    """Whether the scorer takes the replies as they are, without cleaning."""
    headlines: ClassVar[dict[str, str]]
    """The metrics in the leaderboard, with their column titles."""
    slices: ClassVar[dict[str, list[str]]] = {}
    """For each field that the results are sliced by, the metrics that are printed."""
    curve: ClassVar[str | None] = None
    """A numeric field of ``slices``, against which its first metric is plotted."""
    version: ClassVar[int] = 1
    """Increase it when the same prompts and answers give other rows."""

    writes: ClassVar[bool] = False
    """Whether the answer is a freely written turn, to which ``max_tokens`` and ``temperature`` apply."""
    conversational: ClassVar[bool] = False
    """Whether the answer is simply the member's next turn, so that an agent can take the task."""
    multi_turn: ClassVar[bool] = False
    """Whether ``next_item`` asks further questions."""
    allows_silence: ClassVar[bool] = False
    generates_examples: ClassVar[bool] = False
    """Whether its scores are meaningful without a corpus."""

    def __init__(self, corpus: Corpus | None, design: Design) -> None:
        self.has_corpus = corpus is not None
        self.corpus = corpus or demo_corpus()
        self.design = design

    @cached_property
    def items(self) -> list[Item]:
        """The examples that are tested."""
        items = self.examples()
        if not items:
            raise NoExamples(
                f"the {self.design.split} split of corpus {self.corpus.name!r} has no example of {self.name}, "
                f"which needs {self.needs}"
            )
        return self.sample(items)

    @cached_property
    def records(self) -> list[Row]:
        """The gold fields of each item's row."""
        return [self.record(item) for item in self.items]

    @abstractmethod
    def examples(self) -> list[Item]:
        """All examples of the split."""

    def sample(self, items: list[Item]) -> list[Item]:
        """At most ``design.examples`` items, in their order. A smaller sample is always a subset of a larger one."""
        kept = {
            target.id for target in batching.subset([item.target for item in items], self.design.examples)
        }
        return [item for item in items if item.target.id in kept]

    def targets(self) -> list[Target]:
        """The turns that are short enough to be examples. If conversations overlap, a turn is included once."""
        distinct: dict[object, Target] = {}
        for target in self.corpus.targets(self.design.split):
            if len(target.turn.text) <= self.design.characters:
                before = target.conversation.turns[target.position - 1]
                key = (target.conversation.unit, before.text, target.turn.speaker, target.turn.text)
                distinct.setdefault(key, target)
        return list(distinct.values())

    def aliases(self, target: Target, speaker: str | None, setting: Setting) -> dict[str, str]:
        """The names that replace the speakers' real names, if any."""
        return aliases(target, speaker, self.design) if setting.speakers == "anonymous" else {}

    def variables(self, view: View) -> dict[str, Any]:
        """The template's variables. They must not contain the answer."""
        return view.context() | view.responder(with_link=True)

    def blank_variables(self) -> dict[str, Any]:
        """Variables that remove the conversation. If there are any, the options' prior likelihood is subtracted."""
        return {}

    def options(self, view: View) -> list[str]:
        """The item's options as they are shown."""
        return list(view.item.options)

    def solution(self, question: Question) -> str:
        """The correct answer, for few-shot examples and training data."""
        return question.options[question.item.gold]

    def record(self, item: Item) -> Row:
        """The gold fields of an example's row."""
        row = corpus_fields(item.target, self.design.turns)
        # The model writes no reply, so the real turn must not be read as a reference.
        row["turn_text"] = row.pop("reference")
        return row | {"options": item.options}

    def exported(self, question: Question) -> Row:
        """The fields of ``record`` that an export spells as the prompt does."""
        return {"options": question.options}

    def chosen(self, item: Item, index: int | None) -> Row:
        """The model's fields, if it chose this option. None means that no option could be parsed."""
        return {f"predicted_{self.name}": None if index is None else item.options[index]}

    def scored(self, item: Item, scores: Sequence[float]) -> Row:
        """The model's fields, if it gave each option a score."""
        return self.chosen(item, scores.index(max(scores))) | {"option_scores": list(scores)}

    def parse(self, question: Question, text: str) -> Row:
        """The model's fields, if it answered in text. ``text`` has no reasoning, and is empty for silence."""
        index = answers.choice(text, question.options)
        return self.chosen(question.item, index) | parsed(text, readable=index is not None)

    def next_item(self, item: Item, answer: Row) -> Item | None:
        """In a task of several turns, the item that follows from an answer. None ends the example."""
        return None

    def combined(self, item: Item, given: Sequence[Row]) -> Row:
        """The model's fields of a finished example, from those of each of its turns."""
        return given[0]

    @abstractmethod
    def baselines(self) -> Mapping[str, list[Row]]:
        """For each trivial baseline, the model's fields for each item."""

    def chance_levels(self, field: str) -> dict[str, float]:
        """For each value of a field of ``slices``, the percentage that random guesses get right."""
        levels = defaultdict[str, list[float]](list)
        for item in self.items:
            levels[str(item.fields[field])].append(100 / len(item.options))
        return {value: fmean(own) for value, own in levels.items()}

    def chance(self) -> list[Row]:
        """Answers that are correct as often as random guesses are on average. A real draw would only add noise."""
        rows = []
        expected = 0.5
        for item in self.items:
            expected += 1 / len(item.options)
            index = (item.gold + 1) % len(item.options)
            if expected >= 1:
                index, expected = item.gold, expected - 1
            rows.append(self.chosen(item, index))
        return rows


def parsed(text: str, readable: bool) -> Row:
    """The fields that record how a choice was read from text."""
    return {"scored_by": "parsing", "readable": readable, "answer_text": text}
