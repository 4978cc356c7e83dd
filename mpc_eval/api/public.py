"""What every public function does: it checks its keywords, and passes its warnings to Python's ``warnings``."""

import inspect
import warnings
from collections.abc import Callable, Mapping
from dataclasses import Field
from functools import wraps
from numbers import Integral, Real
from types import UnionType
from typing import Any, ParamSpec, TypeVar, Union, get_args, get_origin

import numpy as np

from mpc_eval.options import default_of
from mpc_eval.support.collector import collecting_seldom
from mpc_eval.support.errors import EvaluationWarning, InputError, excerpt, unknown

P = ParamSpec("P")
R = TypeVar("R")

_ACCEPTED_TYPES: dict[Any, Any] = {int: Integral, float: Real, bool: (bool, np.bool_), tuple: (tuple, list)}


class KeywordError(InputError, TypeError):
    """A keyword that a function does not take, or not with this type."""


def public(options: Mapping[str, Field[Any]]) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Decorate a public function, whose ``**options`` are the given ones."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        signature = _with_options(inspect.signature(function), options)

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

    return decorate


def check_keyword(function: str, signature: inspect.Signature, name: str, value: Any) -> None:
    allowed = signature.parameters
    if name not in allowed or allowed[name].kind == inspect.Parameter.VAR_POSITIONAL:
        keywords = [key for key, each in allowed.items() if each.kind != each.VAR_POSITIONAL]
        raise KeywordError(f"{function}: {unknown('keyword', name, keywords)}")
    if not _fits(value, allowed[name].annotation):
        expected = inspect.formatannotation(allowed[name].annotation).replace("collections.abc.", "")
        raise KeywordError(f"{function}: {name} must be {expected}, not {excerpt(value)}")


def _with_options(signature: inspect.Signature, options: Mapping[str, Field[Any]]) -> inspect.Signature:
    """The signature with each option as a parameter, which is what a notebook's help shows."""
    parameters = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
    parameters += [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=default_of(each), annotation=each.type
        )
        for name, each in options.items()
    ]
    return signature.replace(parameters=parameters)


def _fits(value: Any, annotation: Any) -> bool:
    """Whether the outer type is right. What a list or mapping holds is checked where it is used."""
    origin = get_origin(annotation) or annotation
    if origin in (Union, UnionType):
        return any(_fits(value, each) for each in get_args(annotation))
    return origin is Any or isinstance(value, _ACCEPTED_TYPES.get(origin, origin))
