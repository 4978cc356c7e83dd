"""``human_sample``, ``human_score`` and ``human_correlate``."""

from mpc_eval.api.public import public
from mpc_eval.human import aggregation as scoring
from mpc_eval.human import correlation as correlating
from mpc_eval.human import sampling

human_sample = public(sampling.human_sample)
human_score = public(scoring.human_score)
human_correlate = public(correlating.human_correlate)
