"""A made-up, model-written show in which the right reply follows from the responder's persona."""

import random

import click

from reference_models.corpora.conversation import Conversation, Corpus, Explanation, Split, Turn

# Tag, its sentence, and what its owner says.
_TASTES = {
    "food": [
        ("SweetTooth", "Would eat cake at every meal.", "I want cake, of course."),
        ("SoupDevotee", "Believes that soup cures everything.", "Hot soup for me, please."),
        ("FireEater", "Puts chillies on everything.", "Anything with chillies will do."),
    ],
    "trip": [
        ("OldSalt", "Is happy only near the sea.", "Let's sail out to sea."),
        ("PeakBagger", "Climbs every mountain in sight.", "Up the mountain we go!"),
        ("HomeBody", "Never wants to leave home.", "I'd rather stay home."),
    ],
}
_QUESTIONS = {
    "food": ["What shall we eat?", "Is anybody hungry?", "What should I cook tonight?"],
    "trip": ["Where shall we go?", "Any plans for the weekend?", "Who has an idea for the holidays?"],
}
_SMALL_TALK = ["Good morning.", "It is raining again.", "The bus was late.", "Has the post come?"]
_NAMES = ["Ada", "Bram", "Cleo", "Dov", "Esme", "Finn", "Gita", "Hugo", "Iris"]


def demo_corpus(scenes: int = 1200, seed: int = 0) -> Corpus:
    """The responder has not spoken before replying, so nothing but the persona tells the three tastes apart."""
    rng = random.Random(seed)
    tastes = {
        name: {"food": _TASTES["food"][number % 3], "trip": _TASTES["trip"][number // 3]}
        for number, name in enumerate(_NAMES)
    }
    conversations = []
    for number in range(scenes):
        responder, *others = rng.sample(_NAMES, rng.randint(2, 4))
        topic = rng.choice(list(_TASTES))
        said = [*rng.choices(_SMALL_TALK, k=len(others) - 1), rng.choice(_QUESTIONS[topic])]
        turns = [Turn(text, name, target=False) for text, name in zip(said, others, strict=True)]
        turns.append(Turn(tastes[responder][topic][2], responder))
        personas = {name: [tag for tag, _, _ in tastes[name].values()] for name in [responder, *others]}
        split: Split = "test" if number % 10 == 0 else "dev" if number % 10 == 1 else "train"
        conversations.append(Conversation(f"scene-{number}", turns, split, personas, {"show": "demo"}))
    explanations = {
        tag: Explanation(sentence, f"{sentence} Friends have long given up arguing about it.")
        for options in _TASTES.values()
        for tag, sentence, _ in options
    }
    return Corpus("personatkg-demo", conversations, explanations)


@click.command()
def command() -> Corpus:
    """A small made-up show, for the PersonaTKG and baseline demos."""
    return demo_corpus()
