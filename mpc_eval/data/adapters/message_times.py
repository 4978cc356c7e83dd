"""The times in a table of messages, in the forms that programs and spreadsheets write."""

import re
from itertools import pairwise
from statistics import median
from typing import Any

from mpc_eval.data.adapters.chat_log import ChatLog, Message
from mpc_eval.data.adapters.local_times import CLOCK, DATE, local_times, seconds_of_day
from mpc_eval.data.turns import seconds
from mpc_eval.support.errors import InputError, excerpt

_LOCAL_TIME = re.compile(f"({DATE})({CLOCK})?")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WRITTEN_TIME = re.compile(
    r"(?i)(?:(?P<month>[a-z]{3})[a-z]*\.? (?P<later_day>\d\d?)|(?P<day>\d\d?)[ -](?P<later_month>[a-z]{3})[a-z]*\.?)"
    rf",?[ -](?P<year>\d{{4}}|\d\d)(?P<clock>{CLOCK})?"
)
_SILLY_TAVERN_CLOCK = re.compile(r" ?@(\d+)h ?(\d+)m ?(\d+)s.*")
# A spreadsheet's serial date counts days from 1899-12-30. These are the years 1982 to 2091.
_SERIAL_DATE = re.compile(
    rf"(?P<days>[3-6]\d{{4}}(?:[.,]\d+)?)(?: (?P<fraction>0(?:[.,]\d+)?)|(?P<clock>{CLOCK}))?"
)
_LARGEST_SERIAL, _SERIAL_OF_1970, _DAY = 70_000, 25_569, 86_400
_ADVICE = "write them as 2024-03-14 09:00"


class MessageTimes:
    """Call ``set`` for each message, and then ``finish``, since some forms depend on all the times of the source."""

    def __init__(self, log: ChatLog) -> None:
        self._log = log
        self._local: list[tuple[Message, str, str]] = []
        self._serial: list[tuple[Message, float]] = []
        self._has_offsets = False
        """Whether a small number is not a serial date, which shows that the numbers are seconds."""
        self._unread: str | None = None

    def set(self, message: Message, date: Any, time: Any) -> None:
        message.time = seconds(date if time is None else time)
        if message.time is not None and message.time >= _LARGEST_SERIAL:
            return
        text = " ".join(str(part) for part in (date, time) if part is not None).strip()
        if serial := _SERIAL_DATE.fullmatch(text):
            days = sum(float(part.replace(",", ".")) for part in (serial["days"], serial["fraction"] or "0"))
            self._serial.append((message, days + seconds_of_day(serial["clock"] or "") / _DAY))
        elif message.time is not None:
            self._has_offsets = True
        elif local := _LOCAL_TIME.fullmatch(_SILLY_TAVERN_CLOCK.sub(r" \1:\2:\3", text)):
            self._local.append((message, local[1], local[2] or ""))
        elif text:
            message.time = _with_month_name(text)
            self._unread = self._unread or (text if message.time is None else None)

    def finish(self) -> None:
        if self._unread:
            self._log.notes.append(f"ignoring times such as {excerpt(self._unread)}; {_ADVICE}")
        if self._local:
            messages, dates, clocks = zip(*self._local, strict=True)
            for message, time in zip(messages, local_times(dates, clocks, self._log, False), strict=True):
                message.time = time
        if self._serial and not self._has_offsets:
            self._convert_serial_dates()

    def _convert_serial_dates(self) -> None:
        """Most messages follow the previous one within a day, but not within a second, so small steps are days."""
        numbers = sorted(days for _, days in self._serial)
        if len(numbers) > 1 and median(later - earlier for earlier, later in pairwise(numbers)) >= 1:
            raise InputError(
                f"{self._log.label}: times such as {numbers[0]:g} may be spreadsheet dates or seconds; {_ADVICE}"
            )
        for message, days in self._serial:
            message.time = float(round((days - _SERIAL_OF_1970) * _DAY))


def _with_month_name(text: str) -> float | None:
    """An English date such as ``14-Mar-2024 09:00`` or ``June 19, 2023 2:20pm``."""
    written = _WRITTEN_TIME.fullmatch(text)
    month = written and (written["month"] or written["later_month"]).lower()
    if not written or month not in _MONTHS:
        return None
    year = written["year"] if len(written["year"]) == 4 else f"20{written['year']}"
    day = seconds(f"{year}-{_MONTHS.index(month) + 1:02}-{int(written['day'] or written['later_day']):02}")
    return None if day is None else day + seconds_of_day(written["clock"] or "")
