"""The readers of irc-disentanglement and STAC, and Molweni's overlaps. The fixtures are model-written."""

import json

import pytest

from reference_models.corpora.storage import read_corpus
from tests.helpers.models import mpc_models

LOG = """\
[09:00] <old> before the labels start
[09:01] <ann> how do I mount a <usb> stick?
=== bob [~bob@host] has joined #help
[09:01] <cy> is the mirror down?
[09:02] <bob> ann: try\u2028lsblk
[09:02]  * dee checks the mirror
[09:03] <ann> thanks, both
"""
LINKS = "1 1 -\n2 2 -\n3 3 - \n1 4 -\n3 5 -\n4 6 -\n\n1 6 -\n"


def prepared(tmp_path, *arguments):
    mpc_models("prepare", *arguments, "-o", tmp_path / "corpus.jsonl", "--overwrite")
    return read_corpus(tmp_path / "corpus.jsonl")


def irc(folder, log=LOG, links=LINKS, newline="\n"):
    (folder / "test").mkdir(exist_ok=True)
    (folder / "test/day.ascii.txt").write_text(log, "utf-8", newline=newline)
    (folder / "test/day.annotation.txt").write_text(links, "utf-8", newline=newline)
    return ["irc-disentanglement", folder]


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_log_is_cut_into_its_conversations(tmp_path, mark, newline):
    source = irc(tmp_path, mark + LOG, mark + LINKS, newline)
    stick, mirror = prepared(tmp_path, *source).split("test")
    assert [(turn.speaker, turn.text, turn.reply_to) for turn in stick.turns] == [
        ("ann", "how do I mount a <usb> stick?", None),
        ("bob", "ann: try\u2028lsblk", 0),
        ("ann", "thanks, both", 1),
    ]
    assert [(turn.speaker, turn.text) for turn in mirror.turns[1:]] == [("dee", "/me checks the mirror")]
    (whole,) = prepared(tmp_path, *source, "--entangled").conversations
    assert [turn.reply_to for turn in whole.turns] == [None, None, None, 0, 2, 3]
    assert (whole.turns[1].speaker, whole.turns[1].target) == (None, False)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"links": "1 9 -"}, "line 1: its log has no message 9"),
        ({"links": "1 1 -\nfrom,to"}, "line 2: expected a link"),
        ({"log": LOG.replace("[09:02] <bob>", "bob")}, "day.ascii.txt, line 5: expected"),
        ({"log": "\n" + LOG}, "day.ascii.txt, line 1: expected"),
    ],
)
def test_a_faulty_log_is_named(tmp_path, changes, message):
    assert message in mpc_models("prepare", *irc(tmp_path, **changes), "-o", tmp_path / "c", code=2).stderr


def dialogue(name, *said):
    units = [{"speaker": speaker, "text": text, "speechturn": 0} for speaker, text in said]
    return {"id": name, "edus": units, "relations": [{"type": "Question_answer_pair", "x": 0, "y": 1}]}


def test_stac_reads_as_lines_or_as_an_array(tmp_path):
    trade = dialogue("s1", ("Al", "any wood?"), ("Bo", "no"))
    (tmp_path / "train.json").write_text(json.dumps([trade], indent=1))
    (tmp_path / "dev.jsonl").write_text(json.dumps(trade))
    (tmp_path / "test.json").write_text(f"{json.dumps(trade)}\n\n{json.dumps(trade | {'id': 's2'})}\n")
    corpus = prepared(tmp_path, "stac", tmp_path)
    assert [each.id for each in corpus.conversations] == ["train-s1", "dev-s1", "test-s1", "test-s2"]
    assert {(each.turns[1].reply_to, each.turns[1].act) for each in corpus.conversations} == {
        (0, "question_answer_pair")
    }


def test_molwenis_overlapping_dialogues_are_one_unit(tmp_path):
    a, b, c, d = (("Al", f"line {number}") for number in range(4))
    dialogues = [dialogue(1, a, b), dialogue(2, c, d), dialogue(3, a, b, c, d), dialogue(4, b, a)]
    for split in ("train", "dev", "test"):
        (tmp_path / f"{split}.json").write_text(json.dumps(dialogues))
    found = prepared(tmp_path, "molweni", tmp_path).split("test")
    assert [each.dialogue_id for each in found] == ["test-1", "test-1", "test-1", None]


def test_the_published_corpora_have_their_published_sizes(data, tmp_path):
    stac = prepared(tmp_path, "stac", data / "stac")
    assert (len(stac.split("test")), len(list(stac.turns("test")))) == (109, 1154)
    logs = prepared(tmp_path, "irc-disentanglement", data / "irc-disentanglement", "--entangled")
    files = data.glob("irc-*/test/*.annotation.txt")
    links = [(path, *map(int, line.split()[:2])) for path in files for line in path.read_text().splitlines()]
    answers = {(path, max(one, other)) for path, one, other in links if one != other}
    assert len(logs.split("test")) == 10
    assert sum(target.turn.reply_to is not None for target in logs.turns("test")) == len(answers)
