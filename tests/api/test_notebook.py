"""The Python functions, as a notebook uses them."""

import gc
import inspect

import pytest

import mpc_eval
from mpc_eval.cli import main
from tests.helpers.scorer import made_up


def test_a_result_shows_as_a_table_in_which_names_stay_text():
    result = mpc_eval.compare({"<script>": made_up(30), "b": made_up(30, seed=1)}, metrics="bleu1")
    html = result._repr_html_()
    assert "<script>" not in html
    assert f"{result.scores('b')['bleu1']:.2f}" in html
    assert "Holm p" in html
    assert str(result) == mpc_eval.render(result)


def test_data_frames_hold_the_scores_the_tests_and_the_rows():
    rows = made_up(30)
    result = mpc_eval.score(rows, metrics="rougeL,length", per_row=True)
    assert result.to_pandas().set_index("metric")["value"].to_dict() == result.scores()
    frame = result.per_row.to_pandas()
    assert frame["id"].tolist() == result.per_row["id"] == list(range(30))
    assert frame["rougeL"].mean() == pytest.approx(result.scores()["rougeL"])
    assert result.to_dict() == mpc_eval.score(rows, metrics="rougeL,length").to_dict()
    tested = mpc_eval.compare(rows, made_up(30, seed=1), metrics="rougeL")
    assert tested.to_pandas()["p"].tolist() == [tested.comparisons[0].p]
    assert mpc_eval.gate(rows, min={"bleu1": 99}).to_pandas()["passed"].tolist() == [False]


def test_warnings_reach_python_at_the_callers_line():
    with pytest.warns(mpc_eval.EvaluationWarning, match="1 of 2 predictions are empty") as caught:
        mpc_eval.score([{"prediction": "a", "reference": "a"}, {"prediction": "", "reference": "b"}])
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"metric": "bleu"}, "score: unknown keyword 'metric'. Did you mean 'metrics'"),
        ({"tests": "ttest"}, "unknown keyword 'tests'"),
        ({"stem": "no"}, "stem must be bool, not 'no'"),
        ({"fields": "prediction=text"}, "fields must be Mapping"),
        ({"vectors": 3}, "vectors must be"),
        ({"metrics": [3]}, "metrics takes names and functions"),
    ],
)
def test_a_wrong_keyword_is_named(keywords, message):
    with pytest.raises(mpc_eval.InputError, match=message):
        mpc_eval.score(made_up(3), **keywords)


@pytest.mark.parametrize("name", ["score", "compare", "gate", "report"])
def test_every_keyword_has_a_flag(name):
    flags = {parameter.name for parameter in main.commands[name].params}
    keywords = inspect.signature(getattr(mpc_eval, name)).parameters
    assert keywords.keys() - flags <= {"source", "sources", "predictions", "tests"}
    assert keywords["judge_max_tokens"].default == 512


@pytest.mark.parametrize("threshold", [0, 700, 2_000_000])
def test_a_call_leaves_the_garbage_collector_as_it_was(threshold):
    before = gc.get_threshold()
    gc.set_threshold(threshold, 11, 12)
    try:
        mpc_eval.score([{"prediction": "Yes.", "reference": "No."}])
        with pytest.raises(mpc_eval.InputError):
            mpc_eval.score([])
        assert gc.get_threshold()[:2] == (threshold, 11)
    finally:
        gc.set_threshold(*before)
