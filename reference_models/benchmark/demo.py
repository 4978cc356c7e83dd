"""A synthetic group chat, from model-written templates, that allows every task and every setting."""

import random

from reference_models.corpora.conversation import Conversation, Corpus, Explanation, Turn, hash_split

_PEOPLE = {
    "Ada": "penny pincher",
    "Bram": "handy one",
    "Cleo": "big spender",
    "Dov": "handy one",
    "Esme": "penny pincher",
    "Finn": "big spender",
}
# For each tag: its explanation, and the advice that a person with this tag gives.
_TAGS = {
    "penny pincher": ("Never pays for what can be had for less.", "Look for a used {}, they are cheap."),
    "handy one": ("Repairs everything at home.", "Bring the {} over and I will mend it."),
    "big spender": ("Always buys the newest and best.", "Just buy the best new {} there is."),
}
_THINGS = ["bike", "guitar", "camera", "tent", "kettle", "printer", "lamp", "radio", "oven", "laptop", "sofa"]
_TIMES = ["today", "last night", "this morning", "on Sunday", "again"]
_QUESTIONS = ["My {} broke {}. What should I do?", "The {} gave up {}. Any ideas?"]
_THANKS = ["Thanks, {}! I will see to the {} tomorrow.", "Good idea, {}. I do miss that {}."]
_DOUBTS = ["No, {}, that is no way to treat a {}.", "I doubt it, {}. My {} was never the same."]


def _thread(rng: random.Random, thing: str, people: list[str], start: int) -> list[Turn]:
    """A question, an answer, and thanks or a doubt. ``start`` is the position of the question."""
    asker, helper, bystander = people
    question = rng.choice(_QUESTIONS).format(thing, rng.choice(_TIMES))
    _, advice = _TAGS[_PEOPLE[helper]]
    last = Turn(rng.choice(_THANKS).format(helper, thing), asker, start + 1, "appreciation")
    if rng.random() < 0.4:
        last = Turn(rng.choice(_DOUBTS).format(helper, thing), bystander, start + 1, "disagreement")
    return [Turn(question, asker, act="question"), Turn(advice.format(thing), helper, start, "answer"), last]


def demo_corpus(chats: int = 60) -> Corpus:
    rng = random.Random(0)
    conversations = []
    for number in range(chats):
        cast = rng.sample(list(_PEOPLE), 4)
        turns: list[Turn] = []
        for thing in rng.sample(_THINGS, 3):
            turns += _thread(rng, thing, rng.sample(cast, 3), len(turns))
        name = f"chat-{number}"
        personas = {person: [_PEOPLE[person]] for person in cast}
        conversations.append(Conversation(name, turns, hash_split(name, test=0.3), personas))
    explanations = {
        tag: Explanation(sentence, f"{sentence} Friends know whom to ask.")
        for tag, (sentence, _) in _TAGS.items()
    }
    return Corpus("bench-demo", conversations, explanations)
