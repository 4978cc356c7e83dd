"""Turning examples into the messages that a model receives."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError
from jinja2.sandbox import SandboxedEnvironment

from mpc_eval import InputError
from mpc_eval.support.files import PathLike, open_input
from reference_models.benchmark.context import one_line, shuffled
from reference_models.benchmark.items import SILENT, Item, Messages, Question, Style
from reference_models.benchmark.options import Setting
from reference_models.benchmark.tasks.base import NoExamples, Task
from reference_models.benchmark.view import View
from reference_models.corpora.conversation import Corpus
from reference_models.corpora.personas import persona_items

_PERSONA_CHARACTERS = 1000
_SHOT_CONVERSATIONS = 500


class Template:
    """The prompt of a task. It runs in Jinja's sandbox, so a template file can only format text."""

    def __init__(self, source: str, place: object) -> None:
        self.place = place
        environment = SandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined)
        try:
            self.template = environment.from_string(source)
        except TemplateSyntaxError as error:
            raise InputError(f"{place}, line {error.lineno}: {error.message}") from error

    @staticmethod
    def read(path: PathLike) -> "Template":
        with open_input(path) as stream:
            try:
                return Template(stream.read().decode("utf-8-sig"), path)
            except UnicodeDecodeError as error:
                raise InputError(f"{path}: is not UTF-8; save it in that encoding") from error

    def render(self, variables: Mapping[str, Any]) -> str:
        try:
            text = self.template.render(variables).strip()
        except Exception as error:  # an expression in a template can raise anything
            raise InputError(f"{self.place}: {error}. The variables are: {', '.join(variables)}") from error
        if not text:
            raise InputError(
                f"{self.place}: the prompt is empty; start from the output of `mpc-models prompt`"
            )
        return text


@dataclass(frozen=True)
class Prompter:
    """Writes the questions of one task, in one setting and style."""

    task: Task
    template: Template
    setting: Setting
    style: Style

    @cached_property
    def questions(self) -> list[Question]:
        return [self.question(item) for item in self.task.items]

    def question(self, item: Item) -> Question:
        return self._question(item, self._shots)

    def _question(self, item: Item, shots: Messages) -> Question:
        task = self.task
        if self.style is Style.CORPUS:
            return Question(item, list(item.options), style=self.style)
        names = task.aliases(item.target, item.speaker, self.setting)
        view = View(item, task.design, self.setting, names, self._persona(item))
        options, speaker = task.options(view), view.name(item.speaker)
        blank: Messages = []
        if self.style is Style.TURNS:
            messages = _turn_messages(view, speaker, task.allows_silence)
        else:
            variables = task.variables(view) | {"listed": self.style is Style.TEXT}
            if not task.writes:
                variables["options"] = options
            messages = [*shots, {"role": "user", "content": self.template.render(variables)}]
            if self.style is Style.LIKELIHOOD and (without := task.blank_variables()):
                blank = [*shots, {"role": "user", "content": self.template.render(variables | without)}]
        return Question(item, options, messages, names, blank, view.turns, speaker, self.style)

    @cached_property
    def _shots(self) -> Messages:
        """The few-shot examples with their answers. They are the same for every question."""
        messages: Messages = []
        for item in self._shot_items() if self.setting.shots else ():
            solved = self._question(item, [])
            messages += [*solved.messages, {"role": "assistant", "content": self.task.solution(solved)}]
        return messages

    def _shot_items(self) -> list[Item]:
        """Examples from the train split, whose reply does not also appear in the tested split."""
        task, design, wanted = self.task, self.task.design, self.setting.shots
        train = {conversation.id: conversation for conversation in task.corpus.split("train")}
        some = [train[key] for key in shuffled(train, design.seed, "shots")[:_SHOT_CONVERSATIONS]]
        generated = task.generates_examples and not task.has_corpus
        training = type(task)(
            None if generated else Corpus("", some), replace(design, split="train", examples=None)
        )
        try:
            items = training.items
        except NoExamples:
            items = []
        tested = {target.turn.text for target in task.corpus.turns(design.split)}
        tested_ids = {item.id for item in task.items}
        usable = {i.id: i for i in items if i.target.turn.text not in tested and i.id not in tested_ids}
        if len(usable) < wanted:
            raise InputError(
                f"--shots {wanted}: the train split has {len(usable)} examples of {task.name} "
                f"whose reply is not also in the {design.split} split; ask for fewer"
            )
        return [usable[key] for key in shuffled(usable, design.seed, "shots")[:wanted]]

    def _persona(self, item: Item) -> list[str]:
        kind: Any = self.setting.persona
        person, conversation = item.speaker, item.target.conversation
        if kind == "none" or not person:
            return []
        show = conversation.meta.get("show", "")
        tags = conversation.personas.get(person, [])
        if kind == "name":
            return [one_line(f"{person}, from {show.replace('_', ' ')}" if show else person)]
        if kind == "other" and tags:
            cast = self._casts[show]
            others = [other for other in cast if other != person]
            tags = cast[shuffled(others, self.task.design.seed, item.id)[0]] if others else []
        texts = persona_items("tag" if kind == "other" else kind, person, tags, self.task.corpus.explanations)
        return [one_line(text, _PERSONA_CHARACTERS) for text in texts[: self.setting.tags]]

    @cached_property
    def _casts(self) -> dict[str, dict[str, list[str]]]:
        """For each show, the tags of each character."""
        casts: dict[str, dict[str, list[str]]] = {}
        for conversation in self.task.corpus.conversations:
            cast = casts.setdefault(conversation.meta.get("show", ""), {})
            cast.update((name, tags) for name, tags in conversation.personas.items() if tags)
        return casts


def _turn_messages(view: View, speaker: str, allows_silence: bool) -> Messages:
    """One chat message for each turn. The member's own turns are the assistant's."""
    instructions: Sequence[str] = [
        f"You are {speaker}, a member of a group chat.",
        f"About you: {'; '.join(view.persona)}" if view.persona else "",
        f"If it is not your turn to speak, write only {SILENT}." if allows_silence else "",
    ]
    messages = [{"role": "system", "content": " ".join(filter(None, instructions))}]
    for turn in view.turns:
        # OpenAI's API refuses these characters in a name.
        name = re.sub(r"[\s<>|\\/]+", "_", turn.speaker or "")
        messages.append(
            {"role": "assistant" if turn.speaker == speaker else "user", "name": name, "content": turn.text}
        )
    return messages
