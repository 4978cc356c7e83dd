"""A synthetic forum, from model-written templates, in which the act decides the wording of a reply."""

import random

import click

from reference_models.corpora.conversation import Conversation, Corpus, Turn, hash_split

_HOBBIES = ["bike", "guitar", "camera", "tent", "canoe"]
_APPLIANCES = ["kettle", "printer", "lamp", "radio", "oven"]
_PEOPLE = ["Ada", "Ben", "Cleo", "Dev", "Eli", "Fay"]
_WORDINGS = {
    "question": ["How do I fix my {} ?", "Where can I get a {} ?"],
    "announcement": ["I just built my own {} .", "Today I sold the old {} ."],
    "answer": ["You should take the {} to a shop .", "You should clean the {} first ."],
    "appreciation": ["Thanks , my {} works now !", "Thanks for the {} advice !"],
    "disagreement": ["No , that would ruin the {} .", "No , a {} does not work that way ."],
    "agreement": ["Yes , the same goes for my {} .", "Yes , that is true of any {} ."],
}
# The act of a reply, by its parent's act: in a thread on a hobby, and in one on an appliance.
# So a look-up on the parent's act gets only part of it, and a model that reads the text can get it all.
_NEXT_ACT = {
    "question": ("answer", "answer"),
    "announcement": ("agreement", "question"),
    "answer": ("appreciation", "disagreement"),
    "appreciation": ("question", "agreement"),
    "disagreement": ("question", "agreement"),
    "agreement": ("appreciation", "question"),
}


def made_up_corpus(threads: int = 200, seed: int = 0) -> Corpus:
    chance = random.Random(seed)
    conversations = []
    for number in range(threads):
        thing, people = chance.choice(_HOBBIES + _APPLIANCES), chance.sample(_PEOPLE, 3)
        acts = [chance.choice(["question", "question", "announcement"])]
        turns = [Turn(chance.choice(_WORDINGS[acts[0]]).format(thing), people[0], act=acts[0])]
        for parent in range(chance.randint(3, 5)):
            speaker = chance.choice([person for person in people if person != turns[parent].speaker])
            acts.append(_NEXT_ACT[acts[parent]][thing in _APPLIANCES])
            turns.append(Turn(chance.choice(_WORDINGS[acts[-1]]).format(thing), speaker, parent, acts[-1]))
        name = f"thread-{number}"
        conversations.append(Conversation(name, turns, hash_split(name), meta={"topic": thing}))
    return Corpus("discourse-demo", conversations)


@click.command()
@click.option("--threads", type=click.IntRange(1, 1_000_000), default=200, show_default=True)
def command(threads: int) -> Corpus:
    """A small synthetic forum with discourse acts."""
    return made_up_corpus(threads)
