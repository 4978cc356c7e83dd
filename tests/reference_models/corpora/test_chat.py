"""``prepare chat``: a team's own history as a corpus, with pseudonyms."""

import re
import subprocess
import sys

import pytest

from reference_models.corpora.conversation import SPLITS
from reference_models.corpora.pseudonyms import Pseudonyms
from reference_models.corpora.storage import read_corpus
from tests.helpers.exports import START, save, slack_export, slack_message, telegram_chat, telegram_message
from tests.helpers.models import mpc_models
from tests.helpers.scorer import write

AMARA, BJORN, CHIYO = "U01AAA", "U02BBB", "U03CCC"


def prepared(tmp_path, *arguments):
    mpc_models("prepare", "chat", *arguments, "-o", tmp_path / "corpus.jsonl", "--overwrite")
    return read_corpus(tmp_path / "corpus.jsonl")


def channel(tmp_path, size, pause):
    rows = [
        {"speaker": "ABC"[n % 3], "text": f"line {n}", "time": START + n * 10 + n // 7 * pause}
        for n in range(size)
    ]
    return write(tmp_path / "channel.jsonl", rows)


@pytest.mark.parametrize("size", [8, 60, 2000])
@pytest.mark.parametrize("pause", [0, 10_000])
def test_one_channel_gives_all_splits_with_the_latest_as_test(tmp_path, size, pause):
    corpus = prepared(tmp_path, channel(tmp_path, size, pause))
    assert all(corpus.targets(split) for split in SPLITS)
    assert [target.turn.text for split in SPLITS for target in corpus.turns(split)] == [
        f"line {n}" for n in range(size)
    ]
    if size == 2000:
        assert len(corpus.split("test")) >= 3
        assert 0.14 < len(corpus.targets("test")) / size * (7 / 6 if pause else 1) < 0.21


def test_only_an_agents_turns_are_examples(tmp_path):
    corpus = prepared(tmp_path, channel(tmp_path, 60, 0), "--agent", "b")
    assert {target.turn.speaker for split in SPLITS for target in corpus.targets(split)} == {"B"}


def test_records_keep_their_splits_and_fields_but_only_their_speech(tmp_path):
    turns = [
        {"role": "system", "content": "Talk."},
        {"role": "user", "content": "Tea?"},
        {"role": "assistant", "content": "<think>Do I?</think> Yes."},
    ]
    records = [{"id": split, "split": split, "topic": "drinks", "messages": turns} for split in SPLITS]
    (test,) = prepared(tmp_path, write(tmp_path / "a.jsonl", records)).split("test")
    assert (test.id, test.meta, [turn.text for turn in test.turns]) == (
        "test",
        {"topic": "drinks"},
        ["Tea?", "Yes."],
    )


def test_single_replies_are_refused(tmp_path):
    path = write(tmp_path / "a.jsonl", [{"prediction": "Yes."}])
    mpc_models("prepare", "chat", path, "-o", tmp_path / "corpus.jsonl", code=2)
    assert not (tmp_path / "corpus.jsonl").exists()


def test_pseudonyms_leave_no_name_or_id_in_a_slack_corpus(tmp_path):
    texts = [
        f"<@{BJORN}> ask CHIYO, or <@U09ZZZ|zed>",
        "Amara's notes: <https://example.org/~aokafor> and <mailto:amara@example.org|amara@example.org>",
        "okafor and Mr Novak and bjorn_novak, BjörnNovak, ctanaka99 (U03CCC), @stranger",
        "zed has +44 7700 900123",
    ]
    day = [slack_message((AMARA, BJORN)[n % 2], text, n) for n, text in enumerate(texts * 3)]
    export = slack_export(tmp_path / "team", **{"mpdm-aokafor--bnovak-1": [day]})
    corpus = prepared(tmp_path, export, "--pseudonyms")
    names = "amara|okafor|bj.rn|novak|chiyo|tanaka|u0\\d|zed|stranger|example|7700"
    assert not re.findall(names, (tmp_path / "corpus.jsonl").read_text("utf-8").lower())
    first = corpus.conversations[0]
    assert (first.turns[0].speaker, first.turns[0].text) == ("Person1", "@Person2 ask Person3, or @Person4")
    assert first.turns[0].addressee == ("Person2", "Person4")
    assert first.turns[1].text == "Person1's notes: [link] and [email]"
    assert (first.participants, first.meta) == (["Person1", "Person2", "Person3"], {"channel": "channel-1"})


@pytest.mark.parametrize("nested", [False, True])
def test_pseudonyms_cover_user_names_and_senders_of_media_in_a_table(tmp_path, nested):
    def row(name, username, text):
        person = {"name": name, "username": username}
        return {"text": text} | ({"author": person} if nested else person)

    rows = [
        row("Ann", "teapot", "Ask Quentin or xq77."),
        row("Quentin", "xq77", ""),
        row("Bo", "b1", "teapot knows"),
    ]
    corpus = prepared(tmp_path, write(tmp_path / "chat.jsonl", rows * 3), "--pseudonyms")
    texts = {turn.text for each in corpus.conversations for turn in each.turns}
    assert texts == {"Ask Person3 or Person3.", "Person1 knows"}


def test_pseudonyms_cover_people_who_never_speak(tmp_path):
    invitation = {
        "id": 1,
        "type": "service",
        "actor": "Ирина",
        "actor_id": "user501",
        "members": ["Quentin Roy"],
        "text": "",
    }
    messages = [telegram_message(n, "Bo", 50277, "ирина (501) met quentin. I am 50277.") for n in range(2, 8)]
    corpus = prepared(
        tmp_path,
        save(tmp_path / "result.json", telegram_chat([invitation, *messages], "Bo and Roy")),
        "--pseudonyms",
    )
    assert corpus.conversations[0].turns[0].text == "Person2 (Person2) met Person3. I am Person1."
    assert corpus.conversations[0].id == "conversation-1"


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("Ann", "Ann, the annual plan", "Person1, the annual plan"),
        ("Will Smith", "Will will ask @will and smith", "Person1 will ask @Person1 and Person1"),
        ("José", "jose and JOSE\u0301", "Person1 and Person1"),
        ("王小明", "王小明在吗，小明？", "Person1在吗，Person1？"),
        ("राहुल शर्मा", "राहुल, शर्मा जी", "Person1, Person1 जी"),
        ("ສົມພອນ ວົງ", "ຖາມສົມພອນເດີ", "ຖາມPerson1ເດີ"),
        ("Bjørn Łuczak", "bjorn luczak", "Person1"),
        ("민수", "민수가 왔다", "Person1가 왔다"),
        ("Block of Cheese", "a bit of cheese", "a bit of Person1"),
        (
            "+44 7700 900123",
            "call +44 7700 900123 on 2023-08-15 at 10:30",
            "call Person1 on 2023-08-15 at 10:30",
        ),
        ("ann", "ask ann99", "ask Person1"),
        ("user", "the user asked", "the user asked"),
        ("7", "7 cups", "7 cups"),
        ("A", "A cup, @A?", "A cup, @Person1?"),
    ],
)
def test_names_in_text(name, text, expected):
    assert Pseudonyms([name], {}).text(text) == expected


def test_prepare_needs_no_torch(tmp_path):
    script = "import sys; sys.modules['torch'] = None; from reference_models.cli import main; main()"
    command = ["prepare", "chat", channel(tmp_path, 8, 0), "-o", tmp_path / "corpus.jsonl", "--pseudonyms"]
    subprocess.run([sys.executable, "-c", script, *command], check=True, capture_output=True)
    assert read_corpus(tmp_path / "corpus.jsonl").targets("test")
