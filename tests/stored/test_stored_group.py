"""A saved result of whole conversations keeps working as a baseline, with no rule."""

from pathlib import Path

import mpc_eval

FOLDER = Path(__file__).parent / "format-2/group"


def test_a_saved_result_of_conversations_still_gates():
    assert mpc_eval.gate(FOLDER / "good.jsonl", FOLDER / "baseline.json").passed
    checks = mpc_eval.gate(FOLDER / "regressed.jsonl", FOLDER / "baseline.json").checks
    failed = {check.metric: check.message for check in checks if not check.passed}
    assert failed.keys() == {"impersonation", "echo", "unanswered", "participation", "active_speakers"}
    assert "Reviewer" in failed["active_speakers"]
