"""Separating a model's reasoning from its answer. The scorer, the judge and the benchmark share this."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mpc_eval.data.cleaning.mentions import emitted
from mpc_eval.data.cleaning.special_tokens import Marker, Role, markers

# What remains of some formats when their special tokens are skipped in decoding.
_UNTAGGED = re.compile(
    r"""(?s) \s* (?:
          (?:assistant)? analysis (?: .*?assistantfinal | (?P<unfinished>(?=[A-Z][a-z]*\ ) .*) )    # gpt-oss
        | assistantfinal
        | Here(?:'s|\ is)\ my\ thought\ process: .*? Here(?:'s|\ is)\ my\ response:  # Granite
        | Thinking\.\.\.\r?\n .*? \.\.\.done\ thinking\.                             # Ollama
    )""",
    re.VERBOSE,
)
_QUOTED_TAG = {"``", '""', "''", "“”", "‘’"}
_WORDS_FOLLOW = re.compile(r"\s*+[^\s<]")
_MOST_MENTIONS = 50  # of the closing tag within one block
_MESSAGE = "<|message|>"


class Split(NamedTuple):
    """A model's output in two parts, so that ``reasoning + answer`` is the whole output."""

    reasoning: str
    """With its tags. Empty if there is none."""
    answer: str
    finished: bool = True
    """False if the output stops inside the reasoning, so that the model never reached an answer."""


def split_reasoning(text: str, *, opened: bool = False) -> Split:
    """Separate the reasoning at the start of a model's output from the answer that follows it.

    This reads ``<think>``, ``<thinking>``, ``[THINK]``, gpt-oss channels and similar formats. A closing tag without
    an opening tag also ends reasoning. A tag in code, in a quotation or in the middle of a sentence is text.

    Args:
        text: The model's output.
        opened: Whether the chat template is known to have opened a reasoning block. Output without a closing tag
            is then unfinished reasoning.

    Returns:
        The reasoning, the answer (with its white space and any end token), and whether the reasoning finished.

    Example:
        >>> split_reasoning("<think>Score: 2?</think>Score: 4").answer
        'Score: 4'
        >>> split_reasoning("<think>Score: 2").finished
        False
    """
    untagged = _UNTAGGED.match(text)
    if untagged:
        return Split(untagged[0], text[untagged.end() :], not untagged["unfinished"])
    end = _end_of_reasoning(text, opened)
    if end is None:
        return Split(text, "", finished=False)
    if end and text.startswith(_MESSAGE, end):
        end += len(_MESSAGE)
    return Split(text[:end], text[end:])


def _end_of_reasoning(text: str, opened: bool) -> int | None:
    """0 if there is no reasoning, and None if it is unfinished."""
    found = list(markers(text))
    certain = set(emitted(text, found))
    closings = [marker for marker in reversed(found) if _closes(text, marker)]
    if opened:
        return _next_closing(closings, 0, certain)
    end, position, spoken = 0, 0, False
    for index, marker in enumerate(found):
        if marker.start < end:
            continue
        spoken = spoken or bool(text[max(position, end) : marker.start].strip())
        position = marker.end
        if marker.role is Role.THOUGHT and not spoken and (end or marker in certain):
            closed = _next_closing(closings, marker.end, certain)
            if closed is None:
                return None
            end = closed
        elif marker.role is Role.THOUGHT and _is_paired(found[index : index + 2], certain):
            break
        elif marker not in certain:
            continue
        elif marker.role is Role.THOUGHT_END and (not end or _WORDS_FOLLOW.match(text, marker.end)):
            end, spoken = marker.end, False  # the opening tag was in the prompt
        elif spoken and not _only_ends_a_message(found[index : index + 3]):
            break
    return end


def _is_paired(found: Sequence[Marker], certain: set[Marker]) -> bool:
    """Whether an opening tag inside the answer accounts for the closing tag that follows it."""
    return found[-1].role is Role.THOUGHT_END and found[-1] in certain


def _closes(text: str, marker: Marker) -> bool:
    around = text[marker.start - 1 : marker.start] + text[marker.end : marker.end + 1]
    return marker.role is Role.THOUGHT_END and around not in _QUOTED_TAG


def _next_closing(closings: list[Marker], start: int, certain: set[Marker]) -> int | None:
    """``closings`` is in reverse order. Reasoning may leave a fence open, so any closing tag is better than none."""
    while closings and closings[-1].start < start:
        closings.pop()
    return next(
        (marker.end for marker in reversed(closings[-_MOST_MENTIONS:]) if marker in certain),
        closings[-1].end if closings else None,
    )


def _only_ends_a_message(found: Sequence[Marker]) -> bool:
    """In gpt-oss and Solar, the reasoning is a message of its own, and the answer's header follows it."""
    roles = [marker.role for marker in found]
    return roles == [Role.END, Role.MODEL, Role.THOUGHT_END] or roles[:2] == [Role.MODEL, Role.THOUGHT_END]
