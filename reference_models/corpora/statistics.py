"""The statistics of the PersonaTKG paper's Tables 2 and 3, and the size of a corpus's graphs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from mpc_eval.support.errors import printable
from reference_models.corpora.conversation import SPLITS, Corpus, Target

# The longest context in the sample of HLA-Chat++.
CONTEXT_TURNS = 7


def graph_size(target: Target) -> tuple[int, int]:
    """Nodes, and edges as the entries of A: a two-way edge counts twice, and self-loops do not count."""
    speakers = [turn.speaker for turn in target.context(CONTEXT_TURNS)]
    named = [speaker for speaker in speakers if speaker is not None]
    in_time = sum(first is None or first != second for first, second in pairwise(speakers))
    same_speaker = sum(named.count(speaker) - 1 for speaker in named)
    return len(speakers) + len({target.turn.speaker, *named}), in_time + 2 * len(named) + same_speaker


def _mean(values: Sequence[int]) -> str:
    return f"{sum(values) / len(values):,.1f}" if values else "-"


def describe(corpus: Corpus) -> str:
    targets = [target for split in SPLITS for target in corpus.targets(split)]
    sizes, utterances, characters = Counter[str](), Counter[str](), defaultdict(set)
    for conversation in corpus.conversations:
        utterances[conversation.meta.get("show", corpus.name)] += len(conversation.turns)
    for target in targets:
        show = target.conversation.meta.get("show", corpus.name)
        sizes[show] += 1
        if target.turn.speaker in target.conversation.personas:
            characters[show].add(target.turn.speaker)
    cast = sum(map(len, characters.values()))
    tags = {tag for c in corpus.conversations for persona in c.personas.values() for tag in persona}
    sentences = [len(e.sentence.split()) for e in corpus.explanations.values() if e.sentence]
    documents = [len(e.document.split()) for e in corpus.explanations.values() if e.document]
    graphs = [graph_size(target) for target in targets]
    figures = {
        "shows": f"{len(sizes):,}",
        "examples": f"{len(targets):,}",
        "characters": f"{cast:,}",
        "examples per character": f"{len(targets) / cast:,.1f}" if cast else "-",
        "examples per show": _mean(list(sizes.values())),
        "tags": f"{len(tags):,}",
        "tags with a sentence": f"{len(sentences):,}",
        "tags with a document": f"{len(documents):,}",
        "words per sentence": _mean(sentences),
        "words per document": _mean(documents),
        "nodes per graph": _mean([nodes for nodes, _ in graphs]),
        "edges per graph": _mean([edges for _, edges in graphs]),
    }
    lines = [f"{'show':<24}{'turns':>12}{'examples':>12}{'characters':>12}"]
    for show, count in sorted(utterances.items()):
        lines.append(f"{printable(show):<24}{count:>12,}{sizes[show]:>12,}{len(characters[show]):>12,}")
    return "\n".join([*lines, "", *(f"{name:<24}{value:>12}" for name, value in figures.items()), ""])
