"""``human_sample``, ``human_score`` and ``human_correlate``."""

from mpc_eval.analysis.human import correlating, sampling, scoring
from mpc_eval.api.public import public

human_sample = public(sampling.human_sample)
human_score = public(scoring.human_score)
human_correlate = public(correlating.human_correlate)
