"""Sentence vectors: the mean of an encoder's last layer, at unit length."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mpc_eval.lm import loading
from mpc_eval.lm.batching import Model
from mpc_eval.support.arrays import Array

Comparison = tuple[str, tuple[str, ...]]
"""A reply, and the texts to set it against."""


class Vector(NamedTuple):
    values: Array
    cut: bool


class Cosines(NamedTuple):
    values: list[float]
    cut: bool


class Encoder(Model):
    @cached_property
    def tokenizer(self) -> Any:
        return loading.load_tokenizer(self.files, truncation_side="left")

    def cosines(self, comparisons: Sequence[Comparison], title: str) -> list[Cosines]:
        """Of each reply to each of its texts. Only one batch's vectors are in memory at a time."""
        return self.answers([title], Cosines, comparisons, self._cosines, lambda each: each[1][0], 512)

    def vectors(self, texts: Iterable[str]) -> dict[str, Vector]:
        with self.cache(tuple[bytes, bool], "vector") as cache:
            stored, missing = cache.split(texts)
            if missing:
                computed = dict(self._encoded(missing))
                cache.put(computed)
                stored |= computed
        return {text: Vector(np.frombuffer(values, "<f4"), cut) for text, (values, cut) in stored.items()}

    def _cosines(self, comparisons: list[Comparison]) -> Iterator[Cosines]:
        vectors = self.vectors(text for reply, others in comparisons for text in (reply, *others))
        for reply, others in comparisons:
            values = [float(vectors[reply].values @ vectors[other].values) for other in others]
            yield Cosines(values, any(vectors[text].cut for text in (reply, *others)))

    def _encoded(self, texts: list[str]) -> Iterator[tuple[str, tuple[bytes, bool]]]:
        encoded, cut = self.encode(texts)
        from torch.nn.functional import normalize

        for batch, output, mask in self.outputs(encoded):
            sums = (output.last_hidden_state * mask[:, :, None]).sum(dim=1)
            for index, values in zip(batch, normalize(sums, dim=1).cpu().numpy(), strict=True):
                yield texts[index], (values.astype("<f4").tobytes(), cut[index])
