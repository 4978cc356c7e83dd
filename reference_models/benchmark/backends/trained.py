"""A checkpoint from ``mpc-models train``. It reads the corpus as it was trained to, and no prompt."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from reference_models import batching, checkpoints, hardware
from reference_models.benchmark.backends.base import Backend, Save
from reference_models.benchmark.items import Item, Question, Style
from reference_models.benchmark.options import BenchOptions
from reference_models.benchmark.tasks.base import Task
from reference_models.corpora.conversation import Target, Turn
from reference_models.prediction import Checkpoint, run_model
from reference_models.recipe import MAIN_DECODING
from reference_models.rows import Row
from reference_models.settings import Decoding

_PROBES = 16
_REPLY_FIELDS = ("prediction", "nll", "n_tokens", "n_correct", "n_bytes")


class Trained(Backend):
    style = Style.CORPUS
    options: BenchOptions

    def __init__(self, path: Path, options: BenchOptions) -> None:
        super().__init__(options)
        self.checkpoint = Checkpoint(path)
        self.identity = f"checkpoint {self.checkpoint.identity()}"
        # A recipe may sample, or use the gold act. Here it must decode like every other model.
        own = checkpoints.read_header(self.checkpoint.path).system.decodings[MAIN_DECODING]
        self._labelling = replace(own, strategy="greedy", act="likeliest", addressee="always", max_tokens=1)
        self._writing = replace(self._labelling, max_tokens=options.max_tokens)
        if options.temperature:
            self._writing = replace(self._writing, strategy="sample", temperature=options.temperature)

    def decoding(self, task: Task) -> Row:
        if not task.writes:
            return {}
        return super().decoding(task) | ({"top_k": self._writing.top_k} if self.options.temperature else {})

    def obstacle(self, task: Task, questions: Sequence[Question]) -> str | None:
        """A few examples are tried, so that the model of a plugin does not have to declare its abilities."""
        reason = "this kind of checkpoint does not predict that from the earlier turns"
        if task.generates_examples:
            return reason
        targets = [question.item.target for question in questions[:_PROBES]]
        given = {field for row in self._run(task, targets, self._labelling) for field in row}
        if "prediction" not in given:
            able = False  # a parser, which reads the turn that it labels
        elif task.writes:
            able = self.options.max_tokens > 0 or ("nll" in given and not task.multi_turn)
        else:
            able = ("nll" if questions[0].item.candidates else f"predicted_{task.name}") in given
        return None if able else reason

    def answer(self, task: Task, questions: Sequence[Question], save: Save) -> None:
        for indices in batching.chunks(range(len(questions)), self.options.batch_size):
            hardware.seed_torch(task.design.seed, indices[0])
            rows = self._rows(task, [questions[index].item for index in indices])
            for index, row in zip(indices, rows, strict=True):
                save(index, row)

    def _rows(self, task: Task, items: Sequence[Item]) -> list[Row]:
        if items[0].candidates:
            return [self._rank(task, item) for item in items]
        rows = self._run(
            task, [item.target for item in items], self._writing if task.writes else self._labelling
        )
        if not task.writes:
            field = f"predicted_{task.name}"
            return [{field: row.get(field), "scored_by": "its own output"} for row in rows]
        return [{field: row[field] for field in _REPLY_FIELDS if field in row} for row in rows]

    def _run(self, task: Task, targets: Sequence[Target], decoding: Decoding | None) -> list[Row]:
        model = self.checkpoint.model
        examples = model.examples(task.corpus, targets)
        seeded = decoding and replace(decoding, seed=task.design.seed)
        rows = []
        for indices in batching.chunks(range(len(examples)), self.options.batch_size):
            rows += run_model(model, [examples[index] for index in indices], seeded)
        return rows

    def _rank(self, task: Task, item: Item) -> Row:
        """As for a pretrained model, the score is how much more probable the context makes a candidate."""
        earlier = item.target.context()
        losses = []
        for context in (earlier, [replace(turn, text="") for turn in earlier]):
            targets = [_in_place_of(item.target, context, text) for text in item.options]
            losses.append([row["nll"] for row in self._run(task, targets, None)])
        scores = [without - given for given, without in zip(*losses, strict=True)]
        return task.scored(item, scores) | {"scored_by": "likelihood"}


def _in_place_of(target: Target, context: list[Turn], text: str) -> Target:
    """The gold act is removed, since it would reveal what kind of reply is the real one."""
    turns = [*context, replace(target.turn, text=text, act=None)]
    return Target(replace(target.conversation, turns=turns), target.position)
