"""A user's own conversations, one JSON object a line. docs/guides/models.md has the format."""

from pathlib import Path
from typing import Any

import click
import msgspec

from mpc_eval import InputError
from mpc_eval.support.files import open_input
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
from reference_models.corpora.storage import check_conversations, decode_json, placed_lines

Name = str | int | float | None


# Unknown keys are refused, because a misspelt `reply_to` or `act` would otherwise train a worse model unseen.
class _Turn(msgspec.Struct, forbid_unknown_fields=True):
    text: str | None
    id: Name = None
    speaker: Name = None
    reply_to: Name = None
    act: str | None = None
    model_labelled: bool = False
    addressee: Name = None
    target: bool = True


class _Conversation(msgspec.Struct, forbid_unknown_fields=True):
    id: str | int | float
    turns: list[_Turn]
    split: str | None = None
    personas: dict[str, list[str]] | None = None
    meta: dict[str, Any] | None = None
    dialogue_id: Name = None


def _name(value: Name) -> str | None:
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # pandas writes 1.0 where a column of whole numbers has gaps
    return None if value is None else str(value).strip() or None


def _turns(place: str, given: list[_Turn]) -> list[Turn]:
    named = any(turn.id is not None for turn in given)
    positions: dict[str | None, int] = {}
    turns = []
    for position, turn in enumerate(given):
        key, parent = _name(turn.id if named else position), _name(turn.reply_to)
        if parent is not None and parent not in positions:
            expected = "the id of an earlier turn" if named else "an earlier turn's position, counted from 0"
            raise InputError(f"{place}: turns[{position}].reply_to is {turn.reply_to!r}; give {expected}")
        if key in positions:
            raise InputError(f"{place}: turns[{position}].id {key!r} is used twice; give each turn its own")
        turns.append(
            Turn(
                turn.text or "",
                _name(turn.speaker),
                positions.get(parent),
                act_label(turn.act),
                turn.model_labelled,
                _name(turn.addressee),
                turn.target,
            )
        )
        if key is not None:
            positions[key] = position
    return turns


def _conversation(place: str, line: bytes) -> Conversation:
    given = decode_json(line, _Conversation, place)
    split = (given.split or "").strip().lower()
    if split and split not in SPLIT_NAMES:
        raise InputError(f"{place}: split is {given.split!r}; give train, dev or test, or leave it out")
    meta = {
        key: value if isinstance(value, str) else msgspec.json.encode(value).decode()
        for key, value in (given.meta or {}).items()
        if value is not None
    }
    turns, personas = _turns(place, given.turns), given.personas or {}
    name = given.id if isinstance(given.id, str) else str(_name(given.id))
    return Conversation(name, turns, SPLIT_NAMES.get(split), personas, meta, _name(given.dialogue_id))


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

    PATH has one a line, such as {"id": "a", "turns": [{"speaker": "Ann", "text": "Hello"}, ...]}
    """
    with open_input(path) as stream:
        conversations = check_conversations(
            (at, _conversation(at, line)) for at, line in placed_lines(stream, path)
        )
    corpus = Corpus("jsonl", assign_splits(conversations, splits))
    if explanations:
        with open_input(explanations) as stream:
            corpus.explanations = decode_json(stream.read(), dict[str, Explanation], explanations)
    return corpus
