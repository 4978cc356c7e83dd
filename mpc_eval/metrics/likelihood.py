"""Perplexity and token accuracy under teacher forcing. Both hold only within one model vocabulary."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from mpc_eval.metrics.base import Basis, Metric, Statistics, mean, percentage
from mpc_eval.metrics.block import Block, per_block
from mpc_eval.metrics.profiles import Profile
from mpc_eval.records.likelihoods import Likelihoods, likelihoods
from mpc_eval.support.arrays import Floats, Ints, divide


@per_block
def _given(block: Block) -> Likelihoods | None:
    fields = ("nll", "mean_nll", "n_tokens", "n_correct", "reference_logprobs")
    return likelihoods(block.records) if any(map(block.records.part_with, fields)) else None


def _token_counts(block: Block) -> Ints | None:
    given = _given(block)
    return given and np.nan_to_num(np.minimum(given.n_tokens, 1e9)).astype(np.int64)


TOKEN_COUNTS = Basis("token counts", _token_counts)


def _losses(block: Block) -> Statistics | None:
    given = _given(block)
    return given and Statistics.of(~np.isnan(given.nll + given.n_tokens), given.nll, given.n_tokens)


def _hits(per_reply: bool, block: Block) -> Statistics | None:
    given = _given(block)
    if given is None:
        return None
    hits = 100 * divide(given.n_correct, given.n_tokens) if per_reply else given.n_correct
    return Statistics.of(~np.isnan(given.n_correct + given.n_tokens), hits, given.n_tokens)


def _mean_nll(totals: Floats) -> Floats:
    _, nll, tokens = totals
    return divide(nll, tokens, np.nan)


def _overflow(totals: Floats) -> str:
    nll = _mean_nll(totals[:, None])[0]
    return (
        "there are no tokens" if np.isnan(nll) else f"too large to hold: the mean nll is {nll:g} nats a token"
    )


def metrics(profile: Profile) -> Iterator[Metric]:
    loss = partial(
        Metric,
        needs="nll and n_tokens, or reference_logprobs",
        statistics=_losses,
        direction=-1,
        basis=TOKEN_COUNTS,
    )
    yield loss(
        "ppl",
        "PPL",
        "exp(total nll / total tokens) of the gold replies.",
        score=lambda totals: np.exp(_mean_nll(totals)),
        explain=_overflow,
        default=True,
        bounded=False,
    )
    yield loss("mean_nll", "NLL/token", "Total nll / total tokens, in nats.", score=_mean_nll, bounded=False)
    per_reply = profile.accuracy_per_reply
    yield Metric(
        "acc",
        "ACC",
        "Top-1 token accuracy on the gold replies: "
        + (
            "the mean of each reply's n_correct / n_tokens."
            if per_reply
            else "total n_correct / total n_tokens."
        ),
        "n_correct and n_tokens",
        partial(_hits, per_reply),
        (lambda totals: mean(totals[:2])) if per_reply else percentage,
        default=True,
        basis=TOKEN_COUNTS,
    )
