"""From the models that the user named to back ends."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mpc_eval import InputError
from mpc_eval.lm.backends import open_model
from mpc_eval.lm.base import ModelOptions
from mpc_eval.lm.batch import BatchOutput
from mpc_eval.lm.function import Function
from mpc_eval.support.errors import check_choice
from mpc_eval.support.files import uncompressed
from reference_models.benchmark.backends.base import Backend
from reference_models.benchmark.backends.local import LocalModel
from reference_models.benchmark.backends.text import Agent, Batch, TextModel
from reference_models.benchmark.folders import folder_name, is_run_folder
from reference_models.benchmark.options import BenchOptions, per_model

_CHECKPOINT = "model.safetensors"
_MODEL_CONFIGS = ("config.json", "adapter_config.json")


@dataclass(frozen=True)
class Finished:
    """The folder of one system from an earlier command. Its answers are used as they are."""

    folder: Path


def open_models(given: Sequence[Any], options: BenchOptions) -> dict[str, Backend | Finished]:
    """Each model by the name of its folder."""
    named: dict[str, Any] = {}
    for name, model in _with_names(given):
        name = folder_name(name)
        taken = {"", "tables", *(other.casefold() for other in named)}
        if name.casefold() in taken or name.startswith("floor-"):
            example = f"mine={model}" if isinstance(model, str | os.PathLike) else '{"mine": model}'
            raise InputError(f"the name {name!r} is taken; give this model another name, as in {example}")
        named[name] = model
    if not named:
        raise InputError("name at least one model")
    urls, keys = per_model(options.url), per_model(options.key_variable)
    for name in filter(None, [*urls, *keys]):
        check_choice("model", name, named)
    if "" in keys and "" not in urls and len(set(urls.values())) > 1:
        raise InputError(
            "there are several servers; say which model gets the key, as in --key-variable NAME=VARIABLE"
        )
    opened = {}
    for name, model in named.items():
        url = urls.get(name) or (None if _is_on_disk(model) else urls.get(""))
        # A key without a name is sent only to the server without a name.
        key = keys.get(name) or (keys.get("") if url == urls.get("", url) else None)
        opened[name] = _open(model, url, key, options)
    return opened


def _with_names(given: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    for model in given:
        if isinstance(model, Mapping):
            yield from model.items()
        elif isinstance(model, str) and "=" in model and not os.path.exists(model):  # noqa: PTH110
            name, _, rest = model.partition("=")
            yield name, rest
        elif not _is_part_of_every_run(model):
            yield _default_name(model), model


def _is_part_of_every_run(model: Any) -> bool:
    """The pattern ``runs/*`` also matches the tables and the trivial baselines, which are not models."""
    if not isinstance(model, str | os.PathLike) or not Path(model).is_dir():
        return False
    return Path(model).name == "tables" or Path(model).name.startswith("floor-")


def _default_name(model: Any) -> str:
    if not isinstance(model, str | os.PathLike):
        return open_model(model).name.rstrip("/").rpartition("/")[2]
    path = Path(model).expanduser()
    if Function.accepts(model, ModelOptions()):
        return str(model).rpartition(":")[2]
    if path.is_dir():
        return path.resolve().name
    if path.is_file():
        return path.resolve().parent.name if path.suffix == ".safetensors" else path.name.split(".json")[0]
    return str(model).rpartition("/")[2]


def _is_on_disk(model: Any) -> bool:
    """Whether this is something here that we can run or read. llama-server names its model after a GGUF file."""
    if not isinstance(model, str | os.PathLike):
        return False
    path = Path(model).expanduser()
    if path.is_file():
        return bool(re.fullmatch(r"\.(safetensors|jsonl?)", uncompressed(path).suffix))
    return is_run_folder(path) or any((path / name).is_file() for name in (_CHECKPOINT, *_MODEL_CONFIGS))


def _open(model: Any, url: str | None, key: str | None, options: BenchOptions) -> Backend | Finished:
    if isinstance(model, str | os.PathLike) and not url:
        model = os.path.expanduser(model)  # noqa: PTH111
        path = Path(model)
        if not (path / "config.json").is_file():
            if path.suffix == ".safetensors" or (path / _CHECKPOINT).is_file():
                return _trained(path, options)
            if is_run_folder(path):
                return Finished(path)

    lm = open_model(
        model,
        ModelOptions(
            url=url,
            key_variable=key,
            concurrency=options.concurrency,
            precision=options.precision,
            batch_size=options.batch_size,
        ),
    )
    if isinstance(lm, Function):
        return Agent(lm, options, model)
    if isinstance(lm, BatchOutput):
        return Batch(lm, options)
    return LocalModel(lm, options) if lm.has_likelihoods else TextModel(lm, options)


def _trained(path: Path, options: BenchOptions) -> Backend:
    if find_spec("torch") is None:
        raise InputError(
            f'{path}: a checkpoint needs torch; in the mpc-eval checkout, run: pip install ".[models]"'
        )
    from reference_models.benchmark.backends.trained import Trained

    return Trained(path, options)
