"""The caching wrapper, which works with any back end."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext

from mpc_eval.lm.base import LM, Completion, GenerationConfig, OnCompletion, Prompt, require_one_model
from mpc_eval.lm.cache import Cache
from mpc_eval.support import launcher

_HINT = (
    "Answers are cached under the requested name. To use the new model for every row, set MPC_EVAL_CACHE to a new "
    "folder or request the model by a name that includes its version"
)


class CachedLM(LM):
    """A model whose completions are stored as they arrive, so that none is paid for twice.

    Failures are never stored. A truncated or empty completion is stored only as a record for ``stored``;
    ``generate`` asks for it again. Completions of two different served models are never combined.
    """

    def __init__(
        self,
        lm: LM,
        cache: Cache[Hashable, Completion],
        key: Callable[[Prompt], Hashable],
        prepare: Callable[[Prompt, Completion], Completion],
    ) -> None:
        """``key`` must cover the prompt and the generation settings. ``prepare`` edits each new completion."""
        self.name, self.identity, self.reproducible = lm.name, lm.identity, lm.reproducible
        self.cache = cache
        self._lm, self._key, self._prepare = lm, key, prepare
        self._served_models: set[str] = set()

    def stored(self, prompts: Sequence[Prompt]) -> list[Completion | None]:
        """The record for each prompt. The model is not used."""
        keys = list(map(self._key, prompts))
        found = self.cache.get(keys)
        return [found.get(key) for key in keys]

    def use(self, served_model: str) -> None:
        """Record that an answer of this model is in use."""
        if served_model not in self._served_models:
            require_one_model({*self._served_models, served_model}, _HINT)
            self._served_models.add(served_model)

    def generate(
        self, prompts: Sequence[Prompt], config: GenerationConfig, on_completion: OnCompletion | None = None
    ) -> list[Completion]:
        completions: dict[int, Completion] = {}

        def finish(index: int, completion: Completion) -> None:
            if not completion.error:
                self.use(completion.model)
            completions[index] = completion
            if on_completion:
                on_completion(index, completion)

        def store(place: int, completion: Completion) -> None:
            prompt = prompts[missing[place]]
            completion = self._prepare(prompt, completion)
            finish(missing[place], completion)
            if completion.truncated or completion.text or not completion.error:
                self.cache.put({self._key(prompt): completion})

        with self._one_process_at_a_time():
            for index, found in enumerate(self.stored(prompts)):
                if found and found.text.strip() and not found.truncated and not found.error:
                    finish(index, found)
            missing = [index for index in range(len(prompts)) if index not in completions]
            if missing:
                self._lm.generate([prompts[index] for index in missing], config, store)
        return [completions[index] for index in range(len(prompts))]

    def close(self) -> None:
        self.cache.close()
        self._lm.close()

    def _one_process_at_a_time(self) -> AbstractContextManager[object]:
        """Under a launcher, the first process to arrive asks the model, and the others then find its answers."""
        if launcher.processes() == 1 or self.cache.warning:
            return nullcontext()
        from filelock import FileLock

        return FileLock(self.cache.path.with_suffix(".lock"))
