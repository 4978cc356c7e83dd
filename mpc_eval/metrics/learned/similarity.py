"""Relevance, novelty and voice: the reply's sentence vector against those of other texts.

An empty reply has no relevance and no novelty, and is as like one speaker as another.
"""

from collections.abc import Iterator, Sequence
from statistics import fmean

from mpc_eval.lm.batching import RowScore
from mpc_eval.lm.encoder import Encoder
from mpc_eval.metrics.learned.inputs import Situation
from mpc_eval.metrics.learned.normalisation import sentences

# Vectors of one text differ in their last digits from batch to batch.
_TIE = 1e-5


def _percent(share: float) -> float:
    return 100 * min(max(share, 0.0), 1.0)


def relevance(situations: Sequence[Situation], encoder: Encoder) -> Iterator[RowScore]:
    """100 times the cosine to the answered turn, and 0 where that is negative."""
    comparisons = [(each.reply, (each.turns[each.answered].text,)) for each in situations]
    for situation, cosines in zip(situations, encoder.cosines(comparisons, "Relevance"), strict=True):
        yield RowScore([_percent(cosines.values[0]) if situation.reply else 0], cosines.cut)


def novelty(situations: Sequence[Situation], encoder: Encoder) -> Iterator[RowScore]:
    """100 times one less the highest cosine to a turn of the context."""
    comparisons = [(each.reply, tuple(turn.text for turn in each.turns)) for each in situations]
    for situation, cosines in zip(situations, encoder.cosines(comparisons, "Novelty"), strict=True):
        score = _percent(1 - max(cosines.values)) if situation.reply else 0
        yield RowScore([score], cosines.cut or situation.cut)


def voices(situation: Situation) -> list[list[str]]:
    """What each participant is known by, the speaker first. Empty unless the speaker and another are known."""
    known: dict[str | None, list[str]] = {}
    for speaker, persona in situation.personas.items():
        known[speaker] = sentences(persona)
    for index, turn in enumerate(situation.turns):
        if index != situation.answered:
            known.setdefault(turn.speaker, []).append(turn.text)
    # A good reply resembles the turn that it answers, so that turn counts only for someone with no other.
    if situation.turns:
        answered = situation.turns[situation.answered]
        known.setdefault(answered.speaker, [answered.text])
    known.pop(None, None)
    own = known.pop(situation.speaker, None)
    others = [texts for texts in known.values() if texts]
    return [own, *others] if own and others else []


def voice(situations: Sequence[Situation], encoder: Encoder) -> Iterator[RowScore]:
    """100 if the mean cosine to the speaker's texts is the highest of all participants', and the chance of that.

    Those who tie for the highest share the 100. A mean, unlike the closest text, does not favour who talks most.
    """
    everyone = [voices(each) for each in situations]
    comparisons = [
        (situation.reply, tuple(text for texts in participants for text in texts))
        for situation, participants in zip(situations, everyone, strict=True)
    ]
    found = encoder.cosines(comparisons, "Voice")
    for situation, participants, cosines in zip(situations, everyone, found, strict=True):
        values = iter(cosines.values)
        means = [fmean(next(values) for _ in texts) for texts in participants]
        at_top = [not situation.reply or mean >= max(means) - _TIE for mean in means]
        score = 100 / sum(at_top) if at_top[0] else 0
        yield RowScore([score, 100 / len(participants)], cosines.cut or situation.cut)
