"""The sign test, alpha and correlations beside independent implementations."""

import krippendorff
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from mpc_eval.stats.agreement import krippendorff_alpha, sign_test
from mpc_eval.stats.correlation import correlation

ORACLES = [(False, stats.pearsonr), (True, stats.spearmanr)]


@given(st.integers(0, 400), st.integers(0, 400))
def test_the_sign_test_is_the_exact_binomial_test(wins, losses):
    expected = stats.binomtest(wins, wins + losses).pvalue if wins + losses else 1
    assert sign_test(wins, losses) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval"])
@given(st.lists(st.lists(st.sampled_from([np.nan, -1, 0, 1, 2.5, 7]), min_size=4, max_size=4), min_size=2))
def test_alpha_matches_the_krippendorff_package(level, items):
    table = np.array(items)
    given = ~np.isnan(table)
    found = krippendorff_alpha(np.nonzero(given)[0], table[given], level)
    assume(found is not None)
    assert found == pytest.approx(krippendorff.alpha(table.T, level_of_measurement=level), abs=1e-9)


@pytest.mark.parametrize(("units", "values"), [([], []), ([0, 1], [1, 2]), ([0, 0, 1], [3, 3, 4])])
def test_alpha_is_undefined_without_two_different_ratings_that_can_be_paired(units, values):
    assert krippendorff_alpha(np.array(units, int), np.array(values, float), "interval") is None


def clustered(generator, units, size, link):
    """Scores with many zeros and ratings with ties, which share an effect of their context."""
    unit = np.repeat(np.arange(units), size)
    x, noise = generator.normal(size=(2, units))[:, unit] + generator.normal(size=(2, len(unit)))
    return np.maximum(x, 0), np.round(link * x + noise), unit


@pytest.mark.parametrize(("ranked", "oracle"), ORACLES)
@pytest.mark.parametrize("link", [0, 0.4, 2])
def test_value_and_interval_match_a_literal_jackknife(ranked, oracle, link):
    x, y, unit = clustered(np.random.default_rng(1), 80, 3, link)
    found, r = correlation(x, y, unit, ranked), oracle(x, y).statistic
    without = [oracle(x[unit != each], y[unit != each]).statistic for each in range(80)]
    margin = stats.t.ppf(0.975, 79) * max(
        np.sqrt(79 * np.var(without)) / (1 - r * r), 1 / np.sqrt(len(x) - 3)
    )
    assert found.value == pytest.approx(r, abs=1e-12)
    widths = np.arctanh([found.low, found.high]) - np.arctanh(r)
    assert widths == pytest.approx([-margin, margin], rel=0.02 if ranked else 1e-6)


@pytest.mark.parametrize(("ranked", "oracle"), ORACLES)
def test_intervals_cover_the_truth_when_replies_share_contexts(ranked, oracle):
    generator = np.random.default_rng(0)
    truth = oracle(*clustered(generator, 50_000, 5, 0.3)[:2]).statistic
    found = [correlation(*clustered(generator, 60, 5, 0.3), ranked) for _ in range(600)]
    assert 0.92 < np.mean([each.low < truth < each.high for each in found]) < 0.975


def test_rare_matches_do_not_make_an_interval_too_sure():
    generator, scores = np.random.default_rng(0), (np.arange(30) < 2) * 100.0
    found = [correlation(scores, generator.normal(size=30), np.arange(30)) for _ in range(400)]
    assert np.mean([each.low < 0 < each.high for each in found]) > 0.94


@pytest.mark.parametrize(
    ("x", "y", "value", "reason"),
    [
        ([1, 2, np.nan], [1, 2, 3], None, "too few rated"),
        ([0.1 + 0.2, 0.3, 0.3], [1, 2, 3], None, "every score"),
        ([1, 2, 3], [4, 4, 4], None, "every rating"),
        ([1, 2, 3, 4, 5, 6], [2, 4, 6, 8, 10, 12], 1, "for an interval"),
        ([0, 0, 0, 0, 0, 1e300], [1, 2, 3, 1, 2, 1.8], 0, "for an interval"),
    ],
)
def test_what_cannot_be_said_is_null_with_a_reason(x, y, value, reason):
    found = correlation(np.array(x, float), np.array(y, float), np.arange(len(x)))
    assert (found.value, found.low) == (pytest.approx(value), None)
    assert reason in found.reason
