"""Relevance, novelty and voice: the reply's sentence vector against those of other texts.

An empty reply has no relevance and no novelty, and is equally similar to every speaker.
"""

from collections.abc import Iterator, Sequence
from statistics import fmean

from mpc_eval.lm.sentence_encoder import SentenceEncoder
from mpc_eval.metrics.learned.inputs import Example, RowScore
from mpc_eval.metrics.learned.normalisation import sentences

# Vectors of one text differ in their last digits from batch to batch.
_TIE = 1e-5


def _percent(share: float) -> float:
    return 100 * min(max(share, 0.0), 1.0)


def relevance(examples: Sequence[Example], encoder: SentenceEncoder) -> Iterator[RowScore]:
    """100 times the cosine to the answered turn, and 0 where that is negative."""
    comparisons = [(each.reply, (each.turns[each.answered].text,)) for each in examples]
    for example, cosines in zip(examples, encoder.cosines(comparisons, "Relevance"), strict=True):
        yield RowScore([_percent(cosines.values[0]) if example.reply else 0], cosines.truncated)


def novelty(examples: Sequence[Example], encoder: SentenceEncoder) -> Iterator[RowScore]:
    """100 times one minus the highest cosine to a turn of the context."""
    comparisons = [(each.reply, tuple(turn.text for turn in each.turns)) for each in examples]
    for example, cosines in zip(examples, encoder.cosines(comparisons, "Novelty"), strict=True):
        score = _percent(1 - max(cosines.values)) if example.reply else 0
        yield RowScore([score], cosines.truncated or example.truncated)


def voices(example: Example) -> list[list[str]]:
    """The known texts of each participant, the speaker first. Empty unless the speaker and another are known."""
    known: dict[str | None, list[str]] = {}
    for speaker, persona in example.personas.items():
        known[speaker] = sentences(persona)
    for index, turn in enumerate(example.turns):
        if index != example.answered:
            known.setdefault(turn.speaker, []).append(turn.text)
    # A good reply resembles the turn that it answers, so that turn counts only for someone with no other.
    if example.turns:
        answered = example.turns[example.answered]
        known.setdefault(answered.speaker, [answered.text])
    known.pop(None, None)
    own = known.pop(example.speaker, None)
    others = [texts for texts in known.values() if texts]
    return [own, *others] if own and others else []


def voice(examples: Sequence[Example], encoder: SentenceEncoder) -> Iterator[RowScore]:
    """100 if the mean cosine to the speaker's texts is the highest of all participants', and the chance of that.

    Those who tie for the highest share the 100. A mean, unlike the closest text, does not favour who talks most.
    """
    everyone = [voices(each) for each in examples]
    comparisons = [
        (example.reply, tuple(text for texts in participants for text in texts))
        for example, participants in zip(examples, everyone, strict=True)
    ]
    found = encoder.cosines(comparisons, "Voice")
    for example, participants, cosines in zip(examples, everyone, found, strict=True):
        values = iter(cosines.values)
        means = [fmean(next(values) for _ in texts) for texts in participants]
        at_top = [not example.reply or mean >= max(means) - _TIE for mean in means]
        score = 100 / sum(at_top) if at_top[0] else 0
        yield RowScore([score, 100 / len(participants)], cosines.truncated or example.truncated)
