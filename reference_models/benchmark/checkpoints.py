"""One of our checkpoints, at the tasks that it can do. It reads the corpus in its own way, and no prompt."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from reference_models import batching, checkpoints
from reference_models.benchmark.backends import Contestant
from reference_models.benchmark.choices import Generation
from reference_models.benchmark.prompts import Question
from reference_models.benchmark.tasks import Item, score_fields
from reference_models.corpora.conversation import Corpus, Target, Turn
from reference_models.prediction import Checkpoint, run_model
from reference_models.predictor import Row
from reference_models.recipe import MAIN_DECODING

_PROBES = 16
_REPLY_FIELDS = ("prediction", "nll", "n_tokens", "n_correct")


class Trained(Contestant):
    prompted = False
    limit = "this kind of checkpoint does not predict that from the earlier turns"

    def __init__(self, path: Path, corpus: Corpus, generation: Generation) -> None:
        self.checkpoint = Checkpoint(path)
        self.corpus, self.generation = corpus, generation
        self.system = checkpoints.read_header(self.checkpoint.path).system
        # A recipe may decode with the gold act, which no other contestant is told.
        own = self.system.decodings[MAIN_DECODING]
        self.decoding = replace(
            own, act="likeliest", addressee="always", max_tokens=max(generation.max_tokens, 1)
        )
        if generation.temperature:
            self.decoding = replace(self.decoding, strategy="sample", temperature=generation.temperature)

    def identity(self, task: str) -> str:
        writing = f"{self.generation.max_tokens} {self.generation.temperature}" if task == "reply" else ""
        return f"{self.checkpoint.identity()} {writing}"

    def can_do(self, questions: Sequence[Question]) -> bool:
        """Found by trying a few, so that a plugin's model need declare nothing."""
        task = questions[0].item.task
        targets = [question.item.target for question in questions[:_PROBES]]
        given = {field for row in self._run(targets, "act", seed=0) for field in row}
        if "prediction" not in given:
            return False  # a parser, which reads the very turn that it labels
        if task == "reply":
            return "nll" in given or self.generation.max_tokens > 0
        return ("nll" if task == "select" else f"predicted_{task}") in given

    def answer(self, examples: Sequence[Question], seed: int) -> list[Row]:
        task = examples[0].item.task
        if task == "select":
            return [self._select(question.item) for question in examples]
        rows = self._run([question.item.target for question in examples], task, seed)
        if task != "reply":
            field = f"predicted_{task}"
            return [{field: row.get(field), "scored_by": "its own output"} for row in rows]
        kept = _REPLY_FIELDS if self.generation.max_tokens else _REPLY_FIELDS[1:]
        return [{field: row[field] for field in kept if field in row} for row in rows]

    def _run(self, targets: Sequence[Target], task: str, seed: int) -> list[Row]:
        model = self.checkpoint.model
        decoding = replace(self.decoding, seed=seed)
        if task != "reply":
            decoding = replace(decoding, strategy="greedy", max_tokens=1)
        examples = model.examples(self.corpus, targets)
        rows = []
        for indices in batching.chunks(range(len(examples)), self.generation.batch_size):
            rows += run_model(model, [examples[i] for i in indices], None if task == "select" else decoding)
        return rows

    def _select(self, item: Item) -> Row:
        """As for a pretrained model: how much likelier each candidate is with the earlier turns' words."""
        earlier = item.target.context()
        losses = []
        for context in (earlier, [replace(turn, text="") for turn in earlier]):
            targets = [_in_place_of(item.target, context, text) for text in item.options]
            losses.append([row["nll"] for row in self._run(targets, "select", seed=0)])
        scores = [without - given for given, without in zip(*losses, strict=True)]
        return score_fields(item, scores) | {"scored_by": "likelihood"}


def _in_place_of(target: Target, context: list[Turn], text: str) -> Target:
    """Without the gold act, which would tell what kind of reply is the true one."""
    turns = [*context, replace(target.turn, text=text, act=None)]
    return Target(replace(target.conversation, turns=turns), target.position)
