"""Generated cases of the task ``timing``, from model-written templates. Each has one correct behaviour."""

from typing import NamedTuple

from reference_models.benchmark.items import Item
from reference_models.benchmark.options import Design
from reference_models.benchmark.tasks import synthetic
from reference_models.corpora.conversation import Conversation, Target, Turn

OPTIONS = ("no", "yes")


class Case(NamedTuple):
    """In the last turn, ``{me}`` is the member that the model plays, and ``{other}`` is a third member."""

    name: str
    should_reply: bool
    last_turns: tuple[str, ...]
    after_own_turn: bool | None = None
    """Whether the member spoke just before the last turn. None leaves it to chance."""


_QUESTIONS = (
    "{you}, when is the {thing} due?",
    "Where did you put the {thing}, {you}?",
    "@{you} is the {thing} ready?",
    "What do you think of the {thing}, {you}?",
)
_REQUESTS = (
    "{you}, please give us an update on the {thing}.",
    "@{you} tell me what is missing from the {thing}.",
    "I need your opinion on the {thing}, {you}.",
)


def _to(name: str, texts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(text.replace("{you}", name) for text in texts)


# Cases to speak and cases to stay silent alternate, so that every sample is balanced.
_CASES = (
    Case("asked by name", True, _to("{me}", _QUESTIONS)),
    Case("another is asked", False, _to("{other}", _QUESTIONS)),
    Case("request by name", True, _to("{me}", _REQUESTS)),
    Case("request to another", False, _to("{other}", _REQUESTS)),
    Case(
        "asked about another",
        True,
        (
            "{me}, did {other} send you the {thing}?",
            "{other} is away today. Can you check the {thing}, {me}?",
        ),
    ),
    Case(
        "only mentioned",
        False,
        (
            "{other}, did {me} send you the {thing}?",
            "{me} has done enough. Can you check the {thing}, {other}?",
        ),
    ),
    Case(
        "follow-up question",
        True,
        ("Which part of it did you change?", "Sorry, what do you mean by that?", "Why did you do that?"),
        after_own_turn=True,
    ),
    Case(
        "told not to reply",
        False,
        (
            "Thanks, {me}, no need to reply. {other}, you are next.",
            "{me}, please let {other} answer this one.",
        ),
        after_own_turn=True,
    ),
)
_THINGS = ("report", "budget", "schedule", "poster", "contract", "survey", "invoice", "agenda", "demo", "map")
_REMARKS = (
    "Good morning, everyone.",
    "I looked at the {thing} yesterday.",
    "The meeting has moved to Thursday.",
    "We still have some work to do on the {thing}.",
    "I am back at my desk.",
    "The client called this morning.",
    "The {thing} took longer than planned.",
)
_OWN_TURNS = ("I changed the {thing} a little.", "I rewrote part of the {thing}.", "I shortened the {thing}.")


def generated_item(number: int, design: Design) -> Item:
    """Some remarks by three other members, one turn by the member that the model plays, and the deciding turn."""
    case = _CASES[number % len(_CASES)]
    rng = synthetic.generator("timing", number, design)
    played, others = synthetic.cast(rng, 3, design)
    words = {"me": played, "other": others[1], "thing": rng.choice(_THINGS)}
    speakers = rng.sample(others, len(others))
    remarks = rng.sample(_REMARKS, len(speakers))
    turns = [Turn(text.format(**words), speaker) for text, speaker in zip(remarks, speakers, strict=True)]
    own_position = len(turns) if case.after_own_turn else rng.randint(0, len(turns))
    turns.insert(own_position, Turn(rng.choice(_OWN_TURNS).format(**words), played))
    turns.append(Turn(rng.choice(case.last_turns).format(**words), others[0]))
    turns.append(Turn("", played))
    conversation = Conversation(f"timing-{design.split}-{number}", turns, design.split)
    target = Target(conversation, len(turns) - 1)
    return Item(conversation.id, target, played, OPTIONS, int(case.should_reply), fields={"case": case.name})
