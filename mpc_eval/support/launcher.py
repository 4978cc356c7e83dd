"""This process's rank among those that ``torchrun`` or ``accelerate launch`` started."""

import os
import sys
from contextvars import ContextVar

as_command = ContextVar("as_command", default=False)
"""Whether the process is our own command, and not a program that calls the API."""


def _whole_number(variable: str) -> int:
    value = os.environ.get(variable, "")
    return int(value) if value.isdecimal() else 0


def processes() -> int:
    return max(_whole_number("WORLD_SIZE"), 1)


def rank() -> int:
    return _whole_number("RANK") % processes()


def local_rank() -> int:
    """The rank among the processes of this machine."""
    return _whole_number("LOCAL_RANK")


def leave_reporting_to_first() -> None:
    """End every command but the first, so that the result is printed and written once."""
    if as_command.get() and rank() > 0:
        print(
            f"Process {rank() + 1} of {processes()} has finished; the first process reports the result.",
            file=sys.stderr,
        )
        raise SystemExit(0)
