"""The inner loops, as machine code.

numba takes longer to start than most files take to score. So it runs only once, to compile a kernel to a C function,
and later processes load that function with llvmlite alone.
"""

import ctypes
import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from mpc_eval.errors import InputError
from mpc_eval.files import atomic_write

F = TypeVar("F", bound=Callable[..., Any])

Signature = tuple[tuple[np.dtype[Any], int] | None, ...]
"""The type and the number of axes of each array, and None for each integer."""

ENTRY = "entry"
_DIGEST_BYTES = 32
_LOADING = threading.Lock()


def kernel(function: F) -> F:
    """Run a function as machine code, without the GIL.

    It takes arrays and integers, allocates no array, raises nothing, and returns an integer or None. It may use
    the kernels and constants of its own file only, because the cache watches no other. Floating-point sums may be
    reordered, which lets them use vector instructions.
    """
    return cast(F, Kernel(function))


class Kernel:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._loaded: dict[Signature, Callable[..., int]] = {}

    def __call__(self, *arguments: Any) -> int:
        kinds: list[tuple[np.dtype[Any], int] | None] = []
        arrays, numbers = [], list[int]()
        for argument in arguments:
            if isinstance(argument, np.ndarray):
                arrays.append(array := np.ascontiguousarray(argument))  # a copy must outlive the call
                kinds.append((array.dtype, array.ndim))
                numbers += (array.ctypes.data, *array.shape)
            else:
                kinds.append(None)
                numbers.append(argument)
        if (signature := tuple(kinds)) not in self._loaded:
            with _LOADING:
                if signature not in self._loaded:
                    self._loaded[signature] = _load(self.function, signature, len(numbers))
        return self._loaded[signature](*numbers)


def _load(function: Callable[..., Any], signature: Signature, numbers: int) -> Callable[..., int]:
    source = Path(function.__code__.co_filename)
    stamp = _stamp(source)
    variant = hashlib.sha256(ascii((source, signature, _processor())).encode()).hexdigest()[:16]
    name = f"{source.stem}.{function.__name__}.{variant}.kernel"
    code = next(filter(None, (_read(folder / name, stamp) for folder in _folders(source))), None)
    if code is None:
        from mpc_eval.jit.compiling import compile_kernel, standalone

        compiled = compile_kernel(function, signature)
        if (code := standalone(compiled, _target_machine())) is None:
            return _function_at(compiled.address, numbers, compiled)
        _keep(name, source, hashlib.sha256(stamp + code).digest() + code)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return _function_at(engine.get_function_address(ENTRY), numbers, engine)


def _function_at(address: int, numbers: int, owner: object) -> Callable[..., int]:
    loaded: Any = ctypes.CFUNCTYPE(*[ctypes.c_int64] * (1 + numbers))(address)
    loaded.owner = owner  # whose memory holds the code
    return cast(Callable[..., int], loaded)


@cache
def _processor() -> tuple[str, str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _target_machine() -> Any:
    """With the settings of numba's own engine."""
    triple, cpu, features = _processor()
    relocation = "static" if triple.startswith("x86") else "pic" if triple.startswith("p") else "default"
    return llvm.Target.from_triple(triple).create_target_machine(cpu, features, 3, relocation, jit=True)


@cache
def _stamp(source: Path) -> bytes:
    """All that a kernel's code follows from, beside what its file is named for."""
    files = (source, Path(__file__), Path(__file__).with_name("compiling.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files)) + llvmlite.__version__.encode()).digest()


def _folders(source: Path) -> Iterator[Path]:
    """Never ``MPC_EVAL_CACHE``, which may be shared: whoever can write a kernel can run code."""
    yield Path(cache_from_source(str(source))).parent
    from platformdirs import user_cache_path

    yield user_cache_path("mpc-eval-kernels")


def _read(path: Path, stamp: bytes) -> bytes | None:
    """None if the file is absent, stale or damaged."""
    with suppress(OSError):
        content = path.read_bytes()
        if content[:_DIGEST_BYTES] == hashlib.sha256(stamp + content[_DIGEST_BYTES:]).digest():
            return content[_DIGEST_BYTES:]
    return None


def _keep(name: str, source: Path, content: bytes) -> None:
    """In the first folder that is writable, if any is."""
    for folder in _folders(source):
        with suppress(InputError):
            with atomic_write(folder / name) as stream:
                stream.write(content)
            return
