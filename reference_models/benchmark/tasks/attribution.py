"""The task ``attribution``: keep track of who said what, in chats generated from model-written templates.

Each of n people states a different value of one kind, such as a city. Some first state another person's value and
correct it later. The question asks for the value of one person, and the chat is drawn in the same way for everyone.
Each value belongs to exactly one person, so any rule that ignores who is asked about is right with probability 1/n.
"""

import random
from dataclasses import replace
from typing import Any, NamedTuple

from reference_models.benchmark.items import Item
from reference_models.benchmark.options import Design
from reference_models.benchmark.tasks import synthetic
from reference_models.benchmark.tasks.base import Task
from reference_models.benchmark.view import View
from reference_models.corpora.conversation import Conversation, Corpus, Target, Turn
from reference_models.rows import Row

_TEMPLATE = """\
Answer the last question of this group chat.

{{ transcript }}
{{ cue }}
"""
PARTY_SIZES = range(3, 13)
_WHOLE_CHAT = 1000
# The greatest distance of each band. A turn directly before the question has distance 1.
_DISTANCE_BANDS = {"1-2": 2, "3-5": 5, "6-9": 9, "10+": _WHOLE_CHAT}


class Topic(NamedTuple):
    question: str
    statements: tuple[str, ...]
    values: str


_TOPICS = (
    Topic(
        "which city is {} going to?",
        ("I'm going to {}.", "I booked {}.", "{} for me."),
        "Rome Paris Berlin Madrid Tokyo Vienna Boston Cairo Dublin Lisbon Athens Moscow Toronto Delhi",
    ),
    Topic(
        "which language is {} learning?",
        ("I'm learning {}.", "I study {}.", "I picked {}."),
        "Greek French German Spanish Italian Dutch Arabic Hindi Korean Swedish Turkish Russian Hebrew Latin",
    ),
    Topic(
        "what is {} bringing?",
        ("I'll bring {}.", "I'm bringing {}.", "I can bring {}."),
        "soup bread cheese salad rice pasta cake juice wine coffee pizza apples cookies beans",
    ),
    Topic(
        "which sport does {} play?",
        ("I play {}.", "I joined {}.", "My sport is {}."),
        "tennis golf soccer hockey rugby cricket baseball basketball volleyball squash polo badminton handball chess",
    ),
)
_CORRECTIONS = ("Sorry, I meant {new}.", "Correction: {new}, not {old}.", "Wait, not {old}. I mean {new}.")
_SMALL_TALK = ("Sounds good.", "Nice!", "Good choice.", "Noted.", "Oh, fun.")


class Attribution(Task):
    """The model answers a question about what one member said."""

    name = "attribution"
    template = _TEMPLATE
    needs = "nothing"
    metrics = ["attribution_accuracy"]
    headlines = {"attribution_accuracy": "attribution acc."}
    slices = {"party_size": metrics, "distance": metrics}
    curve = "party_size"
    conversational = True
    generates_examples = True

    def __init__(self, corpus: Corpus | None, design: Design) -> None:
        super().__init__(corpus, replace(design, turns=_WHOLE_CHAT, characters=_WHOLE_CHAT))

    def examples(self) -> list[Item]:
        return [self._example(number) for number in synthetic.example_numbers(self.design)]

    def _example(self, number: int) -> Item:
        size = PARTY_SIZES[number % len(PARTY_SIZES)]
        # Repeated runs must agree in the gold answer and the slices. The seed draws the rest.
        layout = synthetic.generator("layout", number, replace(self.design, seed=0))
        rng = synthetic.generator(self.name, number, self.design)
        topic = layout.choice(_TOPICS)
        answer = layout.choice(topic.values.split())
        played, people = synthetic.cast(rng, size, self.design)
        values = [answer, *rng.sample([value for value in topic.values.split() if value != answer], size - 1)]
        turns, final = _chat(layout, rng, topic, dict(zip(people, values, strict=True)))
        subject = people[0]
        asker = rng.choice([person for person in people if person != subject])
        distance = len(turns) - final[subject]
        turns.append(Turn(f"{played}, {topic.question.format(subject)} One word, please.", asker))
        turns.append(Turn(answer, played))
        conversation = Conversation(f"{self.name}-{self.design.split}-{number}", turns, self.design.split)
        band = next(name for name, greatest in _DISTANCE_BANDS.items() if distance <= greatest)
        options = sorted(values)
        item = Item.of(Target(conversation, len(turns) - 1), options, options.index(answer))
        return replace(item, id=conversation.id, fields={"party_size": size, "distance": band})

    def variables(self, view: View) -> dict[str, Any]:
        return view.context() | view.responder(with_link=False)

    def record(self, item: Item) -> Row:
        context = [{"speaker": turn.speaker, "text": turn.text} for turn in item.target.context()]
        gold = {"attribution": item.options[item.gold], "options": item.options}
        return {"id": item.id, "speaker": item.speaker, **item.fields, "context": context, **gold}

    def baselines(self) -> dict[str, list[Row]]:
        return {
            "chance": self.chance(),
            "latest mention": [self._latest_mention(item) for item in self.items],
        }

    def _latest_mention(self, item: Item) -> Row:
        text = " ".join(turn.text for turn in item.target.context())
        places = [text.rfind(option) for option in item.options]
        return self.chosen(item, places.index(max(places)))


def _chat(
    layout: random.Random, rng: random.Random, topic: Topic, values: dict[str, str]
) -> tuple[list[Turn], dict[str, int]]:
    """The turns before the question, and the position at which each person states the final value.

    ``layout`` draws who speaks when, and ``rng`` draws the words. All people are treated alike.
    """
    people = list(values)
    mistakes = {
        person: rng.choice([value for value in values.values() if value != values[person]])
        for person in layout.sample(people, round(len(people) / 3))
    }
    order = [*people, *mistakes]
    layout.shuffle(order)
    chatter = set(layout.sample(range(len(order)), 2))
    turns: list[Turn] = []
    final: dict[str, int] = {}
    for index, person in enumerate(order):
        if person in final:
            text = rng.choice(_CORRECTIONS).format(new=values[person], old=mistakes[person])
        else:
            text = rng.choice(topic.statements).format(mistakes.get(person, values[person]))
        final[person] = len(turns)
        turns.append(Turn(text, person))
        if index in chatter:
            turns.append(
                Turn(rng.choice(_SMALL_TALK), rng.choice([name for name in people if name != person]))
            )
    return turns, final
