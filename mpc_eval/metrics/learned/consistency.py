"""Consistency: whether a reply contradicts its speaker's persona or earlier turns, by an NLI model.

Such a model calls many unrelated sentences contradictory. So it gets only the most similar pairs of statements,
and each is weighted by its similarity: 100 * (1 - the highest cosine * P(contradiction)). A reply that states nothing,
such as an empty one or a question, contradicts nothing and scores 100.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from heapq import nlargest
from itertools import islice

import numpy as np

from mpc_eval.lm.encoder import Encoder
from mpc_eval.lm.sentence_encoder import SentenceEncoder
from mpc_eval.metrics.learned.inputs import Example, RowScore
from mpc_eval.metrics.learned.normalisation import sentences
from mpc_eval.support.errors import InputError

PAIRS = 4

Pair = tuple[str, str]
"""An earlier statement, and one of the reply."""


class ContradictionModel(Encoder):
    """A natural language inference model."""

    kind, output = "AutoModelForSequenceClassification", "logits"

    def contradictions(self, pairs: Sequence[Pair]) -> list[tuple[float, bool]]:
        """For each pair, the probability of a contradiction, and whether the pair was truncated."""
        return self.cached(
            "Consistency", tuple[float, bool], pairs, self._classified, lambda pair: pair[0], 256
        )

    @cached_property
    def _label(self) -> int:
        labels = self.model.config.id2label
        for index, label in labels.items():
            if label.lower().startswith("contradict"):
                return int(index)
        raise InputError(
            f"consistency needs an NLI model with a label named contradiction, "
            f"and {self.files.name} has {', '.join(islice(labels.values(), 10))}"
        )

    def _classified(self, pairs: list[Pair]) -> list[tuple[float, bool]]:
        found = {}
        for index, ids, logits in self.run([earlier for earlier, _ in pairs], [later for _, later in pairs]):
            weights = np.exp(logits - logits.max())
            found[index] = (float(weights[self._label] / weights.sum()), len(ids) == self.limit)
        return [found[index] for index in range(len(pairs))]


def own_words(example: Example) -> list[str]:
    """The speaker's persona and earlier turns."""
    texts = [turn.text for turn in example.turns if example.speaker and turn.speaker == example.speaker]
    if example.speaker in example.personas:
        texts.append(example.personas[example.speaker])
    return texts


def _statements(*texts: str) -> tuple[str, ...]:
    """Questions assert nothing, and neither does "Yes." or "No." without its question."""
    found = dict.fromkeys(sentence for text in texts for sentence in sentences(text))
    return tuple(
        each for each in found if not each.endswith(("?", "？")) and (" " in each or not each.isascii())
    )


def _closest_pairs(examples: Sequence[Example], encoder: SentenceEncoder) -> list[list[tuple[float, Pair]]]:
    by_row = []
    for example in examples:
        earlier = _statements(*own_words(example))
        by_row.append([(claim, earlier) for claim in _statements(example.reply) if earlier])
    found = iter(encoder.cosines([each for comparisons in by_row for each in comparisons], "Statements"))
    closest = []
    for comparisons in by_row:
        pairs = (
            (cosine, (statement, claim))
            for claim, earlier in comparisons
            for statement, cosine in zip(earlier, next(found).values, strict=True)
        )
        closest.append(nlargest(PAIRS, pairs))
    return closest


def consistency(
    examples: Sequence[Example], inference: ContradictionModel, encoder: SentenceEncoder
) -> Iterator[RowScore]:
    closest = _closest_pairs(examples, encoder)
    found = iter(inference.contradictions([pair for pairs in closest for _, pair in pairs]))
    for example, pairs in zip(examples, closest, strict=True):
        strongest, truncated = 0.0, example.truncated
        for cosine, _ in pairs:
            probability, pair_truncated = next(found)
            strongest, truncated = max(strongest, min(cosine, 1) * probability), truncated or pair_truncated
        yield RowScore([100 * (1 - strongest)], truncated)
