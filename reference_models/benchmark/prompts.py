"""From an example and a setting to the messages that a model is sent."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from jinja2 import StrictUndefined, TemplateSyntaxError
from jinja2.sandbox import SandboxedEnvironment

from mpc_eval import InputError
from mpc_eval.support.files import open_input
from reference_models.benchmark.choices import Design, Setting
from reference_models.benchmark.context import aliases, one_line, positions_in_view, renamed, shuffled
from reference_models.benchmark.tasks import Item, NoExamples, task_items
from reference_models.corpora.conversation import Corpus, Target
from reference_models.persona.examples import persona_items

Messages = list[dict[str, str]]

_NOBODY = "Someone"
_PERSONA_CHARACTERS = 1000
_SHOT_CONVERSATIONS = 500
# Molweni's and STAC's abbreviations.
_ACT_WORDS = {"qap": "answer", "question answer pair": "answer", "q elab": "follow-up question"}


@dataclass(frozen=True)
class Question:
    """An item as a model gets it."""

    item: Item
    messages: Messages
    """Any few-shot examples with their answers, and then the prompt."""
    options: list[str]
    """The item's options as they are shown. For ``reply``, the gold reply alone."""
    names: Mapping[str, str]
    """Each speaker's alias, if they are anonymous."""
    blank: Messages
    """For ``select`` by likelihood, the same messages without the conversation."""

    @property
    def digest(self) -> str:
        content = msgspec.json.encode([self.item.target.id, self.messages, self.options, self.blank])
        return hashlib.sha256(content).hexdigest()


class Template:
    """A task's prompt. It runs in Jinja's sandbox, so a file can lay out text and do nothing else."""

    def __init__(self, path: Path) -> None:
        self.path = path
        environment = SandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined)
        with open_input(path) as stream:
            try:
                self.template = environment.from_string(stream.read().decode("utf-8-sig"))
            except UnicodeDecodeError as error:
                raise InputError(f"{path}: is not UTF-8; save it as that") from error
            except TemplateSyntaxError as error:
                raise InputError(f"{path}, line {error.lineno}: {error.message}") from error

    def render(self, variables: Mapping[str, Any]) -> str:
        try:
            text = self.template.render(variables).strip()
        except Exception as error:  # a template's expressions can raise anything
            raise InputError(f"{self.path}: {error}. A template has: {', '.join(variables)}") from error
        if not text:
            raise InputError(f"{self.path}: gives an empty prompt; start from `mpc-models prompt`")
        return text


@dataclass(frozen=True)
class Prompter:
    """Writes the questions of one task in one setting."""

    corpus: Corpus
    design: Design
    setting: Setting
    template: Template
    listed: bool
    """The model answers in words, so the prompt must list the options."""

    def questions(self, items: Sequence[Item]) -> list[Question]:
        shots: Messages = []
        for shot in self._shots(items[0].task):
            solved = self._question(shot, [])
            shots += [*solved.messages, {"role": "assistant", "content": self._answer(solved)}]
        return [self._question(item, shots) for item in items]

    def _shots(self, task: str) -> list[Item]:
        """The same for every question. None has a reply that is also in the split under test."""
        if not self.setting.shots:
            return []
        train = {conversation.id: conversation for conversation in self.corpus.split("train")}
        some = [train[key] for key in shuffled(train, self.design.seed, "shots")[:_SHOT_CONVERSATIONS]]
        try:
            items = task_items(task, Corpus("", some), replace(self.design, split="train", examples=None))
        except NoExamples:
            items = []
        tested = {target.turn.text for target in self.corpus.turns(self.design.split)}
        usable = {item.target.id: item for item in items if item.target.turn.text not in tested}
        if len(usable) < self.setting.shots:
            raise InputError(
                f"--shots {self.setting.shots}: the train split has {len(usable)} examples of {task} "
                f"whose reply is not in the {self.design.split} split too; ask for fewer"
            )
        return [usable[key] for key in shuffled(usable, self.design.seed, "shots")[: self.setting.shots]]

    def _answer(self, question: Question) -> str:
        gold = question.item.gold
        if question.item.task == "select" and self.listed:
            others = [index for index in range(len(question.options)) if index != gold]
            return ", ".join(str(index + 1) for index in [gold, *others])
        return question.options[gold]

    def _names(self, task: str, target: Target) -> dict[str, str]:
        # Where the answer is a name, real ones would let a model win by knowing who talks most.
        if self.setting.speakers == "anonymous" or task in ("speaker", "addressee"):
            return aliases(target, self.design)
        return {}

    def _options(self, item: Item, names: Mapping[str, str]) -> list[str]:
        if item.task == "reply":
            return [renamed(one_line(item.target.turn.text), names)]
        if item.task == "select":
            # Each by its own conversation's aliases, or only the true reply would hold one.
            sources = zip(item.options, item.candidates, strict=True)
            return [renamed(text, self._names(item.task, source)) for text, source in sources]
        if item.task == "act":
            words = [_act_words(act) for act in item.options]
            return words if len(set(words)) == len(words) else list(item.options)
        return [names[option] for option in item.options]

    def _question(self, item: Item, shots: Messages) -> Question:
        names = self._names(item.task, item.target)
        options = self._options(item, names)
        variables = self._variables(item, names) | {"listed": self.listed}
        if item.task != "reply":
            variables["options"] = options
        blank: Messages = []
        if item.task == "select" and not self.listed:
            nothing = {
                "turns": [],
                "transcript": "",
                "persona": [],
                "speaker": _NOBODY,
                "cue": f"{_NOBODY}:",
            }
            blank = [*shots, {"role": "user", "content": self.template.render(variables | nothing)}]
        messages = [*shots, {"role": "user", "content": self.template.render(variables)}]
        return Question(item, messages, options, names, blank)

    def _variables(self, item: Item, names: Mapping[str, str]) -> dict[str, Any]:
        """A template gets only what its task may know, so that no prompt can hold the answer."""
        target, turns = item.target, item.target.conversation.turns
        numbers = {position: n for n, position in enumerate(positions_in_view(target, self.design), 1)}
        links = self.setting.structure in ("links", "both")
        acts = self.setting.structure in ("acts", "both")

        def name(speaker: str | None) -> str:
            return _NOBODY if speaker is None else one_line(names.get(speaker, speaker))

        def shown(position: int) -> dict[str, Any]:
            turn = turns[position]
            return {
                "number": numbers.get(position, len(numbers) + 1),
                "speaker": name(turn.speaker),
                "text": renamed(one_line(turn.text, self.design.characters), names),
                "reply_to": numbers.get(turn.reply_to) if links and turn.reply_to is not None else None,
                "act": _act_words(turn.act) if acts and turn.act else None,
            }

        earlier, due = [shown(position) for position in numbers], shown(target.position)
        lines = [f"{_label(turn, links)} {turn['text']}" for turn in earlier]
        variables: dict[str, Any] = {"turns": earlier, "transcript": "\n".join(lines)}
        if item.task == "speaker":
            # Not even everyone's persona: a corpus may have them just for those whose turns are its examples.
            return variables
        variables["speaker"] = due["speaker"]
        variables["persona"] = self._persona(target, target.turn.speaker) if target.turn.speaker else []
        if item.task == "addressee":
            return variables | {
                "reply": due["text"],
                "cue": _label(due | {"act": None, "reply_to": None}, links),
            }
        if item.task == "act":
            # An act is a relation to the turn answered, which the floors know too.
            variables["parent"] = None if target.turn.reply_to is None else shown(target.turn.reply_to)
        return variables | {"cue": _label(due | {"act": None}, links)}

    def _persona(self, target: Target, person: str) -> list[str]:
        kind: Any = self.setting.persona
        show = target.conversation.meta.get("show", "")
        tags = target.conversation.personas.get(person, [])
        if kind == "none":
            return []
        if kind == "name":
            return [one_line(f"{person}, from {show.replace('_', ' ')}" if show else person)]
        if kind == "other" and tags:
            cast = self._casts[show]
            others = [other for other in cast if other != person]
            tags = cast[shuffled(others, self.design.seed, target.id)[0]] if others else []
        items = persona_items("tag" if kind == "other" else kind, person, tags, self.corpus.explanations)
        return [one_line(item, _PERSONA_CHARACTERS) for item in items[: self.setting.tags]]

    @cached_property
    def _casts(self) -> dict[str, dict[str, list[str]]]:
        """By show, each character's tags."""
        casts: dict[str, dict[str, list[str]]] = {}
        for conversation in self.corpus.conversations:
            cast = casts.setdefault(conversation.meta.get("show", ""), {})
            cast.update((name, tags) for name, tags in conversation.personas.items() if tags)
        return casts


def _act_words(act: str) -> str:
    words = one_line(act.replace("_", " ").replace("-", " "))
    return _ACT_WORDS.get(words, words)


def _label(turn: Mapping[str, Any], numbered: bool) -> str:
    """``Bob:``, or with all that can be shown, ``#2 Bob (answer to #1):``."""
    notes = []
    if turn["act"]:
        notes.append(turn["act"])
    if turn["reply_to"]:
        notes.append(f"to #{turn['reply_to']}")
    label = f"#{turn['number']} {turn['speaker']}" if numbered else turn["speaker"]
    return f"{label} ({' '.join(notes)}):" if notes else f"{label}:"
