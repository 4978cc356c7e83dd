"""Device selection, distributed processes, precision and seeding."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from torch import nn

from mpc_eval import InputError
from mpc_eval.support.progress import progress_bar
from reference_models import journal
from reference_models.settings import Precision

T = TypeVar("T")


def start() -> Accelerator:
    """Join the processes of ``torchrun`` or ``accelerate launch``, or run as a single process."""
    # By default, cuDNN's fp32 GRU rounds to TF32 on recent GPUs, which would make scores depend on the device.
    torch.backends.cudnn.allow_tf32 = False
    # accelerate fixes its own precision once per process, and each system of a recipe has its own.
    return Accelerator(
        cpu=not torch.cuda.is_available() or os.environ.get("ACCELERATE_USE_CPU", "").lower() == "true",
        mixed_precision="no",
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
    )


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware supports bf16 natively. Emulated bf16 is slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def autocast(device: torch.device, precision: Precision) -> AbstractContextManager[Any]:
    enabled = precision == "bf16" or (precision == "auto" and has_bf16(device))
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled)


@contextmanager
def weights_cast_once(network: nn.Module) -> Iterator[None]:
    """Hold the linear layers' weights in autocast's precision, since it would cast frozen ones at every call."""
    device = next(network.parameters()).device.type
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Linear)]
    weights = {layer: layer.weight for layer in layers} if torch.is_autocast_enabled(device) else {}
    try:
        for layer, weight in weights.items():
            layer.weight = nn.Parameter(weight.to(torch.get_autocast_dtype(device)), requires_grad=False)
        yield
    finally:
        for layer, weight in weights.items():
            layer.weight = weight


def seed_torch(*place: int) -> None:
    """Seed by the position in the work, so that results depend on neither the process nor a restart."""
    torch.manual_seed(int(np.random.SeedSequence(place).generate_state(1)[0]))


@contextmanager
def out_of_memory_hint(hint: str) -> Iterator[None]:
    """Report running out of GPU memory as an ``InputError`` that names the setting to change."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise InputError(f"out of GPU memory; {hint}") from error


@contextmanager
def exclusive(accelerator: Accelerator, lock: Path, work: Path) -> Iterator[None]:
    """Stop a second command from writing ``work``. The operating system frees the lock if its holder dies."""
    with ExitStack() as stack:
        if accelerator.is_main_process:
            stack.enter_context(journal.exclusive(lock, work))
        accelerator.wait_for_everyone()
        yield
        accelerator.wait_for_everyone()


def tracked(accelerator: Accelerator, description: str, work: Iterable[T], total: int) -> Iterator[T]:
    """Iterate, with a progress bar on the first process."""
    with progress_bar(description, total) as advance:
        for item in work:
            yield item
            if accelerator.is_main_process:
                advance(1)
