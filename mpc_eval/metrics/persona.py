"""Persona recall, precision and F1 (Lian et al. 2019), and how specific a reply is to its speaker.

With Y and P the sets of non-stop words of reply and persona, recall is |Y & P| / |P| and precision is
|Y & P| / |Y|. A reply without such words scores 0. The default stop list is English, so personas in another
language are scored only with ``--stopwords``.
"""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from mpc_eval.metrics.base import Basis, Metric, Statistics
from mpc_eval.metrics.block import Block, Shared, per_block
from mpc_eval.metrics.profiles import Profile
from mpc_eval.support.arrays import Array, Bools, Floats, Ints, divide, run_sums
from mpc_eval.text.interning import split_texts
from mpc_eval.text.languages import ENGLISH_STOPWORDS, other_language
from mpc_eval.text.overlap import overlap
from mpc_eval.text.ragged import Ragged
from mpc_eval.text.tokenisers import PERSONA_WORDS

_NOT_ENGLISH = "blocks whose personas are not in English"


class _Matches(NamedTuple):
    """One value for each persona that ``listed`` names."""

    listed: Ragged
    recall: Floats
    precision: Floats
    f1: Floats
    hashes: Array


def _stop_tokens(shared: Shared) -> Ints:
    return shared.lexicon.vocabulary(PERSONA_WORDS).encode(split_texts(sorted(shared.stopwords))).values


def _content(block: Block, tokens: Ragged) -> Ragged:
    words = tokens.distinct()
    return words.filter(~np.isin(words.values, block.shared.keep(_stop_tokens), kind="table"))


def _languages(_: Shared) -> list[str | None]:
    """The language of the run's first personas, once it is known, so that all blocks are treated alike."""
    return []


def _lacks_stop_list(block: Block, personas: list[list[str]]) -> bool:
    if block.shared.stopwords != ENGLISH_STOPWORDS:
        return False
    if not (known := block.shared.keep(_languages)):
        known.append(other_language([text for row in personas for text in row]))
    block.tallies[_NOT_ENGLISH] += bool(known[0])
    return bool(known[0])


def _stop_list_needed(tallies: Counter[str]) -> str | None:
    return "--stopwords FILE, because the personas are not in English" if tallies[_NOT_ENGLISH] else None


@per_block
def _matches(block: Block, whose: str) -> _Matches | None:
    """``whose`` is own, joined (all participants' as one) or each (the responder's, then the others')."""
    if not (block.records.part_with("persona") or block.records.part_with("personas")):
        return None
    records = block.records
    texts = [[own] if own else [] for own in records.own_personas]
    if whose == "joined":
        everyone = (own + others for own, others in zip(texts, records.other_personas, strict=True))
        texts = [[" ".join(sorted(row))] if row else [] for row in everyone]
    elif whose == "each":
        rows = zip(
            records.labels("speaker") or [None] * block.size, texts, records.other_personas, strict=True
        )
        texts = [own + others if speaker and own and others else [] for speaker, own, others in rows]
    if not any(texts) or _lacks_stop_list(block, texts):
        return None
    tokens, listed, hashes = block.other_texts(texts, PERSONA_WORDS, "persona")
    replies, personas = _content(block, block.predictions(PERSONA_WORDS)), _content(block, tokens)
    shared = overlap(replies, personas, listed).shared[0]
    reply, persona = np.repeat(replies.lengths, listed.lengths), personas.lengths[listed.values]
    scores = divide(shared, persona), divide(shared, reply), divide(2 * shared, reply + persona)
    return _Matches(listed, *scores, hashes[listed.values])


def _fingerprints(whose: str, block: Block) -> Array | None:
    found = _matches(block, whose)
    return found and run_sums(found.hashes, found.listed.offsets)


def _scattered(counted: Bools, values: Floats) -> Statistics:
    column = np.zeros(len(counted))
    column[counted] = 100 * values
    return Statistics.of(counted, column)


def _overlap(whose: str, part: str, block: Block) -> Statistics | None:
    found = _matches(block, whose)
    return found and _scattered(found.listed.lengths > 0, getattr(found, part))


def _specificity(block: Block) -> Statistics | None:
    found = _matches(block, "each")
    if found is None:
        return None
    counted = found.listed.lengths > 0
    own = found.listed.offsets[:-1][counted]
    at_top = found.f1 == np.repeat(np.maximum.reduceat(found.f1, own), found.listed.lengths[counted])
    return _scattered(counted, at_top[own] / np.add.reduceat(at_top, own))


def _chance(block: Block) -> Statistics | None:
    found = _matches(block, "each")
    return found and Statistics.of(found.listed.lengths > 0, divide(100, found.listed.lengths))


def metrics(profile: Profile) -> Iterator[Metric]:
    whose, persona = (
        ("joined", "all participants' personas") if profile.all_personas else ("own", "the persona")
    )
    metric = partial(Metric, sparse=True, further_need=_stop_list_needed)
    for part, title, definition in (
        ("recall", "R", f"Share of the non-stop words of {persona} that the reply uses"),
        ("precision", "P", f"Share of the reply's non-stop words that are in {persona}"),
        ("f1", "F1", "Harmonic mean of persona recall and precision"),
    ):
        yield metric(
            f"persona_{part}",
            f"Persona {title}",
            f"{definition}, as a mean over rows.",
            "persona, or personas and speaker",
            partial(_overlap, whose, part),
            default=True,
            groups=("persona",),
            basis=Basis("personas", partial(_fingerprints, whose)),
        )
    needs = "speaker, and personas for that speaker and another"
    yield metric(
        "persona_specificity",
        "Specificity",
        "How often a reply has a higher persona F1 with its speaker than with anyone else; ties are shared.",
        needs,
        _specificity,
        basis=Basis("participants' personas", partial(_fingerprints, "each")),
        groups=("diagnostics",),
        companions=("persona_chance",),
    )
    definition = "The expected persona_specificity of a reply that ignores who is speaking."
    yield metric(
        "persona_chance",
        "Spec. by chance",
        definition,
        needs,
        _chance,
        neutral=True,
        gated=False,
        pooled=True,
    )
