"""The back end for a Python function, plain or async."""

import asyncio
import inspect
import re
import threading
import traceback
from collections.abc import Awaitable, Sequence
from pathlib import PurePath
from typing import Any

from mpc_eval.lm.base import LM, Completion, GenerationConfig, ModelOptions, OnCompletion, Prompt
from mpc_eval.lm.workers import answer_concurrently
from mpc_eval.support.errors import InputError, excerpt, unknown
from mpc_eval.support.plugins import run_plugin

_IN_A_FILE = re.compile(r".+\.py:\w+")


class Function(LM):
    """A callable, or ``FILE.py:NAME``. It gets a prompt's ``arguments``, and returns text or None for silence."""

    def __init__(self, model: Any, options: ModelOptions) -> None:
        self._function = model if callable(model) else _load(str(model))
        self.name = getattr(self._function, "__name__", type(self._function).__name__)
        self.identity = f"function {self.name}" if callable(model) else str(model)
        self._concurrency = options.concurrency
        self._loop: asyncio.AbstractEventLoop | None = None
        self._lock = threading.Lock()

    @staticmethod
    def accepts(model: object, options: ModelOptions) -> bool:
        # A torch module is callable too, but needs its tokeniser.
        if callable(model):
            return not hasattr(model, "generation_config")
        return isinstance(model, str | PurePath) and bool(_IN_A_FILE.fullmatch(str(model)))

    def generate(
        self, prompts: Sequence[Prompt], config: GenerationConfig, on_completion: OnCompletion | None = None
    ) -> list[Completion]:
        if self._concurrency > 1:
            return answer_concurrently(
                self._call, prompts, self._concurrency, threading.Event(), on_completion
            )
        # One call at a time runs in the caller's thread, for functions that work in no other.
        completions = []
        for index, prompt in enumerate(prompts):
            completions.append(self._call(prompt))
            if on_completion:
                on_completion(index, completions[-1])
        return completions

    def close(self) -> None:
        if self._loop:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._loop = None

    def _call(self, prompt: Prompt) -> Completion:
        place = f" on the example {excerpt(prompt.id)}" if prompt.id else ""
        try:
            result = self._function(*(prompt.arguments or [prompt.messages]))
            if inspect.isawaitable(result):
                result, failure = asyncio.run_coroutine_threadsafe(
                    _outcome(result), self._event_loop()
                ).result()
                if failure:
                    raise failure
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            line = "" if frame.filename == __file__ else f" ({frame.filename}, line {frame.lineno})"
            raise InputError(f"{self.name} raised {type(error).__name__}{place}: {error}{line}") from error
        if result is not None and not isinstance(result, str):
            raise InputError(
                f"{self.name} returned {excerpt(result)}{place}; return text, or None for silence"
            )
        return Completion(result or "").checked()

    def _event_loop(self) -> asyncio.AbstractEventLoop:
        """All calls share one loop, since async clients are bound to theirs. Its own thread suits notebooks too."""
        with self._lock:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                threading.Thread(target=_run_until_stopped, args=[self._loop], daemon=True).start()
            return self._loop


def _load(reference: str) -> Any:
    path, _, name = reference.rpartition(":")
    defined = run_plugin(path)
    if not callable(defined.get(name)):
        functions = [key for key, value in defined.items() if inspect.isfunction(value)]
        raise unknown(f"function in {path}:", name, functions)
    return defined[name]


async def _outcome(result: Awaitable[object]) -> tuple[object, SystemExit | None]:
    """SystemExit would otherwise stop the loop, and leave every other call waiting."""
    try:
        return await result, None
    except SystemExit as failure:
        return None, failure


def _run_until_stopped(loop: asyncio.AbstractEventLoop) -> None:
    loop.run_forever()
    loop.close()
