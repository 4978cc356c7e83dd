"""What every public function does: it names a wrong keyword, and hands its warnings to Python's ``warnings``."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import MISSING, fields
from functools import wraps
from numbers import Integral, Real
from types import UnionType
from typing import Any, ParamSpec, TypeVar, Union, get_args, get_origin

import numpy as np

from mpc_eval.options import Options, Testing
from mpc_eval.support.collector import collecting_seldom
from mpc_eval.support.errors import EvaluationWarning, InputError, excerpt, unknown
from mpc_eval.vectors.loading import Vectors

P = ParamSpec("P")
R = TypeVar("R")

_STAND_INS: dict[Any, Any] = {int: Integral, float: Real, bool: (bool, np.bool_), tuple: (tuple, list)}


class KeywordError(InputError, TypeError):
    """A keyword that a function does not take, or not with this type."""


def public(function: Callable[P, R]) -> Callable[P, R]:
    signature = _spelt_out(inspect.signature(function))

    @wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> R:
        for name, value in keywords.items():
            check_keyword(function.__name__, signature, name, value)
        with collecting_seldom():
            result = function(*arguments, **keywords)
        for warning in getattr(result, "warnings", ()):
            warnings.warn(warning, EvaluationWarning, stacklevel=2)
        return result

    checked.__signature__ = signature  # type: ignore[attr-defined]
    return checked


def check_keyword(function: str, signature: inspect.Signature, name: str, value: Any) -> None:
    allowed = {key: each for key, each in signature.parameters.items() if each.kind != each.VAR_POSITIONAL}
    if name not in allowed:
        raise KeywordError(f"{function}: {unknown('keyword', name, allowed)}")
    if not _fits(value, allowed[name].annotation):
        expected = inspect.formatannotation(allowed[name].annotation).replace("collections.abc.", "")
        raise KeywordError(f"{function}: {name} must be {expected}, not {excerpt(value)}")


def _spelt_out(signature: inspect.Signature) -> inspect.Signature:
    """With each keyword of ``**options: Unpack[...]`` as a parameter, which is what a notebook's help shows."""
    *named, last = signature.parameters.values()
    if last.kind != last.VAR_KEYWORD:
        return signature
    defaults = {
        each.name: each.default if each.default_factory is MISSING else each.default_factory()
        for each in (*fields(Options), *fields(Testing))
    }
    [keywords] = get_args(last.annotation)
    named += [
        inspect.Parameter(name, last.KEYWORD_ONLY, default=defaults.get(name), annotation=annotation)
        for name, annotation in keywords.__annotations__.items()
    ]
    return signature.replace(parameters=named)


def _fits(value: Any, annotation: Any) -> bool:
    """Whether the outer type is right. What a list or mapping holds is checked where it is used."""
    origin = get_origin(annotation) or annotation
    if origin in (Union, UnionType):
        return any(_fits(value, each) for each in get_args(annotation))
    if origin is Vectors:
        return hasattr(value, "lookup")
    return origin is Any or isinstance(value, _STAND_INS.get(origin, origin))
