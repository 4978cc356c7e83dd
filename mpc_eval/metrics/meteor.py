"""METEOR (Banerjee and Lavie 2005), as nltk computes it, against the best reference and as a mean over rows.

Words are aligned by form, then by Porter stem, then by WordNet's synonyms of the stem. With m matches in c chunks
the score is PR / (0.9 P + 0.1 R) times 1 - (c / m)^3 / 2, and without a match 0. The Java program of the same name
has other weights and a table of paraphrases, and gives other figures.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from mpc_eval.metrics.base import Metric, Statistics
from mpc_eval.metrics.block import Block, Shared
from mpc_eval.metrics.profiles import Profile
from mpc_eval.support.arrays import Codes, Growing, Ints, divide
from mpc_eval.support.kernels import kernel
from mpc_eval.text.lexicon import new_words
from mpc_eval.text.ragged import GrowingRagged, Ragged
from mpc_eval.text.tokenisers import Tokeniser, porter_stemmer
from mpc_eval.text.wordnet import load_wordnet

_ALPHA, _BETA, _GAMMA = 0.9, 3, 0.5
_SYNONYM_STAGE = 2


class _WordForms:
    """For each token of the run, numbers for its lower-case form, for its stem, and for the stem's synonyms."""

    def __init__(self, shared: Shared, tokeniser: Tokeniser) -> None:
        self._wordnet, self._vocabulary = load_wordnet(), shared.lexicon.vocabulary(tokeniser)
        self._batches_done = 0
        self.words: Codes[str] = Codes()
        self.forms = Growing(np.zeros((0, 2), np.int32))
        self.synonyms = GrowingRagged()

    def catch_up(self) -> None:
        words = [word.lower() for word in new_words(self._vocabulary, self._batches_done)]
        self._batches_done = len(self._vocabulary.additions)
        stems = list(map(porter_stemmer(), words))
        self.forms.extend(np.stack([self.words.encode(words), self.words.encode(stems)], axis=1))
        self.synonyms.extend(Ragged.of_lists(list(map(self._wordnet.synonyms, stems)), self.words.encode))


def _statistics(tokeniser: Tokeniser, block: Block) -> Statistics | None:
    if not block.records.references:
        return None
    replies, references = block.predictions(tokeniser), block.references(tokeniser)
    word_forms = block.shared.keep(_WordForms, tokeniser)
    word_forms.catch_up()
    synonyms = word_forms.synonyms.view()
    matches, chunks = np.zeros((2, len(references)), np.int32)
    _align_all(
        *(replies.values, replies.offsets, references.values, references.offsets, block.pairs.offsets),
        *(
            word_forms.forms.array,
            synonyms.values,
            synonyms.offsets,
            np.zeros(len(word_forms.words), np.int32),
        ),
        *(matches, chunks),
    )
    weighted_length = _ALPHA * references.lengths + (1 - _ALPHA) * block.for_each_reference(replies.lengths)
    scores = divide(matches, weighted_length) * (1 - _GAMMA * divide(chunks, matches) ** _BETA)
    return Statistics.of(block.has_reference, 100 * block.highest(scores))


@kernel
def _align(reply: Ints, gold: Ints, forms: Ints, synonyms: Ints, synonyms_at: Ints, wanted: Ints) -> Ints:
    """For each word of the reply its place in the reference, or -1. From the end, each takes the last that fits."""
    places, taken = np.full(len(reply), -1), np.zeros(len(gold), np.bool_)
    for stage in range(3):
        column = min(stage, 1)
        for i in range(len(reply) - 1, -1, -1):
            if places[i] >= 0:
                continue
            token = reply[i]
            if stage == _SYNONYM_STAGE:
                for synonym in synonyms[synonyms_at[token] : synonyms_at[token + 1]]:
                    wanted[synonym] = token + 1
            for j in range(len(gold) - 1, -1, -1):
                form = forms[gold[j], column]
                fits = wanted[form] == token + 1 if stage == _SYNONYM_STAGE else form == forms[token, column]
                if fits and not taken[j]:
                    places[i], taken[j] = j, True
                    break
    return places


@kernel
def _align_all(
    reply: Ints,
    reply_at: Ints,
    gold: Ints,
    gold_at: Ints,
    pairs_at: Ints,
    forms: Ints,
    synonyms: Ints,
    synonyms_at: Ints,
    wanted: Ints,
    matches: Ints,
    chunks: Ints,
) -> None:
    """``wanted`` notes for each word the last token whose synonym it is, plus 1."""
    for row in range(len(reply_at) - 1):
        own = reply[reply_at[row] : reply_at[row + 1]]
        for pair in range(pairs_at[row], pairs_at[row + 1]):
            before = -1
            for place in _align(
                own, gold[gold_at[pair] : gold_at[pair + 1]], forms, synonyms, synonyms_at, wanted
            ):
                if place >= 0:
                    matches[pair] += 1
                    chunks[pair] += before < 0 or place != before + 1
                before = place


def metrics(profile: Profile) -> Iterator[Metric]:
    definition = (
        "Mean METEOR against the best reference, as nltk computes it. It downloads WordNet if necessary."
    )
    yield Metric(
        "meteor", "METEOR", definition, "reference", partial(_statistics, profile.tokeniser), named_only=True
    )
