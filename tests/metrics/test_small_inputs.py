"""Small inputs on which other tools go wrong."""

import math
import socket
import tracemalloc

import pytest

import mpc_eval
from tests.helpers.scorer import EXAMPLES, one, scores


@pytest.mark.parametrize(
    ("prediction", "reference", "expected"),
    [
        ("...", "hi", {"rouge1": 0, "rougeL": 0, "bleu1": 0}),
        ("", "hi", {"rouge1": 0, "rougeL": 0, "bleu1": 0}),
        ("a " * 1099 + "b", "b", {"rougeL": 200 / 1101}),
        ("no no no no", "no", {"rouge1": 40}),
        ("привет мир", "привет мир", {"rouge1": 100, "rouge2": 100, "rougeL": 100}),
        ("café", "cafè", {"rouge1": 0}),
        ("cafe\u0301", "CAFÉ", {"rouge1": 100, "bleu1": 100}),
        ("don’t", "don't", {"bleu1": 100}),
        ("<answer> yes", "<answer> no", {"rouge1": 0, "act_accuracy": 100}),
        ("<b> yes", "<b> no", {"rouge1": 50}),
        ("act the tas", "the cat sat", {"bleu1": 100 / 3}),
        ("我喜欢猫", "我喜欢狗", {"bleu1": 75, "rouge1": 75, "rouge2": 200 / 3}),
        ("กขค", "กขง", {"rouge1": 200 / 3}),
        ("नमस्ते दुनिया", "नमस्ते दोस्त", {"rouge1": 50}),
        ("a \ud83d", "a \ud83d", {"bleu1": 100}),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_one_row(prediction, reference, expected):
    assert one(prediction, reference, list(expected)) == pytest.approx(expected)


def test_perfect_short_replies_have_full_bleu2():
    assert scores(["yes", "me too"], references=["yes", "me too"])["bleu2"] == pytest.approx(100)


def test_distinct_is_pooled():
    assert scores(["i know"] * 100, "dist,dist1_per_reply") == {
        "dist1": 1,
        "dist2": 1,
        "dist1_per_reply": 100,
    }


def test_perplexity_weighs_tokens_in_every_form():
    rows = [{"nll": math.log(100), "n_tokens": 1}, {"mean_nll": math.log(10), "n_tokens": 4}]
    rows.append({"reference_logprobs": [-math.log(10)] * 5})
    assert scores([row | {"prediction": "a"} for row in rows])["ppl"] == pytest.approx(12.589, abs=5e-4)


def test_overflowing_perplexity_is_null_and_keeps_the_loss():
    result = mpc_eval.score([{"prediction": "a", "nll": 1420, "n_tokens": 2}], metrics="ppl,mean_nll")
    ppl = result.to_dict()["systems"][0]["metrics"]["ppl"]
    assert ppl["value"] is None
    assert "710" in ppl["reason"]
    assert result.scores() == {"mean_nll": 710}


@pytest.fixture
def vectors(tmp_path):
    (tmp_path / "v.txt").write_text("a 2 0\nb 0 3\nc -1 1\ne 3 1\n")
    return tmp_path / "v.txt"


@pytest.mark.parametrize(
    ("prediction", "reference", "expected"),
    [("a b e", "a b e", [100] * 3), ("zebra", "quark", [0] * 3), ("a c", "b e", [98.99, 94.87, 82.79])],
)
def test_embedding_metrics(vectors, prediction, reference, expected):
    found = one(prediction, reference, "emb", vectors=vectors)
    assert list(found.values()) == pytest.approx(expected, abs=0.005)


def test_embedding_memory_is_in_proportion_to_a_block(tmp_path):
    (tmp_path / "v.txt").write_text("".join(f"{word} {' '.join(['1'] * 300)}\n" for word in "abc"))
    one("a", "b", "emb", vectors=tmp_path / "v.txt")
    tracemalloc.start()
    found = scores(["a b"] * 260_000, "emb", references=["c"] * 260_000, vectors=tmp_path / "v.txt")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found["emb_greedy"] == pytest.approx(100, abs=1e-3)
    assert peak < 100e6  # a single vector for each row would be 312 MB


def test_the_same_command_gives_the_same_bytes_without_a_network(cli, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("scoring opened a connection"))
    command = (
        "score",
        EXAMPLES / "persona.jsonl",
        "--profile=all",
        "--metrics=all",
        "--stem",
        "--floors",
        "-fjson",
    )
    assert cli(*command).stdout_bytes == cli(*command).stdout_bytes != b""
