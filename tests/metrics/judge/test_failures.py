"""An outage, a truncation or a changed model is never scored, reused from the cache or mixed with older answers."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

import mpc_eval
from mpc_eval.lm.cache import FILE_NAME
from tests.helpers.judge import fresh_cache, records  # noqa: F401
from tests.helpers.mock_server import MockServer, completion, error


def judged(mock, replies="abc", **options):
    return mpc_eval.score(records(replies), metrics="judge_overall", judge="m", judge_url=mock.url, **options)


def mean(result):
    return result.systems[0].metrics["judge_overall"].value


@pytest.mark.parametrize(
    "trouble",
    [
        completion(""),
        completion("", usage={"completion_tokens": 1}),
        completion("Score: 1", "error"),
        {"error": {"code": 502, "message": "The provider is down"}},
        completion("", "length", model="a reasoning model"),
        completion("Let me see.\nScore: 1", "length"),
    ],
)
def test_a_rerun_after_a_failure_asks_again(trouble):
    with MockServer(lambda request: trouble) as mock:
        with pytest.raises(mpc_eval.InputError):
            judged(mock)
        mock.respond = lambda request: completion("Score: 4", model="m")
        assert mean(judged(mock)) == 4


def test_a_rerun_does_not_pay_again_for_a_truncated_try_that_led_to_a_verdict():
    with MockServer(
        lambda each: "Score: 2" if each.body["max_tokens"] > 512 else completion("", "length")
    ) as mock:
        assert mean(judged(mock)) == mean(judged(mock)) == 2
    assert len(mock.requests) == 6


def test_a_rubric_that_the_server_dropped_gives_no_score():
    with (
        MockServer(lambda request: completion("Score: 4", usage={"prompt_tokens": 512})) as mock,
        pytest.raises(mpc_eval.InputError, match="read only 512 tokens"),
    ):
        judged(mock, ["one more word " * 500])


def test_answers_of_a_changed_model_are_not_mixed_with_cached_ones(monkeypatch, tmp_path):
    with MockServer(lambda request: completion("Score: 4", model="m-2026")) as mock:
        old = mock.respond
        judged(mock, "ab")
        mock.respond = lambda request: completion("Score: 2", model="m-2027")
        with pytest.raises(mpc_eval.InputError, match=r"'m-2026' and others from 'm-2027'.*MPC_EVAL_CACHE"):
            judged(mock, "abc")
        with monkeypatch.context() as patch:
            patch.setenv("MPC_EVAL_CACHE", str(tmp_path / "new"))
            assert mean(judged(mock, "abc")) == 2
        judged(mock, "xy")
        with pytest.raises(mpc_eval.InputError, match="model has changed"):
            judged(mock, "ay")  # both answers are in the cache
        mock.respond = old
        assert mean(judged(mock, "abc")) == 4


def test_one_moderated_row_is_left_out():
    flagged = error(403, "Your input was flagged by moderation")
    with MockServer(lambda request: flagged if "Question 1?" in request.prompt else "Score: 4") as mock:
        assert judged(mock).systems[0].metrics["judge_overall"].rows == 2


def test_rejected_requests_are_not_blamed_on_the_judge():
    with (
        MockServer(lambda request: error(400, "Unknown field")) as mock,
        pytest.raises(mpc_eval.InputError) as caught,
    ):
        judged(mock)
    assert "Unknown field" in str(caught.value)
    assert "stronger" not in str(caught.value)


def test_a_refused_temperature_is_in_the_signature():
    with MockServer(
        lambda each: error(400, "temperature") if "temperature" in each.body else "Score: 4"
    ) as mock:
        first, cached = judged(mock), judged(mock)
    assert "judge:m+default-temperature" in first.signature == cached.signature


def test_processes_of_a_launcher_send_each_request_once(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with MockServer(lambda request: "Score: 4", delay=0.2) as mock, ThreadPoolExecutor(2) as pool:
        assert [mean(each) for each in pool.map(judged, [mock, mock])] == [4, 4]
    assert len(mock.requests) == 3


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
def test_only_its_owner_can_read_the_cache(tmp_path):
    path = tmp_path / "cache" / FILE_NAME
    with MockServer(lambda request: "Score: 4") as mock:
        for _ in range(2):
            judged(mock)
            assert stat.S_IMODE(path.stat().st_mode) == 0o600
            path.chmod(0o644)
