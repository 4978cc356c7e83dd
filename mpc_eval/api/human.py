"""``human_sample``, ``human_score`` and ``human_correlate``."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from mpc_eval.api.public import public
from mpc_eval.api.results import Correlations, Judgements
from mpc_eval.human import aggregation, correlation, sampling
from mpc_eval.options import MeasuringOptions, ReadingOptions, declared

P = ParamSpec("P")
R = TypeVar("R")


def _returning(convert: Callable[[Any], R], function: Callable[P, Any]) -> Callable[P, R]:
    @wraps(function)
    def converted(*arguments: P.args, **keywords: P.kwargs) -> R:
        return convert(function(*arguments, **keywords))

    return converted


human_sample = public(declared(ReadingOptions))(sampling.human_sample)
human_score = public({})(_returning(Judgements.of, aggregation.human_score))
human_correlate = public(declared(MeasuringOptions))(_returning(Correlations.of, correlation.human_correlate))
