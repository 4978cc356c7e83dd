"""Running slow calls side by side, in such a way that Ctrl-C loses none that has begun."""

import queue
import sys
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

from mpc_eval.support.progress import progress_bar

Item = TypeVar("Item")
Value = TypeVar("Value")


def run_concurrently(
    work: Callable[[Item], Value],
    items: Sequence[Item],
    threads: int,
    stop: threading.Event,
    description: str,
) -> list[Value]:
    """``work`` of each item, in order. An error or Ctrl-C sets ``stop``, and no further item is begun.

    Ctrl-C reaches only the main thread, so what ``work`` stores is stored whole. Unlike those of
    ``concurrent.futures`` the threads are daemons, so that a second Ctrl-C does not wait for a call that hangs.
    """
    waiting: queue.SimpleQueue[int] = queue.SimpleQueue()
    for index in range(len(items)):
        waiting.put(index)
    values: dict[int, Value] = {}
    errors: list[BaseException] = []
    finished: queue.SimpleQueue[None] = queue.SimpleQueue()

    def take_items() -> None:
        while not stop.is_set():
            try:
                index = waiting.get_nowait()
            except queue.Empty:
                return
            try:
                values[index] = work(items[index])
            except BaseException as error:
                errors.append(error)
                stop.set()
            finished.put(None)

    workers = [threading.Thread(target=take_items, daemon=True) for _ in range(min(threads, len(items)))]
    try:
        for worker in workers:
            worker.start()
        with progress_bar(description, len(items)) as advance:
            for _ in items:
                finished.get()
                if errors:
                    break
                advance(1)
    except KeyboardInterrupt:
        stop.set()
        print("Waiting for the requests in flight; Ctrl-C again abandons them.", file=sys.stderr)
        raise
    finally:
        stop.set()
        for worker in workers:
            if worker.is_alive():
                worker.join()
    stop.clear()
    if errors:
        raise errors[0]
    return [values[index] for index in range(len(items))]
