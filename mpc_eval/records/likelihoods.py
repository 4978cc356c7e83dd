"""The three ways of giving a gold reply's likelihood, as one."""

from typing import NamedTuple

import numpy as np

from mpc_eval.records import values
from mpc_eval.records.records import Records
from mpc_eval.support.arrays import Bools, Floats


class Likelihoods(NamedTuple):
    """NaN where a row does not say."""

    nll: Floats
    n_tokens: Floats
    n_correct: Floats


def likelihoods(records: Records) -> Likelihoods:
    def refuse(wrong: Bools, field: str, expected: str) -> None:
        if wrong.any() and (part := records.part_with(field)):
            raise part.fault(int(wrong.argmax()), field, expected)

    nll, tokens = records.numbers("nll"), records.numbers("n_tokens", whole=True)
    correct = records.numbers("n_correct", whole=True)
    if records.part_with("reference_logprobs"):
        listed = records.read("reference_logprobs", values.log_probabilities)
        total, count = np.array([pair or (np.nan, np.nan) for pair in listed]).T
        used = np.isnan(nll + tokens) & ~np.isnan(count)
        refuse(used & (abs(tokens - count) > 0), "n_tokens", "the length of reference_logprobs")
        nll, tokens = np.where(used, total, nll), np.where(used, count, tokens)
    nll = np.where(np.isnan(nll), records.numbers("mean_nll") * tokens, nll)
    refuse(correct > tokens, "n_correct", "no more hits than n_tokens")
    refuse((nll > 0) & (tokens == 0), "n_tokens", "1 or more, since the row has a loss")
    return Likelihoods(nll, tokens, correct)
