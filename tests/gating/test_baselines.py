"""Which saved results the gate accepts as a baseline."""

import re

import pytest

import mpc_eval
from mpc_eval import InputError
from mpc_eval.evaluation import differences

TURNS = [
    {"speaker": name, "text": f"{name} likes the number {n}."} for n, name in enumerate(["Ann", "Bob"] * 2)
]
CLEAN = [{"id": n, "participants": ["Ann", "Bob"], "turns": TURNS} for n in range(9)]
SILENT_MEMBER = [row | {"participants": ["Ann", "Bob", "Cy"]} for row in CLEAN]
TOOL_CALL = [
    row | {"turns": [*TURNS, {"role": "tool", "tool_call_id": "1", "content": "42"}]} for row in CLEAN
]
REPLIES = [{"prediction": f"It is {n}.", "reference": f"It was {n}."} for n in range(9)]
TIMED = [row | {"should_reply": True} for row in REPLIES]


def saved_by_an_old_release(rows):
    """Release 0.3.1 had none of the parts that follow ``persona``."""
    saved = mpc_eval.score(rows).to_dict()
    saved["signature"] = re.sub(r"version:[^|]+(.*persona:own).*", r"version:0.3.1\1", saved["signature"])
    for key in ("samples", "speakers", "leaks"):
        saved["systems"][0].pop(key, None)
    return saved


@pytest.mark.parametrize(("rows", "part"), [(TOOL_CALL, "turns"), (TIMED, "timing")])
def test_an_old_baseline_of_a_file_whose_scores_changed_is_refused(rows, part):
    with pytest.raises(InputError, match=f"differs in {part},.*save a new baseline"):
        mpc_eval.gate(rows, saved_by_an_old_release(rows), max_drop={"distinct1": 1})


def test_an_old_baseline_loses_only_the_metric_that_changed():
    limits = {"max_drop": {"distinct1": 1, "participation": 1}}
    assert mpc_eval.gate(CLEAN, saved_by_an_old_release(CLEAN), **limits).passed
    saved = saved_by_an_old_release(SILENT_MEMBER)
    assert mpc_eval.gate(SILENT_MEMBER, saved, max_drop={"distinct1": 1}).passed
    [failed] = [check for check in mpc_eval.gate(SILENT_MEMBER, saved, **limits).checks if not check.passed]
    assert (failed.metric, failed.rule) == ("participation", "comparable")
    assert "needs a new baseline" in failed.message


def test_a_part_that_only_one_systems_output_causes_is_not_refused():
    assert "turns:speech" in mpc_eval.score(TOOL_CALL).signature
    assert mpc_eval.gate(TOOL_CALL, mpc_eval.score(CLEAN)).passed
    assert mpc_eval.gate(CLEAN, mpc_eval.score(TOOL_CALL)).passed
    checks = mpc_eval.gate(SILENT_MEMBER, mpc_eval.score(CLEAN), max_drop={"participation": 1}).checks
    assert [(check.metric, check.rule) for check in checks if not check.passed] == [
        ("participation", "max-drop")
    ]


@pytest.mark.parametrize(
    ("rows", "option", "part"),
    [
        (CLEAN, {"agents": "Ann"}, "agents"),
        (CLEAN, {"session_gap": "5m"}, "gap"),
        (TIMED, {"silence": "-"}, "silence"),
    ],
)
def test_an_option_that_only_one_side_has_is_refused(rows, option, part):
    for before, now in (({}, option), (option, {})):
        with pytest.raises(InputError, match=f"differs in {part},"):
            mpc_eval.gate(rows, mpc_eval.score(rows, **before), max_drop={"distinct1": 1}, **now)


@pytest.mark.parametrize(
    ("change", "message"), [({"format_version": 99}, "upgrade"), ({"systems": 1}, "not a saved")]
)
def test_a_baseline_in_memory_is_validated_like_a_file(change, message):
    with pytest.raises(InputError, match=message):
        mpc_eval.gate(CLEAN, mpc_eval.score(CLEAN).to_dict() | change)


def test_the_gate_computes_no_more_differences_than_a_comparison(monkeypatch):
    calls, jackknife = [], differences.jackknife
    monkeypatch.setattr(differences, "jackknife", lambda *given: calls.append(1) or jackknife(*given))
    result = mpc_eval.gate(REPLIES, REPLIES, metrics="rougeL")
    assert len(calls) == 2 * len(result.comparisons)
