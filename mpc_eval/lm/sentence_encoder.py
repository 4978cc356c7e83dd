"""Sentence vectors at unit length, pooled as the model's sentence-transformers settings specify."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mpc_eval.lm.encoder import Encoder
from mpc_eval.lm.hub import ModelFiles, read_json
from mpc_eval.support.arrays import Array
from mpc_eval.support.errors import InputError

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
"""It is known to use plain mean pooling, so its settings are not downloaded."""

Comparison = tuple[str, tuple[str, ...]]
"""A reply, and the texts to compare it with."""

_POOLINGS: dict[str, Callable[[Array], Array]] = {
    "cls": lambda states: states[0],
    "max": lambda states: states.max(axis=0),
    "mean": lambda states: states.mean(axis=0),
    "lasttoken": lambda states: states[-1],
}
_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {"Tanh": np.tanh, "Identity": np.asarray}


class Cosines(NamedTuple):
    values: list[float]
    truncated: bool


@dataclass
class Pooling:
    """The steps from an encoder's last layer to a sentence vector."""

    mode: str = "mean"
    prompt: str = ""
    """The text that the model expects before every input."""
    dense_layers: list[tuple[Array, Array, str]] = field(default_factory=list)
    """The weight, bias and activation of each."""

    def __call__(self, states: Array) -> Array:
        vector = _POOLINGS[self.mode](states)
        for weight, bias, activation in self.dense_layers:
            vector = _ACTIVATIONS[activation](weight @ vector + bias)
        return np.asarray(unit_length(vector), "<f4")

    @property
    def tags(self) -> list[str]:
        """Its part of the signature. Plain mean pooling has none."""
        if not self.prompt and not self.dense_layers:
            return [] if self.mode == "mean" else [self.mode]
        digest = hashlib.sha256(ascii(self.prompt).encode())
        for weight, bias, activation in self.dense_layers:
            digest.update(weight.tobytes() + bias.tobytes() + activation.encode())
        return [f"{self.mode}-{digest.hexdigest()[:8]}"]


def unit_length(vectors: Array) -> Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12))


def read_pooling(files: ModelFiles) -> Pooling:
    """A model without modules.json gets mean pooling. Settings that are not implemented here are refused."""
    pooling = Pooling()
    if files.name == DEFAULT_ENCODER or not (listing := files.optional_file("modules.json")):
        return pooling

    def unsupported(what: str) -> InputError:
        return InputError(f"{files.name} uses {what}, which is not supported. Choose another encoder")

    def required(name: str) -> Path:
        if not (path := files.optional_file(name)):
            raise InputError(f"{files.name} is incomplete: it has no {name}")
        return path

    if settings_file := files.optional_file("config_sentence_transformers.json"):
        settings = read_json(settings_file, dict[str, Any])
        pooling.prompt = (settings.get("prompts") or {}).get(settings.get("default_prompt_name")) or ""
    modules = read_json(listing, list[dict[str, Any]])
    for module in modules:
        kind, folder = str(module.get("type")).rpartition(".")[2], module.get("path")
        if kind == "Transformer" or (kind == "Normalize" and module is modules[-1]):
            continue
        if kind not in ("Pooling", "Dense"):
            raise unsupported(f"the module {kind}")
        config = read_json(required(f"{folder}/config.json"), dict[str, Any])
        if kind == "Pooling":
            pooling.mode = _pooling_mode(config)
            if pooling.mode not in _POOLINGS:
                raise unsupported(f"the pooling {pooling.mode!r}")
            if pooling.prompt and not config.get("include_prompt", True):
                raise unsupported("pooling that excludes its prompt")
        else:
            activation = str(config.get("activation_function", "Tanh")).rpartition(".")[2]
            if activation not in _ACTIVATIONS:
                raise unsupported(f"the activation {activation}")
            pooling.dense_layers.append(
                (*_dense_weights(required(f"{folder}/model.safetensors")), activation)
            )
    return pooling


def _pooling_mode(config: dict[str, Any]) -> str:
    """Older settings have a switch for each mode, such as ``pooling_mode_cls_token``."""
    switched_on = [
        name.removeprefix("pooling_mode_").removesuffix("_tokens").removesuffix("_token")
        for name, value in config.items()
        if name.startswith("pooling_mode_") and value
    ]
    modes = config.get("pooling_mode") or switched_on
    return modes if isinstance(modes, str) else "+".join(modes)


def _dense_weights(path: Path) -> tuple[Array, Array]:
    import ml_dtypes  # noqa: F401 (adds bfloat16 to numpy)
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    try:
        tensors = {name: tensor.astype(np.float32) for name, tensor in load_file(path).items()}
        return tensors["linear.weight"], tensors.get("linear.bias", np.zeros(1, np.float32))
    except (SafetensorError, KeyError) as error:
        raise InputError(f"cannot read {path}: {error}") from error


class SentenceEncoder(Encoder):
    """An encoder of sentence vectors. A long text is truncated at its start, unless the model has a prompt."""

    @cached_property
    def pooling(self) -> Pooling:
        try:
            return read_pooling(self.files)
        except OSError as error:
            raise InputError(
                f"cannot download the pooling settings of {self.files.name}: {error}. Run this once with network "
                f"access, or name the folder {self.files.folder} to use mean pooling"
            ) from error

    @property
    def truncation_side(self) -> str:  # type: ignore[override]
        return "right" if self.pooling.prompt else "left"  # a prompt must not be truncated

    def tags(self) -> list[str]:
        return [*self.pooling.tags, *super().tags()]

    def cosines(self, comparisons: Sequence[Comparison], title: str) -> list[Cosines]:
        """The cosine of each reply to each of its texts. Only the vectors of one batch are in memory at a time."""
        return self.cached(title, Cosines, comparisons, self._cosines, lambda each: each[1][0], 512)

    def _cosines(self, comparisons: list[Comparison]) -> Iterator[Cosines]:
        stored = self._vectors(text for reply, others in comparisons for text in (reply, *others))
        vectors = {text: np.frombuffer(values, "<f4") for text, (values, _) in stored.items()}
        for reply, others in comparisons:
            values = [float(vectors[reply] @ vectors[other]) for other in others]
            yield Cosines(values, any(stored[text][1] for text in (reply, *others)))

    def _vectors(self, texts: Iterable[str]) -> dict[str, tuple[bytes, bool]]:
        """Each text's vector, and whether the text was truncated."""
        with self.cache(tuple[bytes, bool], "vector") as cache:
            stored, missing = cache.split(texts)
            if missing:
                computed = {
                    missing[index]: (self.pooling(states).tobytes(), len(ids) == self.limit)
                    for index, ids, states in self.run([self.pooling.prompt + text for text in missing])
                }
                cache.put(computed)
                stored |= computed
        return stored
