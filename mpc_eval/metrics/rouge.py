"""ROUGE (Lin 2004): the overlap of a reply with its best reference, as a mean over rows.

With o the shared n-grams or the LCS length, precision is o over the reply's size, recall is o over the
reference's, and F is their harmonic mean. A row with an empty side scores 0.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from mpc_eval.metrics.base import Metric, Statistics
from mpc_eval.metrics.block import Block
from mpc_eval.metrics.profiles import Profile
from mpc_eval.metrics.rouge_sizes import Sizes, counted_sizes, set_sizes, summary_sizes
from mpc_eval.metrics.usable import dropped_rows, usable_rows
from mpc_eval.support.arrays import Floats, divide
from mpc_eval.text.tokenisers import WORDS

_COCO_BETA = 1.2


def _sizes(block: Block, profile: Profile, kind: str) -> Sizes:
    tokeniser = profile.rouge_tokeniser
    if kind == "Lsum":
        return summary_sizes(block, WORDS if profile.rouge == "sets" else tokeniser)
    if profile.rouge == "sets":
        return set_sizes(block, tokeniser, kind)
    if profile.rouge == "chinese" and kind != "L":
        return set_sizes(block, tokeniser, kind, stop_word=None)
    return counted_sizes(block, tokeniser, kind)


def _scores(block: Block, profile: Profile, kind: str, part: str) -> Floats:
    shared, reply, reference = _sizes(block, profile, kind)
    if profile.rouge == "coco" and kind == "L":
        precision, recall = block.highest(divide(shared, reply)), block.highest(divide(shared, reference))
        f = divide((1 + _COCO_BETA**2) * precision * recall, recall + _COCO_BETA**2 * precision)
        return {"": f, "precision": precision, "recall": recall}[part]
    precision, recall = shared / np.maximum(reply, 1), shared / np.maximum(reference, 1)
    # The `rouge` package and its fork add 1e-8; the other term only keeps 0 / 0 at 0.
    epsilon = 1e-8 if profile.rouge in ("sets", "chinese") else 1e-300
    f = 2 * precision * recall / (precision + recall + epsilon)
    return {"": f, "precision": precision, "recall": recall}[part][block.best(f)]


def _statistics(profile: Profile, kind: str, part: str, block: Block) -> Statistics | None:
    if not block.records.references:
        return None
    return Statistics.of(usable_rows(block, profile), 100 * _scores(block, profile, kind, part))


def metrics(profile: Profile) -> Iterator[Metric]:
    for part in ("", "precision", "recall"):
        for kind, unit in (("1", "words"), ("2", "word pairs"), ("L", "the longest common subsequence")):
            how = "against the best reference"
            if profile.rouge == "sets":
                how += ", counting each once, with text split at full stops"
            elif profile.rouge == "chinese" and kind != "L":
                how += ", counting each once"
            elif profile.rouge == "coco" and kind == "L":
                how = "with beta 1.2, from the best precision and the best recall, which are selected separately"
            yield Metric(
                f"rouge{kind}_{part}".rstrip("_"),
                f"ROUGE-{kind} {part[:1].upper()}".rstrip(),
                f"Mean {part or 'F'} of {unit}, {how}.",
                "reference",
                partial(_statistics, profile, kind, part),
                default=not part,
                groups=() if part else ("rouge",),
                remarks=dropped_rows,
            )
    yield Metric(
        "rougeLsum",
        "ROUGE-Lsum",
        "Mean F of the union of the lines' longest common subsequences; for texts of one line it is ROUGE-L.",
        "reference",
        partial(_statistics, profile, "Lsum", ""),
        remarks=dropped_rows,
    )
