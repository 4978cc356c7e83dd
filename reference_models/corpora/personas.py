"""A persona as text."""

import logging
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Literal

from reference_models.corpora.conversation import Corpus, Explanation
from reference_models.corpora.tropes import tag_words

PersonaKind = Literal["tag", "sent", "doc", "name"]


def persona_items(
    kind: PersonaKind, name: str, tags: Iterable[str], explanations: Mapping[str, Explanation]
) -> list[str]:
    """One text for each tag. The kind ``name`` is the control condition: only the speaker's name."""
    items = []
    for tag in dict.fromkeys(tags):
        known = explanations.get(tag, Explanation())
        meaning = {"sent": known.sentence, "doc": known.document}.get(kind)
        items.append(f"{tag_words(tag)}: {meaning}" if meaning else tag_words(tag))
    return [name] if items and kind == "name" else items


def warn_without_personas(network: str, corpus: Corpus) -> None:
    if not any(tags for conversation in corpus.conversations for tags in conversation.personas.values()):
        _warn(network, corpus.name)


@cache  # once per process, not for every seed, split and decoding
def _warn(network: str, corpus: str) -> None:
    logging.getLogger(__name__).warning(
        f"Warning: corpus {corpus!r} has no personas, so {network} gets an empty persona for every speaker, "
        "and model.persona has no effect. To use personas, add a `personas` field to the conversations."
    )
