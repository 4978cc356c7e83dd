"""Running every model at every task, into ``DIR/SYSTEM/TASK.jsonl``."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

import msgspec

from mpc_eval import InputError
from mpc_eval.result import FLOOR
from reference_models.benchmark.backends import Contestant, Entry
from reference_models.benchmark.baselines import Floors
from reference_models.benchmark.choices import Generation, Setting
from reference_models.benchmark.prompts import Question
from reference_models.benchmark.test_set import Exam
from reference_models.corpora.conversation import Corpus
from reference_models.prediction import write_predictions
from reference_models.predictor import Row
from reference_models.settings import Decoding


@dataclass
class System:
    """A model in one setting, or a floor."""

    name: str
    model: str | None
    """None for a floor."""
    files: dict[str, list[Path]] = field(default_factory=dict)
    """By task, one for each seed."""

    @property
    def label(self) -> str:
        """Its name in the scorer's tables."""
        return self.name if self.model else FLOOR + self.name


def folder_name(name: str) -> str:
    """A name that is safe as a folder on any system, and in any table."""
    return re.sub(r"[^\w.+@-]+", "-", name.replace("'", "")).strip(".-")


class _Floor(Contestant):
    """Answers that are known already."""

    def __init__(self, questions: Sequence[Question], rows: Sequence[Row]) -> None:
        self.rows = {question.item.target.id: row for question, row in zip(questions, rows, strict=True)}

    def identity(self, task: str) -> str:
        return hashlib.sha256(msgspec.json.encode(self.rows)).hexdigest()

    def answer(self, examples: Sequence[Question], seed: int) -> list[Row]:
        return [self.rows[question.item.target.id] for question in examples]


@dataclass
class Bench:
    exam: Exam
    out: Path
    generation: Generation
    overwrite: bool
    say: Callable[[str], None]

    def run(self, models: Mapping[str, Contestant], settings: Sequence[Setting]) -> list[System]:
        """Write what is not yet written. The floors go first, since a clash with another run shows there at once."""
        self.exam.check(settings)
        floors = list(self._floors())
        systems = []
        for name, contestant in models.items():
            try:
                for setting in settings if contestant.prompted else [Setting()]:
                    systems.append(self._system(name, contestant, setting))
            finally:
                contestant.close()
        return systems + floors

    def _floors(self) -> Iterator[System]:
        systems: dict[str, System] = {}
        floors = Floors(self.exam.corpus, self.exam.design)
        for task, seed in product(self.exam.tasks, self.exam.seeds):
            if task == "reply" and not self.generation.max_tokens:
                continue  # its floors are written replies, and no model writes any
            questions = self.exam.unprompted(task, seed)
            for name, rows in floors.rows([question.item for question in questions]).items():
                system = systems.setdefault(name, System(name, None))
                self._write(system, _Floor(questions, rows), questions, seed)
        yield from systems.values()

    def _system(self, model: str, contestant: Contestant, setting: Setting) -> System:
        system = System(model + setting.suffix, model)
        for task, seed in product(self.exam.tasks, self.exam.seeds):
            if contestant.prompted:
                questions = self.exam.questions(task, seed, setting, contestant.listed)
            else:
                questions = self.exam.unprompted(task, seed)
            if contestant.can_do(questions):
                written = self._write(system, contestant, questions, seed)
                self.say(f"{system.files[task][-1]}: {'written' if written else 'already written'}")
            elif seed == self.exam.seeds[0]:
                self.say(f"{system.name}: left out of {task}, as {contestant.limit}")
        if not system.files:
            raise InputError(f"{system.name} takes part in no task, as {contestant.limit}")
        return system

    def _write(
        self, system: System, contestant: Contestant, questions: Sequence[Question], seed: int
    ) -> bool:
        task = questions[0].item.task
        folder = folder_name(system.name if system.model else f"floor-{system.name}")
        path = self.out / (f"{folder}-seed{seed}" if seed else folder) / f"{task}.jsonl"
        system.files.setdefault(task, []).append(path)
        # The writer hashes the corpus for each file, so it gets only the part that the rows are made from.
        used = {
            question.item.target.conversation.id: question.item.target.conversation for question in questions
        }
        corpus = Corpus(self.exam.corpus.name, list(used.values()), self.exam.corpus.explanations)
        design = replace(self.exam.design, seed=seed)
        decoding = Decoding(batch_size=self.generation.batch_size, seed=seed)
        entry = Entry(contestant, questions, design)
        return write_predictions(entry, corpus, design.split, decoding, path, self.overwrite)
