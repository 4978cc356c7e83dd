"""The default gate on logs of agents: paired, unpaired, a single conversation, and a saved result."""

import json

import pytest
from scipy import stats

import mpc_eval
from mpc_eval.result import Sample
from mpc_eval.stats.unpaired import share_p, welch_p
from mpc_eval.support.errors import InputError
from tests.helpers.agents import FAULTS, team_log


def failed(new, old, **options):
    return {check.metric for check in mpc_eval.gate(new, old, **options).checks if not check.passed}


def saved(log):
    return json.loads(mpc_eval.render(mpc_eval.score(log), "json"))


SETTINGS = {
    "paired": lambda: (team_log(12), team_log(12, seed=1)),
    "other ids": lambda: (team_log(12), team_log(9, seed=1, first_id=100)),
    "one conversation": lambda: (team_log(1, turns=60), team_log(1, turns=60, seed=1, first_id=5)),
    "saved": lambda: (saved(team_log(12)), team_log(10, seed=1)),
    "one saved conversation": lambda: (saved(team_log(1, turns=60)), team_log(1, turns=60, seed=1)),
}


@pytest.mark.parametrize("setting", SETTINGS)
def test_an_equal_team_passes_and_each_fault_fails_its_metric(setting):
    old, new = SETTINGS[setting]()
    assert failed(new, old) == set()
    for metric, plant in FAULTS.items():
        assert metric in failed(plant(new), old)


def test_the_member_who_fell_silent_is_named_and_a_renamed_one_passes():
    old = team_log(1, turns=16)
    checks = mpc_eval.gate(FAULTS["active_speakers"](old), old, metrics="echo").checks
    assert ["'Kit' fell silent" in check.message for check in checks if not check.passed] == [True]
    assert failed(json.loads(json.dumps(old).replace("Kit", "Kim")), old) == set()


def test_a_team_that_stops_asking_questions_passes():
    asking = FAULTS["unanswered"](team_log(12))
    assert failed(team_log(12), asking, max={"unanswered": 5}) == set()
    assert "unanswered" in failed(asking, team_log(12), max_drop={"unanswered": 5})


def test_a_named_metric_of_one_conversation_does_not_pass_untested():
    old, new = ([team_log(1)[0] | {"judge": score}] for score in (5, 1))
    assert failed(new, old, scores="judge") == {"judge"}
    assert failed(old, new, scores="judge") == set()


def test_scores_that_go_missing_fail_without_pairing():
    old = [each | {"judge": 3} for each in team_log(12)]
    new = [each | {"judge": 3 if each["id"] % 2 else None} for each in team_log(12, first_id=100)]
    assert failed(new, old, scores="judge") == {"judge"}


def test_a_result_without_samples_needs_a_rule():
    old = saved(team_log(12))
    del old["systems"][0]["samples"], old["systems"][0]["speakers"]
    with pytest.raises(InputError, match="save it again"):
        mpc_eval.gate(team_log(12), old)
    assert failed(team_log(12), old, max_drop={"participation": 1}) == set()


def test_impersonation_is_gated_in_single_replies():
    old = [
        {"context": [["Ana", f"Who has tent {row}?"]], "speaker": "Bo", "prediction": f"I have number {row}."}
        for row in range(30)
    ]
    new = [row | {"prediction": row["prediction"] + "\nAna: Thanks."} for row in old[:10]] + old[10:]
    assert "impersonation" not in mpc_eval.score(old).scores()
    assert failed(new, old) == failed(new, saved(old)) == {"impersonation"}


def test_a_function_may_skip_other_rows_but_not_many_more():
    def rows(skipped):
        return [{"id": row, "prediction": "" if row in skipped else f"reply {row}"} for row in range(100)]

    length = mpc_eval.metric(lambda row: len(row.prediction) or None, name="size")
    assert "size" not in failed(rows(range(10, 22)), rows(range(10)), metrics=[length])
    assert "size" in failed(rows(range(60)), rows(range(10)), metrics=[length])


def test_the_unpaired_tests_agree_with_scipy():
    old, new = [3.0, 4.5, 4.0, 5.0, 3.5, 4.2, 4.4], [2.0, 4.0, 3.0, 3.5, 4.1]
    samples = [Sample(stats.tmean(each), stats.sem(each), len(each)) for each in (old, new)]
    expected = stats.ttest_ind(old, new, equal_var=False, alternative="greater").pvalue
    assert welch_p(*samples, samples[0].value - samples[1].value)[0] == pytest.approx(expected)
    independent = share_p(Sample(4, None, 1, 50), Sample(20, None, 1, 40))[0]
    assert independent == pytest.approx(stats.fisher_exact([[8, 32], [2, 48]], "greater").pvalue)
    assert share_p(Sample(4, 6, 5, 50), Sample(20, 15, 5, 40))[0] > 5 * independent


def test_eight_conversations_with_many_metrics_pass():
    personas = {"personas": {"Pia": "w1 w2 w3 w4 w5 w6", "Cal": "w7 w8"}}
    old, new = ([each | personas for each in team_log(8, turns=turns, seed=turns)] for turns in (20, 24))
    assert failed(new, old) == set()
