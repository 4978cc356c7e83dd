"""Molweni (Li et al. 2020): Ubuntu chats whose discourse links serve as replies and acts."""

from collections import Counter
from pathlib import Path

import click
import msgspec

from mpc_eval import InputError
from mpc_eval.support.files import open_input
from reference_models.corpora.conversation import SPLITS, Conversation, Corpus, Split, Turn, act_label
from reference_models.corpora.dropped import report_counts
from reference_models.corpora.storage import check_conversations, decode_json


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
            notes["links do not point to an earlier utterance, and are left out"] += 1
            continue
        notes["links give way to a nearer parent of the same utterance"] += turns[link.y].reply_to is not None
        turns[link.y].reply_to, turns[link.y].act = link.x, act_label(link.type)
    return Conversation(f"{split}-{number if dialogue.id is None else dialogue.id}", turns, split)


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def command(folder: Path) -> Corpus:
    """Ubuntu chats with 16 discourse relations.

    FOLDER holds train.json, dev.json and test.json, compressed or not.
    """
    placed, notes = [], Counter[str]()
    for split in SPLITS:
        paths = [path for path in folder.iterdir() if path.name.lower().split(".")[:2] == [split, "json"]]
        if len(paths) != 1:
            raise InputError(f"{folder}: expected one {split}.json (or {split}.json.gz), found {len(paths)}")
        with open_input(paths[0]) as stream:
            dialogues = decode_json(stream.read(), list[_Dialogue], paths[0])
        placed += [
            (f"{paths[0]}, dialogue {number}", _conversation(number, dialogue, split, notes))
            for number, dialogue in enumerate(dialogues, 1)
        ]
    report_counts(notes)
    return Corpus("molweni", check_conversations(placed))
