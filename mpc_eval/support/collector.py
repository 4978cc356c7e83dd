"""Making Python's garbage collector run less often while files are read."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 500_000


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """A block of parsed rows has many containers and no garbage. Scanning them can take half of the run time."""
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
