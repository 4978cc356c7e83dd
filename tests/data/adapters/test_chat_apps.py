"""The JSON exports of Slack, Discord and Telegram, and ConvoKit's corpora."""

import gzip
import json
import zipfile

import pytest

import mpc_eval
from mpc_eval import InputError
from mpc_eval.data.adapters import export_files
from mpc_eval.data.conversation import EVERYONE
from tests.helpers.exports import (
    START,
    conversations,
    discord_export,
    discord_message,
    notes,
    said,
    save,
    slack_export,
    slack_message,
    telegram_chat,
    telegram_message,
    zipped,
)
from tests.helpers.scorer import system, write

AMARA, BJORN = "U01AAA", "U02BBB"
THREAD = {"thread_ts": f"{START + 20}.000100"}


@pytest.fixture
def slack(tmp_path):
    first = [
        slack_message(BJORN, f"<@{BJORN}> has joined the channel", 0, subtype="channel_join"),
        slack_message(
            AMARA, f"<@{BJORN}> is 1 &lt; 2? See <https://example.org|the notes> in <#Crandom>", 10
        ),
        slack_message(BJORN, "Who has the tent?", 20, **THREAD),
        {
            "type": "message",
            "subtype": "bot_message",
            "bot_id": "B1",
            "username": "ci",
            "text": "<!here> green",
            "ts": f"{START + 30}.0",
        },
        slack_message(AMARA, "", 40, files=[{}]),
        slack_message(AMARA, "Old text", 50, subtype="message_changed"),
    ]
    second = [
        slack_message(AMARA, "I do.", 90_000, subtype="thread_broadcast", **THREAD),
        slack_message(AMARA, "Morning.", 90_010, edited={"user": AMARA}),
    ]
    return slack_export(
        tmp_path / "team", general=[first, second], random=[[slack_message(BJORN, "Tea?", 15)]]
    )


def test_slack_is_split_by_channel_thread_and_silence(slack):
    assert said(slack) == [
        [("Amara Okafor", "@bjorn is 1 < 2? See the notes in #random"), ("ci", "@here green")],
        [("bjorn", "Who has the tent?"), ("Amara Okafor", "I do.")],
        [("Amara Okafor", "Morning.")],
        [("bjorn", "Tea?")],
    ]
    session, thread, _, other = conversations(slack)
    assert [turn.addressee for turn in session.turns] == ["bjorn", EVERYONE]
    assert [turn.reply_to for turn in thread.turns] == [None, 0]
    assert session.turns[0].time == pytest.approx(START + 10)
    assert (other.id, other.meta) == ("random/1", {"channel": "random"})
    assert other.participants == ["Amara Okafor", "bjorn", "Chiyo Tanaka"]
    assert "skipped 3 entries that are not speech: 1 notice, 1 message without text, 1 edit record" in notes(
        slack
    )


def test_the_session_gap_never_splits_a_thread(slack):
    assert list(map(len, said(slack, session_gap="5s"))) == [1, 2, 1, 1, 1]
    assert list(map(len, said(slack, session_gap="2d"))) == [3, 2, 1]
    assert system(slack, session_gap="2d")["units"] == 3


@pytest.mark.parametrize("prefix", ["", "Team Slack export/"])
def test_a_zip_is_read_like_its_folder(slack, tmp_path, prefix):
    archive = zipped(slack, tmp_path / "team.zip", prefix)
    with zipfile.ZipFile(archive, "a") as opened:
        opened.writestr("__MACOSX/general/._2023-11-14.json", b"\0\5")
    assert conversations(archive) == conversations(slack)


def test_a_channel_folder_takes_names_from_its_messages(tmp_path):
    save(
        tmp_path / "general/2023-11-14.json",
        [slack_message(AMARA, "Hi", 0, user_profile={"real_name": "Amara"})],
    )
    assert said(tmp_path / "general") == said(tmp_path / "general/2023-11-14.json") == [[("Amara", "Hi")]]


def test_an_agent_is_named_by_any_alias(slack):
    assert {system(slack, agents=name)["rows"] for name in ("Amara Okafor", "aokafor", AMARA)} == {3}
    with pytest.raises(InputError, match="The speakers are 'Amara Okafor', 'Chiyo Tanaka', 'bjorn', 'ci'"):
        system(slack, agents="Zed")
    with pytest.raises(InputError, match="'ctanaka' never spoke"):
        system(slack, agents="ctanaka")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[{"type": "message", "text": "a', "cut off"),
        ("", "cut off"),
        ('[{"text": "a"}]', "missing required field `ts`"),
    ],
)
def test_a_damaged_day_is_named(slack, content, cause):
    save(slack / "general/2023-11-15.json", content)
    with pytest.raises(InputError, match=rf"2023-11-15\.json.*{cause}"):
        system(slack)


def test_archives_have_limits_and_may_be_damaged(slack, tmp_path, monkeypatch):
    archive = zipped(slack, tmp_path / "team.zip")
    (tmp_path / "half.zip").write_bytes(archive.read_bytes()[:500])
    with pytest.raises(InputError, match=r"half\.zip: the archive is cut off"):
        system(tmp_path / "half.zip")
    with pytest.raises(InputError, match="holds no chat export"):
        system(zipped(save(tmp_path / "other/a.json", {}).parent, tmp_path / "other.zip"))
    monkeypatch.setattr(export_files, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpack to over 1,000 bytes"):
        system(archive)


ALEX, OTHER_ALEX = (
    {"id": "7", "name": "alex1", "nickname": "Alex"},
    {"id": "8", "name": "alex", "nickname": ""},
)
BOT = {"id": "9", "name": "helper", "nickname": "Helper", "isBot": True}


def test_discord_keeps_people_apart_by_id(tmp_path):
    messages = [
        discord_message(1, ALEX, "Joined the server.", type="GuildMemberJoin"),
        discord_message(2, ALEX, "<@!9> where? <:wave:12>", mentions=[BOT]),
        discord_message(3, BOT, "In the shed.", type="20", reference={"messageId": "2"}),
        discord_message(
            4,
            OTHER_ALEX,
            "Thanks @Alex @Helper",
            type="Reply",
            reference={"messageId": "99"},
            mentions=[ALEX, BOT],
        ),
        discord_message(5, BOT, "", embeds=[{}]),
    ]
    for order in (messages, messages[::-1]):
        (found,) = conversations(save(tmp_path / "general.json", discord_export(order)))
        first, second = (turn.speaker for turn in found.turns[::2])
        assert {first.lower(), second.lower()} == {"alex", "alex (2)"}
        assert [(turn.reply_to, turn.addressee) for turn in found.turns] == [
            (None, "Helper"),
            (0, None),
            (None, (first, "Helper")),
        ]
        assert found.turns[0].text == "@Helper where? :wave:"


def test_a_discord_folder_joins_the_parts_of_a_channel(tmp_path):
    one, two = discord_message(1, ALEX, "a"), discord_message(2, BOT, "b", reference={"messageId": "1"})
    save(tmp_path / "club/general.json", discord_export([one]))
    save(tmp_path / "club/general [part 2].json", discord_export([one, two]))
    slow = [discord_message(3, ALEX, "c"), discord_message(4, BOT, "d", second=90_000)]
    save(tmp_path / "club/help.json", discord_export(slow, "help", "21", "GuildPublicThread"))
    assert said(tmp_path / "club") == [[("Alex", "a"), ("Helper", "b")], [("Alex", "c"), ("Helper", "d")]]
    assert said(str(tmp_path / "club/*.json")) == said(tmp_path / "club")


def test_telegram(tmp_path):
    messages = [
        {
            "id": 1,
            "type": "service",
            "actor": "Ana",
            "actor_id": "user1",
            "action": "create_group",
            "text": "",
        },
        telegram_message(
            2,
            "Ana",
            1,
            [{"type": "mention_name", "text": "Bobby", "user_id": 2}, ", ", {"type": "bold", "text": "tea?"}],
        ),
        telegram_message(3, "Bo", 2, "Yes.", reply_to_message_id=2),
        telegram_message(4, None, 3, "Me too.", reply_to_message_id=2, reply_to_peer_id="channel9"),
        telegram_message(5, "Bo", 2, "", media_type="sticker"),
    ]
    path = save(tmp_path / "ChatExport/result.json", telegram_chat(messages))
    assert said(path) == [[("Ana", "Bobby, tea?"), ("Bo", "Yes."), ("Deleted Account", "Me too.")]]
    links = [(turn.addressee, turn.reply_to) for turn in conversations(path)[0].turns]
    assert links == [("Bo", None), (None, 0), (None, None)]
    (tmp_path / "result.json.gz").write_bytes(gzip.compress(b"\xef\xbb\xbf" + path.read_bytes()))
    assert said(path.parent) == said(tmp_path / "result.json.gz") == said(path)


def test_a_telegram_account_has_chats_and_topics(tmp_path):
    forum = [
        {"id": 1, "type": "service", "action": "topic_created", "title": "Food", "text": ""},
        telegram_message(2, "Ana", 1, "Soup?", reply_to_message_id=1),
        telegram_message(3, "Bo", 2, "Hello."),
        telegram_message(4, "Bo", 2, "Stew.", reply_to_message_id=2),
    ]
    old = {
        "id": 1,
        "type": "message",
        "date": "2019-01-01T10:00:00",
        "from": "Ana",
        "from_id": 1,
        "text": "Bye.",
    }
    account = {
        "about": "",
        "chats": {"about": "", "list": [telegram_chat(forum)]},
        "left_chats": {"list": [telegram_chat([old])]},
    }
    found = conversations(save(tmp_path / "result.json", account))
    assert [(each.id, [turn.speaker for turn in each.turns]) for each in found] == [
        ("Club/1", ["Bo"]),
        ("Club/Food/1", ["Ana", "Bo"]),
        ("Club-2/1", ["Ana"]),
    ]


@pytest.mark.parametrize("keys", [("speaker", "conversation_id", "reply-to"), ("user", "root", "reply_to")])
def test_convokit(tmp_path, keys):
    posts = [
        ("a", "Ann", "a", None, "Tea?"),
        ("x", "Cy", "x", None, "Hi."),
        ("b", "Bo", "a", "a", "[removed]"),
        ("c", "Cy", "a", "b", "No."),
        ("d", "Bo", "a", "a", "Yes."),
    ]
    rows = [
        {
            "id": own,
            **dict(zip(keys, rest, strict=True)),
            "text": text,
            "timestamp": 90_000 * n,
            "meta": {"score": n},
        }
        for n, (own, *rest, text) in enumerate(posts)
    ]
    write(tmp_path / "utterances.jsonl", rows)
    save(tmp_path / "conversations.json", {"a": {"meta": {"title": "Drinks"}}})
    first, second = conversations(tmp_path)
    assert [(turn.speaker, turn.reply_to) for turn in first.turns] == [("Ann", None), ("Cy", None), ("Bo", 0)]
    assert (first.id, first.meta, second.id) == ("a", {"title": "Drinks"}, "x")
    assert mpc_eval.score(tmp_path, metrics="length", scores="score").scores()["score"] == 2


def test_an_export_without_speech_says_so(tmp_path):
    with pytest.raises(InputError, match=r"no messages with text \(skipped 1 entry"):
        system(save(tmp_path / "result.json", telegram_chat([telegram_message(1, "Ana", 1, "")])))


def test_every_real_log_gives_its_counts(data):
    for entry in json.loads((data / "logs/manifest.json").read_text()):
        path = data / "logs" / entry["path"]
        if "speakers" in entry:
            found = system(path, metrics="length", by="speaker")
            assert (found["rows"], len(found["slices"]["speaker"])) == (
                entry["spoken_turns"],
                entry["speakers"],
            ), path
        else:
            systems = mpc_eval.score(path, metrics="length").systems
            # The manifest counts MT-Bench's questions, each of which has two replies.
            rows = sum(each.units if entry["format"] == "mtbench" else each.rows for each in systems)
            assert (rows, len(systems)) == (entry["rows"], entry["systems"]), path


def test_every_command_takes_an_export(slack, cli):
    for command in (
        ["score", slack, "--floors", "--by", "channel", "--per-row", "rows.csv"],
        ["gate", slack, "--baseline", zipped(slack, "team.zip"), "--agent", "bjorn", "--session-gap", "30m"],
    ):
        outcome = cli(*command)
        assert (outcome.exit_code, "read as a Slack export" in outcome.stderr) == (0, True), outcome.stderr


def test_a_folder_with_two_exports_is_refused(slack):
    save(slack / "result.json", telegram_chat([telegram_message(1, "Ana", 1, "Hi")]))
    with pytest.raises(InputError, match="holds a Telegram export and a Slack export"):
        system(slack)


def test_convokit_without_conversation_ids_follows_the_links(tmp_path):
    shared = {"conversation_id": None, "meta": {"parsed": "<##bin{0}&&@**>"}}
    posts = [("a", "Ann", None, "@Cy tea?"), ("x", "Cy", None, "Hi."), ("b", "Bo", "a", "Yes.")]
    rows = [dict(zip(("id", "speaker", "reply-to", "text"), post, strict=True)) | shared for post in posts]
    first, second = conversations(write(tmp_path / "utterances.jsonl", rows))
    assert [(turn.speaker, turn.reply_to) for turn in first.turns] == [("Ann", None), ("Bo", 0)]
    assert (first.turns[0].addressee, second.id) == ("Cy", "x")
