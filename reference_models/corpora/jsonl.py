"""A user's own conversations, one JSON object on each line. docs/guides/models.md has the format."""

from pathlib import Path
from typing import Any

import click
import msgspec

from mpc_eval import InputError
from mpc_eval.data import values
from mpc_eval.data.turns import KEYS, as_mapping, parse_turn, parse_turns
from mpc_eval.support.errors import unknown
from reference_models.corpora.conversation import (
    SPLIT_NAMES,
    Conversation,
    Corpus,
    Explanation,
    Turn,
    act_label,
)
from reference_models.corpora.options import EXISTING_FILE, splits_option
from reference_models.corpora.splits import assign_splits
from reference_models.corpora.storage import check_conversations, read_json, read_json_lines


class _Conversation(msgspec.Struct, forbid_unknown_fields=True):
    id: str | int | float
    turns: list[Any]
    split: str | None = None
    personas: dict[str, list[str]] | None = None
    meta: dict[str, Any] | None = None
    dialogue_id: str | int | float | None = None
    participants: list[str] | None = None


def _turns(place: str, given: list[Any]) -> list[Turn]:
    """The scorer's turns, but checked strictly: a misspelt key or link would silently train a worse model."""
    mappings = list(map(as_mapping, given))
    ids = set()
    for position, mapping in enumerate(mappings):
        at = f"{place}: turns[{position}]"
        for key in mapping.keys() - KEYS:
            raise InputError(f"{at}: {unknown('key', key, sorted(KEYS))}")
        try:
            parse_turn(mapping, position)
            own = None if mapping.get("id") is None else values.key(mapping["id"])
        except ValueError:
            raise InputError(f"{at}: expected a text, or an object with `text` and single values") from None
        if own is not None and own in ids:
            raise InputError(f"{at}.id {own!r} is used twice; turn ids must be unique")
        ids.add(own)
    turns = parse_turns(mappings)
    for position, (mapping, turn) in enumerate(zip(mappings, turns, strict=True)):
        if turn.reply_to is None and mapping.get("reply_to") not in (None, ""):
            raise InputError(
                f"{place}: turns[{position}].reply_to is {mapping['reply_to']!r}; "
                "give the id of an earlier turn or, if the turns have no ids, its position counted from 0"
            )
        turn.act = act_label(turn.act)
    return turns


def _conversation(place: str, given: _Conversation) -> Conversation:
    split = (given.split or "").strip().lower()
    if split and split not in SPLIT_NAMES:
        raise InputError(f"{place}: split is {given.split!r}; use train, dev or test, or omit it")
    meta = {
        key: value if isinstance(value, str) else msgspec.json.encode(value).decode()
        for key, value in (given.meta or {}).items()
        if value is not None
    }
    turns, personas = _turns(place, given.turns), given.personas or {}
    name = given.id if isinstance(given.id, str) else str(values.name(given.id))
    unit = None if given.dialogue_id is None else values.name(given.dialogue_id)
    return Conversation(name, turns, SPLIT_NAMES.get(split), personas, meta, unit, given.participants or [])


@click.command()
@click.argument("path", type=EXISTING_FILE)
@splits_option
@click.option(
    "--explanations",
    type=EXISTING_FILE,
    help='JSON such as {"tag": {"sentence": "...", "document": "..."}}, for persona tags.',
)
def command(path: Path, splits: Path | None, explanations: Path | None) -> Corpus:
    """Your own conversations.

    PATH has one conversation on each line, such as {"id": "a", "turns": [{"speaker": "Ann", "text": "Hello"}, ...]}
    """
    lines = read_json_lines(path, _Conversation)
    conversations = check_conversations((place, _conversation(place, given)) for place, given in lines)
    known = read_json(explanations, dict[str, Explanation]) if explanations else {}
    return Corpus("jsonl", assign_splits(conversations, splits), known)
