"""The test that a command sets: a corpus, its tasks and seeds, and their prompts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from mpc_eval import InputError
from reference_models.benchmark.choices import TASKS, Design, Setting, shipped_template
from reference_models.benchmark.prompts import Prompter, Question, Template
from reference_models.benchmark.tasks import NoExamples, task_items
from reference_models.corpora.conversation import Corpus


class Exam:
    def __init__(
        self,
        corpus: Corpus,
        design: Design,
        tasks: Sequence[str],
        seeds: Sequence[int],
        templates: Mapping[str, Path],
        say: Callable[[str], None],
    ) -> None:
        """Without ``tasks``, it has all that the corpus allows."""
        self.corpus, self.design, self.seeds = corpus, design, seeds
        self.templates = {task: Template(templates.get(task) or shipped_template(task)) for task in TASKS}
        self.tasks = []
        self.items = {}
        for task in tasks or TASKS:
            try:
                for seed in seeds:
                    self.items[task, seed] = task_items(task, corpus, replace(design, seed=seed))
            except NoExamples as error:
                if tasks or task == "reply":
                    raise
                say(f"Skipped: {error}")
            else:
                self.tasks.append(task)

    def questions(self, task: str, seed: int, setting: Setting, listed: bool) -> list[Question]:
        return self._prompter(task, seed, setting, listed).questions(self.items[task, seed])

    def _prompter(self, task: str, seed: int, setting: Setting, listed: bool) -> Prompter:
        return Prompter(self.corpus, replace(self.design, seed=seed), setting, self.templates[task], listed)

    def unprompted(self, task: str, seed: int) -> list[Question]:
        """For those who read the corpus itself."""
        return [Question(item, [], list(item.options), {}, []) for item in self.items[task, seed]]

    def check(self, settings: Sequence[Setting]) -> None:
        """Refuse now what would fail hours from now, or would show nothing and so seem to make no difference."""
        conversations = self.corpus.split(self.design.split)
        turns = [turn for conversation in conversations for turn in conversation.turns]
        tags = {tag for each in conversations for persona in each.personas.values() for tag in persona}
        known = [self.corpus.explanations[tag] for tag in tags if tag in self.corpus.explanations]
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
        for setting in settings:
            for option in (f"--persona {setting.persona}", f"--structure {setting.structure}"):
                if not present.get(option, True):
                    raise InputError(f"{option}: corpus {self.corpus.name!r} has none to show; leave it out")
        most_shots = max(settings, key=lambda setting: setting.shots)
        for task, seed in product(self.tasks, self.seeds):
            self._prompter(task, seed, most_shots, False).questions(self.items[task, seed][:1])
