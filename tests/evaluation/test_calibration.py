import csv
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mpc_eval
from benchmarks.experiments.judge_calibration import trial
from benchmarks.experiments.judge_model import rated_replies
from mpc_eval.evaluation.ratings.inclusion import dialogue_first_chances, dialogue_first_log_odds
from mpc_eval.stats.partition import Partition
from tests.helpers.judge import by_length, fresh_cache, records, write  # noqa: F401
from tests.helpers.mock_server import MockServer

pytestmark = pytest.mark.filterwarnings("ignore::mpc_eval.EvaluationWarning")


def world(rows=1000, rated=200, seed=0):
    """People's ratings, a judge that is 0.5 too harsh, and which rows were rated."""
    generator = np.random.default_rng(seed)
    people = generator.normal(3, 1, rows)
    return people, people - 0.5 + generator.normal(0, 0.8, rows), generator.permutation(rows) < rated


def table(people, judge, is_rated):
    return [
        {
            "id": index,
            "prediction": "a",
            "llm": float(judge[index]),
            "people": float(rating) if rated else None,
        }
        for index, (rating, rated) in enumerate(zip(people, is_rated, strict=True))
    ]


def calibrated(rows, **options):
    return mpc_eval.score(rows, metrics=[], scores="llm", calibrate={"llm": "people"}, **options).systems[0]


def test_it_agrees_with_ppi_python():
    ppi_py = pytest.importorskip("ppi_py")
    people, judge, is_rated = world()
    arguments = people[is_rated], judge[is_rated], judge[~is_rated]
    found = calibrated(table(people, judge, is_rated)).metrics["llm_calibrated"]
    low, high = ppi_py.ppi_mean_ci(*arguments, alpha=0.05)
    assert found.value == pytest.approx(ppi_py.ppi_mean_pointestimate(*arguments).item(), abs=1e-9)
    assert found.high - found.low == pytest.approx((high - low).item(), rel=0.03)


def test_bias_agreement_and_worth():
    people, judge, is_rated = world()
    found = calibrated(table(people, judge, is_rated)).metrics
    r = np.corrcoef(people[is_rated], judge[is_rated])[0, 1]
    assert found["llm_bias"].low < -0.5 < found["llm_bias"].high < 0
    assert found["llm_agreement"].value == pytest.approx(r)
    assert found["llm_worth"].value == pytest.approx(200 / (1 - 0.8 * r**2))


@pytest.mark.parametrize("rescale", [lambda judge: judge / 100, lambda judge: 50 - 20 * judge])
def test_the_metric_s_scale_and_direction_do_not_matter(rescale):
    people, judge, is_rated = world()
    plain, rescaled = (
        calibrated(table(people, each, is_rated)).metrics["llm_calibrated"]
        for each in (judge, rescale(judge))
    )
    assert (rescaled.value, rescaled.low) == pytest.approx((plain.value, plain.low))


@pytest.mark.parametrize("case", ["a constant judge", "all rows rated"])
def test_where_the_judge_can_add_nothing_it_is_the_mean_rating(case):
    people, judge, is_rated = world(rated=1000 if case == "all rows rated" else 50)
    if case == "a constant judge":
        judge = np.full(1000, 4.1)
    found = calibrated(table(people, judge, is_rated)).metrics
    assert found["llm_calibrated"].value == pytest.approx(people[is_rated].mean())
    assert found["llm_worth"].value == pytest.approx(is_rated.sum())


def test_a_judge_s_liking_for_one_system_is_taken_out_of_the_difference():
    people, judge, is_rated = world()
    other_people, other_judge, _ = world(seed=1)
    systems = {
        "a": table(people, judge, is_rated),
        "b": table(other_people - 0.4, other_judge + 0.4, is_rated),
    }
    tests = "ttest,bootstrap,permutation"
    result = mpc_eval.compare(
        systems, metrics=[], scores="llm", calibrate={"llm": "people"}, tests=tests, resamples=999
    )
    assert {each.verdict for each in result.comparisons if each.metric == "llm"} == {"better"}
    for each in result.comparisons:
        if each.metric == "llm_calibrated":
            assert each.verdict == "worse"
            assert each.low < -0.4 < each.high


def test_ratings_in_which_lower_is_better():
    people, judge, is_rated = world()
    systems = {"a": table(people, judge, is_rated), "b": table(people * 0.5, judge, is_rated)}
    result = mpc_eval.compare(systems, metrics=[], scores="llm", calibrate={"llm": "people:lower"})
    assert [each.verdict for each in result.comparisons] == ["undecided", "better"]


def test_a_counted_metric_has_no_bias_and_a_pooled_one_is_refused():
    rows = table(*world(100, 40))
    for index, row in enumerate(rows):
        row |= {"prediction": "a " * (1 + index % 4), "reference": "a a b"}
    found = mpc_eval.score(rows, metrics="rougeL", calibrate={"rougeL": "people"}).systems[0].metrics
    assert list(found) == ["rougeL", "rougeL_calibrated", "rougeL_agreement", "rougeL_worth"]
    with pytest.raises(mpc_eval.InputError, match="set of replies"):
        mpc_eval.score(rows, calibrate={"distinct1": "people"})
    with pytest.raises(mpc_eval.InputError, match="no row has a rating in 'poeple'"):
        mpc_eval.score(rows, calibrate={"rougeL": "poeple"})


@given(st.lists(st.integers(1, 6), min_size=1, max_size=8), st.data())
def test_chances_add_up_to_the_rows_drawn(sizes, data):
    units = np.repeat(np.arange(len(sizes)), sizes)
    n = data.draw(st.integers(1, len(units)))
    chances = dialogue_first_chances(units, n)
    assert chances.sum() == pytest.approx(n)
    assert ((chances > 0) & (chances <= 1)).all()


def test_chances_and_odds_of_a_small_draw():
    units = np.array([0, 1, 1, 2, 2, 2, 2])
    assert dialogue_first_chances(units, 4) == pytest.approx([1] + [1.5 / 2] * 2 + [1.5 / 4] * 4)
    assert dialogue_first_log_odds(units, np.array([0, 1, 3])) == pytest.approx(math.log(35 / 8))
    assert dialogue_first_log_odds(units, np.array([0, 3, 4])) == -math.inf


def fill(sheet, rate):
    with sheet.path.open(encoding="utf-8-sig", newline="") as blank:
        lines = list(csv.DictReader(blank))
    filled = sheet.path.with_name("rater.csv")
    filled.write_text("item,overall\n" + "".join(f"{line['item']},{rate(line)}\n" for line in lines))
    return {"calibrate_sheets": filled, "calibrate_key": sheet.key}, lines


@pytest.mark.parametrize(("unit", "n"), [("dialogue", 60), ("dialogue", 100), ("row", 60)])
def test_long_dialogues_count_for_all_their_rows(tmp_path, unit, n):
    """People give 5 in 30 dialogues of one row, and 1 in 30 of nine: 1.4 over rows, and 3 over dialogues."""
    rows = [
        {"id": f"{dialogue}.{turn}", "dialogue_id": dialogue, "prediction": f"d {dialogue}.{turn}", "llm": 3}
        for dialogue in range(60)
        for turn in range(1 if dialogue < 30 else 9)
    ]
    path = write(tmp_path / "a.jsonl", rows)
    sheet = mpc_eval.human_sample(path, n=n, scale="1-5", unit=unit, output=tmp_path / "sheet.csv")
    given = {row["prediction"]: 5 if row["dialogue_id"] < 30 else 1 for row in rows}
    sheets, lines = fill(sheet, lambda line: given[line["reply"]])
    given = {line["reply"]: given[line["reply"]] for line in lines}
    expected = 1.4 if unit == "dialogue" else np.mean(list(given.values()))
    result = mpc_eval.score(path, metrics=[], scores="llm", calibrate={"llm": "Overall"}, **sheets)
    assert result.systems[0].metrics["llm_calibrated"].value == pytest.approx(expected)
    pasted = [{**row, "people": given.get(row["prediction"])} for row in rows]
    assert calibrated(pasted).metrics["llm_calibrated"].value == pytest.approx(expected)


def test_votes_calibrate_a_win_rate(tmp_path):
    """The judge likes the longer reply, and people always the second system's."""
    systems = {"a": records(["aaa"] * 40), "b": records(["b", "b", "b", "bbbb"] * 10)}
    sheet = mpc_eval.human_sample(systems, n=20, output=tmp_path / "sheet.csv")
    sheets, _ = fill(sheet, lambda line: "B" if line["reply A"] == "aaa" else "A")
    with MockServer(by_length) as mock:
        options = {"metrics": [], "judge": "m", "judge_url": mock.url, **sheets}
        first, second = mpc_eval.compare(systems, calibrate={"win_overall": "overall"}, **options).systems
        with pytest.raises(mpc_eval.InputError, match="sheets with a --scale"):
            mpc_eval.compare(systems, calibrate={"length": "overall"}, **options)
    assert first.metrics["win_overall_calibrated"].value == pytest.approx(50)
    assert second.metrics["win_overall"].value == 25
    assert second.metrics["win_overall_calibrated"].value == pytest.approx(100)


def test_real_judges_narrow_the_interval_and_it_still_covers(data):
    rows = rated_replies(data)
    people, judge = (np.array([row[name] for row in rows], float) for name in ("people", "judge_openai"))
    coverage, width = trial(people, judge, Partition.of(900), 100, 200)
    assert coverage >= 0.93
    assert width <= 0.8
