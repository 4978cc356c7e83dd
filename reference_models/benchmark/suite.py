"""The tasks of one command, with their examples and prompts."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from mpc_eval import InputError
from reference_models.benchmark.items import Style
from reference_models.benchmark.options import Setting, SuiteOptions
from reference_models.benchmark.prompts import Prompter, Template
from reference_models.benchmark.tasks import TASKS, task_class
from reference_models.benchmark.tasks.base import NoExamples, Task
from reference_models.corpora.conversation import Corpus
from reference_models.corpora.storage import read_corpus


class Suite:
    """The tasks that the user named, or else all that the corpus and the models allow."""

    def __init__(self, options: SuiteOptions) -> None:
        self.options = options
        given = options.corpus
        self.corpus: Corpus | None = (
            read_corpus(Path(given)) if isinstance(given, str | os.PathLike) else given
        )
        if self.corpus and options.split == "all":
            tested = [replace(conversation, split="test") for conversation in self.corpus.conversations]
            self.corpus = replace(self.corpus, conversations=tested)
        self._templates = {
            name: Template.read(Path(path).expanduser()) for name, path in options.prompts.items()
        }
        for name in self._templates:
            task_class(name)
        self._prompters: dict[tuple[Task, Setting, Style], Prompter] = {}
        self.notes: list[str] = []
        """Messages for the user about which tasks run."""

    def tasks(self, styles: Sequence[Style]) -> list[Task]:
        """Each task with each seed, for models of these styles."""
        names = self.options.task_names or self._default_names(styles)
        tasks: list[Task] = []
        skipped = []
        for name in names:
            runs = [task_class(name)(self.corpus, self.options.design(seed)) for seed in self.options.seeds]
            try:
                tasks += [task for task in runs if task.items]
            except NoExamples as error:
                if self.options.task_names or name == names[0]:
                    raise
                skipped.append(f"Skipped: {error}")
        self.notes += skipped
        if self.corpus is None and (
            toy := [name for name in names if not task_class(name).generates_examples]
        ):
            self.notes.append(
                f"Without --corpus, {', '.join(toy)} use a small synthetic corpus. "
                "Those scores show only that the command works."
            )
        if tasks:
            self._check_settings(tasks[0].corpus)
        return tasks

    def _default_names(self, styles: Sequence[Style]) -> list[str]:
        if any(style is not Style.TURNS for style in styles):
            return list(TASKS)
        return [
            name
            for name in TASKS
            if task_class(name).conversational and (self.corpus or task_class(name).generates_examples)
        ]

    def prompter(self, task: Task, setting: Setting, style: Style) -> Prompter:
        key = (task, setting, style)
        if key not in self._prompters:
            template = self._templates.get(task.name) or Template(
                task.template, f"the template of {task.name}"
            )
            self._prompters[key] = Prompter(task, template, setting, style)
        return self._prompters[key]

    def _check_settings(self, corpus: Corpus) -> None:
        """Refuse a setting that has nothing to show, because it would seem to make no difference."""
        conversations = corpus.split(self.options.design(0).split)
        turns = [turn for conversation in conversations for turn in conversation.turns]
        tags = {tag for each in conversations for persona in each.personas.values() for tag in persona}
        known = [corpus.explanations[tag] for tag in tags if tag in corpus.explanations]
        links = any(turn.reply_to is not None for turn in turns)
        acts = any(turn.act for turn in turns)
        present = {
            "--persona tag": bool(tags),
            "--persona other": bool(tags),
            "--persona sent": any(explanation.sentence for explanation in known),
            "--persona doc": any(explanation.document for explanation in known),
            "--structure links": links,
            "--structure acts": acts,
            "--structure both": links and acts,
        }
        for setting in self.options.settings:
            for option in (f"--persona {setting.persona}", f"--structure {setting.structure}"):
                if not present.get(option, True):
                    raise InputError(f"{option}: corpus {corpus.name!r} has none to show; remove the option")
