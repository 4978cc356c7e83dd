"""Consistency: whether a reply contradicts its speaker's persona or earlier turns, by an NLI model.

Such a model calls many unrelated sentences contradictory. So only the closest pairs of statements are put to it,
and each counts by its closeness: 100 * (1 - the highest cosine * P(contradiction)). A reply that states nothing,
such as an empty one or a question, contradicts nothing and scores 100.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from heapq import nlargest
from itertools import islice

from mpc_eval.lm.batching import Model, RowScore
from mpc_eval.lm.encoder import Encoder
from mpc_eval.metrics.learned.inputs import Situation
from mpc_eval.metrics.learned.normalisation import sentences
from mpc_eval.support.errors import InputError

PAIRS = 4

Pair = tuple[str, str]
"""An earlier statement, and one of the reply."""


class Inference(Model):
    kind = "AutoModelForSequenceClassification"

    def contradictions(self, pairs: Sequence[Pair]) -> list[tuple[float, bool]]:
        """The probability of each, and whether the pair was cut."""
        return self.answers(
            ["Consistency"], tuple[float, bool], pairs, self._classified, lambda pair: pair[0], 256
        )

    @cached_property
    def _label(self) -> int:
        labels = self.network.config.id2label
        for index, label in labels.items():
            if label.lower().startswith("contradict"):
                return int(index)
        raise InputError(
            f"consistency needs an NLI model with a label named contradiction, "
            f"and {self.files.name} has {', '.join(islice(labels.values(), 10))}"
        )

    def _classified(self, pairs: list[Pair]) -> list[tuple[float, bool]]:
        encoded, cut = self.encode([earlier for earlier, _ in pairs], [later for _, later in pairs])
        found: dict[int, float] = {}
        for batch, output, _ in self.outputs(encoded):
            found.update(zip(batch, output.logits.softmax(dim=1)[:, self._label].tolist(), strict=True))
        return [(found[index], cut[index]) for index in range(len(pairs))]


def own_words(situation: Situation) -> list[str]:
    """The speaker's persona and earlier turns."""
    texts = [turn.text for turn in situation.turns if situation.speaker and turn.speaker == situation.speaker]
    if situation.speaker in situation.personas:
        texts.append(situation.personas[situation.speaker])
    return texts


def _statements(*texts: str) -> tuple[str, ...]:
    """Questions assert nothing, and "Yes." or "No." nothing without its question."""
    found = dict.fromkeys(sentence for text in texts for sentence in sentences(text))
    return tuple(
        each for each in found if not each.endswith(("?", "？")) and (" " in each or not each.isascii())
    )


def _closest_pairs(situations: Sequence[Situation], encoder: Encoder) -> list[list[tuple[float, Pair]]]:
    by_row = []
    for situation in situations:
        earlier = _statements(*own_words(situation))
        by_row.append([(claim, earlier) for claim in _statements(situation.reply) if earlier])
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
    situations: Sequence[Situation], inference: Inference, encoder: Encoder
) -> Iterator[RowScore]:
    closest = _closest_pairs(situations, encoder)
    found = iter(inference.contradictions([pair for pairs in closest for _, pair in pairs]))
    for situation, pairs in zip(situations, closest, strict=True):
        strongest, cut = 0.0, situation.cut
        for cosine, _ in pairs:
            probability, pair_cut = next(found)
            strongest, cut = max(strongest, min(cosine, 1) * probability), cut or pair_cut
        yield RowScore([100 * (1 - strongest)], cut)
