"""The other metrics, against slow and literal definitions."""

from collections import Counter
from itertools import pairwise
from statistics import mean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

import mpc_eval
from tests.helpers.scorer import made_up, one, rows_of, scores, word_texts

TABLE = dict(
    zip(["a", "b", "c", "do", "n't"], np.random.default_rng(0).integers(-3, 4, (5, 7)) * 1.0, strict=True)
)
few_words = st.lists(st.sampled_from(["cat", "dog", "tea", "sun", "the", "of", "!"]), max_size=6).map(
    " ".join
)


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    path = tmp_path_factory.mktemp("vectors") / "v.txt"
    path.write_text("".join(f"{word} {' '.join(map(str, vector))}\n" for word, vector in TABLE.items()))
    return path


def cosine(a, b):
    return a @ b / (np.linalg.norm(a) * np.linalg.norm(b)) if a.any() and b.any() else 0


def embedding(reply, gold, table=TABLE):
    a, b = ([table[word] for word in text.split() if word in table] for text in (reply, gold))
    if not a or not b:
        return 0, 0, 0
    extrema = [
        np.array([max(column, key=lambda x: (abs(x), x)) for column in np.array(side).T]) for side in (a, b)
    ]
    cosines = np.array([[cosine(x, y) for y in b] for x in a])
    return cosine(sum(a), sum(b)), cosine(*extrema), (cosines.max(0).mean() + cosines.max(1).mean()) / 2


@given(
    rows_of(st.one_of(st.text("abcd ", max_size=12), word_texts.map(lambda text: text[:140])), references=2)
)
def test_embedding_metrics(vectors, rows):
    best = [
        np.max([embedding(row["prediction"], gold) for gold in row["references"]], axis=0) for row in rows
    ]
    assert list(scores(rows, "emb", vectors=vectors).values()) == pytest.approx(
        100 * np.mean(best, axis=0), abs=1e-3
    )


def test_embedding_metrics_with_hundreds_of_distinct_words(tmp_path):
    table = {f"w{i}": vector for i, vector in enumerate(np.random.default_rng(1).normal(size=(400, 5)))}
    (tmp_path / "v.txt").write_text("".join(f"{word} {' '.join(map(str, v))}\n" for word, v in table.items()))
    reply, gold = " ".join(list(table)[:330]), " ".join(list(table)[310:])
    found = one(reply, gold, "emb", vectors=tmp_path / "v.txt")
    assert list(found.values()) == pytest.approx(100 * np.array(embedding(reply, gold, table)), abs=1e-3)


def test_a_token_without_a_vector_is_tried_in_pieces_and_coverage_is_reported(vectors):
    result = mpc_eval.score(["Don't zebra"], references=["do n't"], metrics="emb", vectors=vectors)
    assert list(result.scores().values()) == pytest.approx([100] * 3, abs=1e-3)
    assert result.systems[0].vector_coverage == {"predictions": 50, "references": 100}


@given(st.lists(word_texts, min_size=1, max_size=14))
def test_distinct_and_diagnostics(replies):
    words = [reply.split() for reply in replies]
    pairs = [list(pairwise(reply)) for reply in words]
    expected = {
        "length": mean(map(len, words)),
        "empty_rate": 100 * mean(not reply for reply in words),
        "top10_share": 100 * sum(count for _, count in Counter(replies).most_common(10)) / len(replies),
    }
    for name, ngrams in (("dist1", words), ("dist2", pairs)):
        expected[name] = 100 * len(set().union(*ngrams)) / max(1, sum(map(len, ngrams)))
        expected[f"{name}_per_reply"] = 100 * mean(len(set(each)) / max(1, len(each)) for each in ngrams)
    if any(pairs):
        expected["repetition"] = (
            100 * sum(len(each) - len(set(each)) for each in pairs) / sum(map(len, pairs))
        )
    assert scores(replies, list(expected)) == pytest.approx(expected)


def test_copying_counts_pairs_within_one_turn_in_every_form_of_context():
    contexts = [
        ["a b", "c d"],
        [{"speaker": "X", "text": "a b"}, {"role": "user", "content": "c d"}],
        [["X", "a b"], {"from": "gpt", "value": "c d"}],
        "a b . c d",
    ]
    rows = [{"prediction": "a b c d x", "context": context} for context in contexts]
    assert scores([*rows, {"prediction": "a b"}], "context_copy") == {"context_copy": 50}


def persona(reply, text):
    y, p = (set(side.split()) - {"the", "of", "!"} for side in (reply, text))
    recall, precision = len(y & p) / max(1, len(p)), len(y & p) / max(1, len(y))
    return recall, precision, 2 * recall * precision / (recall + precision or 1)


@given(
    st.lists(
        st.tuples(few_words, st.lists(few_words.filter(bool), min_size=2, max_size=4)), min_size=1, max_size=5
    )
)
def test_persona_metrics(cases):
    rows = [{"prediction": reply, "speaker": 1, "personas": dict(enumerate(texts))} for reply, texts in cases]
    expected = 100 * np.mean([persona(reply, texts[1]) for reply, texts in cases], axis=0)
    assert list(scores(rows, "persona").values()) == pytest.approx(expected)
    expected = 100 * np.mean([persona(reply, " ".join(texts)) for reply, texts in cases], axis=0)
    assert list(scores(rows, "persona", all_personas=True).values()) == pytest.approx(expected)
    f1 = [[round(persona(reply, text)[2], 9) for text in texts] for reply, texts in cases]
    assert scores(rows, "persona_specificity") == pytest.approx(
        {
            "persona_specificity": 100 * mean((each[1] == max(each)) / each.count(max(each)) for each in f1),
            "persona_chance": 100 * mean(1 / len(each) for each in f1),
        }
    )


def test_persona_tags_split_and_the_stop_list_can_be_replaced(tmp_path):
    rows = [{"prediction": "I won't be a deadpan snarker!", "persona": ["DeadpanSnarker", "TVGenius"]}]
    assert list(scores(rows, "persona").values()) == pytest.approx([50, 100, 200 / 3])
    (tmp_path / "stop.txt").write_text("# mine\nDeadpan\r\ntv\ngenius\n")
    own = mpc_eval.score(rows, metrics="persona", stopwords=tmp_path / "stop.txt")
    assert own.scores()["persona_recall"] == 100
    assert own.signature != mpc_eval.score(rows, metrics="persona").signature


@pytest.mark.filterwarnings("ignore")
@given(
    st.lists(st.tuples(st.sampled_from(["a", "b", "c", "unk", None]), st.sampled_from(["a", "b", "d", None])))
)
def test_acts_equal_scikit_learn(pairs):
    pairs = [("a", "b"), *pairs]
    rows = [
        {"prediction": "x", "act": gold and f"<{gold.upper()}>", "predicted_act": guess}
        for gold, guess in pairs
    ]
    gold, guess = zip(*((g, p or "(none)") for g, p in pairs if g not in (None, "unk")), strict=True)
    labels = sorted({*gold, *guess} - {"(none)"})
    result = mpc_eval.score(rows, metrics="act")
    macro_f1 = sk.f1_score(gold, guess, labels=labels, average="macro")
    assert list(result.scores().values()) == pytest.approx(
        [100 * sk.accuracy_score(gold, guess), 100 * macro_f1]
    )
    confusion = result.systems[0].confusion
    assert confusion.counts == sk.confusion_matrix(gold, guess, labels=confusion.labels).tolist()
    found = [[s.precision, s.recall, s.f1] for s in confusion.per_label.values()]
    assert np.allclose(
        found, 100 * np.array(sk.precision_recall_fscore_support(gold, guess, labels=labels)[:3]).T
    )
    constant = [confusion.majority.label] * len(gold)
    assert confusion.majority.accuracy == pytest.approx(100 * max(Counter(gold).values()) / len(gold))
    assert confusion.majority.macro_f1 == pytest.approx(100 * sk.f1_score(gold, constant, average="macro"))


def test_unknown_is_an_act_only_in_the_discourse_profile():
    rows = [
        {"prediction": "<unk> a", "reference": "<unk> a"},
        {"prediction": "<humor> a", "reference": "<other> a"},
    ]
    assert scores(rows)["act_accuracy"] == 0
    assert scores(rows, profile="discourse")["act_accuracy"] == 50


def test_token_accuracy_is_pooled_except_in_the_personatkg_profile():
    rows = [
        {"prediction": "", "n_tokens": 1, "n_correct": 1},
        {"prediction": "", "n_tokens": 9, "n_correct": 0},
    ]
    assert (scores(rows)["acc"], scores(rows, profile="personatkg")["acc"]) == (10, 50)


def test_a_row_is_left_out_only_of_the_metric_that_it_cannot_serve():
    rows = [
        {
            "prediction": "a",
            "reference": "a",
            "speaker": "Ann",
            "predicted_speaker": "ann",
            "addressee": "Bo",
        },
        {"prediction": None, "reference": "a", "speaker": "Bo"},
        {"prediction": "\u3000", "persona": "a cat"},
    ]
    result = mpc_eval.score(rows)
    system = result.systems[0]
    found = {
        name: (system.metrics[name].value, system.metrics[name].rows)
        for name in ("rouge1", "speaker_accuracy")
    }
    assert found == {"rouge1": (50, 2), "speaker_accuracy": (50, 2)}
    assert (system.metrics["dist1"].rows, system.metrics["persona_f1"].rows) == (3, 1)
    assert system.skipped["addressee_accuracy"] == "needs addressee and predicted_addressee"
    assert "2 of 3 predictions are empty" in result.warnings[0]


def test_a_slice_scores_as_its_rows_do_alone():
    rows = made_up(120, dialogue=4)
    for value, part in mpc_eval.score(rows, by="speaker").systems[0].slices["speaker"].items():
        alone = mpc_eval.score([row for row in rows if row["speaker"] == value]).systems[0]
        assert part.rows == alone.rows
        for name, e in alone.metrics.items():
            found = part.metrics[name]
            assert (found.value, found.low, found.high) == pytest.approx((e.value, e.low, e.high))


def test_slices_worked_out_from_the_record():
    turns = [{"speaker": name, "text": "hi"} for name in ("Ann", "Bo", "Cy")]
    row = {"prediction": "<answer> a", "reference": "<answer> a b c d e f", "context": turns, "speaker": "Di"}
    rows = [
        row | {"addressee": "Ann"},
        row | {"addressee": "Ann", "reply_to": 2, "party_size": 9, "act": "humor"},
    ]
    by = "party_size,context_length,reference_length,reply_distance,act,act_correct,pair"
    slices = mpc_eval.score([*rows, {"prediction": "a"}], by=by).systems[0].slices
    assert {field: list(values)[:-1] for field, values in slices.items()} == {
        "party_size": ["4", "9"],
        "context_length": ["3-4"],
        "reference_length": ["6-10"],
        "reply_distance": ["1", "3"],
        "act": ["answer", "humor"],
        "act_correct": ["right", "wrong"],
        "pair": ["Di -> Ann"],
    }
    assert {list(values)[-1] for values in slices.values()} == {"(missing)"}


@pytest.mark.parametrize("name", ["1.0", 1, " Zoë", "Zoe\u0308", "<Ann>"])
def test_a_person_is_one_in_the_fields_the_context_and_the_personas(name):
    row = {"prediction": "tea", "speaker": "Bob", "addressee": name, "context": [[name, "x"], ["Bob", "y"]]}
    slices = mpc_eval.score([row], by="party_size,reply_distance").systems[0].slices
    assert [list(values) for values in slices.values()] == [["2"], ["2"]]
    assert (
        scores([{"prediction": "tea", "speaker": name, "personas": {str(name): "tea"}}])["persona_f1"] == 100
    )


def test_floors():
    rows = [
        {"prediction": "x", "reference": word, "context": ["p", word], "nll": 1, "n_tokens": 1}
        for word in "abci"
    ]
    result = mpc_eval.score(rows, floors=True)
    found = {system.name: system.metrics["rouge1"].value for system in result.systems[1:]}
    assert found == pytest.approx({"floor: constant": 10, "floor: random gold": 0, "floor: last turn": 100})
    assert not any("ppl" in system.metrics for system in result.systems[1:])
