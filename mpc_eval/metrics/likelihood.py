"""Perplexity and token accuracy under teacher forcing, which are comparable only within one vocabulary, and
bits per byte, which is comparable across vocabularies.
"""

from collections.abc import Iterator
from functools import partial
from math import inf, log

import numpy as np

from mpc_eval.data.likelihoods import Likelihoods, likelihoods
from mpc_eval.metrics.base import Basis, Coverage, Metric, Statistics
from mpc_eval.metrics.block import Block, per_block
from mpc_eval.metrics.formula import Formula, mean, percentage
from mpc_eval.metrics.profiles import Profile
from mpc_eval.support.arrays import Floats, Ints, divide


@per_block
def _given(block: Block) -> Likelihoods | None:
    fields = ("nll", "mean_nll", "n_tokens", "n_correct", "reference_logprobs")
    return likelihoods(block.records) if any(map(block.records.part_with, fields)) else None


def _as_fingerprints(counts: Floats) -> Ints:
    return np.nan_to_num(np.minimum(counts, 1e9)).astype(np.int64)


def _token_counts(block: Block) -> Ints | None:
    given = _given(block)
    return given and _as_fingerprints(given.n_tokens)


TOKEN_COUNTS = Basis("token counts", _token_counts)


def _losses(block: Block) -> Statistics | None:
    given = _given(block)
    return given and Statistics.of(~np.isnan(given.nll + given.n_tokens), given.nll, given.n_tokens)


@per_block
def _bytes(block: Block) -> Floats | None:
    return block.records.numbers("n_bytes", whole=True) if block.records.part_with("n_bytes") else None


def _byte_counts(block: Block) -> Ints | None:
    sizes = _bytes(block)
    return None if sizes is None else _as_fingerprints(sizes)


def _bits(block: Block) -> Statistics | None:
    given, sizes = _given(block), _bytes(block)
    if given is None or sizes is None:
        return None
    return Statistics.of(~np.isnan(given.nll + sizes), given.nll / log(2), sizes)


def _hits(per_reply: bool, block: Block) -> Statistics | None:
    given = _given(block)
    if given is None:
        return None
    hits = 100 * divide(given.n_correct, given.n_tokens) if per_reply else given.n_correct
    return Statistics.of(~np.isnan(given.n_correct + given.n_tokens), hits, given.n_tokens)


def _mean_nll(totals: Floats) -> Floats:
    _, nll, tokens = totals
    return divide(nll, tokens, np.nan)


def _perplexity(totals: Floats) -> Floats:
    return np.exp(_mean_nll(totals))


def _left_out(coverage: Coverage) -> Iterator[str]:
    if missing := coverage.rows - coverage.counted:
        yield f"{missing:,} of {coverage.rows:,} rows have no loss, or NaN, and are excluded from PPL"


def _overflow(totals: Floats) -> str:
    nll = _mean_nll(totals[:, None])[0]
    return (
        "there are no tokens"
        if np.isnan(nll)
        else f"too large to represent: the mean nll is {nll:g} nats per token"
    )


def metrics(profile: Profile) -> Iterator[Metric]:
    loss = partial(
        Metric,
        needs="nll and n_tokens, or reference_logprobs",
        statistics=_losses,
        direction=-1,
        basis=TOKEN_COUNTS,
        reads_reply=False,
    )
    yield loss(
        "ppl",
        "PPL",
        "exp(total nll / total tokens) of the gold replies.",
        formula=Formula(_perplexity, highest=inf, log_score=_mean_nll, explain=_overflow),
        default=True,
        remarks=_left_out,
    )
    yield loss(
        "mean_nll", "NLL/token", "Total nll / total tokens, in nats.", formula=Formula(_mean_nll, highest=inf)
    )
    yield loss(
        "bits_per_byte",
        "Bits/byte",
        "Total nll in bits / total UTF-8 bytes of the gold replies. It is comparable across vocabularies.",
        needs="nll and n_bytes",
        statistics=_bits,
        formula=Formula(_mean_nll, highest=inf, explain=lambda _: "there are no bytes"),
        basis=Basis("byte counts", _byte_counts),
        decimals=3,
        default=True,
        rare=True,
    )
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
        Formula(lambda totals: mean(totals[:2])) if per_reply else Formula(percentage),
        default=True,
        basis=TOKEN_COUNTS,
        reads_reply=False,
    )
