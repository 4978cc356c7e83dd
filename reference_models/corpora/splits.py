"""Putting whole conversations into splits: by a list of ids, or by a hash of the id."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from mpc_eval import InputError, open_input
from reference_models.corpora.conversation import Conversation, Split, hash_split
from reference_models.corpora.storage import decode_json

F = TypeVar("F", bound=Callable[..., Any])


def splits_option(command: F) -> F:
    return click.option(
        "--splits",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help='JSON such as {"train": [ids], "dev": [ids], "test": [ids]}. Default: 75/10/15 by hashed id.',
    )(command)


def assign_splits(conversations: list[Conversation], listing: Path | None) -> list[Conversation]:
    """The conversations with their splits. Those that a listing leaves out are dropped, and counted."""
    if listing is None:
        for conversation in conversations:
            conversation.split = conversation.split or hash_split(conversation.dialogue_id or conversation.id)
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
    report(len(conversations) - len(kept), "conversations are in no list of --splits, and are left out")
    report(len(splits) - len(kept), "ids of --splits are not in the corpus")
    return kept


def report(count: int, what: str) -> None:
    """Say what a reader dropped or changed."""
    if count:
        click.echo(f"{count:,} {what}", err=True)
