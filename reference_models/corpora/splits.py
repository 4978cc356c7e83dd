"""Putting whole conversations into splits: by a list of ids, or by a hash of the id."""

from pathlib import Path

from mpc_eval import InputError
from mpc_eval.support.files import open_input
from reference_models.corpora.conversation import Conversation, Split, hash_split
from reference_models.corpora.dropped import report_counts
from reference_models.corpora.storage import decode_json


def assign_splits(conversations: list[Conversation], listing: Path | None) -> list[Conversation]:
    """The conversations with their splits. Those that a listing leaves out are dropped, and counted."""
    if listing is None:
        for conversation in conversations:
            conversation.split = conversation.split or hash_split(conversation.unit)
        return conversations
    with open_input(listing) as stream:
        lists = decode_json(stream.read(), dict[Split, list[str | int]], listing)
    splits: dict[str, Split] = {}
    for split, ids in lists.items():
        for key in map(str, ids):
            if splits.setdefault(key, split) != split:
                raise InputError(f"{listing}: {key!r} is in both {splits[key]} and {split}; keep it in one")
    kept = [conversation for conversation in conversations if conversation.id in splits]
    for conversation in kept:
        conversation.split = splits[conversation.id]
    report_counts(
        {
            "conversations are in no list of --splits, and are left out": len(conversations) - len(kept),
            "ids of --splits are not in the corpus": len(splits) - len(kept),
        }
    )
    return kept
