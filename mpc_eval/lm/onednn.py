"""Running a network's linear layers through oneDNN, which torch ships beside MKL.

torch gives 32-bit matrix products to MKL, which uses AVX-512 on Intel's CPUs only. oneDNN uses it on AMD's too,
and is about twice as fast there at the same precision.
"""

import os

import torch
from torch import Tensor, nn

# With fewer rows, as in token-by-token generation, converting the input costs more than it gains.
_FEWEST_ROWS = 16
# oneDNN and torch each keep a kernel for the last 1,024 shapes, which is hundreds of MB. A batch needs a few.
_KERNEL_CACHES = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "32", "LRU_CACHE_CAPACITY": "32"}


def prepare(network: nn.Module) -> None:
    """Use oneDNN, where it is faster, for a network that predicts on the CPU."""
    for variable, capacity in _KERNEL_CACHES.items():
        os.environ.setdefault(variable, capacity)
    if is_faster():
        for layer in network.modules():
            if type(layer) is nn.Linear and layer.weight.dtype == torch.float32:
                layer.register_forward_pre_hook(_to_onednn)
                layer.register_forward_hook(lambda _layer, _inputs, output: output.to_dense())


def is_faster() -> bool:
    return bool(torch.backends.mkldnn.is_available()) and torch.backends.cpu.get_cpu_capability() == "AVX512"


def _to_onednn(layer: nn.Linear, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    if torch.is_autocast_enabled("cpu"):  # torch already gives 16-bit products to oneDNN
        return inputs
    return tuple(
        each.to_mkldnn() if each.numel() >= _FEWEST_ROWS * layer.in_features else each for each in inputs
    )
