"""Files of one reply on each line: blank lines, and what only looks like such a file."""

import gzip

import pytest

from mpc_eval import InputError
from mpc_eval.data.formats import lines
from tests.helpers.sample_rows import (
    ASKED,
    REPLIES,
    TRIPLES,
)
from tests.helpers.scorer import saved, system


@pytest.mark.parametrize(("name", "header"), [("a.txt", ""), ("a.csv", "prediction\n")])
def test_blank_lines_are_replies_until_the_last_reference(tmp_path, monkeypatch, name, header):
    monkeypatch.setattr(lines, "BLOCK_CHARACTERS", 12)
    path = saved(tmp_path, name, header + "a" + "\n" * 30 + "b\n" + "\n" * 30)
    replies = ["a", *[""] * 29, "b"]
    assert system(path) == system(replies)
    for size in (31, 33):
        gold = saved(tmp_path, "gold.txt", "a\n" * size + "\n\n")
        assert system(path, references=gold) == system([*replies, "", ""][:size], references=["a"] * size)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("".join(f"Source : {a}\nTarget : {g}\nPredict: {r}\n\n" for a, r, g in TRIPLES), "a log"),
        ("".join(f"SENT {i}: {ASKED[i]}\nPRED {i}: {REPLIES[i]}\n" for i in range(4)), "a log"),
        ("".join(f"{r}\t{g}\n" for _, r, g in TRIPLES), "2 cells between tabs"),
    ],
)
def test_logs_and_bare_tables_are_not_taken_for_replies(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        system(saved(tmp_path, "out.txt", text))


def test_names_at_the_start_of_replies_make_no_log(tmp_path):
    replies = ["al: try it", "bo: it works", "al: good", "bo: yes", "Answer: no"]
    assert system(saved(tmp_path, "a.txt", "\n".join(replies))) == system(replies)


@pytest.mark.parametrize("name", ["a.txt.gz", "a.jsonl.gz"])
def test_endless_blank_lines_are_refused(tmp_path, name):
    with pytest.raises(InputError, match="limit of 20,000,000 lines"):
        system(saved(tmp_path, name, gzip.compress(b"\n" * 10_000_000, 1) * 160))
