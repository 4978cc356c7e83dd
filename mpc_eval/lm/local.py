"""What the models of the learned metrics share: an identity, and results that are computed once for each input."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

from mpc_eval.lm import hub
from mpc_eval.lm.base import ModelOptions
from mpc_eval.lm.batching import own_first
from mpc_eval.lm.cache import Cache

Item = TypeVar("Item", bound=Hashable)
Value = TypeVar("Value")

# Raise this when a change alters the inputs of a model, so that earlier results are not used.
_CACHE_VERSION = 2


def precision_tags(precision: str) -> list[str]:
    """What the precision adds to signatures and cache keys. The default adds nothing."""
    return [] if precision == "fp32" else [precision]


class LocalModel:
    """A model that is loaded only when a result is missing from the cache. Each use of a model is a subclass."""

    def __init__(self, name: str, options: ModelOptions, warnings: list[str]) -> None:
        self.files = hub.resolve(name)
        self.options, self.warnings = options, warnings

    def tags(self) -> list[str]:
        """Everything besides the model's files that changes its results."""
        return precision_tags(self.options.precision)

    @property
    def signature(self) -> str:
        return "/".join([self.files.signature, *self.tags()])

    def cache(self, kind: type[Value], name: str) -> Cache[Any, Value]:
        return Cache(kind, _CACHE_VERSION, self.files.revision, name, *self.tags())

    def cached(
        self,
        title: str,
        kind: type[Value],
        items: Sequence[Item],
        compute: Callable[[list[Item]], Iterable[Value]],
        group: Callable[[Item], str],
        at_once: int,
    ) -> list[Value]:
        """A value for each item, from the cache or from ``compute``, which gets about ``at_once`` items at a time.

        ``title`` names the progress bar and is part of the cache key. Items of one ``group`` share work, so they
        stay together.

        Under a launcher, each process starts on its own groups and finds those of the others in the cache. It never
        waits for them, so the result is complete even if it is the only process that scores.
        """
        with self.cache(kind, title) as cache:

            def unless_done_meanwhile(batch: list[Item]) -> list[Value]:
                found, missing = cache.split(batch)
                if missing:
                    found.update(zip(missing, compute(missing), strict=True))
                return [found[item] for item in batch]

            values = cache.fill(
                items, unless_done_meanwhile, lambda missing: own_first(missing, group, at_once), title
            )
        if cache.warning:
            self.warnings.append(cache.warning)
        return values
