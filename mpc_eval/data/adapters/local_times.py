"""Dates and times as a locale writes them, where the order of day and month must be inferred."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import pairwise

from mpc_eval.data.adapters.chat_log import ChatLog
from mpc_eval.data.sessions import DEFAULT_GAP, session_starts
from mpc_eval.support.errors import InputError, excerpt

DATE = r"\d{1,4}\u200f?[./-] ?\d{1,2}\u200f?[./-] ?\d{1,4}\.?"
CLOCK = r"[^\d\n\]]{1,16}\d{1,2}[:.]\d\d(?:[:.]\d\d)?[^\d\n\]:–-]{0,16}?"
"""The time of day that follows a date, with any words around it: ``, 9:12 p. m.`` or `` klo 14.08.18``."""

_AFTER_NOON = re.compile(
    r"(?i)p\.?\s?m|nachm|abends|mittags|ÖS|下午|晚上|傍晚|中午|午後|오후|م|ПП|μ\.μ|tarde|noche|noite"
)
_BEFORE_NOON = re.compile(r"(?i)a\.?\s?m|vorm|nachts|ÖÖ|上午|凌晨|清晨|半夜|午前|오전|ص|ДП|π\.μ|madrugada")
_ADVICE = "pass --date-order dmy (day first) or --date-order mdy (month first)"

Days = dict[str, float]
"""For each date as it is written, the time at which the day starts."""


def local_times(dates: Sequence[str], clocks: Sequence[str], log: ChatLog, in_order: bool) -> list[float]:
    """Each time in seconds, taken as UTC. ``in_order`` says that the producer writes the oldest message first.

    If several date orders fit and give the same conversations, the log keeps no times. If they give different
    conversations, the user must choose.
    """
    distinct = list(dict.fromkeys(dates))
    readings = _readings(distinct, log)
    if in_order:
        readings = [days for days in readings if all(a <= b for a, b in pairwise(days.values()))] or readings
    seconds = {clock: seconds_of_day(clock) for clock in set(clocks)}
    times, *others = (
        [days[date] + seconds[clock] for date, clock in zip(dates, clocks, strict=True)] for days in readings
    )
    if others:
        example = next(date for date in distinct if readings[0][date] != readings[1][date])
        problem = f"the date order is ambiguous: {excerpt(example)} may have the day or the month first"
        gap = log.wanted.session_gap or DEFAULT_GAP
        if any(_grouping(each, gap, in_order) != _grouping(times, gap, in_order) for each in others):
            raise InputError(f"{log.label}: {problem}; {_ADVICE}")
        log.keeps_times = False
        log.notes.append(
            f"{problem}. The conversations are the same either way; to keep their times, {_ADVICE}"
        )
    return times


def _readings(dates: list[str], log: ChatLog) -> list[Days]:
    """The different ways in which all the dates can be read."""
    chosen = log.wanted.date_order
    readings: list[Days] = []
    for order in [chosen] if chosen else ["dmy", "mdy"]:
        days = {date: day for date in dates if (day := _day(date, order, bool(chosen))) is not None}
        if len(days) == len(dates) and days not in readings:
            readings.append(days)
    if not readings:
        wrong = {
            order: next((d for d in dates if _day(d, order, bool(chosen)) is None), "")
            for order in ("dmy", "mdy", "ymd")
        }
        if chosen:
            raise InputError(
                f"{log.label}: {excerpt(wrong[chosen])} is not a date in the order {chosen}; check --date-order"
            )
        raise InputError(
            f"{log.label}: no date order fits all messages: {excerpt(wrong['dmy'])} is not day first, and "
            f"{excerpt(wrong['mdy'])} is not month first; if the year is first, pass --date-order ymd"
        )
    return readings


def _day(date: str, order: str, chosen: bool) -> float | None:
    numbers = re.findall(r"\d+", date)
    if len(numbers[0]) > 2:
        order = "ymd"
    elif "." in date and not chosen and int(numbers[1]) <= 12:
        order = "dmy"  # no locale writes the month first with dots
    year, month, day = (int(numbers[order.index(part)]) for part in "ymd")
    try:
        return datetime(year + 2000 if year < 100 else year, month, day, tzinfo=UTC).timestamp()
    except ValueError:
        return None


def seconds_of_day(clock: str) -> int:
    hour, minute, second, *_ = [*map(int, re.findall(r"\d+", clock)), 0, 0, 0]
    if _AFTER_NOON.search(clock):
        hour = hour % 12 + 12
    elif _BEFORE_NOON.search(clock):
        hour %= 12
    return 3600 * hour + 60 * minute + second


def _grouping(times: list[float], gap: float, in_order: bool) -> tuple[list[int], list[int]]:
    """All that the times decide: the order of the messages, and where the sessions start."""
    order = list(range(len(times))) if in_order else sorted(range(len(times)), key=times.__getitem__)
    return order, session_starts([times[index] for index in order], gap)
