"""How the inner loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first call, and keep the machine code for later runs.

    A kernel may call kernels of its own file only, because numba's cache watches no other file. Floating-point
    sums may be reordered, which lets them use vector instructions.
    """
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"reassoc", "nsz", "contract"},
    }
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        return cast(F, numba.njit(**options)(function))
