"""JSON documents and Python objects give the same result in every layout."""

import json

import pandas as pd
import pyarrow as pa
import pytest

import mpc_eval
from mpc_eval import InputError
from tests.helpers.sample_rows import BATCH_GOLD, FRAME, GOLD, REPLIES, ROWS, SHUFFLED, TRIPLES, chat, figures
from tests.helpers.scorer import saved, scores, system, write

KEYED = {
    str(i): {"origin_prompt": [{"role": "HUMAN", "prompt": a}], "prediction": r, "gold": g}
    for i, (a, r, g) in enumerate(TRIPLES)
}
DOCUMENTS = {
    "OpenCompass": KEYED,
    "its results": {"accuracy": 1, "details": {"type": "GEN", **KEYED}},
    "keyed by name": dict(zip("abcd", ROWS, strict=True)),
    "wrapped": {"model": "m", "config": {"stop": ["x"]}, "stages": [{"seconds": 1}], "results": ROWS},
    "beside settings": {"id": 7, "output": "runs/7", "results": ROWS},
    "lists beside settings": {"output": "runs/7", "predictions": REPLIES, "references": GOLD},
    "wrapped twice": {"run": {"seed": 1, "predictions": ROWS}},
    "lists": {"model": "m", "bleu": [1, 2], "predictions": REPLIES, "references": [[gold] for gold in GOLD]},
    "wrapped lists": {"data": {"hyp": REPLIES, "ref": GOLD}},
    "columns out of step": {
        "prediction": dict(enumerate(REPLIES)),
        "reference": {i: GOLD[i] for i in SHUFFLED},
    },
    **{kind: json.loads(FRAME.to_json(orient=kind)) for kind in ("columns", "index", "split", "table")},
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("name", DOCUMENTS)
def test_json_documents(tmp_path, clean, name, indent):
    assert figures(saved(tmp_path, "a.json", json.dumps(DOCUMENTS[name], indent=indent) + "\n")) == clean


def test_keys_join_rows_but_those_of_shards_may_start_again(tmp_path, clean):
    replies = saved(tmp_path, "a.json", json.dumps({f"t{i}": REPLIES[i] for i in SHUFFLED}))
    assert figures(replies, references=BATCH_GOLD) == clean
    lists = saved(tmp_path, "gold.json", json.dumps({f"t{i}": [gold] for i, gold in enumerate(GOLD)}))
    assert figures(replies, references=lists) == clean
    assert figures([chat(a, r) for a, r, _ in TRIPLES], references=GOLD) == clean
    shards = [saved(tmp_path, f"s_{i}.json", json.dumps(dict(enumerate(ROWS[i : i + 2])))) for i in (0, 2)]
    assert system(shards) == system(ROWS)


def test_one_record_is_no_wrapper(tmp_path):
    row = {"prediction": "a b", "references": ["a", "b"], "context": [{"speaker": "Al", "text": "a"}]}
    ranked = {"candidate_scores": [1, 2], "gold_candidate": 1, "candidates": ["a", "b"]}
    losses = {"reference_logprobs": [-1, -2], "context": ["a", "b"]}
    for record in (row, ranked, losses):
        assert system(saved(tmp_path, "a.json", json.dumps(record))) == system([record])
    gold = write(tmp_path / "gold.jsonl", [{"id": 1, "references": ["a", "b"]}])
    assert scores([{"id": 1, "prediction": "b"}], references=gold)["bleu1"] == 100


def test_python_objects(clean):
    ids = [f"t{i}" for i in range(4)]
    replies, gold = pd.Series(REPLIES, ids), pd.Series(GOLD, ids).iloc[SHUFFLED]
    repeated = pd.concat([FRAME, pd.DataFrame([[1, 2]] * 4, columns=["x", "x"])], axis=1)
    for source in (
        FRAME.to_dict(),
        FRAME.to_dict("index"),
        {"prediction": replies, "reference": gold},
        repeated,
    ):
        assert mpc_eval.score(source).scores() == scores(ROWS)
    assert figures(replies, references=gold) == clean
    assert figures(replies.set_axis([7, 5, 3, 1]), references=gold.set_axis([3, 7, 1, 5])) == clean
    assert figures(pd.Series(REPLIES), references=pd.Series(GOLD, [0, 2, 3, 9])) == clean
    assert figures(pa.array(REPLIES), references=pa.chunked_array([GOLD[:1], GOLD[1:]])) == clean
    gaps = pd.Series(["a", pd.NA], dtype="string")
    assert system(gaps) == system(gaps.tolist()) == system(["a", ""])
    assert scores({"prediction": {"q1": "cats"}, "reference": {"q1": "dogs"}})["bleu1"] == 0


def test_a_default_index_beside_a_shuffled_one_has_two_readings():
    gold = pd.Series(GOLD).iloc[SHUFFLED]
    with pytest.raises(InputError, match="'id': 'index'"):
        system(pd.Series(REPLIES), references=gold)
    with pytest.raises(InputError, match="sort_index"):
        system({"prediction": pd.Series(REPLIES), "reference": gold})


def test_a_default_index_is_no_key_to_ids(clean):
    frame = pd.DataFrame({"id": SHUFFLED, "prediction": REPLIES, "x": GOLD})
    assert figures(frame, references=frame["x"]) == clean
