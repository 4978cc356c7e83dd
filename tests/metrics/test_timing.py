"""Scoring the decision to speak or stay silent."""

import csv
import random

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, recall_score

import mpc_eval
from mpc_eval.metrics.base import Metric, Scored, Statistics
from tests.helpers.scorer import made_up, scores, system


def bot(speaks, size=60, silence=None):
    """A reply is expected in two rows of three. ``speaks`` gets that label and the row's number."""
    rows = []
    for index, row in enumerate(made_up(size)):
        label = index % 3 > 0
        reply = row["prediction"] if speaks(label, index) else silence
        reference = row["reference"] if label else None
        rows.append({"id": index, "prediction": reply, "reference": reference, "should_reply": label})
    return rows


def perfect(label, _):
    return label


def always(*_):
    return True


def failed(result):
    return {check.metric for check in result.checks if not check.passed}


@pytest.mark.parametrize("seed", range(3))
def test_the_scores_equal_scikit_learns(seed):
    draw = random.Random(seed)
    rows = bot(lambda label, _: draw.random() < (0.8 if label else 0.3))
    gold, spoke = [row["should_reply"] for row in rows], [row["prediction"] is not None for row in rows]
    assert scores(rows, "timing") == pytest.approx(
        {
            "timing_accuracy": 100 * balanced_accuracy_score(gold, spoke),
            "interruption_rate": 100 - 100 * recall_score(gold, spoke, pos_label=False),
            "missed_rate": 100 - 100 * recall_score(gold, spoke),
        }
    )


@pytest.mark.parametrize(("speaks", "accuracy"), [(perfect, 100), (always, 50), (lambda *_: False, 50)])
def test_a_constant_decision_scores_at_chance(speaks, accuracy):
    assert scores(bot(speaks))["timing_accuracy"] == accuracy


def test_no_reply_metric_counts_a_silence():
    rows = bot(lambda label, index: label and index % 5)
    spoken = [{"prediction": r["prediction"], "reference": r["reference"]} for r in rows if r["prediction"]]
    names = "bleu2,rougeL,chrf,dist2,dist1_per_reply,length,empty_rate,leak_rate"
    assert scores(rows, names) == pytest.approx(scores(spoken, names))
    assert mpc_eval.score(rows).warnings == []


def test_a_row_without_a_gold_reply_has_no_reference():
    rows = bot(always)
    with_text = [row | {"reference": row["reference"] or "(stays silent)"} for row in rows]
    assert system(with_text)["metrics"] == system(rows)["metrics"]


def test_an_empty_reply_without_a_label_is_still_empty():
    rows = [*bot(perfect, 9), {"id": 9, "prediction": "", "reference": "a b"}]
    assert scores(rows, "empty_rate,missed_rate") == {"empty_rate": 10, "missed_rate": 0}


def test_balanced_accuracy_needs_both_labels():
    found = system([row for row in bot(always) if row["should_reply"]])["metrics"]
    assert found["timing_accuracy"]["value"] is None
    assert found["missed_rate"]["value"] == 0


@pytest.mark.parametrize("labels", [("TRUE", "FALSE"), ("1", "0"), ("1.0", "0.0"), ("Yes", "no")])
def test_labels_as_spreadsheets_write_them(tmp_path, labels):
    rows = bot(lambda _, index: index % 2, 12)
    with (tmp_path / "bot.csv").open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["Prediction", "Should reply"])
        writer.writerows([row["prediction"], labels[not row["should_reply"]]] for row in rows)
    assert scores(tmp_path / "bot.csv", "timing") == scores(rows, "timing")


@pytest.mark.parametrize(
    ("marker", "reply"),
    [
        ("[SILENT]", " [silent]\n"),
        ("<|silent|>", "<|silent|>"),
        ("No, pass", "No, pass."),
        ("PASS", "<think>Not for me.</think>PASS"),
    ],
)
def test_a_marker_means_silence(marker, reply):
    names = "default,empty_rate,length"
    assert scores(bot(perfect, silence=reply), names, silence=marker) == scores(bot(perfect), names)


def test_a_marker_is_not_a_leak_and_is_part_of_the_signature():
    result = mpc_eval.gate(bot(perfect, silence="<|silent|>"), bot(always), silence=["<|silent|>", "PASS"])
    assert result.passed
    assert "|timing:labelled|silence:" in result.signature


def test_another_label_is_an_error():
    with pytest.raises(mpc_eval.InputError, match="expected true or false, found 'maybe'"):
        mpc_eval.score([{"prediction": "hi", "should_reply": "maybe"}])


@pytest.mark.parametrize("size", [15, 60])
def test_correct_silence_passes_the_gate_against_answering_everything(size):
    assert mpc_eval.gate(bot(perfect, size), bot(always, size), min={"rougeL": 10}).passed


def test_the_gate_fails_each_wrong_decision_once():
    assert failed(mpc_eval.gate(bot(always), bot(perfect))) == {"timing_accuracy", "interruption_rate"}
    shy = bot(lambda label, index: label and index % 2)
    assert failed(mpc_eval.gate(shy, bot(perfect))) == {"timing_accuracy", "missed_rate"}
    saved = mpc_eval.score(bot(perfect))
    assert failed(mpc_eval.gate(shy, saved, max_drop={"missed_rate": 5})) == {"missed_rate"}


def test_a_comparison_uses_the_rows_in_which_both_spoke():
    result = mpc_eval.compare({"a": bot(always), "b": bot(perfect)}, metrics="dist2,rougeL")
    assert [each.p for each in result.comparisons] == [1, 1]


def test_no_trivial_baseline_knows_when_to_speak():
    result = mpc_eval.score(bot(perfect), floors=True)
    assert {each.metrics["timing_accuracy"].value for each in result.systems if each.floor} == {50}


def test_a_model_is_not_asked_about_silent_rows():
    def count_words(rows, names, options):
        assert all(row.prediction for row in rows)
        lengths = [float(len(row.prediction.split())) for row in rows]
        reasons = {"words": [row.prediction for row in rows]}
        return Scored({"words": Statistics.of_scores(np.array(lengths))}, reasons=reasons)

    words = Metric("words", "Words", "", "prediction", scorer=count_words)
    result = mpc_eval.compare({"a": bot(always), "b": bot(perfect)}, metrics=[words, "length"])
    for each in result.systems:
        assert each.metrics["words"].value == pytest.approx(each.metrics["length"].value)


def test_attribution_is_scored_as_a_label():
    pairs = [("Ann", "ann"), ("Bob", "Ann"), ("Cy", None), ("Di", "Di")]
    rows = [{"attribution": gold, "predicted_attribution": guess} for gold, guess in pairs]
    assert scores(rows) == {"attribution_accuracy": 50}
