"""Answering several prompts at once, in such a way that Ctrl-C loses no answer that has been requested."""

import queue
import sys
import threading
from collections.abc import Callable, Sequence

from mpc_eval.lm.base import Completion, OnCompletion, Prompt


def answer_concurrently(
    answer: Callable[[Prompt], Completion],
    prompts: Sequence[Prompt],
    threads: int,
    stop: threading.Event,
    on_completion: OnCompletion | None,
) -> list[Completion]:
    """The completion of each prompt, in order. An error or Ctrl-C sets ``stop``, and no further prompt is started.

    Ctrl-C reaches only the main thread, so it never interrupts ``on_completion``. Unlike the threads of
    ``concurrent.futures``, these are daemons, so that a second Ctrl-C does not wait for a call that hangs.
    """
    waiting = iter(enumerate(prompts))
    completions: dict[int, Completion] = {}
    errors: list[BaseException] = []
    finished: queue.SimpleQueue[None] = queue.SimpleQueue()
    lock = threading.Lock()

    def work() -> None:
        try:
            while not stop.is_set():
                with lock:
                    index, prompt = next(waiting, (0, None))
                if prompt is None:
                    break
                completions[index] = answer(prompt)
                if on_completion:
                    with lock:
                        on_completion(index, completions[index])
        except BaseException as error:
            errors.append(error)
            stop.set()
        finished.put(None)

    stop.clear()
    workers = [threading.Thread(target=work, daemon=True) for _ in range(min(threads, len(prompts)))]
    try:
        for worker in workers:
            worker.start()
        for _ in workers:
            finished.get()
    except KeyboardInterrupt:
        stop.set()
        print("Waiting for the requests in progress. Press Ctrl-C again to abandon them.", file=sys.stderr)
        for worker in workers:
            if worker.is_alive():
                worker.join()
        raise
    if errors:
        raise errors[0]
    return [completions[index] for index in range(len(prompts))]
