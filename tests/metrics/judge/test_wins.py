import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit

import mpc_eval
from mpc_eval.metrics.base import Statistics
from mpc_eval.metrics.formula import Formula
from mpc_eval.metrics.judge import length_control
from mpc_eval.stats.jackknife import jackknife
from mpc_eval.stats.partition import Partition
from tests.helpers.judge import by_length, fresh_cache, records, replies_in  # noqa: F401
from tests.helpers.mock_server import MockServer

pytestmark = pytest.mark.filterwarnings("ignore::mpc_eval.EvaluationWarning")


def contest(respond, first, second, **options):
    systems = {"first": records(first), "second": records(second)[::-1]}
    with MockServer(respond) as mock:
        result = mpc_eval.compare(systems, metrics="win_overall", judge="m", judge_url=mock.url, **options)
    assert result.systems[0].metrics["win_overall"].value == 50
    return {name: each.value for name, each in result.systems[1].metrics.items()}, result, mock


def test_a_judge_that_always_prefers_the_first_reply_gives_only_ties():
    scores, result, mock = contest(lambda request: "Verdict: A", ["aa"] * 12, ["b", "bbb"] * 6)
    assert scores == {"win_overall": 50, "win_overall_lc": 50, "win_overall_flips": 100}
    assert len(mock.requests) == 24
    assert (result.comparisons[0].p, result.comparisons[0].verdict) == (1, "undecided")


def test_a_better_system_wins_under_every_test():
    def respond(request):
        return "Verdict: A" if "good" in replies_in(request)[0] else "Verdict: B"

    first, second = (
        ["so so"] * 27 + ["good"] * 3,
        ["good", "quite good"] * 13 + ["so so", "no", "not so", "bad"],
    )
    scores, result, mock = contest(respond, first, second, tests="ttest,bootstrap,permutation", resamples=999)
    assert scores["win_overall"] == pytest.approx(100 * 26.5 / 30)
    assert scores["win_overall_flips"] == 0
    assert len(mock.requests) == 2 * 29  # equal replies are not asked about
    assert {each.verdict for each in result.comparisons} == {"better"}


def test_wins_that_are_only_length_vanish_under_length_control():
    scores, result, _ = contest(by_length, ["a" * 20] * 40, ["b" * 30] * 32 + ["b" * 10] * 8)
    assert scores["win_overall"] == 80
    assert scores["win_overall_lc"] == 50
    assert [each.verdict for each in result.comparisons[:2]] == ["better", "undecided"]


def test_length_control_does_not_guess_beyond_the_lengths_seen():
    scores, result, _ = contest(by_length, ["a"] * 12, ["bb", "bbb"] * 6)
    assert (scores["win_overall"], scores["win_overall_lc"]) == (100, None)
    assert "always the longer" in result.systems[1].metrics["win_overall_lc"].reason


def test_length_control_and_its_error_are_those_of_a_logistic_regression():
    generator = np.random.default_rng(0)
    longer_by = generator.normal(15, 30, 600)
    x = np.tanh(longer_by / longer_by.std())
    preference = generator.binomial(2, expit(-0.4 + 2 * x)) / 2
    oracle = sm.GLM(preference, sm.add_constant(x), sm.families.Binomial()).fit(cov_type="HC0")
    fitted = length_control.fit(Statistics.of(np.ones(600, bool), preference, longer_by, np.ones(600)))
    found = jackknife(Formula(length_control.controlled_rate), fitted, Partition.of(600))
    rate = expit(oracle.params[0])
    assert found.value[0] == pytest.approx(100 * rate, abs=0.02)
    assert found.error()[0] == pytest.approx(100 * rate * (1 - rate) * oracle.bse[0], rel=0.02)
