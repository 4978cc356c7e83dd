"""A row as the learned metrics read it: normalised text, and one spelling for each speaker."""

from collections.abc import Sequence
from typing import NamedTuple

from mpc_eval.data.conversation import Turn
from mpc_eval.data.row import Row
from mpc_eval.data.values import person
from mpc_eval.metrics.learned.normalisation import tidy

MAX_TURNS = 64

_RESPONDER, _PARTNER = "the responder", "the partner"


class RowScore(NamedTuple):
    values: Sequence[float]
    """The value of the metric, and then those of its companions."""
    truncated: bool
    """Whether the model read only part of the row."""


class Example(NamedTuple):
    """A reply, and the conversation before it."""

    reply: str
    speaker: str | None
    turns: list[Turn]
    """The latest turns that are not blank, and the answered turn, however old it is."""
    answered: int
    """The index of the turn that the reply answers, which is the last unless the row names another."""
    personas: dict[str | None, str]
    """For each speaker, the persona as it was written."""
    truncated: bool
    """Whether turns were omitted."""

    @staticmethod
    def of(row: Row) -> "Example":
        context, speaker = row.context, person(row.speaker or row.predicted_speaker)
        places = list(range(max(0, len(context) - MAX_TURNS), len(context)))
        if row.answers is not None and row.answers not in places:
            places.insert(0, row.answers)
        truncated = len(places) < len(context)
        speakers = {place: person(context[place].speaker) for place in places}
        if not any(speakers.values()) and not speaker:
            # If no speaker is named, two people are assumed to take turns.
            speaker = _RESPONDER
            speakers = {place: _PARTNER if (len(context) - place) % 2 else _RESPONDER for place in places}
        elif not speaker:
            speaker = next((role for role in ("assistant", "gpt") if role in speakers.values()), None)

        texts = {place: text for place in places if (text := tidy(context[place].text or ""))}
        turns = [Turn(text, speakers[place]) for place, text in texts.items()]
        answered = list(texts).index(row.answers) if row.answers in texts else len(turns) - 1
        personas = {person(name): persona for name, persona in row.personas.items()}
        if row.persona:
            personas[speaker] = row.persona
        return Example(tidy(row.prediction), speaker, turns, answered, personas, truncated)
