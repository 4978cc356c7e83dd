"""Score, compare and gate multi-party conversation generation.

Names load on first use, so that ``mpc-eval --help`` does not wait for numpy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mpc_eval.downloads import cache_dir as cache_dir
    from mpc_eval.downloads import download as download
    from mpc_eval.errors import InputError as InputError
    from mpc_eval.errors import printable as printable
    from mpc_eval.files import atomic_write as atomic_write
    from mpc_eval.files import open_input as open_input

__version__ = "0.1.0"

_MODULES = {
    "InputError": "errors",
    "atomic_write": "files",
    "cache_dir": "downloads",
    "download": "downloads",
    "open_input": "files",
    "printable": "errors",
}
__all__ = list(_MODULES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'mpc_eval' has no attribute {name!r}")
        return getattr(import_module(f"mpc_eval.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
