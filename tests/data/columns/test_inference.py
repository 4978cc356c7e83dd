"""Inputs that invite a silently wrong result."""

import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mpc_eval
from mpc_eval import InputError
from mpc_eval.data import values
from tests.helpers.scorer import saved, scores, system, write


def test_a_misspelt_field_option_never_falls_back_but_one_system_may_use_our_names():
    rows = [{"prediction": "a", "reference": "a", "generated": "b"}]
    for fields in ({"prediction": "generatd"}, {"reference": "gold.text"}):
        with pytest.raises(InputError, match="no row has 'g"):
            scores(rows, fields=fields)
    result = mpc_eval.score(
        {"x": rows, "y": [{"prediction": "a", "reference": "a"}]}, fields={"prediction": "generated"}
    )
    assert (result.scores("x")["bleu1"], result.scores("y")["bleu1"]) == (0, 100)
    assert result.warnings == ["y: reading 'prediction' as the prediction"]


@pytest.mark.parametrize("rival", ["gpt4", "ours"])
def test_short_answers_beside_a_gold_answer_are_not_passed_over(rival):
    pairs = [("Paris", "paris."), ("Rome", "Milan"), ("yes", "no"), ("yes", "no")]
    rows = [{"question": f"Q{i}?", "answer": gold, rival: own} for i, (gold, own) in enumerate(pairs)]
    chats = [
        {"messages": [{"role": "user", "content": "Q?"}, {"role": "assistant", "content": gold}], rival: own}
        for gold, own in pairs
    ]
    for records in (rows, chats):
        with pytest.raises(InputError, match=f"'{rival}' could each be the prediction"):
            scores(records)
    assert scores(rows, fields={"prediction": rival, "reference": "answer"})["rouge1"] == 25
    labelled = [{"answer": gold, rival: "easy"} for gold, _ in pairs]
    assert scores(labelled, metrics="length")["length"] == 1


@pytest.mark.parametrize(
    ("name", "text", "rows"),
    [
        (
            "a.csv",
            "prediction,addressee,predicted_addressee,dialogue_id\na,1,1.0,1\nb,2,,1.0\n",
            [
                {"prediction": p, "addressee": a, "predicted_addressee": b, "dialogue_id": 1}
                for p, a, b in (("a", 1, 1), ("b", 2, None))
            ],
        ),
        (
            "a.csv",
            "response,role,kind\nhi,user,greeting\nfine,system,answer\nbye,user,x\n",
            ["hi", "fine", "bye"],
        ),
        (
            "a.csv",
            'response,role,kind\n"a\nb",user,x\nfine,system,answer\nbye,user,x\n',
            ["a b", "fine", "bye"],
        ),
        ("a.tsv", 'prediction\tx\n"a\t1\nb\t2\nc"\t3\n', ['"a', "b", 'c"']),
        ("a.tsv", 'prediction\tx\n"a\nb"\t1\nc\t2\n', ["a b", "c"]),
        (
            "a.csv",
            "prediction,references\na,\"['a', nan]\"\nb,\"('b', 'c')\"\n",
            [{"prediction": "a", "reference": "a"}, {"prediction": "b", "references": ["b", "c"]}],
        ),
        (
            "a.csv",
            "prediction,Ref 1,ref_2\na,b,a\nc,c,\n",
            [{"prediction": "a", "references": ["b", "a"]}, {"prediction": "c", "reference": "c"}],
        ),
    ],
)
def test_sheets(tmp_path, name, text, rows):
    assert system(saved(tmp_path, name, text)) == system(rows)


def test_a_known_word_in_a_sheet_without_a_header_is_no_header(tmp_path):
    with pytest.raises(InputError, match="no header row"):
        system(saved(tmp_path, "a.csv", "hi,x\nyo,y\nok,z\nanswer,label\nbye,q\n"))


@pytest.mark.parametrize("order", [1, -1])
def test_shards_that_name_a_text_differently_lose_none(tmp_path, order):
    shards = [
        write(tmp_path / f"{name}.jsonl", [{"prediction": "a", name: "a"}])
        for name in ("reference", "target")
    ]
    assert system(shards[::order])["metrics"]["bleu1"]["rows"] == 2


def test_a_named_index_is_a_column_and_gold_fields_replace_a_systems_own():
    replies = pd.DataFrame(
        {"id": [1, 2], "prediction": ["a", "b"], "act": "x", "predicted_act": "x"}
    ).set_index("id")
    gold = pd.DataFrame({"id": [2, 1], "reference": ["b", "a"], "act": ["x", "y"]}).set_index("id")
    assert scores(replies, "rouge1,act_accuracy", references=gold) == {"rouge1": 100, "act_accuracy": 50}


def test_a_printed_list_under_references_is_several_references(tmp_path):
    details = {str(i): {"predictions": text, "references": str(["no", text])} for i, text in enumerate("ab")}
    assert scores(
        saved(tmp_path, "a.json", json.dumps({"score": 1, "details": {"type": "GEN", **details}})), "rougeL"
    ) == {"rougeL": 100}
    assert scores([{"prediction": "['a', 'b']", "reference": "['a', 'b']"}], "rougeL") == {"rougeL": 100}


def test_lists_of_replies_under_names_are_systems():
    result = mpc_eval.score({"baseline": ["a"], "candidate": ["b"]}, references=["b"])
    assert (result.scores("baseline")["bleu1"], result.scores("candidate")["bleu1"]) == (0, 100)


@pytest.mark.parametrize(
    ("rows", "options", "warning"),
    [
        ([{"prediction": "a", "reference": ["a", "b", "c"]}], {}, "tokens of one reply"),
        ([{"prediction": "a", "mean_nll": 1}], {}, "no n_tokens"),
        (
            [{"prediction": "a", "nll": nll, "n_tokens": 1} for nll in (1, float("nan"))],
            {},
            "1 of 2 rows have no loss",
        ),
        ([{"qid": 1, "prediction": "a"}], {"references": [{"topic": 2, "reference": "a"}]}, "by position"),
        ([{"id": 1, "prediction": "a"}] * 2, {}, "1 of 2 rows repeat an earlier id"),
        (["a"], {}, "--references"),
    ],
)
def test_likely_mistakes_are_pointed_out(rows, options, warning):
    assert warning in " ".join(mpc_eval.score(rows, **options).warnings)


@given(
    st.lists(
        st.one_of(st.text("a01-. \n\x1fé", max_size=4), st.sampled_from(["a1", "1a", 1, None])), max_size=3
    )
)
def test_the_short_cut_for_ids_changes_none(ids):
    found = values.plain_keys(ids)
    assert found is None or found == list(map(values.key, ids))


def test_a_file_of_labels_alone_gets_no_warning_of_empty_replies():
    rows = [{"prediction": "", "reference": "Yes.", "act": "answer", "predicted_act": "answer"}]
    assert mpc_eval.score(rows, metrics="act_accuracy").warnings == []
    assert "1 of 1 predictions are empty" in mpc_eval.score(rows).warnings[0]
