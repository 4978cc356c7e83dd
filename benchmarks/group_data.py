"""Whole conversations among people and among LLMs, read from the folder that ``MPC_EVAL_DATA`` names."""

import json
import lzma
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.real_outputs import data_folder
from mpc_eval.data.conversation import Conversation, Turn
from reference_models.corpora import cdsc, irc, molweni

SHOWS = ("big_bang_theory", "frasier", "friends", "house", "seinfeld")


def _lines(path: Path) -> Iterator[dict]:
    with lzma.open(path, "rt", encoding="utf-8") as stream:
        yield from map(json.loads, stream)


def groups(name: str) -> list[Conversation]:
    """``syndisco``, ``aiwolf``, ``llmafia`` or ``meetings``. Seed posts and the game's notices are context only."""

    def turn(given: dict) -> Turn:
        if given["speaker"] == "Game-Manager":
            return Turn(given["text"], target=False)
        passes = name == "aiwolf" and given["text"] in ("Skip", "Over")
        return Turn(
            "" if passes else given["text"] or "", given["speaker"], target=given.get("model") != "hardcoded"
        )

    return [
        Conversation(each["dialogue_id"], list(map(turn, each["turns"])), meta={"system": each["system"]})
        for each in _lines(data_folder() / f"groups/{name}.jsonl.xz")
    ]


def tv(shows: Sequence[str] = SHOWS) -> list[Conversation]:
    """Scenes, in which stage directions are context only."""
    return [
        Conversation(
            f"{show}-{number}",
            [Turn(turn["text"], turn["speaker"], target=bool(turn["speaker"])) for turn in scene["turns"]],
        )
        for show in shows
        for number, scene in enumerate(_lines(data_folder() / f"tv/{show}/scenes.jsonl.xz"))
        if any(turn["speaker"] for turn in scene["turns"])
    ]


def ubuntu() -> list[Conversation]:
    """Ubuntu IRC, cut into its conversations."""
    found = irc.command.callback(data_folder() / "irc-disentanglement", entangled=False).conversations
    return [each for each in found if any(turn.target for turn in each.turns)]


def reddit() -> list[Conversation]:
    folder = data_folder() / "cdsc"
    return cdsc.command.callback(
        folder / "coarse_discourse_dump_reddit.json.gz", folder / "splits.json"
    ).conversations


def linked_chats(name: str) -> list[Conversation]:
    """``molweni`` or ``stac``."""
    return molweni.stac_command.callback(data_folder() / name).conversations


def records(conversations: Sequence[Conversation]) -> list[dict]:
    """As ``mpc_eval.score`` takes them."""
    return [{"id": each.id, "turns": each.turns, "participants": each.participants} for each in conversations]
