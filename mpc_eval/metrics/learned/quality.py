"""Quality: a prediction of the human rating of a reply, from its context alone.

    gain    = (log p(reply | context) - log p(reply | no context)) / sqrt(tokens)
    fit     = (2 * sigmoid((gain - 2) / 2) + sigmoid((cosine to the answered turn - 0.3) / 0.2)) / 3
    fluent  = sigmoid(log p(reply | context) / tokens + 7)
    fresh   = the share of the reply's word pairs that neither it nor the last ten turns had before
    quality = 100 * fit * fluent * fresh

Gain and cosine are scaled by their rounded means and standard deviations on rated replies;
docs/results/learned.md names the data. A reply without words scores 0.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from math import sqrt, tanh

from mpc_eval.lm.sentence_encoder import SentenceEncoder
from mpc_eval.metrics.learned.inputs import Example, RowScore
from mpc_eval.metrics.learned.reply_likelihood import NO_CONTEXT, ReplyLikelihood, ReplyModel
from mpc_eval.metrics.learned.similarity import relevance
from mpc_eval.text.characters import unicode_pattern

_TURNS_READ = 3
_TURNS_NOT_TO_REPEAT = 10

# Scripts that are written without spaces count each character as a word.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
_WORD = rf"(?V1){_UNSPACED}|[[\w']--{_UNSPACED}]+"


def transcript(example: Example) -> tuple[str, ...]:
    """The last turns up to the answered one. B is the reply's speaker, and the others are A, C, D, the latest first."""
    letters, spare = {example.speaker: "B"}, iter("ACD")
    turns = example.turns[: example.answered + 1][-_TURNS_READ:]
    lines = []
    for age, turn in enumerate(reversed(turns)):
        if turn.speaker is None or example.speaker is None:
            letter = "B" if age % 2 else "A"
        else:
            letter = letters.get(turn.speaker) or letters.setdefault(turn.speaker, next(spare))
        lines.append(f"{letter}: {turn.text}")
    return tuple(reversed(lines))


@lru_cache(maxsize=1 << 8)
def _word_pairs(text: str) -> list[tuple[str, str]]:
    """The start and the end count as words, so that even a single word can be a repetition."""
    words = unicode_pattern(_WORD).findall(text.lower())
    return list(pairwise(["", *words, ""])) if words else []


def freshness(example: Example) -> float:
    pairs = _word_pairs(example.reply)
    new = set(pairs)
    for turn in (*example.turns[-_TURNS_NOT_TO_REPEAT:], example.turns[example.answered]):
        new.difference_update(_word_pairs(turn.text))
    return len(new) / len(pairs) if pairs else 0


def _sigmoid(value: float) -> float:
    return (1 + tanh(value / 2)) / 2


def combined(in_context: ReplyLikelihood, alone: ReplyLikelihood, cosine: float, fresh: float) -> float:
    gain = (in_context.log_probability - alone.log_probability) / sqrt(in_context.tokens)
    fit = (2 * _sigmoid((gain - 2) / 2) + _sigmoid((cosine - 0.3) / 0.2)) / 3
    fluent = _sigmoid(in_context.log_probability / in_context.tokens + 7)
    return 100 * fit * fluent * fresh


def quality(examples: Sequence[Example], model: ReplyModel, encoder: SentenceEncoder) -> Iterator[RowScore]:
    fresh = [freshness(each) for each in examples]
    # The models cannot raise a score of 0, so they skip those rows.
    asked = [each for each, share in zip(examples, fresh, strict=True) if share]
    requests = [(transcript(each), each.reply) for each in asked]
    topics = iter(list(relevance(asked, encoder)))
    found = model.likelihoods([*requests, *((NO_CONTEXT, each.reply) for each in asked)], "Quality")
    likelihoods = zip(found[: len(asked)], found[len(asked) :], strict=True)
    for example, share in zip(examples, fresh, strict=True):
        if not share:
            yield RowScore([0], truncated=False)
            continue
        (in_context, alone), topic = next(likelihoods), next(topics)
        truncated = (
            in_context.truncated or topic.truncated or example.truncated or example.answered >= _TURNS_READ
        )
        yield RowScore([combined(in_context, alone, topic.values[0] / 100, share)], truncated)
