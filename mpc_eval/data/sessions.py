"""Splitting a long channel into conversations."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec.structs import replace

from mpc_eval.data.conversation import Turn
from mpc_eval.support.errors import InputError, excerpt

DEFAULT_GAP = 3600.0
MAX_TURNS = 500
"""The longest session. Without this limit, a channel that is never silent would be a single unit."""

_UNITS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}


def gap_seconds(gap: object) -> float | None:
    """The value of ``--session-gap``, such as ``30m``, ``1.5 hours`` or ``1h30m``."""
    if gap is None:
        return None
    text = str(gap).lower().replace(" ", "")
    parts = re.findall(r"(\d+(?:\.\d+)?)([a-z]+)", text)
    units = [
        next((size for name, size in _UNITS.items() if _abbreviates(unit, name)), 0) for _, unit in parts
    ]
    seconds = sum(float(number) * unit for (number, _), unit in zip(parts, units, strict=True))
    if not (seconds and all(units) and "".join(map("".join, parts)) == text):
        raise InputError(f"--session-gap must be a duration such as 90s, 30m, 2h or 1d, not {excerpt(gap)}")
    return seconds


def _abbreviates(unit: str, name: str) -> bool:
    return name.startswith(unit) or unit in (f"{name[:3]}s", {"hours": "hr"}.get(name))


def session_starts(times: Sequence[float | None], gap: float) -> list[int]:
    """The position of each session's first turn. A turn without a time stays with the turn before it."""
    silences, previous = [], None
    for time in times:
        silences.append(0.0 if time is None or previous is None else time - previous)
        previous = previous if time is None else time
    starts = [0]
    for end in (*(position for position, silence in enumerate(silences) if silence >= gap), len(times)):
        while end - starts[-1] > MAX_TURNS:
            second_half = range(starts[-1] + MAX_TURNS, starts[-1] + MAX_TURNS // 2, -1)
            starts.append(max(second_half, key=silences.__getitem__))
        starts.append(end)
    return starts[:-1]


def pieces(turns: list[Turn], starts: Sequence[int]) -> Iterator[tuple[slice, list[Turn]]]:
    """The turns from each start to the next. A link to an earlier piece is lost, but its addressee is kept."""

    def relinked(turn: Turn, parent: int, start: int) -> Turn:
        if parent >= start:
            return replace(turn, reply_to=parent - start)
        return replace(turn, reply_to=None, addressee=turn.addressee or turns[parent].speaker)

    for start, end in pairwise([*starts, len(turns)]):
        piece = turns[start:end]
        if start:
            piece = [
                turn if turn.reply_to is None else relinked(turn, turn.reply_to, start) for turn in piece
            ]
        yield slice(start, end), piece
