"""Tasks and questions for the tests of the benchmark. Nothing here needs torch."""

import random

from reference_models.benchmark.demo import demo_corpus
from reference_models.benchmark.items import Style
from reference_models.benchmark.options import Design, Setting
from reference_models.benchmark.prompts import Prompter, Template
from reference_models.benchmark.tasks import task_class
from reference_models.corpora.conversation import Conversation, Corpus, Turn

DEMO = demo_corpus()
CORPUS_TASKS = ["reply", "speaker", "addressee", "select", "act"]


def make_task(name, corpus=None, **design):
    return task_class(name)(corpus, Design(**design))


def questions(name, corpus=None, style=Style.LIKELIHOOD, seed=0, examples=None, **setting):
    task = make_task(name, corpus, seed=seed, examples=examples)
    return Prompter(task, Template(task.template, name), Setting(**setting), style).questions


def prompt(question):
    return question.messages[-1]["content"]


def solutions(names, examples, **setting):
    """For each prompt that a server gets, the correct answer."""
    return {
        prompt(question): task.solution(question)
        for task in map(make_task, names)
        for question in questions(task.name, style=Style.TEXT, examples=examples, **setting)
    }


def oracle(task):
    """An agent that looks up the correct answer to each of a task's examples."""
    asked = Prompter(task, None, Setting(), Style.TURNS).questions
    answers = {(repr(question.turns), question.speaker): task.solution(question) for question in asked}
    return lambda turns, speaker: answers[repr(turns), speaker]


def lopsided(chats=300):
    """A corpus with biases: one person with a long name opens and talks most, and later turns are longer."""
    rng = random.Random(0)
    conversations = []
    for number in range(chats):
        turns = [Turn(f"topic{number} opens", "Bartholomew")]
        for position in range(1, 11):
            speaker = rng.choices(["Bartholomew", "Cleo", "Al", "Zed"], [6, 2, 1, 1])[0]
            parent = rng.choice([0, position - 1])
            turns.append(Turn(f"topic{number}" + " word" * position, speaker, parent))
        conversations.append(Conversation(f"chat{number}", turns, "test"))
    return Corpus("lopsided", conversations)
