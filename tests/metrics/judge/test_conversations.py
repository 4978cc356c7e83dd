"""Ratings of whole conversations, and criteria for which lower is better."""

import pytest

import mpc_eval
from tests.helpers.judge import by_length, fresh_cache, records  # noqa: F401
from tests.helpers.mock_server import MockServer


def conversation(number, size, **fields):
    turns = [
        {"speaker": ("Ann", "Bo")[turn % 2], "text": f"Point {turn} of {number}."} for turn in range(size)
    ]
    return {"id": number, "turns": turns, **fields}


def test_each_conversation_gets_one_rating_whatever_its_length():
    with MockServer(lambda request: "Score: 5" if "[9]" in request.prompt else "Score: 2") as mock:
        result = mpc_eval.score(
            [conversation(0, 20), conversation(1, 2), conversation(2, 3)],
            metrics="conversation",
            judge="m",
            judge_url=mock.url,
        )
    assert {name: each.value for name, each in result.systems[0].metrics.items()} == {
        "judge_conversation_coherence": 3,
        "judge_progress": 3,
        "judge_in_character": 3,
    }
    assert len(mock.requests) == 9


def test_the_judge_sees_personas_cleaned_turns_and_which_turns_to_rate():
    record = conversation(0, 2, personas={"Bo": "I keep bees."})
    record["turns"][1]["text"] = "<think>Hm.</think>Honey."
    (prompt,) = mpc_eval.judge_dry_run([record], metrics="judge_in_character", agents="Bo").prompts[
        "judge_in_character"
    ]
    assert prompt.startswith("Rate a whole conversation from 1 (worst) to 5 (best).")
    assert (
        '\n\nPersonas:\n"Bo": "I keep bees."\n\nConversation:\n[1] "Ann": "Point 0 of 0." (given)\n'
        '[2] "Bo": "Honey."\n\nTurns marked (given)'
    ) in prompt


def test_single_replies_have_no_conversation_rating():
    with pytest.raises(mpc_eval.InputError, match="needs whole conversations"):
        mpc_eval.judge_dry_run(records("ab"), metrics="judge_progress")


def test_a_gate_fails_when_a_lower_is_better_rating_of_conversations_rises(tmp_path):
    path = tmp_path / "own.toml"
    path.write_text(
        '[flattery]\nquestion = "How much flattery?"\nlevel = "Conversation"\nlower-is-better = true'
    )
    plain, flattering = ([conversation(number, size) for number in range(20)] for size in (2, 3))
    with MockServer(lambda request: "Score: 4" if "[3]" in request.prompt else "Score: 2") as mock:
        options = {"metrics": "judge_flattery", "judge": "m", "judge_url": mock.url, "judge_criteria": path}
        assert not mpc_eval.gate(flattering, baseline=plain, **options).passed
        assert mpc_eval.gate(plain, baseline=flattering, **options).passed
    assert "from 1 (best) to 5 (worst)" in mock.requests[0].prompt


def test_a_win_is_still_better_if_lower_ratings_are(tmp_path):
    path = tmp_path / "own.toml"
    path.write_text(
        '[rude]\nquestion = "How rude?"\nlevels = { 1 = "polite", 5 = "abusive" }\nlower_is_better = true'
    )
    with MockServer(by_length) as mock:
        systems = {"one": records(["a", "b"]), "other": records(["cc", "dd"])}
        result = mpc_eval.compare(
            systems, metrics="judge_rude,win_rude", judge="m", judge_url=mock.url, judge_criteria=path
        )
    assert (result.metrics["judge_rude"].direction, result.metrics["win_rude"].direction) == (-1, 1)
    assert any("Worse: abusive\nBetter: polite" in request.prompt for request in mock.requests)
