"""Running every model on every task."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from mpc_eval import InputError
from mpc_eval.result import FLOOR
from mpc_eval.support import launcher
from reference_models.benchmark import folders
from reference_models.benchmark.backends.base import Backend
from reference_models.benchmark.items import Style
from reference_models.benchmark.jobs import Job, Plan, wait_for_other_processes
from reference_models.benchmark.models import Finished
from reference_models.benchmark.suite import Suite
from reference_models.benchmark.tasks.base import Task
from reference_models.corpora.storage import fingerprint
from reference_models.journal import exclusive
from reference_models.rows import Row


@dataclass
class System:
    """A model in one setting, or a trivial baseline."""

    name: str
    model: str | None
    """None for a trivial baseline."""
    files: dict[str, list[Path]] = field(default_factory=dict)
    """For each task, one file for each seed."""

    @property
    def label(self) -> str:
        """Its name in the scorer's results."""
        return self.name if self.model else FLOOR + self.name


class Runner:
    """Plans all files of a command first, so that a mistake is found before anything is asked or written."""

    def __init__(
        self,
        suite: Suite,
        models: Mapping[str, Backend | Finished],
        out: Path,
        command: str,
        say: Callable[[str], None],
    ) -> None:
        self.suite, self.out, self.command, self.say = suite, out, command, say
        self.tasks = suite.tasks([m.style if isinstance(m, Backend) else Style.TEXT for m in models.values()])
        if any(isinstance(model, Backend) for model in models.values()):
            for note in suite.notes:
                say(note)
        self.warnings: list[str] = []
        self.jobs: list[Job] = []
        self.systems: list[System] = []
        for name, model in models.items():
            if isinstance(model, Finished):
                self.systems.append(self._finished(name, model.folder))
            else:
                self.systems += self._planned(name, model)
                self.warnings += model.warnings

    @cached_property
    def _corpus_hash(self) -> str:
        return fingerprint(self.tasks[0].corpus)

    def _path(self, system: str, task: Task) -> Path:
        return folders.task_file(self.out / folders.folder_name(system), task.name, task.design.seed)

    def _planned(self, name: str, backend: Backend) -> Iterator[System]:
        served_models: set[str] = set()
        for setting in dict.fromkeys(map(backend.applied, self.suite.options.settings)):
            system = System(name + setting.suffix, name)
            obstacles: dict[str, str] = {}
            for task in self.tasks:
                prompter = self.suite.prompter(task, setting, backend.style)
                if backend.style is Style.TURNS and not task.conversational:
                    obstacles[task.name] = "the answer is not a turn of the conversation"
                elif obstacle := backend.obstacle(task, prompter.questions):
                    obstacles[task.name] = obstacle
                else:
                    path = self._path(system.name, task)
                    system.files.setdefault(task.name, []).append(path)
                    self.jobs.append(
                        Job(backend, prompter, path, self._corpus_hash, self.command, served_models)
                    )
            if not system.files:
                raise InputError(f"{system.name} takes part in no task: {next(iter(obstacles.values()))}")
            for reason in dict.fromkeys(obstacles.values()):
                left_out = ", ".join(task for task, own in obstacles.items() if own == reason)
                self.say(f"{system.name} is left out of {left_out}: {reason}")
            yield system

    def _finished(self, name: str, folder: Path) -> System:
        system = System(name, name.partition("+")[0])
        for task in self.tasks:
            path = folders.task_file(folder.resolve(), task.name, task.design.seed)
            if (
                not path.is_file()
                and task.design.seed
                and folder.resolve().name.endswith(f"-seed{task.design.seed}")
            ):
                path = folders.task_file(folder, task.name, 0)
            if not path.is_file():
                continue
            if not folders.has_examples(path, task.records):
                record = folders.read_record(folders.record_path(path))
                command = f", which was: {record.command}" if record and record.command else ""
                raise InputError(
                    f"{path}: holds other examples than these options select. Pass the same --corpus, --examples, "
                    f"--split, --turns, --characters and --seed as in the command that made it{command}"
                )
            system.files.setdefault(task.name, []).append(path)
        if not system.files:
            raise InputError(f"{folder}: has no finished file of these tasks and seeds")
        self.say(f"{folder}: reusing its answers to {', '.join(system.files)}")
        return system

    def run(self) -> list[System]:
        """Write the missing files, and return all systems, the trivial baselines last."""
        overwrite, first = self.suite.options.overwrite, launcher.rank() == 0
        baselines, baseline_files = self._baselines()
        plans = [job.plan(overwrite) for job in self.jobs]
        pending = [job for job, plan in zip(self.jobs, plans, strict=True) if plan != "reuse"]
        wait_for_other_processes()
        with ExitStack() as stack:
            if first:
                self._prepare(plans, stack)
                for path, rows in baseline_files.items():
                    folders.write_rows(path, rows)
            wait_for_other_processes()
            self._run_jobs(pending)
            wait_for_other_processes()
        # The journals stay until the whole command has finished. That is how a repeated command knows that it
        # should resume, even if some of its files are complete.
        for job in pending if first else ():
            job.journal.remove()
        return self.systems + baselines

    def _prepare(self, plans: Sequence[Plan], stack: ExitStack) -> None:
        for job, plan in zip(self.jobs, plans, strict=True):
            if plan != "reuse":
                stack.enter_context(exclusive(job.journal.folder / "lock", job.path))
        for job, plan in zip(self.jobs, plans, strict=True):
            if plan == "reuse":
                self.say(f"{job.path}: already written")
            elif plan == "start":
                job.journal.start(job.record)
            else:
                for row in job.journal.read().values():
                    job.check_served_model(row)

    def _run_jobs(self, jobs: Sequence[Job]) -> None:
        for backend in dict.fromkeys(job.backend for job in jobs):
            with closing(backend):
                for job in jobs:
                    if job.backend is backend:
                        job.run(self.say)

    def _baselines(self) -> tuple[list[System], dict[Path, list[Row]]]:
        """The trivial baselines of the tasks that some model takes, and the files that they still need."""
        systems: dict[str, System] = {}
        files = {}
        for task in filter(self._needs_baselines, self.tasks):
            for name, answers in task.baselines().items():
                path = self._path(f"floor-{name}", task)
                systems.setdefault(name, System(name, None)).files.setdefault(task.name, []).append(path)
                if (
                    path.exists()
                    and not self.suite.options.overwrite
                    and not folders.has_examples(path, task.records)
                ):
                    raise InputError(
                        f"{path}: was made with another corpus or other options. "
                        "Choose another output folder, or pass --overwrite"
                    )
                files[path] = [record | answer for record, answer in zip(task.records, answers, strict=True)]
        return list(systems.values()), files

    def _needs_baselines(self, task: Task) -> bool:
        only_likelihoods = task.writes and not self.suite.options.max_tokens
        return not only_likelihoods and any(task.name in system.files for system in self.systems)
