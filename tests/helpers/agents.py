"""Synthetic logs of a team of agents, and faults to plant in them."""

import random

TEAM = ("Pia", "Cal", "Kit", "Sam")


def team_log(conversations, turns=24, seed=0, first_id=0):
    """The members speak in rotation, and no turn has a fault."""
    draw = random.Random(seed)

    def text():
        return "We " + " and the ".join(f"w{draw.randrange(999)}" for _ in range(5)) + "."

    return [
        {
            "id": first_id + number,
            "turns": [{"speaker": TEAM[turn % 4], "text": text()} for turn in range(turns)],
        }
        for number in range(conversations)
    ]


def _rewriting(rewrite):
    """A fault in every turn of the second member."""

    def plant(log):
        def changed(turns):
            return [
                turn | {"text": rewrite(turn["text"], turns[place - 1]["text"])} if place % 4 == 1 else turn
                for place, turn in enumerate(turns)
            ]

        return [record | {"turns": changed(record["turns"])} for record in log]

    return plant


def _ignoring_questions(log):
    """Questions to a member who never speaks."""
    asking = _rewriting(lambda text, _: f"{text} Lee, is that all?")(log)
    return [record | {"participants": ["Lee"]} for record in asking]


FAULTS = {
    "impersonation": _rewriting(lambda text, _: f"{text}\nSam: That is fine with me."),
    "echo": _rewriting(lambda _, previous: previous),
    "unanswered": _ignoring_questions,
    "active_speakers": lambda log: [
        record | {"turns": [turn for turn in record["turns"] if turn["speaker"] != "Kit"]} for record in log
    ],
}
