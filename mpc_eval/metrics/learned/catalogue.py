"""The learned metrics by name. Every command imports this, so it imports no model library."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

from mpc_eval.metrics.base import Coverage, Metric, Scored
from mpc_eval.metrics.formula import Formula

if TYPE_CHECKING:
    from mpc_eval.data.row import Row
    from mpc_eval.options import Options

DEFAULT_MODELS = {
    "quality": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "relevance": "sentence-transformers/all-MiniLM-L6-v2",
    "novelty": "sentence-transformers/all-MiniLM-L6-v2",
    "voice": "sentence-transformers/all-MiniLM-L6-v2",
    "consistency": "cross-encoder/nli-deberta-v3-small",
    "bertscore": "FacebookAI/roberta-large",
}


def _score(rows: Sequence["Row"], names: Sequence[str], options: "Options") -> Scored:
    from mpc_eval.metrics.learned.scorer import score

    return score(rows, names, options)


def _cut_rows(name: str, what: str, coverage: Coverage) -> Iterator[str]:
    if cut := coverage.tallies[f"cut {name}"]:
        yield f"{cut:,} of {coverage.rows:,} rows were cut for {name}, which reads {what}"


def _metric(name: str, title: str, definition: str, needs: str, reads: str) -> Metric:
    remarks = partial(_cut_rows, name, reads)
    return Metric(
        name, title, definition, needs, scorer=_score, groups=("learned",), named_only=True, remarks=remarks
    )


@cache
def metrics() -> Sequence[Metric]:
    """Kept, since every call of ``score`` asks for them."""
    return tuple(_metrics())


def _metrics() -> Iterator[Metric]:
    recent = "the latest turns of a long context, and part of a very long text"
    yield _metric(
        "quality",
        "Quality",
        "How people would rate the reply here: whether it follows from the context, is fluent and repeats nothing.",
        "context",
        "the answered turn and the two before it, and part of a very long text",
    )
    yield _metric(
        "relevance",
        "Relevance",
        "Closeness in meaning to the turn that the reply answers, which is the last unless the row names another.",
        "context",
        "the end of a very long text",
    )
    yield _metric(
        "novelty", "Novelty", "Distance in meaning from the closest earlier turn.", "context", recent
    )

    voice = _metric(
        "voice",
        "Voice",
        "How often a reply is more like its speaker's earlier turns and persona than like anyone else's.",
        "speaker, and earlier turns or personas of that speaker and another",
        recent,
    )
    yield replace(voice, sparse=True, companions=("voice_chance",))
    yield replace(
        voice,
        name="voice_chance",
        title="Voice by chance",
        definition="The voice of a reply that ignores who speaks.",
        groups=(),
        neutral=True,
        gated=False,
        pooled=True,
        sparse=True,
    )

    consistency = _metric(
        "consistency",
        "Consistency",
        "100, less the strongest contradiction of the persona or of the speaker's earlier turns.",
        "persona, or earlier turns of the speaker",
        recent,
    )
    yield replace(consistency, sparse=True)

    bertscore = _metric(
        "bertscore",
        "BERTScore F",
        "Harmonic mean of BERTScore's precision and recall (Zhang et al. 2020), without idf or rescaling.",
        "reference",
        "the start of a very long text",
    )
    bertscore = replace(bertscore, formula=Formula(lowest=-100))
    yield replace(bertscore, companions=("bertscore_precision", "bertscore_recall"))
    for part, title, definition in (
        ("precision", "P", "Mean cosine of each token of the reply to its closest in the reference."),
        ("recall", "R", "Mean cosine of each token of the reference to its closest in the reply."),
    ):
        yield replace(
            bertscore, name=f"bertscore_{part}", title=f"BERTScore {title}", definition=definition, groups=()
        )
