"""Keeping Python's garbage collector out of the way while files are read."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 500_000


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """A block of parsed rows is many containers and no garbage. Searching them took up to half of a call."""
    before = gc.get_threshold()
    # Otherwise a caller, or another thread, has made this choice and will undo it.
    ours = 0 < before[0] < _OBJECTS_BETWEEN_COLLECTIONS
    if ours:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        if ours:
            gc.set_threshold(*before)
