"""Finding the prompt at the start of a reply, where it remains if a causal model's whole output is decoded."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mpc_eval.data.cleaning.special_tokens import CANDIDATE, role_of, without_markers
from mpc_eval.data.cleaning.verbatim import Verbatim

_LONGEST_LABEL = 200  # the text between two turns: a speaker's name, a chat template's tokens
_FEWEST_BYTES, _MANY_BYTES = 15, 100
_PIECE = re.compile(rf"{CANDIDATE.pattern} | [A-Za-z]+ | \S", re.VERBOSE)
_ROLE = "user|system|assistant|model"
_OPENING = re.compile(rf"\s*(?:{_ROLE})?\s*")
_NAME = re.compile(r"\s*(?:[*\[]*[^\s:]{1,40}(?: [A-Z0-9]\w*)?:\**|<[^\s<>]+>|\[[^\]\n]+\]:?)\s*")
_BETWEEN_TURNS = re.compile(rf"(?s)\s*(?:{_ROLE}|.*[:：>\]]\**|[|/])?\s*")
_NEXT_SPEAKER = re.compile(r"\s*\n[^\n:：]{1,40}[:：]")
_CUE = re.compile(
    r"(?i)(?:\s*### Input:)?[\s#*]*(?:assistant|ai|(?:chat)?(?:bot|gpt)|model|response|reply|answer|output)\**[:：]\**"
)
_Q, _A = re.compile(r"(?<!\w)Q:"), re.compile(r"\s*A:")
# Llama 3 has no space before "assistant".
_WITHIN_A_WORD = re.compile("(?<=[A-Za-z0-9])(?!assistant)[A-Za-z0-9]")
_SENTENCE_END = re.compile(r"[.?!:>\]\"”。？！：।؟]\Z")


class Echo(NamedTuple):
    """Where the prompt ends in a reply."""

    end: int
    plain: bool
    """Whether the prompt is long and complete enough that a person would hardly start a reply with it."""


def find_echo(reply: str, turns: Sequence[str]) -> Echo | None:
    """All the turns in order, and then more. A reply that only repeats a single turn is not an echo."""
    turns = [turn.strip() for turn in turns if turn and not turn.isspace()]
    if not turns:
        return None
    end = _end_of_turns(reply, turns) or _end_of_respaced(reply, turns)
    if end is None or _WITHIN_A_WORD.match(reply, end):
        return None
    prompt, rest = turns[-1], reply[end:]
    size = sum(len(turn.encode(errors="replace")) for turn in turns)
    templated = len(turns) > 1 or prompt.endswith((":", ">", "]"))
    if not templated and not re.search(r"\w", without_markers(rest)):
        return None
    closed = templated or size >= _MANY_BYTES or _SENTENCE_END.search(prompt) or rest.startswith(("\n", "<"))
    closed = closed or end_of_cue(reply[:end], rest) > 0
    return Echo(end, bool(closed) and size >= _FEWEST_BYTES and not rest.startswith((".", ",", "?", "!")))


def end_of_cue(prompt: str, rest: str) -> int:
    """Where a label that calls for the reply ends in ``rest``, or 0. Without a ``Q:``, ``A:`` is a name or a choice."""
    cue = _CUE.match(rest) or (_A.match(rest) if _Q.search(prompt) else None)
    return cue.end() if cue else 0


def _end_of_turns(reply: str, turns: Sequence[str]) -> int | None:
    """An echo starts at the start, and has only labels between its turns. Anything else is a quotation.

    An instruction may precede it if the whole has the form of a prompt: a label before it, and a cue after it.
    """
    first = reply.find(turns[0])
    if first < 0:
        return None
    end = first + len(turns[0])
    for turn in turns[1:]:
        start = reply.find(turn, end, end + _LONGEST_LABEL + len(turn))
        if start < 0 or not _BETWEEN_TURNS.fullmatch(without_markers(reply[end:start])):
            return None
        end = start + len(turn)
    if first - 1 in Verbatim(reply):
        return None
    before, several = without_markers(reply[:first]), len(turns) > 1
    if len(before) < _LONGEST_LABEL and (_OPENING.fullmatch(before) or (several and _NAME.fullmatch(before))):
        return end
    labelled = before.rstrip().rstrip("*").endswith((":", "："))
    cued = end_of_cue(before, reply[end:]) or (several and _NEXT_SPEAKER.match(reply, end))
    return end if labelled and cued else None


def _end_of_respaced(reply: str, turns: Sequence[str]) -> int | None:
    """Decoding may drop the prompt's special tokens, and change its spaces and its letter case."""
    if reply[:1].isalnum() and turns[0][0].isalnum() and reply[0].lower() != turns[0][0].lower():
        return None  # as nearly always, and found without the work below
    wanted, done = "".join(without_markers(" ".join(turns)).lower().split()), 0
    for piece in _PIECE.finditer(reply):
        if role_of(piece[0]):
            continue
        letters = "".join(piece[0].lower().split())
        if not wanted.startswith(letters, done):
            return None
        done += len(letters)
        if done == len(wanted):
            return piece.end()
    return None
