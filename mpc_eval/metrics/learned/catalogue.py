"""The learned metrics. Each is declared here, once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from mpc_eval.lm.sentence_encoder import DEFAULT_ENCODER, SentenceEncoder
from mpc_eval.metrics.base import Coverage, Metric
from mpc_eval.metrics.formula import Formula
from mpc_eval.metrics.learned import bertscore, consistency, quality, similarity
from mpc_eval.metrics.learned.reply_likelihood import ReplyModel
from mpc_eval.metrics.learned.scorer import LearnedMetric, score

_RECENT = "the latest turns of a long context, and part of a very long text"

_DECLARED = (
    LearnedMetric(
        "quality",
        "Quality",
        "A prediction of human ratings: whether the reply follows from the context, is fluent and repeats nothing.",
        needs="context",
        reads="the answered turn and the two before it, and part of a very long text",
        score=quality.quality,
        model_type=ReplyModel,
        default_model="HuggingFaceTB/SmolLM2-135M-Instruct",
        multilingual_model="Qwen/Qwen2.5-0.5B-Instruct",
        also_uses=("relevance",),
    ),
    LearnedMetric(
        "relevance",
        "Relevance",
        "Semantic similarity to the turn that the reply answers, which is the last unless the row names another.",
        needs="context",
        reads="the end of a very long text",
        score=similarity.relevance,
        model_type=SentenceEncoder,
        default_model=DEFAULT_ENCODER,
        multilingual_model="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    ),
    LearnedMetric(
        "novelty",
        "Novelty",
        "Semantic distance from the most similar earlier turn.",
        needs="context",
        reads=_RECENT,
        score=similarity.novelty,
        model_type=SentenceEncoder,
        default_model=DEFAULT_ENCODER,
        shares_model_of="relevance",
    ),
    LearnedMetric(
        "voice",
        "Voice",
        "How often a reply is more similar to its speaker's earlier turns and persona than to anyone else's.",
        needs="speaker, and earlier turns or personas of that speaker and another",
        reads=_RECENT,
        score=similarity.voice,
        model_type=SentenceEncoder,
        default_model=DEFAULT_ENCODER,
        shares_model_of="relevance",
        is_usable=similarity.voices,
        settings={"sparse": True},
        companions={
            "voice_chance": {
                "title": "Voice by chance",
                "definition": "The expected voice score of a reply that ignores who is speaking.",
                "neutral": True,
                "gated": False,
                "pooled": True,
            }
        },
    ),
    LearnedMetric(
        "consistency",
        "Consistency",
        "100 minus the strongest contradiction of the persona or of the speaker's earlier turns.",
        needs="persona, or earlier turns of the speaker",
        reads=_RECENT,
        score=consistency.consistency,
        model_type=consistency.ContradictionModel,
        default_model="cross-encoder/nli-deberta-v3-small",
        multilingual_model="MoritzLaurer/mDeBERTa-v3-base-mnli-xnli",
        also_uses=("relevance",),
        is_usable=consistency.own_words,
        settings={"sparse": True},
    ),
    LearnedMetric(
        "bertscore",
        "BERTScore F",
        "Harmonic mean of BERTScore's precision and recall (Zhang et al. 2020), without idf or rescaling.",
        needs="reference",
        reads="the start of a very long text",
        score=bertscore.bertscore,
        model_type=bertscore.TokenEncoder,
        default_model="FacebookAI/roberta-large",
        multilingual_model="google-bert/bert-base-multilingual-cased",
        prepare=lambda row: (row.prediction, row.references),
        is_usable=lambda reply_and_references: reply_and_references[1],
        settings={"formula": Formula(lowest=-100)},
        companions={
            "bertscore_precision": {
                "title": "BERTScore P",
                "definition": "Mean cosine of each token of the reply to the most similar token of the reference.",
            },
            "bertscore_recall": {
                "title": "BERTScore R",
                "definition": "Mean cosine of each token of the reference to the most similar token of the reply.",
            },
        },
    ),
)
LEARNED = {metric.name: metric for metric in _DECLARED}


@cache
def metrics() -> Sequence[Metric]:
    """Cached, since every call of ``score`` needs them."""
    scorer = partial(score, LEARNED)
    found = []
    for learned in _DECLARED:
        metric = Metric(
            learned.name,
            learned.title,
            learned.definition,
            learned.needs,
            scorer=scorer,
            named_only=True,
            remarks=partial(_remarks, learned),
            **learned.settings,
        )
        found.append(replace(metric, groups=("learned",), companions=tuple(learned.companions)))
        found += [replace(metric, name=name, **changes) for name, changes in learned.companions.items()]
    return tuple(found)


def _remarks(metric: LearnedMetric, coverage: Coverage) -> Iterator[str]:
    if count := coverage.tallies[f"truncated {metric.name}"]:
        yield f"{count:,} of {coverage.rows:,} rows were truncated for {metric.name}, which reads {metric.reads}"
