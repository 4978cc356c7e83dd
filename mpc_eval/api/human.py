"""``human_sample``, ``human_score`` and ``human_correlate``."""

from mpc_eval.api.public import public
from mpc_eval.human import aggregation, correlation, sampling
from mpc_eval.options import MeasuringOptions, ReadingOptions, declared

human_sample = public(declared(ReadingOptions))(sampling.human_sample)
human_score = public({})(aggregation.human_score)
human_correlate = public(declared(MeasuringOptions))(correlation.human_correlate)
