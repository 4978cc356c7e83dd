"""``export``: batches of requests with their output, and training data."""

import json
import re

import pytest

import mpc_eval
from mpc_eval.lm import batch
from reference_models.benchmark.tasks import TASKS
from tests.helpers.bench import DEMO, prompt, questions, solutions
from tests.helpers.commands import mpc_models, read_rows
from tests.helpers.mock_server import completion

BATCH_TASKS = [task for task in TASKS if task != "converse"]


def run_batch(folder, respond, pattern="*.requests.jsonl"):
    """Write the output that a batch service would, in another order than the requests."""
    lines = []
    for request in (request for path in folder.glob(pattern) for request in reversed(read_rows(path))):
        text = respond(request["body"]["messages"][-1]["content"])
        response = text and {"status_code": 200, "body": completion(text)}
        failure = None if text else {"message": "expired"}
        lines.append(
            {
                "id": f"batch_req_{len(lines)}",
                "custom_id": request["custom_id"],
                "response": response,
                "error": failure,
            }
        )
    (folder / "output.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return folder / "output.jsonl"


def test_export_then_a_batch_then_scoring(tmp_path):
    mpc_models("export", "big-model", "-o", tmp_path, "--examples", 16)
    answers = solutions(BATCH_TASKS, 16)
    output = run_batch(tmp_path, answers.get, "reply.requests.jsonl")
    assert mpc_eval.score(output, references=tmp_path / "reply.jsonl").scores()["rougeL"] == pytest.approx(
        100
    )

    output = run_batch(tmp_path, answers.get)
    printed = mpc_models("bench", output, "-o", tmp_path / "runs", "--examples", 16, "-f", "json").stdout
    scores = json.loads(printed)["systems"][0]["metrics"]
    wanted = [{"reply": "rougeL", "select": "mrr"}.get(task, f"{task}_accuracy") for task in BATCH_TASKS]
    assert [scores[metric]["value"] for metric in wanted] == pytest.approx([100] * len(wanted))
    more = mpc_models("bench", output, "-o", tmp_path / "more", "--tasks", "select", "--examples", 17, code=2)
    assert "lacks 1 of the 17 requests" in more.stderr


@pytest.mark.parametrize(
    "other", [["--persona", "tag"], ["--turns", 1], ["--temperature", 1], ["--max-tokens", 9], ["--seed", 1]]
)
def test_an_output_is_refused_under_other_settings(tmp_path, other):
    options = ["--tasks", "reply", "--examples", 5]
    mpc_models("export", "m", "-o", tmp_path, *options)
    output = run_batch(tmp_path, lambda prompt: "Hello.")
    said = mpc_models("bench", output, "-o", tmp_path / "runs", *options, *other, code=2).stderr
    assert "same options as to `export`" in said


def test_failed_requests_are_not_scored(tmp_path):
    options = ["--tasks", "reply", "--examples", 5]
    mpc_models("export", "m", "-o", tmp_path, *options)
    output = run_batch(tmp_path, lambda prompt: None)
    assert "expired" in mpc_models("bench", output, "-o", tmp_path / "runs", *options, code=2).stderr
    assert not (tmp_path / "runs/output/reply.jsonl").exists()


def test_requests_suit_reasoning_models_and_are_split_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "MAX_REQUESTS", 4)
    mpc_models("export", "o3-mini", "-o", tmp_path, "--tasks", "act", "--examples", 10)
    files = [read_rows(tmp_path / f"act{part}.requests.jsonl") for part in ("", ".2", ".3")]
    assert list(map(len, files)) == [4, 4, 2]
    assert set(files[0][0]["body"]) == {"model", "seed", "max_completion_tokens", "messages"}
    mpc_models("export", "o3-mini", "-o", tmp_path, "--tasks", "act", "--examples", 3, "--overwrite")
    assert [path.name for path in tmp_path.glob("*.requests.jsonl")] == ["act.requests.jsonl"]


def test_every_task_takes_every_setting_at_once(tmp_path):
    settings = ["--shots", 2, "--persona", "sent", "--structure", "both", "--speakers", "anonymous"]
    mpc_models("export", "-f", "chat", "--split", "test", "-o", tmp_path, "--examples", 3, *settings)
    for task in TASKS:
        messages = read_rows(tmp_path / f"{task}.test.jsonl")[0]["messages"]
        assert [message["role"] for message in messages] == ["user", "assistant"] * 3
        assert re.search(r"#1 Speaker \d\d", messages[-2]["content"])


def test_a_changed_template_is_used(tmp_path):
    (tmp_path / "mine.jinja").write_text("Be brief. " + mpc_models("prompt", "reply").stdout)
    mpc_models("export", "m", "-o", tmp_path, "--tasks", "reply", "--prompt", f"reply={tmp_path}/mine.jinja")
    (message,) = read_rows(tmp_path / "reply.requests.jsonl")[0]["body"]["messages"]
    assert message["content"] == "Be brief. " + prompt(questions("reply")[0])
    assert "--overwrite" in mpc_models("export", "m", "-o", tmp_path, "--tasks", "reply", code=2).stderr


def test_training_data_holds_the_benchmarks_prompts_with_their_answers(tmp_path):
    mpc_models("export", "--format", "chat", "-o", tmp_path, "--examples", 8, "--split", "test")
    for task in BATCH_TASKS:
        chats = [row["messages"] for row in read_rows(tmp_path / f"{task}.test.jsonl")]
        assert {tuple(message["role"] for message in chat) for chat in chats} == {("user", "assistant")}
        assert {question["content"]: answer["content"] for question, answer in chats} == solutions([task], 8)
    first, second, *_ = (row["messages"] for row in read_rows(tmp_path / "converse.test.jsonl"))
    assert first[-1]["content"] in second[0]["content"]


def test_training_data_comes_from_the_train_split(tmp_path):
    mpc_models("export", "--format", "chat", "-o", tmp_path, "--tasks", "reply,attribution")
    assert len(read_rows(tmp_path / "reply.train.jsonl")) == len(DEMO.targets("train"))
    trained = {row["messages"][0]["content"] for row in read_rows(tmp_path / "attribution.train.jsonl")}
    assert trained.isdisjoint(solutions(["attribution"], None))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name the MODEL"),
        (["m", "--tasks", "converse"], "earlier answers"),
        (["m", "--seed", "0,1"], "one seed"),
    ],
)
def test_what_cannot_be_exported_is_refused(tmp_path, arguments, message):
    assert message in mpc_models("export", "-o", tmp_path / "out", *arguments, code=2).stderr
    assert not (tmp_path / "out").exists()
