"""Which rows BLEU and ROUGE count."""

import string
from collections.abc import Sequence

import numpy as np

from mpc_eval.arrays import Bools
from mpc_eval.metrics.corpus import Corpus, per_block
from mpc_eval.metrics.profiles import Profile

DROPPED = "dropped"


def usable_rows(corpus: Corpus, profile: Profile) -> Bools:
    return _worded_rows(corpus) if profile.drops_wordless_rows else corpus.has_reference


@per_block
def _worded_rows(corpus: Corpus) -> Bools:
    """The discourse paper's notebooks drop a row when either side is empty or only punctuation."""
    worded = _has_words(corpus.records.predictions) & corpus.highest(_has_words(corpus.records.references))
    corpus.tallies[DROPPED] += int((corpus.has_reference & ~worded).sum())
    return np.asarray(corpus.has_reference & worded)


def _has_words(texts: Sequence[str]) -> Bools:
    ignored = string.punctuation + string.whitespace
    return np.array([bool(text.lstrip(ignored).strip()) for text in texts], bool)
