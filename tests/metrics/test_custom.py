"""Users' own metrics: columns, functions, plugins and slow scorers, through every way of summing."""

import csv
import json
import lzma
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import mpc_eval
from mpc_eval import InputError
from mpc_eval.metrics.base import Metric, Scored, Statistics
from tests.helpers.scorer import made_up, write

PLUGIN = '''
import mpc_eval

@mpc_eval.metric(lower_is_better=True)
def words(row):
    """Words in the reply."""
    return len(row.prediction.split())
'''


def rated(mean, deviation=1.0, size=60, seed=0):
    noise = np.random.default_rng(seed).normal(size=size)
    ratings = mean + deviation * (noise - noise.mean()) / noise.std(ddof=1)
    return [row | {"judge": rating} for row, rating in zip(made_up(size), ratings.tolist(), strict=True)]


@pytest.mark.parametrize("mean", [-0.02, 0, 0.025, 4.66, 250])
def test_a_column_gets_the_plain_t_interval(mean):
    rows = rated(mean, 2)
    found = mpc_eval.score(rows, scores="judge").systems[0].metrics["judge"]
    expected = stats.ttest_1samp([row["judge"] for row in rows], 0).confidence_interval()
    assert (found.value, found.low, found.high) == pytest.approx((mean, *expected), abs=1e-9)


@pytest.mark.parametrize("flags", [(True, False), (1, 0), ("TRUE", "false"), ("yes", "No")])
def test_a_flag_is_a_share_whose_interval_stays_in_range(flags):
    rows = [row | {"ok": flags[row["id"] == 3]} for row in made_up(30)]
    found = mpc_eval.score(rows, scores="ok").systems[0].metrics["ok"]
    assert found.value == pytest.approx(29 / 30)
    assert 0 < found.low < found.value < found.high < 1


def test_a_column_is_tested_gated_and_turned_by_lower():
    old, new = rated(4.66), rated(1.97, seed=1)
    result = mpc_eval.compare(old, new, metrics="length", scores="judge", tests="ttest,bootstrap,permutation")
    assert [c.verdict for c in result.comparisons if c.metric == "judge"] == ["worse"] * 3
    assert [check.metric for check in mpc_eval.gate(new, old, scores="judge").checks if not check.passed] == [
        "judge"
    ]
    assert mpc_eval.gate(new, old, scores="judge:lower")
    assert not mpc_eval.gate(new, scores="judge", min={"judge": 2})


@pytest.mark.parametrize("format", ["table", "markdown", "latex", "csv"])
def test_a_saved_result_shows_as_it_did_without_its_plugin(cli, format):
    Path("mine.py").write_text(PLUGIN)
    files = [write("a.jsonl", rated(-0.004, 0.01)), write("b.jsonl", rated(0.003, 0.01, seed=1))]
    command = ["compare", *files, "--plugin", "mine.py", "--score", "judge", "--by", "speaker"]
    direct = cli(*command, "-f", format).stdout
    cli(*command, "-o", "result.json")
    assert cli("show", "result.json", "-f", format).stdout == direct
    assert "words" in direct
    assert "-0.004" in direct


def test_a_column_of_a_sheet_with_decimal_commas_and_gaps(cli):
    Path("a.csv").write_text("prediction;My Score\nyes;-1,5\nno;\nmaybe;2,5\n")
    done = cli("score", "a.csv", "--score", "my_score", "-f", "json")
    found = json.loads(done.stdout)["systems"][0]["metrics"]["my_score"]
    assert (found["value"], found["rows"]) == (0.5, 2)
    assert "1 of 3 rows have no 'my_score'" in done.stderr


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("good", "item 2, field 'judge': expected a number"),
        ("1,234", "without a thousands separator"),
        (float("inf"), "item 2"),
        (None, "no row has a number"),
    ],
)
def test_a_bad_column_is_named(value, message):
    rows = [{"prediction": "a"}, {"prediction": "b", "judge": value}]
    with pytest.raises(InputError, match=message):
        mpc_eval.score(rows, scores="judge")


def test_a_column_of_the_references_or_of_a_floor_is_not_the_systems():
    rows = rated(3)
    replies = [{"id": row["id"], "prediction": row["prediction"]} for row in rows]
    with pytest.raises(InputError, match="no row has a number"):
        mpc_eval.score(replies, references=rows, scores="judge")
    result = mpc_eval.score(rows, scores="judge", floors=True)
    assert ["judge" in system.metrics for system in result.systems] == [True, False, False]


def test_a_column_may_have_the_name_of_one_of_our_metrics():
    rows = [row | {"quality": 4, "acc": 0.5} for row in made_up(4)]
    scores = mpc_eval.score(rows, scores="quality,acc").scores()
    assert (scores["quality"], scores["acc"]) == (4, 0.5)


def test_functions_of_a_row_and_of_a_batch_equal_the_column():
    @mpc_eval.metric
    def by_row(row):
        return row["judge"] + len(row.reference) - len(row["references"][0])

    @mpc_eval.metric(batch=True)
    def by_batch(rows):
        return np.array([row.judge for row in rows])

    def undecorated(row):
        return np.float64(row.get("judge"))

    result = mpc_eval.score(rated(-1), metrics=[by_row, by_batch, undecorated], scores="judge", by="speaker")
    for part in (result.systems[0], *result.systems[0].slices["speaker"].values()):
        expected = part.metrics.pop("judge")
        for found in part.metrics.values():
            assert (found.value, found.low) == pytest.approx((expected.value, expected.low))


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda: 1 / 0, "raised ZeroDivisionError"),
        (lambda: "4", "returned '4'"),
        (lambda: float("nan"), "not a finite number"),
        (lambda: 7, "outside its range of 0 to 5"),
    ],
)
def test_a_function_that_goes_wrong_names_the_row(tmp_path, batch, fault, message):
    def one(row):
        return fault() if row.id == 17 else 1

    function = (lambda rows: (one(row) for row in rows)) if batch else one
    mine = mpc_eval.metric(function, name="mine", batch=batch, range=(0, 5))
    with pytest.raises(InputError, match=rf"a.jsonl, line 18 \(id 17\): the metric 'mine' .*{message}"):
        mpc_eval.score(write(tmp_path / "a.jsonl", made_up(30)), metrics=mine)


def test_needs_leaves_rows_out():
    mine = mpc_eval.metric(lambda row: len(row.persona), name="mine", needs="persona")
    found = mpc_eval.score([{"prediction": "a", "persona": "tall"}, {"prediction": "b"}], metrics=mine)
    assert (found.scores(), found.systems[0].metrics["mine"].rows) == ({"mine": 4}, 1)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = 1\n1 / 0", "mine.py, line 2: the plugin raised ZeroDivisionError"),
        ("x = 1", "defines no metric"),
    ],
)
def test_a_broken_plugin_is_bad_input_and_no_failed_gate(cli, code, message):
    Path("mine.py").write_text(code)
    done = cli("gate", write("a.jsonl", made_up(5)), "--min", "bleu1=0", "--plugin", "mine.py")
    assert (done.exit_code, message in done.stderr) == (2, True)


def test_a_plugin_reaches_the_list_the_report_and_correlations(cli):
    Path("mine.py").write_text(PLUGIN)
    rows = [row | {"people": -len(row["prediction"].split())} for row in made_up(30)]
    plugin = (write("a.jsonl", rows), "--plugin", "mine.py")
    assert "Words in the reply." in cli("metrics", *plugin[1:]).stdout
    assert cli("report", *plugin).exit_code == 0
    assert "words ↓" in Path("report.html").read_text()
    table = cli("human", "correlate", *plugin, "-m", "words", "--ratings", "people", "-f", "csv").stdout
    assert [float(row["value"]) for row in csv.DictReader(table.splitlines())] == pytest.approx([-1, -1])


def test_a_scorer_sees_all_systems_once_and_the_first_ones_reply():
    calls = []

    def scorer(rows, names, options):
        calls.append(len(rows))
        longer = np.array([50 + 50 * np.sign(len(row.prediction) - len(row.rival)) for row in rows], float)
        reasons = {"longer": [row.rival for row in rows]}
        return Scored({"longer": Statistics.of_scores(longer)}, {"by": "length"}, reasons=reasons)

    longer = Metric("longer", "Longer", "", "prediction", scorer=scorer, against_first=True)
    first = made_up(20)
    second = [row | {"prediction": row["prediction"] + " more"} for row in reversed(first)]
    result = mpc_eval.score({"a": first, "b": second}, metrics=longer, per_row=True)
    assert (calls, result.scores("a"), result.scores("b")) == ([40], {"longer": 50}, {"longer": 100})
    assert result.signature.endswith("|by:length")
    assert result.per_row["longer_reason"][20:] == [row["prediction"] for row in first]


def test_real_judges_follow_people_as_published(data):
    rows = json.loads(
        lzma.decompress((data / "ratings/dailydialog-zhao/voting_results.json.xz").read_bytes())
    )
    judges = [f"individual_scores.judge_{maker}" for maker in ("openai", "google", "anthropic")]
    result = mpc_eval.human_correlate(rows, ratings="human_score", scores=judges)
    assert [round(each.spearman.value, 3) for each in result.correlations] == [0.713, 0.678, 0.694]
