"""Real conversations as records for the checks of the learned metrics. ``prediction`` is what was really said."""

import gzip
import json
import lzma
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from reference_models.corpora.molweni import command as prepare_molweni

SHOWS = ("friends", "big_bang_theory", "house")
_IRC_LINE = re.compile(r"\[\d\d:\d\d\] <(.+?)> (.+)")
_IRC_FIRST_LABELLED, _IRC_STRETCH = 1000, 40


class Message(NamedTuple):
    speaker: str | None
    text: str
    parent: int | None = None


Chat = list[Message]


def daily_dialog(data: Path) -> Iterator[Chat]:
    for line in (data / "outputs/dailydialog-multiref/multireftest.json").read_text().splitlines():
        yield [Message("AB"[i % 2], turn["text"]) for i, turn in enumerate(json.loads(line)["dialogue"])]


def tv(data: Path) -> Iterator[Chat]:
    for show in SHOWS:
        with lzma.open(data / f"tv/{show}/scenes.jsonl.xz") as scenes:
            for scene in map(json.loads, scenes):
                yield [Message(turn["speaker"], turn["text"]) for turn in scene["turns"] if turn["speaker"]]


def molweni(data: Path) -> Iterator[Chat]:
    with gzip.open(data / "molweni/test.json.gz") as stream:
        for chat in json.load(stream):
            parents = {link["y"]: link["x"] for link in chat["relations"] if link["x"] < link["y"]}
            yield [
                Message(each["speaker"], each["text"], parents.get(i)) for i, each in enumerate(chat["edus"])
            ]


def all_of_molweni(data: Path) -> Iterator[Chat]:
    """Its dialogues overlap, so one of each group that does."""
    conversations = prepare_molweni.callback(data / "molweni").conversations
    for each in {conversation.unit: conversation for conversation in conversations}.values():
        yield [Message(turn.speaker, turn.text, turn.reply_to) for turn in each.turns]


def irc(data: Path) -> Iterator[Chat]:
    """Stretches of the labelled part of each test log."""
    for path in sorted((data / "irc-disentanglement/test").glob("*.ascii.txt")):
        links = path.with_name(path.name.replace("ascii", "annotation")).read_text().splitlines()
        pairs = (sorted(map(int, link.split()[:2])) for link in links)
        parents = {later: earlier for earlier, later in pairs if earlier < later}
        lines = [_IRC_LINE.match(line) for line in path.read_text().split("\n")]
        for start in range(_IRC_FIRST_LABELLED, len(lines), _IRC_STRETCH):
            numbers = [n for n in range(start, min(start + _IRC_STRETCH, len(lines))) if lines[n]]
            places = {number: place for place, number in enumerate(numbers)}
            yield [Message(*lines[n].groups(), places.get(parents.get(n))) for n in numbers]


def cdsc(data: Path) -> Iterator[Chat]:
    with gzip.open(data / "cdsc/coarse_discourse_dump_reddit.json.gz") as threads:
        for thread in map(json.loads, threads):
            chat, places = [], {}
            for post in thread["posts"]:
                title = thread["title"] if post.get("is_first_post") else ""
                text = f"{title} {post.get('body', '')}".strip()
                if text not in ("", "[deleted]", "[removed]"):
                    chat.append(Message(post.get("author"), text, places.get(post.get("in_reply_to"))))
                    places[post["id"]] = len(chat) - 1
            yield chat


def record(chat: Chat, index: int) -> dict:
    message = chat[index]
    return {
        "context": [{"speaker": each.speaker, "text": each.text} for each in chat[:index]],
        "speaker": message.speaker,
        "reply_to": message.parent,
        "prediction": message.text,
    }


def decode(data: Path) -> list[dict]:
    """DECODE's chats, of which half end in a contradiction."""
    with lzma.open(data / "ratings/decode/human-bot.jsonl.xz") as stream:
        return [
            record(
                [Message(str(turn["agent_id"]), turn["text"]) for turn in chat["turns"]],
                len(chat["turns"]) - 1,
            )
            | {"contradicts": chat["is_contradiction"]}
            for chat in map(json.loads, stream)
        ]
