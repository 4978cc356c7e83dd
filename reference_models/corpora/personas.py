"""A persona as text."""

from collections.abc import Iterable, Mapping
from typing import Literal

from reference_models.corpora.conversation import Explanation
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
