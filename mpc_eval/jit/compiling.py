"""From a Python function to an object file that needs nothing of numba."""

import re
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any
from unittest.mock import patch

import llvmlite.binding as llvm
import numba

from mpc_eval.jit import ENTRY, Kernel, Signature

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "nsz", "contract"}}
_OPTIONS |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}  # only the entry is called from outside
# What numba calls to report an exception or to free an array. A kernel has neither.
_NEVER_CALLED = (
    r"_?Py\w+|numba_gil_\w+|numba_unpickle|numba_do_raise|numba_runtime_build_excinfo_struct"
    r"|NRT_Free|NRT_MemInfo_call_dtor"
)
_IN_ANY_PROCESS = r"llvm\..*|(sqrt|exp|log|log1p)f?"


@cache
def _jitted(function: Callable[..., Any]) -> Any:
    """A copy in which the kernels that it calls are numba's functions too."""
    scope = function.__globals__
    called = {
        name: _jitted(scope[name].function)
        for name in function.__code__.co_names
        if isinstance(scope.get(name), Kernel)
    }
    copy = FunctionType(function.__code__, scope | called)
    return numba.njit(**_OPTIONS)(copy)


# DISABLE_JIT is set for coverage runs, and is meant for the user's own code.
@patch.object(numba.config, "DISABLE_JIT", 0)
def compile_kernel(function: Callable[..., Any], signature: Signature) -> Any:
    """A C function that takes each array as its address and its shape."""
    types: list[Any] = []
    arguments = []
    for kind in signature:
        first = len(types)
        if kind is None:
            types.append(numba.int64)
            arguments.append(f"a{first}")
        else:
            types += [numba.types.CPointer(numba.from_dtype(kind[0])), *[numba.int64] * kind[1]]
            arguments.append(f"numba.carray(a{first}, ({_names(first + 1, len(types))}))")
    call = f"kernel({', '.join(arguments)})"
    result = f"({call}, 0)[1]" if function.__annotations__["return"] is None else call
    # numba cannot build a call of varying length, so the one line is spelt out.
    scope = {"__name__": __name__, "kernel": _jitted(function), "numba": numba}
    return numba.cfunc(numba.int64(*types))(eval(f"lambda {_names(0, len(types))}: {result}", scope))


def _names(start: int, stop: int) -> str:
    return "".join(f"a{index}, " for index in range(start, stop))


def standalone(compiled: Any, machine: Any) -> bytes | None:
    """None if the function does need numba, which then has to compile it in every process."""
    text = re.sub(
        rf"(?m)^declare ([^@]*@(?:{_NEVER_CALLED})\(.*\)).*",
        r"define internal \1 { call void @llvm.trap() unreachable }",
        compiled.inspect_llvm(),
    )
    module = llvm.parse_assembly(
        re.sub(r"(?m)^(@Py\w+) = external .*", r"\1 = internal global ptr null", text)
    )
    symbols = [*module.functions, *module.global_variables]
    if any(symbol.is_declaration and not re.fullmatch(_IN_ANY_PROCESS, symbol.name) for symbol in symbols):
        return None
    module.get_function(compiled.native_name).name = ENTRY
    return bytes(machine.emit_object(module))
