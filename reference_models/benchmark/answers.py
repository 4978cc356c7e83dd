"""Parsing an answer that a model gave as text. An ambiguous answer counts as no answer."""

import re
from collections.abc import Iterable, Sequence

_NUMBER = re.compile(r"\b\d{1,3}\b")
# A number that opens a line of a numbered list is a rank, not a candidate.
_NUMBERS_IN_A_ROW = re.compile(r"\b\d{1,3}\b(?:(?:[ ,;>]{1,8}|\n(?!\d{1,3}[.)] ))\d{1,3}\b)+")
_HEADING = re.compile(r"(?i)^\W{0,4}(final )?answer\W{0,4}:(?=.*\w)")
# "Answer" is also an act, but not in these phrases.
_OWN_ANSWER = re.compile(r"\b(?:the|my) (?:correct |final |right )?answer\b")
# A speaker who is not in the context: a nickname, or up to three capitalised words.
_ANY_NAME = r"[^\s:]{1,30}|[A-Z][\w.'-]{0,20}(?: [A-Z\d][\w.'-]{0,20}){1,2}"


def ranking(text: str, size: int) -> list[int]:
    """Option indices, the best first: the longest list of numbers in the text, or its only number."""
    lists = _NUMBERS_IN_A_ROW.findall(text)
    numbers = [int(number) for number in _NUMBER.findall(max(reversed(lists), key=len) if lists else text)]
    indices = [number - 1 for number in dict.fromkeys(numbers) if number in range(1, size + 1)]
    return indices if lists or len(indices) == 1 else []


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def choice(text: str, options: Sequence[str]) -> int | None:
    """The index of the only option that the first line names, or else of the only one in the last line."""
    spellings = {_words(option).removeprefix("speaker "): index for index, option in enumerate(options)}
    longest_first = sorted(filter(None, spellings), key=len, reverse=True)
    lines = _HEADING.sub("", text.strip().replace(":\n", ": ")).splitlines()
    for line in lines[:1] + lines[-1:]:
        words = re.sub(r"\bspeaker(?=\d)", "", _words(_HEADING.sub("", line)))
        remaining, named = f" {_OWN_ANSWER.sub('', words)} ".replace(" ", "  "), set()
        for spelling in longest_first:
            padded = f" {spelling.replace(' ', '  ')} "
            if padded in remaining:
                named.add(spellings[spelling])
                remaining = remaining.replace(padded, " | ")
        if len(named) == 1:
            return named.pop()
    return None


def _label(name_pattern: str) -> str:
    """The pattern of a transcript line's start, such as ``Bob:`` or ``**#5 Bob (to #1):**``."""
    return rf"[*_]{{0,2}}(?:#\d+ )?(?:{name_pattern})(?: \([^()\n]{{0,60}}\))?[*_]{{0,2}}[:：](?:\*\*)?"


def without_label(text: str, speaker: str) -> str:
    """Remove the speaker's own label from the start of the text."""
    return re.sub(rf"^{_label(re.escape(speaker))}", "", text.strip()).strip()


def first_turn(text: str, speakers: Iterable[str]) -> str:
    """The text up to the first line that starts another turn."""
    known = "|".join(map(re.escape, speakers)) or "(?!)"
    return re.split(rf"\n[ \t]*(?:{_label(known)}|{_label(_ANY_NAME)} )", text, maxsplit=1)[0].strip()
