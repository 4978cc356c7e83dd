"""Reading an answer that a model gave in words. One that allows two readings is no answer."""

import re
from collections.abc import Sequence

from reference_models.benchmark.context import renamed
from reference_models.benchmark.prompts import Question
from reference_models.benchmark.tasks import choice_fields, score_fields
from reference_models.predictor import Row

_NUMBER = re.compile(r"\b\d{1,3}\b")
# A number that opens a line of a numbered list is a place, and no candidate.
_NUMBERS_IN_A_ROW = re.compile(r"\b\d{1,3}\b(?:(?:[ ,;>]{1,8}|\n(?!\d{1,3}[.)] ))\d{1,3}\b)+")
_HEADING = re.compile(r"(?i)^\W{0,4}(final )?answer\W{0,4}:(?=.*\w)")
# "Answer" is an act too, but not in these words.
_OWN_ANSWER = re.compile(r"\b(?:the|my) (?:correct |final |right )?answer\b")


def reply_fields(question: Question, text: str) -> Row:
    """Speakers get their names back, so that the reply is held against the corpus's own."""
    return {"prediction": renamed(text, {alias: name for name, alias in question.names.items()})}


def parsed_fields(question: Question, text: str) -> Row:
    """The model's side of a row. ``readable`` is false where the text names no one option."""
    item = question.item
    if item.task == "reply":
        return reply_fields(question, text)
    # Reasoning weighs every option, and reasoning that was cut off has reached no answer.
    final = text.rpartition("</think>")[2].partition("<think>")[0]
    if item.task == "select":
        ranking = _ranking(final, len(item.options))
        # Those left out tie for the last places.
        scores = [0.0] * len(item.options)
        for place, index in enumerate(ranking):
            scores[index] = len(scores) - place
        fields, readable = score_fields(item, scores), bool(ranking)
    else:
        choice = _choice(final, question.options)
        fields, readable = choice_fields(item, choice), choice is not None
    return fields | {"scored_by": "parsing", "readable": readable, "answer_text": text}


def _ranking(text: str, size: int) -> list[int]:
    """Options from 0, best first: the longest list of numbers, or the only number."""
    lists = _NUMBERS_IN_A_ROW.findall(text)
    numbers = [int(number) for number in _NUMBER.findall(max(reversed(lists), key=len) if lists else text)]
    ranking = [number - 1 for number in dict.fromkeys(numbers) if number in range(1, size + 1)]
    return ranking if lists or len(ranking) == 1 else []


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def _choice(text: str, options: Sequence[str]) -> int | None:
    """The option that the first line names alone, or failing that, the last line."""
    spellings = {_words(option).removeprefix("speaker "): index for index, option in enumerate(options)}
    longest_first = sorted(filter(None, spellings), key=len, reverse=True)
    pattern = re.compile(rf"\b(?:{'|'.join(longest_first)})\b")
    lines = _HEADING.sub("", text.strip().replace(":\n", ": ")).splitlines()
    for line in lines[:1] + lines[-1:]:
        words = re.sub(r"\bspeaker(?=\d)", "", _words(_HEADING.sub("", line)))
        named = {spellings[found] for found in pattern.findall(_OWN_ANSWER.sub("", words)) if found}
        if len(named) == 1:
            return named.pop()
    return None
