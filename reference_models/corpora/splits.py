"""Assigning whole conversations to splits, and finding the conversations that overlap."""

from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

from mpc_eval import InputError
from reference_models.corpora.conversation import Conversation, Split, hash_split
from reference_models.corpora.dropped import report_counts
from reference_models.corpora.storage import read_json


def assign_splits(conversations: list[Conversation], listing: Path | None) -> list[Conversation]:
    """The conversations with their splits. Those that are not in the listing are dropped and counted."""
    if listing is None:
        for conversation in conversations:
            conversation.split = conversation.split or hash_split(conversation.unit)
        return conversations
    splits: dict[str, Split] = {}
    for split, ids in read_json(listing, dict[Split, list[str | int]]).items():
        for key in map(str, ids):
            if splits.setdefault(key, split) != split:
                raise InputError(f"{listing}: {key!r} is in both {splits[key]} and {split}; keep it in one")
    kept = [conversation for conversation in conversations if conversation.id in splits]
    for conversation in kept:
        conversation.split = splits[conversation.id]
    report_counts(
        {
            "conversations are not listed in --splits, and are excluded": len(conversations) - len(kept),
            "ids of --splits are not in the corpus": len(splits) - len(kept),
        }
    )
    return kept


def overlap_groups(keys: Sequence[Iterable[Hashable]]) -> list[int]:
    """For each item, the first item with which it shares a key, directly or through other items."""
    from scipy.cluster.hierarchy import DisjointSet

    groups, first_with = DisjointSet(range(len(keys))), dict[Hashable, int]()
    for item, own in enumerate(keys):
        for other in {first_with.setdefault(key, item) for key in own}:
            groups.merge(other, item)
    firsts: dict[int, int] = {}
    return [firsts.setdefault(groups[item], item) for item in range(len(keys))]
