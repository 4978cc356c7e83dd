"""A user's agent, from the command line and from Python."""

import asyncio
import re
import runpy
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import mpc_eval
import reference_models
from reference_models.benchmark.items import Item
from reference_models.benchmark.tasks import TASKS
from reference_models.benchmark.tasks import base as task_base
from reference_models.corpora.conversation import Conversation, Corpus, Turn
from tests.helpers.commands import mpc_models, read_rows

ROOT = Path(__file__).parents[3]
AGENT = """
from pathlib import Path

def respond(turns, speaker):
    calls = Path(__file__).with_name("calls")
    with calls.open("a") as log:
        log.write(".")
    if len(calls.read_text()) == 6:
        raise KeyError("no such user")
    return "Yes?" if speaker in turns[-1].text else None
"""


def when_named(turns, speaker):
    return "Yes?" if speaker in turns[-1].text else None


def test_without_a_corpus_an_agent_takes_the_generated_tasks(tmp_path):
    board = reference_models.bench(when_named, examples=16, out=tmp_path)
    assert isinstance(board, mpc_eval.Result)
    assert list(board.tasks) == list(board.files["when_named"]) == ["timing", "attribution"]
    own = mpc_eval.score(tmp_path / "when_named/timing.jsonl").scores()
    assert board.scores()["timing_accuracy"] == own["timing_accuracy"] == 62.5
    assert str(board) == mpc_models("bench", *tmp_path.iterdir(), "--examples", 16, "-o", tmp_path).stdout
    assert "when_named" in board._repr_html_()
    assert mpc_eval.load_result(tmp_path / "tables/leaderboard.json").scores() == board.scores()
    assert mpc_eval.render(board, "markdown").count("when\\_named") >= 1


def test_an_agent_that_raises_stops_the_run_which_then_resumes(tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)
    command = ["bench", f"{tmp_path}/agent.py:respond", "--tasks", "timing", "--examples", 8, "-o", tmp_path]
    said = mpc_models(*command, "--concurrency", 1, code=2).stderr
    assert all(part in said for part in ("KeyError", "'timing-test-5'", "agent.py, line 9"))

    (tmp_path / "agent.py").write_text(AGENT + "# edited")
    assert "agent code" in mpc_models(*command, code=2).stderr
    (tmp_path / "agent.py").write_text(AGENT)
    mpc_models(*command)
    assert len((tmp_path / "calls").read_text()) == 8 + 1
    assert "--overwrite" in mpc_models(*command, code=2).stderr
    mpc_models(*command, "--overwrite")
    assert len((tmp_path / "calls").read_text()) == 8 + 1 + 8


def test_calls_of_plain_and_async_agents_run_at_once():
    threads, tasks = threading.Barrier(32, timeout=60), asyncio.Barrier(32)

    def plain(turns, speaker):
        threads.wait()

    async def waiting(turns, speaker):
        await asyncio.wait_for(tasks.wait(), 60)
        return "Hello."

    board = reference_models.bench(plain, waiting, tasks="timing", examples=64, concurrency=32)
    assert (board.scores("plain")["missed_rate"], board.scores("waiting")["missed_rate"]) == (100, 0)


def test_an_agent_gets_its_own_copy_of_the_structured_turns():
    turns = [
        Turn("a", "Ann"),
        Turn("b", "Bob"),
        Turn("c", "Cy", 1, addressee="Bob", time=5.0),
        Turn("d", "Bob", 2),
    ]
    corpus = Corpus("c", [Conversation("d", turns, "test")])
    seen = {}

    def vandal(turns, speaker):
        turns[-1].text = "changed"
        turns.clear()
        return "x"

    def careful(turns, speaker):
        seen[turns[-1].text] = (turns, speaker)
        return "x"

    reference_models.bench(vandal, careful, corpus=corpus, tasks="reply", turns=2)
    assert seen["c"] == ([Turn("b", "Bob"), Turn("c", "Cy", 0, addressee="Bob", time=5.0)], "Bob")


def test_wrong_keywords_and_answers_are_named():
    with pytest.raises(mpc_eval.InputError, match="Did you mean 'examples'"):
        reference_models.bench(when_named, example=3)
    with pytest.raises(mpc_eval.InputError, match="return text, or None"):
        reference_models.bench(lambda turns, speaker: False, examples=3)


class LastWord(task_base.Task):
    name = "last_word"
    template = "{{ transcript }}"
    needs = "a turn"
    metrics = ["rougeL"]
    headlines = {"rougeL": "last word"}
    conversational = writes = True

    def examples(self):
        return [Item.of(target) for target in self.targets()]

    def record(self, item):
        return {"id": item.id, "reference": item.target.context(1)[0].text.split()[-1]}

    def parse(self, question, text):
        return {"prediction": text}

    def baselines(self):
        return {"constant": [{"prediction": "the"} for _ in self.items]}


def test_a_new_task_is_one_class_and_one_registration(monkeypatch):
    monkeypatch.setattr(task_base, "LastWord", LastWord, raising=False)
    monkeypatch.setitem(TASKS, "last_word", "base:LastWord")
    board = reference_models.bench(
        lambda turns, speaker: turns[-1].text.split()[-1], tasks="last_word", examples=20
    )
    assert board.scores() == {"rougeL": pytest.approx(100)}


def test_prepare_export_and_bench_need_no_torch(tmp_path):
    (tmp_path / "agent.py").write_text("def respond(turns, speaker): return 'Hello.'")
    script = """
import os, sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "accelerate", "peft"]))
from pathlib import Path
from tests.helpers.commands import mpc_models
from tests.helpers.mock_server import MockServer
os.chdir(sys.argv[1])
common = ["--corpus", "forum.jsonl", "--examples", 10, "--tasks", "reply,act,select,timing"]
mpc_models("prepare", "discourse-demo", "--threads", 40, "-o", "forum.jsonl")
mpc_models("export", "m", "-o", "batch", *common)
mpc_models("export", "--format", "chat", "-o", "chat", *common)
with MockServer(lambda request: "question") as server:
    mpc_models("bench", "agent.py:respond", "m", "--url", server.url, "-o", "runs", *common)
Path("model").mkdir()
Path("model/model.safetensors").touch()
assert "pip install" in mpc_models("bench", "model", "-o", "runs", *common, code=2).stderr
"""
    pytest.importorskip("openai")
    done = subprocess.run([sys.executable, "-c", script, tmp_path], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (
        len(read_rows(tmp_path / "runs/m/act.jsonl"))
        == len(read_rows(tmp_path / "runs/respond/reply.jsonl"))
        == 10
    )


@pytest.mark.slow
def test_the_example_fails_its_gate_until_the_agent_stops_interrupting(tmp_path):
    folder = shutil.copytree(ROOT / "examples/agent", tmp_path / "agent")
    agent = (folder / "agent.py").read_text()
    assert len(agent.splitlines()) <= 10
    failed = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=folder, capture_output=True, text=True
    )
    assert failed.returncode == 1
    assert re.search("FAIL +Interruptions", failed.stdout), failed.stdout

    (folder / "agent.py").write_text(agent.replace("named or asked", "named"))
    runpy.run_path(str(folder / "test_agent.py"))["test_the_agent_knows_when_to_speak"](tmp_path)
