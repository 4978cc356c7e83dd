"""From a chat export to a gate. This test fails, because the agent interrupts: run `pytest examples/agent`."""

import subprocess
import sys
from pathlib import Path

import mpc_eval
import reference_models

HERE = Path(__file__).parent


def test_the_agent_knows_when_to_speak(tmp_path):
    corpus = tmp_path / "corpus.jsonl"
    prepare = ["prepare", "chat", HERE / "chat.txt", "--session-gap", "2h", "-o", corpus]
    subprocess.run([sys.executable, "-m", "reference_models", *prepare], check=True)

    agent = f"{HERE / 'agent.py'}:respond"
    reference_models.bench(agent, corpus=corpus, split="all", tasks="timing", out=tmp_path)

    limits = {"min": {"timing_accuracy": 65}, "max": {"interruption_rate": 20}}
    result = mpc_eval.gate(tmp_path / "respond/timing.jsonl", **limits)
    assert result.passed, str(result)
