"""Molweni (Li et al. 2020) and STAC (Asher et al. 2016): chats whose discourse links serve as replies and acts."""

import codecs
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import click
import msgspec

from mpc_eval import InputError
from mpc_eval.support.files import open_input
from reference_models.corpora.conversation import SPLITS, Conversation, Corpus, Split, Turn, act_label
from reference_models.corpora.dropped import report_counts
from reference_models.corpora.splits import overlap_groups
from reference_models.corpora.storage import check_conversations, decode_json, placed_lines


class _Utterance(msgspec.Struct):
    speaker: str | None
    text: str


class _Link(msgspec.Struct):
    """Utterance ``y`` attaches to ``x``."""

    x: int
    y: int
    type: str | None


class _Dialogue(msgspec.Struct):
    edus: list[_Utterance]
    relations: list[_Link]
    id: str | int | None = None


def _conversation(number: int, dialogue: _Dialogue, split: Split, notes: Counter[str]) -> Conversation:
    turns = [Turn(utterance.text, utterance.speaker or None) for utterance in dialogue.edus]
    for link in sorted(dialogue.relations, key=lambda link: link.x):
        if not 0 <= link.x < link.y < len(turns):
            notes["links do not point to an earlier utterance, and are ignored"] += 1
            continue
        notes["links are ignored because the utterance has a nearer parent"] += (
            turns[link.y].reply_to is not None
        )
        turns[link.y].reply_to, turns[link.y].act = link.x, act_label(link.type)
    return Conversation(f"{split}-{number if dialogue.id is None else dialogue.id}", turns, split)


def _dialogues(folder: Path, split: Split) -> list[tuple[str, _Dialogue]]:
    """The dialogues of one split, with their locations. A file is a JSON array or JSON Lines."""
    names = ([split, "json"], [split, "jsonl"])
    paths = [path for path in folder.iterdir() if path.name.lower().split(".")[:2] in names]
    if len(paths) != 1:
        raise InputError(f"{folder}: expected one {split}.json (or {split}.json.gz), found {len(paths)}")
    with open_input(paths[0]) as stream:
        content = stream.read()
    if content.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{"):
        lines = placed_lines(content.splitlines(), paths[0])
        return [(place, decode_json(line, _Dialogue, place)) for place, line in lines]
    dialogues = decode_json(content, list[_Dialogue], paths[0])
    return [(f"{paths[0]}, dialogue {number}", dialogue) for number, dialogue in enumerate(dialogues, 1)]


def _read(folder: Path) -> list[Conversation]:
    placed, notes = [], Counter[str]()
    for split in SPLITS:
        for number, (place, dialogue) in enumerate(_dialogues(folder, split), 1):
            placed.append((place, _conversation(number, dialogue, split, notes)))
    report_counts(notes)
    return check_conversations(placed)


def _join_overlaps(conversations: Sequence[Conversation]) -> None:
    """Give one ``dialogue_id`` to the conversations of a split that share two successive turns."""
    firsts = overlap_groups(
        [pairwise([(each.split, turn.speaker, turn.text) for turn in each.turns]) for each in conversations]
    )
    sizes = Counter(firsts)
    for conversation, first in zip(conversations, firsts, strict=True):
        if sizes[first] > 1:
            conversation.dialogue_id = conversations[first].id


_folder = click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))


@click.command()
@_folder
def command(folder: Path) -> Corpus:
    """Ubuntu chats with 16 discourse relations.

    FOLDER holds train.json, dev.json and test.json, compressed or not.
    """
    conversations = _read(folder)
    # Its dialogues are overlapping windows on longer chats, so they are not independent.
    _join_overlaps(conversations)
    return Corpus("molweni", conversations)


@click.command()
@_folder
def stac_command(folder: Path) -> Corpus:
    """Chats of Catan players, with 16 discourse relations.

    FOLDER holds train.json, dev.json and test.json, compressed or not. Each discourse unit becomes a turn.
    """
    return Corpus("stac", _read(folder))
