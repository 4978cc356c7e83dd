"""The context window of an example, and the names or numbers of its speakers."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import count

from mpc_eval.support.names import UNSPACED
from reference_models.benchmark.options import Design
from reference_models.corpora.conversation import Target, stable_fraction

_is_unspaced = re.compile(f"[{UNSPACED}]").match
_is_word_character = re.compile(rf"[^\W{UNSPACED}]").match


def shuffled(names: Iterable[str], *key: object) -> list[str]:
    """Sort names in a random order that depends only on the key, on every machine and Python version."""
    prefix = "/".join(map(str, key))
    return sorted(names, key=lambda name: stable_fraction(f"{prefix}/{name}"))


def one_line(text: str, characters: int | None = None) -> str:
    """Remove line breaks, which would look like the start of another turn, and truncate."""
    line = " ".join(text.split())
    if characters is not None and len(line) > characters:
        return line[:characters].rsplit(" ", 1)[0] + " ..."
    return line


def positions_in_window(target: Target, design: Design) -> list[int]:
    """The last turns, and the opening turn if one of them answers it. The target's own link is not used."""
    start = max(0, target.position - design.turns)
    positions = list(range(start, target.position))
    if start > 0 and any(turn.reply_to == 0 for turn in target.context(design.turns)):
        return [0, *positions]
    return positions


def speakers_in_window(target: Target, design: Design) -> list[str]:
    """The speakers in the context window, the most recent first."""
    turns = target.conversation.turns
    speakers = (turns[position].speaker for position in reversed(positions_in_window(target, design)))
    return list(dict.fromkeys(speaker for speaker in speakers if speaker is not None))


def aliases(target: Target, speaker: str | None, design: Design) -> dict[str, str]:
    """A numbered alias for each speaker in the context window, and for ``speaker``.

    The numbers are random. Consecutive numbers would reveal who spoke first or last, or how many have yet to speak.
    """
    people = {*speakers_in_window(target, design), speaker}
    names = shuffled([name for name in people if name is not None], design.seed, target.conversation.id)
    lowest = 10 ** len(str(len(names)))
    numbers: dict[int, str] = {}
    for name in names:
        fractions = (
            stable_fraction(f"{design.seed}/{target.conversation.id}/{name}/{draw}") for draw in count()
        )
        drawn = (lowest + int(fraction * 9 * lowest) for fraction in fractions)
        numbers[next(number for number in drawn if number not in numbers)] = name
    return {name: f"Speaker {number}" for number, name in numbers.items()}


def mentions(text: str, names: Iterable[str]) -> list[tuple[int, int, str]]:
    """The start, end and name of each mention: a full name, or a first name that only one person has.

    Letter case matters, or Will and Penny would be found in "will" and "penny". The exception is a name after an @,
    or at the start of the text and before a colon or comma, which is how people address each other in chat.
    """
    found: list[tuple[int, int, str]] = []
    lowered = text.lower()
    for spelling, lower, name in _spellings(tuple(names)):
        if lower not in lowered:
            continue
        word = re.escape(spelling)
        for match in re.finditer(rf"{word}|^(?i:{word})(?=\s*[:,])|(?<=@)(?i:{word})", text):
            start, end = match.span()
            overlaps = any(start < other_end and other_start < end for other_start, other_end, _ in found)
            if not overlaps and _is_whole_word(text, start, end):
                found.append((start, end, name))
    return sorted(found)


@lru_cache(maxsize=64)
def _spellings(names: tuple[str, ...]) -> list[tuple[str, str, str]]:
    """Each way to write a name, the longest first, with its lower-case form and the full name."""
    first_names = {name: name.split()[0] for name in names if name.strip()}
    counts = Counter(first_names.values())
    spellings = {name: name for name in first_names}
    spellings |= {
        first: name for name, first in first_names.items() if counts[first] == 1 and first.isalpha()
    }
    return [(each, each.lower(), spellings[each]) for each in sorted(spellings, key=len, reverse=True)]


def _is_whole_word(text: str, start: int, end: int) -> bool:
    edges = [(text[start], text[start - 1 : start] if start else ""), (text[end - 1], text[end : end + 1])]
    return all(_is_unspaced(inside) or not _is_word_character(outside) for inside, outside in edges)


def renamed(text: str, names: Mapping[str, str]) -> str:
    """Replace each mention of a key of ``names`` by its value."""
    for start, end, name in reversed(mentions(text, names)):
        text = text[:start] + names[name] + text[end:]
    return text
