"""Intervals and tests, against scipy, statsmodels and exhaustive enumeration."""

import random
from itertools import product

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import TTestPower

import mpc_eval
from benchmarks.experiments.calibration import METRICS, Pool, calibrate
from mpc_eval.choices import TESTS
from mpc_eval.metrics.base import Statistics
from mpc_eval.stats.paired import holm
from mpc_eval.stats.partition import Partition
from mpc_eval.stats.swapped_types import SwappedTypes
from mpc_eval.text.ragged import Ragged
from tests.helpers.scorer import made_up, scores

SOME = "bleu2,rougeL,dist1,dist2,ppl,act_macro_f1"


def by_metric(*sources, **options):
    return {c.metric: c for c in mpc_eval.compare(*sources, **options).comparisons}


def test_holm_keeps_each_p_with_its_metric():
    assert holm([0.2, 0.5, 0.001]) == pytest.approx([0.4, 0.5, 0.003])


def test_holm_equals_statsmodels():
    p_values = (np.random.default_rng(0).random(30) ** 4).round(3).tolist()
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm", is_sorted=False)[1])


def test_t_test_of_a_mean_is_scipys():
    systems = made_up(40), made_up(40, seed=1)
    a, b = (np.array([scores([row], "rougeL")["rougeL"] for row in rows]) for rows in systems)
    expected, found = stats.ttest_rel(b, a), by_metric(*systems, metrics="rougeL")["rougeL"]
    assert (found.p, found.low, found.high) == pytest.approx(
        (expected.pvalue, *expected.confidence_interval())
    )
    effect = found.detectable / (b - a).std(ddof=1)
    assert TTestPower().power(effect, 40, 0.05) == pytest.approx(0.8, abs=0.01)


def test_t_test_of_any_metric_is_the_literal_jackknife():
    a, b = made_up(36, dialogue=3), made_up(36, seed=1, dialogue=3)

    def difference(without):
        sides = [scores([row for row in rows if row["dialogue_id"] != without], SOME) for rows in (a, b)]
        for side in sides:
            side["ppl"] = np.log(side["ppl"])
        return np.array([sides[1][name] - sides[0][name] for name in sides[0]])

    error = np.sqrt(11 * np.var([difference(dialogue) for dialogue in range(12)], axis=0))
    expected = 2 * stats.t.sf(abs(difference(None)) / error, 11)
    assert [c.p for c in by_metric(a, b, metrics=SOME).values()] == pytest.approx(expected)


def test_permutation_test_approaches_full_enumeration():
    a, b = made_up(14, dialogue=2), made_up(14, seed=3, skill=0.6, dialogue=2)
    b[0]["predicted_act"] = "only in b"

    def difference(swaps):
        rows = [pair[::-1] if swaps[pair[0]["dialogue_id"]] else pair for pair in zip(a, b, strict=True)]
        first, second = (
            np.array(list(scores(list(side), SOME).values())) for side in zip(*rows, strict=True)
        )
        return abs(second - first)

    differences = np.array([difference(swaps) for swaps in product((0, 1), repeat=7)])
    found = by_metric(a, b, metrics=SOME, tests="permutation", resamples=40_000)
    assert [c.p for c in found.values()] == pytest.approx(
        (differences >= differences[0] - 1e-9).mean(axis=0), abs=0.01
    )


def test_distinct_ngrams_after_swaps_are_counted_as_sets_would():
    chance = np.random.default_rng(0)
    ngrams, coins = (
        chance.integers(900, size=(2, 70, 9), dtype=np.int32),
        chance.integers(2, size=(70, 128), dtype=np.uint8),
    )
    sides = (Statistics(None, None, Ragged(side.ravel(), np.arange(0, 631, 9))) for side in ngrams)
    found = SwappedTypes.of(*sides, Partition.of(70)).counts(np.packbits(coins, 1, "little").view("<u8"))
    assert found.tolist() == [
        [len(set(ngrams[swaps ^ side, range(70)].flat)) for swaps in coins.T] for side in (0, 1)
    ]


def test_bootstrap_of_a_mean_is_the_literal_bootstrap_t():
    systems = made_up(25), made_up(25, seed=1, skill=0.58)
    a, b = (np.array([scores([row], "rougeL")["rougeL"] for row in rows]) for rows in systems)
    draws = np.random.default_rng(5).choice(b - a, (40_000, 25))
    t = abs(draws.mean(axis=1) - (b - a).mean()) / stats.sem(draws, axis=1)
    found = by_metric(*systems, metrics="rougeL,dist1", tests="bootstrap", resamples=40_000)
    assert found["rougeL"].p == pytest.approx((t >= abs((b - a).mean()) / stats.sem(b - a)).mean(), abs=0.01)
    margin = found["rougeL"].high - found["rougeL"].difference
    assert margin == pytest.approx(np.quantile(t, 0.95) * stats.sem(b - a), rel=0.02)
    assert found["dist1"].p is None


@pytest.mark.parametrize("size", [1, 50])
def test_a_file_against_its_shuffled_copy_gives_p_1(size):
    rows = made_up(size, dialogue=2)
    found = mpc_eval.compare(
        rows, random.Random(0).sample(rows, size), tests=TESTS, metrics="all"
    ).comparisons
    tested = [c for c in found if not (c.test == "bootstrap" and c.metric in ("dist1", "dist2", "entropy4"))]
    assert {(c.difference, c.p, c.p_adjusted) for c in tested} == {(0, 1, 1)}


@pytest.mark.parametrize("size", [3, 3000])
def test_the_same_change_in_every_row_never_gives_p_0(size):
    found = mpc_eval.compare(["a"] * size, ["b"] * size, references=["b"] * size, tests=TESTS, resamples=999)
    p_values = [c.p for c in found.comparisons if c.metric == "rouge1"]
    assert (
        all(0 < p < 0.002 for p in p_values) if size > 3 else p_values == pytest.approx([0.25] * 3, abs=0.05)
    )


def test_a_seed_repeats_and_other_metrics_do_not_move_a_p():
    a, b = made_up(60), made_up(60, seed=1)

    def p_values(**options):
        found = mpc_eval.compare(a, b, tests="bootstrap,permutation", resamples=500, **options).comparisons
        return [c.p for c in found if c.metric == "bleu2"]

    assert p_values(seed=1) == p_values(seed=1, metrics="bleu2") != p_values(seed=2)


def test_a_slice_is_tested_as_its_rows_are_alone():
    systems, options = (made_up(90, seed, dialogue=2) for seed in (0, 1)), {"tests": TESTS, "resamples": 300}
    a, b = systems
    found = [
        c for c in mpc_eval.compare(a, b, by="speaker", **options).comparisons if c.slice == {"speaker": "B"}
    ]
    alone = mpc_eval.compare(*([row for row in rows if row["speaker"] == "B"] for rows in (a, b)), **options)
    for field in ("difference", "low", "p"):
        assert [getattr(c, field) for c in found] == pytest.approx(
            [getattr(c, field) for c in alone.comparisons]
        )


def test_intervals_stay_in_range_or_say_why_they_are_missing():
    for size in (9, 12, 300):
        for name, e in mpc_eval.score(made_up(size, skill=0.1), metrics="all").systems[0].metrics.items():
            assert e.reason if e.low is None else size > 9 and 0 <= e.low < e.value < e.high, name
            assert e.low is None or e.high <= 100 or name == "ppl"


def test_tests_are_calibrated_and_rows_as_units_over_reject_within_dialogues():
    skills = random.Random(0)
    rows = [
        row | {"dialogue_id": dialogue}
        for dialogue in range(150)
        for row in made_up(6, dialogue, skills.uniform(0.1, 0.7))
    ]
    rates = calibrate(Pool(rows, METRICS), size=30, trials=200, resamples=199)
    for (metric, what), (rate, _) in rates.items():
        assert rate <= 0.1 if what in TESTS else rate >= 0.9, (metric, what)
    assert rates["rougeL", "ttest"][0] >= 0.015
    assert (
        calibrate(Pool(rows, METRICS, "row"), size=30, trials=100, resamples=19)["rougeL", "ttest"][0] > 0.15
    )
