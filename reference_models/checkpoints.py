"""Checkpoints: one safetensors file that holds weights, settings, vocabulary and a format version."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from mpc_eval import InputError
from mpc_eval.support.files import atomic_write
from reference_models import registry
from reference_models.corpora.storage import decode_json
from reference_models.model import Model
from reference_models.recipe import System
from reference_models.settings import convert

FORMAT_VERSION = 1
MODEL, BEST, STATE = "model.safetensors", "best.safetensors", "state.safetensors"
_KEY = "mpc-models"
_OPTIMIZER = "optimizer/"


class Progress(msgspec.Struct):
    """The training loop's state, apart from its tensors. Batches and random numbers follow from ``update``."""

    update: int = 0
    examples: int = 0
    best: float | None = None
    """Lower is better, so a score that should be high is stored negated."""
    stale_validations: int = 0
    log_bytes: int = 0


class Header(msgspec.Struct):
    system: System
    corpus: str
    """The fingerprint of the corpus trained on."""
    assets: dict[str, Any]
    progress: Progress
    format_version: int = FORMAT_VERSION


def _weights(model: Model[Any, Any]) -> dict[str, Tensor]:
    """Parameters and buffers; tied ones appear once, under their first name."""
    first: dict[int, tuple[str, Tensor]] = {}
    for name, tensor in model.state_dict(keep_vars=True).items():
        first.setdefault(id(tensor), (name, tensor))
    return {name: tensor for name, tensor in first.values() if model.stores(name)}


def save(
    path: Path, header: Header, model: Model[Any, Any], optimizer: torch.optim.Optimizer | None = None
) -> None:
    tensors = _weights(model)
    for index, moments in optimizer.state_dict()["state"].items() if optimizer else ():
        tensors |= {f"{_OPTIMIZER}{index}/{name}": tensor for name, tensor in moments.items()}
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomic_write(path) as stream:
        stream.write(safetensors.torch.save(plain, {_KEY: msgspec.json.encode(header).decode()}))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "pt") as file:
            yield file
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path}: not a readable checkpoint: {error}") from error


def read_header(path: Path) -> Header:
    with _opened(path) as file:
        content = (file.metadata() or {}).get(_KEY, "").encode()
    if not content:
        raise InputError(f"{path}: was not written by `mpc-models train`")
    version = decode_json(content, dict[str, Any], path).get("format_version")
    if version != FORMAT_VERSION:
        raise InputError(f"{path}: has format version {version}; upgrade mpc-eval")
    header = decode_json(content, Header, path)
    settings = convert(header.system.model, registry.family(header.system.family).settings_type, str(path))
    header.system = msgspec.structs.replace(header.system, model=settings)
    return header


def load_weights(path: Path, model: Model[Any, Any]) -> None:
    with _opened(path) as file, torch.no_grad():
        stored = {name for name in file.keys() if not name.startswith(_OPTIMIZER)}  # noqa: SIM118
        wanted = _weights(model)
        for name in sorted(stored | set(wanted)):
            tensor = file.get_tensor(name) if name in stored else None
            if tensor is None or name not in wanted or tensor.shape != wanted[name].shape:
                raise InputError(f"{path}: the weights {name!r} do not fit the model that the file describes")
            wanted[name].copy_(tensor)


def load_optimizer(path: Path, optimizer: torch.optim.Optimizer) -> None:
    state: dict[int, dict[str, Tensor]] = {}
    with _opened(path) as file:
        for key in filter(lambda key: key.startswith(_OPTIMIZER), file.keys()):
            _, index, name = key.split("/")
            state.setdefault(int(index), {})[name] = file.get_tensor(key).clone()
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def model_file(path: Path) -> Path:
    """The checkpoint itself, or that of a finished run's folder."""
    if path.is_dir() and not (path / MODEL).exists():
        raise InputError(
            f"{path}: holds no {MODEL}. Name the folder of one system, and let its training finish"
        )
    return path / MODEL if path.is_dir() else path


def load_model(path: Path) -> tuple[Model[Any, Any], System]:
    """The model, on the CPU and in evaluation mode, with the settings that made it."""
    path = model_file(path)
    header = read_header(path)
    model = registry.family(header.system.family).restore(header.system.model, header.assets)
    load_weights(path, model)
    return model.eval(), header.system
