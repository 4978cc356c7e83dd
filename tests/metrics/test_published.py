"""Figures that others published for real outputs."""

import json

import pytest

import mpc_eval
from benchmarks import real_outputs
from tests.helpers.scorer import scores


@pytest.fixture
def ubuntu(data):
    return data / "outputs/hetermpc-ubuntu"


def test_heterbert(cli, data, ubuntu):
    options = ("--references", ubuntu / "Ground_Truth.txt", "--vectors", data / real_outputs.GLOVE, "-fjson")
    found = json.loads(cli("score", ubuntu / "HeterBERT.txt", *options).stdout)["systems"][0]["metrics"]
    values = [round(found[name]["value"], 4) for name in ("bleu1", "bleu2", "rouge1", "rouge2", "rougeL")]
    assert values == [11.3251, 4.1887, 12.6418, 1.6117, 11.2580]
    assert found["emb_greedy"]["rows"] == 5000


def test_heterbart_against_heterbert(ubuntu):
    files = (ubuntu / "HeterBERT.txt", ubuntu / "HeterBART.txt")
    result = mpc_eval.compare(*files, references=ubuntu / "Ground_Truth.txt", metrics="rouge")
    assert [c.p for c in result.comparisons] == pytest.approx([0.82363, 0.013453, 0.73952], rel=5e-5)


@pytest.mark.parametrize(
    ("system", "gold", "tokenize", "published", "distance"),
    [
        ("Ubuntu_l5_EM_FHeterBART", "Ubuntu_l5_Ground_Truth", "none", [11.818, 4.580, 10.742], 0.0005),
        ("HeterBERT", "Ground_Truth", "profile", [12.610, 4.551, 11.196], 0.05),
        ("HeterBART", "Ground_Truth", "profile", [12.264, 4.796, 11.201], 0.05),
    ],
)
def test_coco(ubuntu, system, gold, tokenize, published, distance):
    options = {"references": ubuntu / f"{gold}.txt", "profile": "coco", "tokenize": tokenize}
    found = scores(ubuntu / f"{system}.txt", "bleu1,bleu2,rougeL", **options)
    assert list(found.values()) == pytest.approx(published, abs=distance)


def test_mime(data):
    found = scores(real_outputs.mime(data), "act_accuracy,bleu4", tokenize="none")
    assert [round(value, 2) for value in found.values()] == [34.88, 2.76]


def test_grade_systems_of_equal_length_are_refused(data):
    def rows(system):
        folder = next((data / "outputs/grade").glob(f"eval_data/convai2/{system}"))
        sides = ((folder / f"human_{side}.txt").read_text().splitlines() for side in ("hyp", "ref"))
        return dict(zip(("prediction", "reference"), sides, strict=True))

    assert mpc_eval.compare(rows("transformer_generator"), rows("transformer_ranker")).systems[0].rows == 150
    with pytest.raises(mpc_eval.InputError, match=r"different references in \d+ rows \(first: row 1"):
        mpc_eval.compare(rows("bert_ranker"), rows("dialogGPT"))
