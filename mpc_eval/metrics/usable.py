"""Which rows BLEU and ROUGE count."""

import string
from collections.abc import Iterator, Sequence

import numpy as np

from mpc_eval.metrics.base import Coverage
from mpc_eval.metrics.block import Block, per_block
from mpc_eval.metrics.profiles import Profile
from mpc_eval.support.arrays import Bools

_DROPPED = "dropped"


def usable_rows(block: Block, profile: Profile) -> Bools:
    return _worded_rows(block) if profile.drops_wordless_rows else block.has_reference


def dropped_rows(coverage: Coverage) -> Iterator[str]:
    if dropped := coverage.tallies[_DROPPED]:
        yield f"BLEU and ROUGE drop {dropped:,} rows with an empty or punctuation-only side, as this profile does"


@per_block
def _worded_rows(block: Block) -> Bools:
    """The discourse paper's notebooks drop a row when either side is empty or only punctuation."""
    worded = _has_words(block.records.predictions) & block.highest(_has_words(block.records.references))
    block.tallies[_DROPPED] += int((block.has_reference & ~worded).sum())
    return np.asarray(block.has_reference & worded)


def _has_words(texts: Sequence[str]) -> Bools:
    ignored = string.punctuation + string.whitespace
    return np.array([bool(text.lstrip(ignored).strip()) for text in texts], bool)
