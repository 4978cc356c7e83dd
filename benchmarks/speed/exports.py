"""One synthetic channel, as each chat application exports it and as our own JSON Lines."""

import csv
import json
import random
import zipfile
from datetime import UTC, datetime
from itertools import groupby
from typing import NamedTuple

import msgspec

from mpc_eval.data.history import read_conversations

NAMES = [f"{first} {last}" for first in ("Ana", "Bo", "Cy", "Dee") for last in ("Ito", "Roy", "Voss")]


class Line(NamedTuple):
    number: int
    speaker: int
    text: str
    time: int
    mention: int | None
    parent: int | None

    @property
    def date(self):
        return datetime.fromtimestamp(self.time, UTC)

    def mentioning(self, form):
        return self.text if self.mention is None else f"{form(self.mention)} {self.text}"


def channel(size):
    """One message in ten has a mention, one in ten a reply link, and a session has 30 messages on average."""
    draw, words, now = random.Random(0), [f"w{number}" for number in range(5000)], 1_600_000_000
    for number in range(size):
        now += 7200 if draw.random() < 1 / 30 else draw.randint(1, 90)
        mention = draw.randrange(len(NAMES)) if draw.random() < 0.1 else None
        parent = number - 1 if draw.random() < 0.1 else None
        text = " ".join(draw.choices(words, k=draw.randint(2, 20)))
        yield Line(number, draw.randrange(len(NAMES)), text, now, mention, parent)


def indented(value):
    return msgspec.json.format(msgspec.json.encode(value), indent=1)


def slack(lines, folder):
    with zipfile.ZipFile(folder / "slack.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(
            "users.json", indented([{"id": f"U{n}", "real_name": name} for n, name in enumerate(NAMES)])
        )
        for day, own in groupby(lines, key=lambda line: line.date.date()):
            messages = [
                {
                    "type": "message",
                    "user": f"U{line.speaker}",
                    "text": line.mentioning("<@U{}>".format),
                    "ts": f"{line.time}.000100",
                    "user_profile": {
                        "real_name": NAMES[line.speaker],
                        "display_name": "",
                        "is_restricted": False,
                    },
                    "blocks": [{"type": "rich_text", "elements": [{"type": "text", "text": line.text}]}],
                }
                for line in own
            ]
            archive.writestr(f"general/{day}.json", indented(messages))
    return folder / "slack.zip"


def discord(lines, folder):
    users = [
        {"id": str(n), "name": name.lower(), "nickname": name, "isBot": False, "roles": []}
        for n, name in enumerate(NAMES)
    ]
    messages = [
        {
            "id": str(line.number),
            "type": "Default" if line.parent is None else "Reply",
            "timestamp": line.date.isoformat(),
            "timestampEdited": None,
            "content": line.mentioning(lambda n: f"@{NAMES[n]}"),
            "author": users[line.speaker],
            **dict.fromkeys(("attachments", "embeds", "stickers", "reactions"), ()),
            "mentions": [] if line.mention is None else [users[line.mention]],
            "reference": None if line.parent is None else {"messageId": str(line.parent)},
        }
        for line in lines
    ]
    export = {"guild": {"id": "1"}, "channel": {"id": "2", "name": "general"}, "messages": messages}
    (folder / "discord.json").write_bytes(indented(export))
    return folder / "discord.json"


def telegram(lines, folder):
    messages = [
        {
            "id": line.number,
            "type": "message",
            "date": line.date.isoformat()[:19],
            "date_unixtime": str(line.time),
            "from": NAMES[line.speaker],
            "from_id": f"user{line.speaker + 1}",
            **({} if line.parent is None else {"reply_to_message_id": line.parent}),
            "text": line.text
            if line.mention is None
            else [
                {"type": "mention_name", "text": NAMES[line.mention], "user_id": line.mention + 1},
                f" {line.text}",
            ],
            "text_entities": [{"type": "plain", "text": line.text}],
        }
        for line in lines
    ]
    (folder / "result.json").write_bytes(
        indented({"name": "Club", "type": "private_group", "messages": messages})
    )
    return folder / "result.json"


def whatsapp(lines, folder):
    with (folder / "chat.txt").open("w", encoding="utf-8") as out:
        for line in lines:
            text = line.mentioning(lambda n: f"@\u2068{NAMES[n]}\u2069")
            out.write(f"{line.date:%d/%m/%Y, %H:%M} - {NAMES[line.speaker]}: {text}\n")
    return folder / "chat.txt"


def message_rows(lines, folder):
    with (folder / "chat.csv").open("w", encoding="utf-8", newline="") as out:
        writer = csv.writer(out)
        writer.writerow(["id", "author", "content", "timestamp", "reply_to"])
        for line in lines:
            text = line.mentioning(lambda n: f"@{NAMES[n]}")
            writer.writerow([line.number, NAMES[line.speaker], text, line.date.isoformat(), line.parent])
    return folder / "chat.csv"


def convokit(lines, folder):
    with (folder / "utterances.jsonl").open("w", encoding="utf-8") as out:
        for line in lines:
            first = line.number - line.number % 30
            utterance = {
                "id": str(line.number),
                "conversation_id": str(first),
                "text": line.text,
                "speaker": NAMES[line.speaker],
                "meta": {},
                "reply-to": None if line.number == first else str(line.number - 1),
                "timestamp": line.time,
            }
            out.write(json.dumps(utterance) + "\n")
    return folder / "utterances.jsonl"


def own_jsonl(lines, folder):
    """The turns that are read from the Telegram export."""
    export = telegram(lines, folder)
    with (folder / "own.jsonl").open("w", encoding="utf-8") as out:
        for each in read_conversations(export).conversations:
            out.write(json.dumps({"id": each.id, "turns": msgspec.to_builtins(each.turns)}) + "\n")
    export.unlink()
    return folder / "own.jsonl"


WRITERS = {
    each.__name__: each for each in (slack, discord, telegram, whatsapp, message_rows, convokit, own_jsonl)
}
