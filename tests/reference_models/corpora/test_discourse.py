import gzip
import json
import shutil
import threading
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

import mpc_eval
from mpc_eval import InputError
from reference_models.corpora import cdsc
from reference_models.corpora.conversation import (
    SPLITS,
    Conversation,
    Corpus,
    Explanation,
    Target,
    Turn,
    hash_split,
)
from reference_models.corpora.storage import read_corpus, write_corpus
from reference_models.model import corpus_fields
from tests.helpers.models import CORPUS, mpc_models
from tests.helpers.scorer import write

POSTS = [
    {"id": "r", "is_first_post": True, "author": "ann", "body": "It drips.", "majority_type": "question"},
    {
        "id": "b",
        "in_reply_to": "a",
        "author": "ann",
        "body": "Thanks &amp; bye",
        "majority_type": "appreciation",
    },
    {"id": "a", "in_reply_to": "r", "author": "[deleted]", "body": "New washer.", "majority_type": "answer"},
    {"id": "c", "in_reply_to": "gone", "author": "bob", "body": "Last post"},
    {"id": "d", "in_reply_to": "r", "body": "[removed]", "majority_type": None},
    {"id": "e", "in_reply_to": "d", "author": "bob", "body": None},
]
ABOUT = {"title": "My tap?", "subreddit": "diy"}
THREAD = Conversation(
    "r",
    [
        Turn("My tap?\n\nIt drips.", "ann", None, "question"),
        Turn("New washer.", None, 0, "answer"),
        Turn("Thanks & bye", "ann", 1, "appreciation"),
        Turn("Last post", "bob"),
        Turn("", None, 0),
        Turn("", "bob", 4),
    ],
    hash_split("r"),
    meta={"subreddit": "diy"},
)


@pytest.fixture
def prepare(tmp_path):
    def run(*arguments):
        mpc_models("prepare", *arguments, "-o", tmp_path / "out.jsonl", "--overwrite")
        return read_corpus(tmp_path / "out.jsonl")

    return run


@pytest.fixture
def refusal(tmp_path):
    def run(*arguments):
        message = mpc_models("prepare", *arguments, "-o", tmp_path / "refused.jsonl", code=2).stderr
        assert not (tmp_path / "refused.jsonl").exists()
        return message

    return run


def convokit(folder, new_keys):
    speaker, root, parent = (
        ("speaker", "conversation_id", "reply_to") if new_keys else ("user", "root", "reply-to")
    )
    folder.mkdir(parents=True)
    utterances = [
        {"id": post["id"], "text": post["body"], speaker: post.get("author", "[deleted]"), root: "r"}
        | {parent: post.get("in_reply_to"), "meta": {"majority_type": post.get("majority_type")}}
        for post in POSTS
    ]
    write(folder / "utterances.jsonl", utterances)
    write(folder / "conversations.json", [{"r": {"meta": ABOUT, "vectors": []} if new_keys else ABOUT}])
    return folder


def test_googles_dump(prepare, tmp_path):
    path = tmp_path / "dump.json.gz"
    path.write_bytes(gzip.compress(("\ufeff" + json.dumps(ABOUT | {"posts": POSTS}) + "\r\n\r\n").encode()))
    corpus = prepare("cdsc", path)
    assert corpus.conversations == [THREAD]
    assert [target.id for target in corpus.targets(THREAD.split)] == ["r/1", "r/2", "r/3"]


@pytest.mark.parametrize("new_keys", [False, True])
@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("top_folder", [False, True])
def test_convokit_in_every_form(prepare, tmp_path, new_keys, zipped, top_folder):
    folder = convokit(tmp_path / "top" / "corpus", new_keys)
    path = folder.parent if top_folder else folder
    path = shutil.make_archive(tmp_path / "corpus", "zip", path) if zipped else path
    assert prepare("cdsc", path).conversations == [THREAD]


def test_without_a_path_the_archive_is_downloaded_once(prepare, refusal, tmp_path, monkeypatch):
    shutil.make_archive(tmp_path / "corpus", "zip", convokit(tmp_path / "corpus", new_keys=True))
    monkeypatch.setenv("MPC_EVAL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(cdsc, "URL", f"http://127.0.0.1:{server.server_port}/absent.zip")
        assert "cannot download" in refusal("cdsc")
        monkeypatch.setattr(cdsc, "URL", f"http://127.0.0.1:{server.server_port}/corpus.zip")
        assert prepare("cdsc").conversations == [THREAD]
        (tmp_path / "corpus.zip").unlink()
        assert prepare("cdsc").conversations == [THREAD]
        server.shutdown()


def test_posts_that_answer_each_other_are_both_kept(prepare, tmp_path):
    posts = [
        POSTS[0],
        {"id": "x", "in_reply_to": "y", "body": "x"},
        {"id": "y", "in_reply_to": "x", "body": "y"},
    ]
    (thread,) = prepare("cdsc", write(tmp_path / "d.json", [{"posts": posts}])).conversations
    assert [(turn.text, turn.reply_to) for turn in thread.turns[1:]] == [("y", None), ("x", 1)]


def test_bad_cdsc_input_is_named(refusal, tmp_path):
    thread = {"posts": POSTS}
    assert "line 2" in refusal("cdsc", write(tmp_path / "d.json", [thread, {"posts": [{"body": "x"}]}]))
    assert "used twice" in refusal("cdsc", write(tmp_path / "d.json", [thread, thread]))
    textless = {"posts": [{"id": "r"}, {"id": "a", "in_reply_to": "r"}]}
    assert "no reply" in refusal("cdsc", write(tmp_path / "d.json", [textless]))
    assert "cannot be read" in refusal("cdsc", write(tmp_path / "cut.zip", [thread]))
    assert "utterances.jsonl" in refusal("cdsc", tmp_path)
    splits = write(tmp_path / "splits.json", [{"train": ["r"], "test": ["r"]}])
    assert "in both" in refusal("cdsc", write(tmp_path / "d.json", [thread]), "--splits", splits)


def test_the_real_threads_are_the_same_in_both_layouts(prepare, data):
    splits = ["--splits", data / "cdsc/splits.json"]
    corpus = prepare("cdsc", data / "cdsc/coarse_discourse_dump_reddit.json.gz", *splits)
    assert corpus == prepare("cdsc", data / "cdsc/reddit-coarse-discourse-corpus.zip", *splits)
    assert [len(corpus.split(split)) for split in SPLITS] == [492, 65, 100]
    acts = Counter(target.turn.act for split in SPLITS for target in corpus.turns(split))
    assert (acts.total(), acts["answer"], acts[None], len(corpus.acts())) == (7116, 3039, 637, 10)
    assert len(prepare("cdsc", data / "cdsc/dump_full_fields_sample.json").conversations) == 12


def test_molweni_brings_its_own_acts(prepare, tmp_path):
    links = [(1, 2, "Q-Elab"), (0, 2, "Comment"), (0, 1, "QAP"), (2, 2, "Result")]
    dialogue = {
        "id": "1",
        "edus": [{"speaker": speaker, "text": "hm"} for speaker in "aba"],
        "relations": [{"x": x, "y": y, "type": kind} for x, y, kind in links],
    }
    for split in SPLITS:
        write(tmp_path / f"{split}.json", [[dialogue]])
    corpus = prepare("molweni", tmp_path)
    assert corpus.acts() == ["q-elab", "qap"]
    assert [turn.reply_to for turn in corpus.split("dev")[0].turns] == [None, 0, 1]


def test_real_molweni(prepare, data):
    corpus = prepare("molweni", data / "molweni")
    assert [sum(1 for _ in corpus.turns(split)) for split in SPLITS] == [77374, 4386, 4430]
    assert len(corpus.acts()) == 17  # sixteen relations and one stray label


def test_own_conversations_link_by_position_or_by_id(prepare, tmp_path):
    by_position = [{"speaker": 1, "text": "Tea?"}, {"text": "Yes", "reply_to": 0.0, "act": "<Answer>"}]
    by_id = [by_position[0] | {"id": 7}, by_position[1] | {"id": 0, "reply_to": "7"}]
    rows = [
        {"id": 1, "turns": by_position, "split": "Validation", "meta": {"votes": 3}},
        {"id": "b", "turns": by_id, "dialogue_id": "d"},
    ]
    turns = [Turn("Tea?", "1"), Turn("Yes", None, 0, "answer")]
    assert prepare("jsonl", write(tmp_path / "own.jsonl", rows)).conversations == [
        Conversation("1", turns, "dev", meta={"votes": "3"}),
        Conversation("b", turns, hash_split("d"), dialogue_id="d"),
    ]


@pytest.mark.parametrize(
    ("turn", "message"),
    [
        ({"text": "x", "reply_to": 1}, "turns[1].reply_to is 1"),
        ({"text": "x", "replyto": 0}, "unknown key 'replyto'"),
        ({"speaker": "x"}, "an object with `text`"),
    ],
)
def test_a_fault_in_own_conversations_is_placed(refusal, tmp_path, turn, message):
    said = refusal("jsonl", write(tmp_path / "own.jsonl", [{"id": "a", "turns": [{"text": "hi"}, turn]}]))
    assert "own.jsonl, line 1" in said
    assert message in said


@pytest.mark.parametrize(
    "key", ["model", "System", "act", "NLL", "ref1", "references", "party_size", "reply_to"]
)
def test_metadata_cannot_pose_as_a_field_of_the_record(tmp_path, key):
    def scored(*metas):
        turns = [{"text": "hi"}, {"text": "ho"}]
        rows = [{"id": n, "split": "test", "turns": turns, "meta": meta} for n, meta in enumerate(metas)]
        own, corpus = write(tmp_path / "own.jsonl", rows), tmp_path / "corpus.jsonl"
        mpc_models("prepare", "jsonl", own, "-o", corpus, "--overwrite")
        return [
            corpus_fields(target) | {"prediction": "tea"} for target in read_corpus(corpus).targets("test")
        ]

    rows = scored({key: "tea", "label": "x"}, {key: "cake", "label": "y"})
    assert mpc_eval.score(rows, metrics="all") == mpc_eval.score(scored({}, {}), metrics="all")
    slices = mpc_eval.score(rows, by=[f"meta_{key}", "label"]).systems[0].slices
    assert [list(values) for values in slices.values()] == [["cake", "tea"], ["x", "y"]]


def test_hashed_splits_have_their_shares():
    counts = Counter(hash_split(str(number)) for number in range(10_000))
    assert [counts[split] for split in SPLITS] == pytest.approx([7500, 1000, 1500], rel=0.1)


def test_renamed_metadata_replaces_none():
    talk = Conversation("t", [Turn("a"), Turn("b")], meta={"model": "A", "meta_model": "B"})
    assert corpus_fields(Target(talk, 1)).items() >= {"meta_model": "B", "meta_meta_model": "A"}.items()


def test_numbers_as_pandas_writes_them(refusal, tmp_path):
    row, own = {"id": 1.0, "turns": [{"text": "a"}, {"text": "b"}]}, tmp_path / "own.jsonl"
    mpc_models("prepare", "jsonl", write(own, [row]), "-o", tmp_path / "read.jsonl")
    assert read_corpus(tmp_path / "read.jsonl").conversations[0].id == "1"
    assert "null in place of NaN" in refusal("jsonl", write(own, [row | {"split": float("nan")}]))


def test_format_version_1_opens(tmp_path):
    (tmp_path / "c.jsonl").write_text(
        '{"format":"mpc-models corpus","format_version":1,"name":"n","conversations":1,'
        '"explanations":{"Wit":{"sentence":"s","document":"d"}}}\n'
        '{"id":"a","split":"dev","personas":{"Ann":["Wit"]},"meta":{"show":"x"},"dialogue_id":"e","turns":['
        '{"text":"a","target":false},'
        '{"text":"b","speaker":"Ann","reply_to":0,"act":"qap","model_labelled":true,"addressee":"Bo"}]}\n'
    )
    turns = [Turn("a", target=False), Turn("b", "Ann", 0, "qap", True, "Bo")]
    talk = Conversation("a", turns, "dev", {"Ann": ["Wit"]}, {"show": "x"}, "e")
    assert read_corpus(tmp_path / "c.jsonl") == Corpus("n", [talk], {"Wit": Explanation("s", "d")})


def test_a_cut_newer_or_unprepared_corpus_is_refused(tmp_path):
    path = tmp_path / "c.jsonl"
    write_corpus(CORPUS, path)
    assert read_corpus(path) == CORPUS
    lines = path.read_text().splitlines(keepends=True)
    for changed, message in [
        (lines[:-1], "23 of its 24"),
        (lines[1:], "mpc-models prepare"),
        ([lines[0].replace('"format_version":1', '"format_version":3')], "upgrade"),
    ]:
        path.write_text("".join(changed))
        with pytest.raises(InputError, match=message):
            read_corpus(path)
