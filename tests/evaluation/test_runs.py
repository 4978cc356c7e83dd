"""Systems of several runs, rows that repeat, and the least p."""

import random

import numpy as np
import pytest
from scipy import stats

import mpc_eval
from benchmarks.experiments.runs_calibration import rejections
from mpc_eval import InputError
from tests.helpers.scorer import made_up, write


def stacked(runs, field="run"):
    return [row | {field: number} for number, rows in enumerate(runs) for row in rows]


def shifted(shifts, size=40):
    """Runs whose column x is the run's own number in every row, and nothing else."""
    return stacked([[row | {"x": shift} for row in made_up(size)] for shift in shifts])


def test_each_run_is_scored_alone_and_shards_are_not_runs(cli):
    runs = [made_up(30, seed) for seed in range(3)]
    for seed, rows in enumerate(runs):
        write(f"seed{seed}.jsonl", rows[::-1] if seed else rows)
    alone = [mpc_eval.score(rows, metrics="bleu2,dist2,ppl").scores() for rows in runs]
    for source, keywords in ((stacked(runs), {}), ("seed*.jsonl", {"runs": True})):
        [system] = mpc_eval.score(source, metrics="bleu2,dist2,ppl", **keywords).systems
        assert (system.rows, list(system.runs.values())) == (30, list(map(pytest.approx, alone)))
        for name, found in system.metrics.items():
            scores = [each[name] for each in alone]
            assert (found.value, found.sd) == pytest.approx((np.mean(scores), np.std(scores, ddof=1)))
    assert "Mean ± s.d. over 3 runs." in cli("score", "seed*.jsonl", "--runs").stdout
    assert mpc_eval.score("seed*.jsonl").systems[0].rows == 90


def test_where_only_seeds_vary_the_test_is_welchs():
    a, b = [0.1, 0.5, 0.2], [1.4, 0.7, 2.9]
    result = mpc_eval.compare({"a": shifted(a), "b": shifted(b)}, metrics="empty_rate", scores="x")
    expected, found = stats.ttest_ind(b, a, equal_var=False), result.comparisons[-1]
    assert (found.p, found.low, found.high) == pytest.approx(
        (expected.pvalue, *expected.confidence_interval())
    )
    own = result.systems[0].metrics["x"]
    assert (own.low, own.high) == pytest.approx(stats.ttest_1samp(a, 0).confidence_interval())


def test_where_only_units_vary_the_test_is_that_of_single_runs():
    a, b = made_up(40), made_up(40, seed=1)
    single = mpc_eval.compare(a, b, metrics="bleu2,dist2,ppl").comparisons
    copies = mpc_eval.compare(stacked([a] * 3), stacked([b] * 2), metrics="bleu2,dist2,ppl").comparisons
    assert [(c.p, c.low) for c in copies] == [pytest.approx((c.p, c.low)) for c in single]


def test_a_single_run_is_said_and_is_taken_to_vary_like_the_others():
    a = [0.1, 0.5, 0.2]
    result = mpc_eval.compare({"a": shifted(a), "b": shifted([0.9])}, metrics="empty_rate", scores="x")
    assert result.comparisons[-1].p == pytest.approx(stats.ttest_ind([0.9], a).pvalue)
    assert any(warning.startswith("b has a single run") for warning in result.warnings)


def test_runs_must_share_their_rows_and_refuse_resampling():
    with pytest.raises(InputError, match=r"\(run 1\) lacks 1 row"):
        mpc_eval.score(stacked([made_up(9), made_up(8)]))
    with pytest.raises(InputError, match="use --ttest"):
        mpc_eval.compare(shifted([1, 2]), shifted([2, 3]), tests="permutation")


@pytest.mark.parametrize(
    ("runs", "spread"), [((2, 2), 3), ((3, 3), 1), ((5, 5), 0), ((2, 5), 3), ((3, 1), 3)]
)
def test_the_test_over_runs_keeps_its_level(runs, spread):
    scores = np.random.default_rng(0).exponential(10, (3, 2000))
    (false_alarms, _, power), single = rejections(scores, runs, spread, trials=300)
    assert false_alarms <= 0.07
    assert single > 0.15 if spread else power > 0.95


@pytest.mark.parametrize("fields", [("reference",), ("reference", "context"), ("context", "id"), ()])
def test_stacked_copies_are_no_more_evidence(fields):
    def system(seed, copies):
        rows = [row | {"context": f"about {row['reference']}"} for row in made_up(40, seed)] * copies
        return [
            {name: (row | {"id": number})[name] for name in ("prediction", *fields)}
            for number, row in enumerate(rows)
        ]

    def p(copies, **options):
        return (
            mpc_eval.compare(system(0, copies), system(1, copies), metrics="length", **options)
            .comparisons[0]
            .p
        )

    assert p(3) == pytest.approx(p(1))
    assert p(3, unit="row") < p(1)


def test_repeated_ids_widen_no_interval_and_lead_to_the_field_run():
    rows = made_up(40)
    once, thrice = (mpc_eval.score(rows * n, metrics="rougeL").systems[0].metrics["rougeL"] for n in (1, 3))
    assert thrice.low == pytest.approx(once.low)
    with pytest.raises(InputError, match="run"):
        mpc_eval.compare(rows * 3, rows * 3)


def test_stock_replies_labels_and_other_contexts_are_not_repeats():
    choose = random.Random(0).choice
    stock = [row | {"reference": "i do not know"} if row["id"] % 2 else row for row in made_up(200)]
    labels = [{"prediction": choose("abcdefg"), "reference": choose("abcdefg")} for _ in range(200)]
    asked = [row | {"context": f"question {i}"} for i, row in enumerate(made_up(20) * 10)]
    for rows in (stock, labels, asked):
        rows = [{name: value for name, value in row.items() if name != "id"} for row in rows]
        assert mpc_eval.score(rows).systems[0].unit == "row"


@pytest.mark.parametrize("test", ["ttest", "bootstrap", "permutation"])
@pytest.mark.parametrize("differing", [1, 4, 6])
def test_no_p_is_below_the_exact_one(test, differing):
    old = [{"prediction": "a", "speaker": "A", "predicted_speaker": "A", "id": row} for row in range(200)]
    new = [row | {"predicted_speaker": "B"} if row["id"] < differing else row for row in old]
    [found] = mpc_eval.compare(old, new, metrics="speaker_accuracy", tests=test, resamples=999).comparisons
    assert found.p >= stats.binomtest(0, differing).pvalue


@pytest.mark.parametrize("factor", [1.1, 3, 30])
def test_ppl_is_tested_as_a_ratio(factor):
    old = made_up(30, dialogue=3)
    result = mpc_eval.compare(old, [row | {"nll": factor * row["nll"]} for row in old])
    found, before, after = result.comparisons[0], *(system.metrics["ppl"].value for system in result.systems)
    assert (found.metric, found.verdict) == ("ppl", "worse")
    assert (found.ratio, found.difference) == pytest.approx((after / before, after - before))
    assert 1 < found.ratio_low < found.ratio < found.ratio_high
    assert "tested as a ratio" in mpc_eval.render(result)


def test_runs_that_were_not_joined_are_noticed():
    result = mpc_eval.score(made_up(9), made_up(9, seed=1), runs=True)
    assert any("every system has a single run" in warning for warning in result.warnings)


def test_a_table_that_is_too_large_for_its_units_says_so_and_promises_no_power():
    systems = made_up(24, dialogue=3), made_up(24, seed=1, skill=0.9, dialogue=3)
    result = mpc_eval.compare(*systems)
    assert "with 8 dialogues no test can be significant" in result.warnings[-1]
    assert not any(each.decided or each.detectable for each in result.comparisons)
    assert mpc_eval.compare(*systems, metrics="rougeL").comparisons[0].verdict == "better"
