"""Embedding Average, Extrema and Greedy (Liu et al. 2016), each against its best reference.

Words without a vector are skipped, and a row in which either side has no known word scores 0.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain

import numpy as np

from mpc_eval.metrics.base import Coverage, Metric, Statistics
from mpc_eval.metrics.block import Block, Shared, per_block
from mpc_eval.metrics.formula import Formula
from mpc_eval.metrics.profiles import Profile
from mpc_eval.support.arrays import Floats, Growing, Ints, offsets_of
from mpc_eval.text.lexicon import new_words
from mpc_eval.text.paper_tokenisers import CLITICS, FUSED_WORDS
from mpc_eval.text.ragged import GrowingRagged, Ragged
from mpc_eval.text.tokenisers import Tokeniser
from mpc_eval.vectors.similarity import similarities

_SIDES = ("predictions", "references")
_LOW_COVERAGE = 80

_TREEBANK_PIECE = re.compile(rf"(?m)--|((?:{CLITICS})(?=$|'|--))|^({FUSED_WORDS})(?=..$|not$)|^'|'$")


class _TokenVectors:
    """The vectors of the run's tokens, and for each token the rows of the matrix that represent it."""

    def __init__(self, shared: Shared, tokeniser: Tokeniser) -> None:
        assert shared.vectors is not None
        self._vectors, self._vocabulary = shared.vectors, shared.lexicon.vocabulary(tokeniser)
        # Zeros fill each row up to a whole number of the CPU's vector registers, and change no cosine.
        self.matrix = Growing(np.zeros((0, -(-shared.vectors.dimensions // 32) * 32), np.float32))
        self._rows = GrowingRagged()
        self._batches_done = 0

    def rows(self) -> Ragged:
        if words := new_words(self._vocabulary, self._batches_done):
            self._batches_done = len(self._vocabulary.additions)
            self._add(words)
        return self._rows.view()

    def _add(self, words: list[str]) -> None:
        """GloVe has ``do`` and ``n't`` but not ``don't``, so a token that it lacks is tried in such pieces."""
        matrix, known = self._vectors.lookup(words)
        unknown = np.flatnonzero(~known)
        lines = _TREEBANK_PIECE.sub(r" \g<0> ", "".join(words[index] + "\n" for index in unknown.tolist()))
        tried = [line.split() for line in lines.split("\n")[:-1]]
        more, found = self._vectors.lookup(list(chain.from_iterable(tried)))
        owners = np.r_[np.flatnonzero(known), np.repeat(unknown, list(map(len, tried)))[found]]
        rows = (np.argsort(owners, kind="stable") + len(self.matrix.array)).astype(np.int32)
        self._rows.extend(Ragged(rows, offsets_of(np.bincount(owners, minlength=len(words)))))
        added = self.matrix.grow(len(owners))
        np.concatenate([matrix[known], more[found]], out=added[:, : matrix.shape[1]])


@per_block
def _similarities(block: Block, tokeniser: Tokeniser) -> Floats:
    sides = block.predictions(tokeniser), block.references(tokeniser)
    vectors = block.shared.keep(_TokenVectors, tokeniser)
    rows = vectors.rows()
    has_vector: Ints = rows.lengths
    for name, side in zip(_SIDES, sides, strict=True):
        block.tallies[f"{name} tokens"] += len(side.values)
        block.tallies[f"{name} known"] += int(np.count_nonzero(has_vector[side.values]))
    return similarities(
        vectors.matrix.array, sides[0].expand(rows), sides[1].expand(rows), block.pairs.offsets
    )


def _statistics(tokeniser: Tokeniser, index: int, block: Block) -> Statistics | None:
    if block.shared.vectors is None or not block.records.references:
        return None
    return Statistics.of(block.has_reference, 100 * block.highest(_similarities(block, tokeniser)[index]))


def vector_coverage(tallies: Counter[str]) -> dict[str, float]:
    """The percentage of tokens that have a vector, on each side that has tokens."""
    sides = [side for side in _SIDES if tallies[f"{side} tokens"]]
    return {side: 100 * tallies[f"{side} known"] / tallies[f"{side} tokens"] for side in sides}


def _few_vectors(coverage: Coverage) -> Iterator[str]:
    for side, share in vector_coverage(coverage.tallies).items():
        if share < _LOW_COVERAGE:
            yield f"only {share:.0f}% of the tokens in the {side} have a vector"


def metrics(profile: Profile) -> Iterator[Metric]:
    definitions = {
        "average": "Cosine of the two mean word vectors.",
        "extrema": "Cosine of the two vectors of each dimension's largest-magnitude value.",
        "greedy": "Mean of each word's best cosine on the other side, averaged over both directions.",
    }
    for index, (name, definition) in enumerate(definitions.items()):
        statistics = partial(_statistics, profile.vector_tokeniser, index)
        title, needs = f"Emb {name.title()}", "reference and --vectors"
        yield Metric(
            f"emb_{name}",
            title,
            definition,
            needs,
            statistics,
            Formula(lowest=-100),
            default=True,
            groups=("emb", "embedding"),
            remarks=_few_vectors,
        )
