"""Reading a model's scores of given replies: the reference's likelihood, in three forms, and candidate scores."""

from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np

from mpc_eval.data import values
from mpc_eval.data.records import Records
from mpc_eval.support.arrays import Bools, Floats, Ints, offsets_of


class Likelihoods(NamedTuple):
    """One value for each row, or NaN where it is missing."""

    nll: Floats
    n_tokens: Floats
    n_correct: Floats


def _refuse(records: Records, wrong: Bools, field: str, expected: str) -> None:
    if wrong.any() and (part := records.part_with(field)):
        raise part.invalid_value(int(wrong.argmax()), field, expected)


def likelihoods(records: Records) -> Likelihoods:
    nll, tokens = records.numbers("nll"), records.numbers("n_tokens", whole=True)
    correct = records.numbers("n_correct", whole=True)
    if records.part_with("reference_logprobs"):
        listed = records.read("reference_logprobs", values.log_probabilities)
        total, count = np.array([pair or (np.nan, np.nan) for pair in listed]).T
        used = np.isnan(nll + tokens) & ~np.isnan(count)
        _refuse(records, used & (abs(tokens - count) > 0), "n_tokens", "the length of reference_logprobs")
        nll, tokens = np.where(used, total, nll), np.where(used, count, tokens)
    nll = np.where(np.isnan(nll), records.numbers("mean_nll") * tokens, nll)
    _refuse(records, correct > tokens, "n_correct", "a count of at most n_tokens")
    _refuse(records, (nll > 0) & (tokens == 0), "n_tokens", "1 or more, since the row has a loss")
    return Likelihoods(nll, tokens, correct)


def candidate_scores(records: Records) -> tuple[Floats, Ints, Ints]:
    """The scores of all rows in one array, the offset of each row, and each row's gold candidate or -1."""
    rows = [row or () for row in records.read("candidate_scores", _scores, list[float])]
    offsets = offsets_of(list(map(len, rows)))
    scores, sizes = np.fromiter(chain.from_iterable(rows), np.float64, offsets[-1]), np.diff(offsets)
    undefined = np.diff(offsets_of(np.isnan(scores))[offsets]) > 0
    _refuse(records, undefined, "candidate_scores", "a number for each candidate, and no NaN")
    gold = records.numbers("gold_candidate", whole=True)
    beyond = (gold >= sizes) & (sizes > 0)
    _refuse(records, beyond, "gold_candidate", "a position in candidate_scores, counted from 0")
    return scores, offsets, np.where(np.isnan(gold), -1, np.minimum(gold, sizes)).astype(np.int64)


def _scores(value: Any) -> list[float]:
    """In a spreadsheet cell, the list is text in the notation of JSON, Python or numpy."""
    if isinstance(value, str):
        value = value.strip(" []()").replace(",", " ").split()
    try:
        return [float(msgspec.convert(values.plain(score), float | str)) for score in value]
    except (TypeError, ValueError):
        raise ValueError("a list with a number for each candidate, and no NaN") from None
