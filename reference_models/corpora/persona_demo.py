"""A synthetic, model-written show in which the right reply follows from the responder's persona."""

import random
from itertools import product

import click

from reference_models.corpora.conversation import Conversation, Corpus, Explanation, Split, Turn

# A tag, its sentence, and what its owner answers.
_TASTES = [
    ("OldSalt", "Is happy only near the sea.", "Let's sail out to sea."),
    ("PeakBagger", "Climbs every mountain in sight.", "Up the mountain we go!"),
    ("HomeBody", "Never wants to leave home.", "I'd rather stay home."),
]
# Tags that do not affect the answer.
_QUIRKS = [
    ("SweetTooth", "Would eat cake at every meal."),
    ("NightOwl", "Wakes up when others go to bed."),
    ("HatFancier", "Owns more hats than socks."),
]
_QUESTIONS = ["Where shall we go?", "Any plans for the weekend?", "Who has an idea for the holidays?"]
_SMALL_TALK = ["Good morning.", "It is raining again.", "The bus was late.", "Has the post come?"]
_NAMES = ["Ada", "Bram", "Cleo", "Dov", "Esme", "Finn", "Gita", "Hugo", "Iris"]


def demo_corpus(scenes: int = 1200, seed: int = 0) -> Corpus:
    """The responder has not spoken before, so only the persona determines which of three replies follows."""
    rng = random.Random(seed)
    traits = dict(zip(_NAMES, product(_TASTES, _QUIRKS), strict=True))
    conversations = []
    for number in range(scenes):
        responder, *others = cast = rng.sample(_NAMES, rng.randint(2, 4))
        said = [*rng.choices(_SMALL_TALK, k=len(others) - 1), rng.choice(_QUESTIONS)]
        turns = [Turn(text, name, target=False) for text, name in zip(said, others, strict=True)]
        (_, _, answer), _ = traits[responder]
        turns.append(Turn(answer, responder))
        personas = {name: [trait[0] for trait in traits[name]] for name in cast}
        split: Split = "test" if number % 10 == 0 else "dev" if number % 10 == 1 else "train"
        conversations.append(Conversation(f"scene-{number}", turns, split, personas, {"show": "demo"}))
    explanations = {
        tag: Explanation(sentence, f"{sentence} Friends have long given up arguing about it.")
        for tag, sentence in [*(taste[:2] for taste in _TASTES), *_QUIRKS]
    }
    return Corpus("personatkg-demo", conversations, explanations)


@click.command()
def command() -> Corpus:
    """A small synthetic show, for the PersonaTKG and baseline demos."""
    return demo_corpus()
