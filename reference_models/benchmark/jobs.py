"""Producing one prediction file: whether it can be reused or resumed, and asking the model for the rest."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

import mpc_eval
from mpc_eval import InputError
from mpc_eval.lm.base import require_one_model
from mpc_eval.support import launcher
from mpc_eval.support.progress import progress_bar
from reference_models.benchmark import folders
from reference_models.benchmark.backends.base import Backend
from reference_models.benchmark.folders import RunRecord
from reference_models.benchmark.items import Question, Style
from reference_models.benchmark.prompts import Prompter
from reference_models.journal import Journal
from reference_models.rows import Row

Plan = Literal["start", "resume", "reuse"]

_START_AGAIN = "Pass --overwrite to ask for all answers again"


def wait_for_other_processes() -> None:
    """Under torchrun or accelerate, the processes share the examples. A single process needs no torch."""
    if launcher.processes() > 1:
        from reference_models import hardware

        hardware.start().wait_for_everyone()


@dataclass
class Job:
    """One system on one task with one seed."""

    backend: Backend
    prompter: Prompter
    path: Path
    corpus_hash: str
    command: str
    served_models: set[str]
    """The names that the server has given. All jobs of one model share this set."""

    @cached_property
    def journal(self) -> Journal:
        return Journal(self.path)

    @cached_property
    def record(self) -> RunRecord:
        backend, task = self.backend, self.prompter.task
        decoding = backend.decoding(task)
        parts = [f"{backend.identity} {decoding}", *(question.digest for question in self.prompter.questions)]
        if task.version > 1:
            parts.append(f"version {task.version}")
        if backend.style is Style.CORPUS or task.multi_turn:
            # The first prompts do not contain everything that these answers depend on.
            parts.append(f"{self.corpus_hash} {task.design}")
        if "temperature" in decoding:
            decoding = decoding | {"strategy": "sample" if decoding["temperature"] else "greedy"}
        options = asdict(task.design) | asdict(self.prompter.setting)
        return RunRecord(
            hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16],
            self.corpus_hash,
            task.design.split,
            decoding,
            identity=backend.identity,
            options=options | {"input": backend.style.name.lower()},
            command=self.command,
            release=mpc_eval.__version__,
        )

    def _matches(self, path: Path) -> bool:
        stored = folders.read_record(path)
        return stored is not None and stored.model == self.record.model

    def plan(self, overwrite: bool) -> Plan:
        """Decide whether to ``start``, ``resume`` or ``reuse``. Raise an error if earlier answers conflict."""
        if self.path.is_dir():
            raise InputError(f"{self.path}: is a folder; choose another output folder")
        if overwrite and not self.backend.reproducible:
            return "start"
        if self._matches(self.journal.settings):
            return "resume"
        task = self.prompter.task
        same = self.path.exists() and self._matches(folders.record_path(self.path))
        if same and self.backend.reproducible and folders.has_examples(self.path, task.records):
            return "reuse"
        if overwrite:
            return "start"
        if self.journal.has_answers():
            raise InputError(
                f"{self.path}: an unfinished run has answers from another model, agent code or setting. "
                f"{_START_AGAIN}, or choose another name or output folder"
            )
        if self.path.exists():
            if same and not self.backend.reproducible:
                problem = "is finished, but a server, an agent or a loaded model may have changed since then"
            else:
                problem = "was made with another model, corpus, setting or release"
            raise InputError(
                f"{self.path}: {problem}. {_START_AGAIN}, or name the folder {self.path.parent} "
                "instead of the model to reuse its answers"
            )
        return "start"

    def run(self, say: Callable[[str], None]) -> None:
        """Ask for the answers that the journal lacks, and write the file."""
        task = self.prompter.task
        given: list[list[Row]] = [[] for _ in task.items]
        questions = dict(enumerate(self.prompter.questions))
        if saved := len(self.journal.read()):
            say(f"{self.path}: resuming with {saved:,} saved answers")
        while questions:
            # Each turn of an example has its own number in the journal.
            numbered = {len(given[i]) * len(given) + i: question for i, question in questions.items()}
            answers = self._answers(numbered)
            questions = {}
            for number, question in numbered.items():
                given[number % len(given)].append(answers[number])
                if item := task.next_item(question.item, answers[number]):
                    questions[number % len(given)] = self.prompter.question(item)
        if launcher.rank() == 0:
            self._write(given)
        say(f"{self.path}: written")

    def _answers(self, questions: dict[int, Question]) -> dict[int, Row]:
        saved = self.journal.read()
        wait_for_other_processes()
        missing = [number for number in questions if number not in saved or "error" in saved[number]]
        mine = missing[launcher.rank() :: launcher.processes()]
        with progress_bar(str(self.path), len(mine)) as advance:

            def save(index: int, row: Row) -> None:
                self.check_served_model(row)
                self.journal.append([(mine[index], row)], launcher.rank())
                advance(1)

            if mine:
                self.backend.answer(self.prompter.task, [questions[number] for number in mine], save)
        wait_for_other_processes()
        return self.journal.read()

    def check_served_model(self, row: Row) -> None:
        if name := row.get("served_model"):
            self.served_models.add(name)
            require_one_model(self.served_models, _START_AGAIN)

    def _write(self, given: list[list[Row]]) -> None:
        task = self.prompter.task
        answers = [answer for own in given for answer in own]
        for answer in answers:
            self.check_served_model(answer)
        served = {answer.pop("served_model", None) for answer in answers} - {None}
        refused = sorted({name for answer in answers for name in answer.pop("refused_settings", ())})
        decoding = {name: value for name, value in self.record.decoding.items() if name not in refused}
        if "temperature" in refused:
            decoding["strategy"] = "the server's default"
        record = replace(
            self.record, decoding=decoding, served_model=min(served, default=None), refused_settings=refused
        )
        parts = zip(task.records, task.items, given, strict=True)
        folders.write_rows(self.path, [gold | task.combined(item, own) for gold, item, own in parts], record)
