"""A progress bar that appears only on a terminal, and only if the work takes more than a second."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from mpc_eval.support import launcher
from mpc_eval.support.errors import printable

_DELAY_SECONDS = 1.0


@contextmanager
def progress_bar(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the amount of work just done."""
    watched = sys.stderr is not None and sys.stderr.isatty() and launcher.rank() == 0
    show_at = time.monotonic() + _DELAY_SECONDS if watched else float("inf")
    done = 0.0
    draw: Callable[[float], None] | None = None
    with ExitStack() as stack:

        def advance(amount: float) -> None:
            nonlocal done, draw
            done += amount
            if draw is None and time.monotonic() > show_at:
                draw = stack.enter_context(_bar(description, total))
            if draw:
                draw(done)

        yield advance


@contextmanager
def _bar(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(printable(description)), total=total)
        yield lambda done: bar.update(task, completed=done)
