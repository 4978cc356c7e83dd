"""A benchmark for models and agents in group conversations, and the reference models of two papers.

``bench`` is imported on first use, so that ``mpc-models --help`` is fast.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reference_models.benchmark.api import bench as bench

__all__ = ["bench"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'reference_models' has no attribute {name!r}")
        return import_module("reference_models.benchmark.api").bench
