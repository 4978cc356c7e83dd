"""Writers of small chat exports, in the layouts that the producers document, and a way to see what was read."""

import json
import zipfile
from datetime import UTC, datetime
from pathlib import Path

from mpc_eval.data.history import read_conversations

START = 1_700_000_000


def save(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content, indent=1)).encode())
    return path


def zipped(folder, path, prefix=""):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.rglob("*.*")):
            archive.write(file, prefix + file.relative_to(folder).as_posix())
    return path


def conversations(source, **options):
    return read_conversations(source, **options).conversations


def said(source, **options):
    """Each conversation as pairs of speaker and text."""
    return [[(turn.speaker, turn.text) for turn in each.turns] for each in conversations(source, **options)]


def notes(source, **options):
    return " | ".join(read_conversations(source, **options).notes)


def slack_message(user, text, second, **others):
    return {"type": "message", "user": user, "text": text, "ts": f"{START + second}.000100", **others}


def slack_export(folder, **channels):
    """Each channel is a list of days, and each day a list of messages."""
    users = [
        {
            "id": "U01AAA",
            "name": "aokafor",
            "real_name": "Amara Okafor",
            "profile": {"email": "amara@example.org"},
        },
        {"id": "U02BBB", "name": "bnovak", "real_name": "Björn Novak", "profile": {"display_name": "bjorn"}},
        {"id": "U03CCC", "name": "ctanaka", "real_name": "Chiyo Tanaka", "profile": {"display_name": ""}},
    ]
    save(folder / "users.json", users)
    members = [user["id"] for user in users]
    save(
        folder / "channels.json", [{"id": f"C{name}", "name": name, "members": members} for name in channels]
    )
    for name, days in channels.items():
        for day, messages in enumerate(days, 14):
            save(folder / name / f"2023-11-{day}.json", messages)
    return folder


def discord_message(number, author, text, second=None, **others):
    time = datetime.fromtimestamp(START + (number if second is None else second), UTC)
    own = {
        "id": str(number),
        "type": "Default",
        "timestamp": time.isoformat(),
        "content": text,
        "author": author,
    }
    return {**own, "attachments": [], "mentions": [], **others}


def discord_export(messages, name="general", key="20", kind="GuildTextChat"):
    return {
        "guild": {"id": "1", "name": "Club"},
        "channel": {"id": key, "type": kind, "name": name},
        "messages": messages,
    }


def telegram_message(number, name, user, text, **others):
    own = {
        "id": number,
        "type": "message",
        "date": "2023-11-14T22:13:20",
        "date_unixtime": str(START + number),
    }
    return {**own, "from": name, "from_id": f"user{user}", "text": text, **others}


def telegram_chat(messages, name="Club"):
    return {"name": name, "type": "private_supergroup", "id": 5, "messages": messages}
