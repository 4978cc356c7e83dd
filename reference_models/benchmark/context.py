"""What is in view when a turn is due: earlier turns only, under their speakers' names or numbers."""

import re
from collections.abc import Iterable, Mapping
from itertools import count

from reference_models.benchmark.choices import Design
from reference_models.corpora.conversation import Target, stable_fraction


def shuffled(names: Iterable[str], *key: object) -> list[str]:
    """In an order that follows from the names and the key, whatever the machine or Python's version."""
    prefix = "/".join(map(str, key))
    return sorted(names, key=lambda name: stable_fraction(f"{prefix}/{name}"))


def one_line(text: str, characters: int | None = None) -> str:
    """A line break in a text would read as the start of another turn."""
    line = " ".join(text.split())
    if characters is not None and len(line) > characters:
        return line[:characters].rsplit(" ", 1)[0] + " ..."
    return line


def positions_in_view(target: Target, design: Design) -> list[int]:
    """The last turns, and the opening one if any of those answers it. The target's own link plays no part."""
    start = max(0, target.position - design.turns)
    positions = list(range(start, target.position))
    if start > 0 and any(turn.reply_to == 0 for turn in target.context(design.turns)):
        return [0, *positions]
    return positions


def speakers_in_view(target: Target, design: Design) -> list[str]:
    """The latest to speak comes first."""
    turns = target.conversation.turns
    speakers = (turns[position].speaker for position in reversed(positions_in_view(target, design)))
    return list(dict.fromkeys(speaker for speaker in speakers if speaker is not None))


def aliases(target: Target, design: Design) -> dict[str, str]:
    """A number for each speaker in view, and for the target's.

    Numbers are drawn by lot. Counting up would tell who opened, who spoke last, or how many are yet to come.
    """
    people = {*speakers_in_view(target, design), target.turn.speaker}
    names = shuffled([name for name in people if name is not None], design.seed, target.conversation.id)
    lowest = 10 ** len(str(len(names)))
    numbers: dict[int, str] = {}
    for name in names:
        lots = (stable_fraction(f"{design.seed}/{target.conversation.id}/{name}/{draw}") for draw in count())
        drawn = (lowest + int(lot * 9 * lowest) for lot in lots)
        numbers[next(number for number in drawn if number not in numbers)] = name
    return {name: f"Speaker {number}" for number, name in numbers.items()}


def mentions(text: str, names: Iterable[str]) -> list[tuple[int, int, str]]:
    """The start, end and name of each mention: a name as it is spelt, or a first name that only one has.

    Letter case counts, or Will and Penny would be found in "will" and "penny". The exception is a name that opens
    the text and is followed by a colon or comma, which is how people address each other in chat.
    """
    spellings = {name: name for name in names if name.strip()}
    first_names = [name.split()[0] for name in spellings]
    for name, first in zip(list(spellings), first_names, strict=True):
        if first_names.count(first) == 1 and first.isalpha():
            spellings[first] = name
    present = [spelling for spelling in spellings if spelling.lower() in text.lower()]
    if not present:
        return []
    present.sort(key=len, reverse=True)
    words = [re.escape(spelling) for spelling in present]
    pattern = "|".join(rf"((?<!\w){word}(?!\w)|^(?i:{word})(?=\s*[:,]))" for word in words)
    matches = re.finditer(pattern, text)
    return [(*match.span(), spellings[present[(match.lastindex or 1) - 1]]) for match in matches]


def renamed(text: str, names: Mapping[str, str]) -> str:
    for start, end, name in reversed(mentions(text, names)):
        text = text[:start] + names[name] + text[end:]
    return text
