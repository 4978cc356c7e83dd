"""``bench`` and ``export`` as users run them: on folders, checkpoints, a server and a batch's output."""

import json
import re
from pathlib import Path

import pytest

import mpc_eval
from reference_models.benchmark.choices import TASKS
from reference_models.benchmark.local import Local
from tests.helpers.bench import prompt, questions, tiny_model
from tests.helpers.mock_server import MockServer, completion, error
from tests.helpers.models import Killed, kill_at, mpc_models, read_rows

STORED = Path(__file__).parents[2] / "stored/format-1"
QUICK = ["--examples", 12, "--max-tokens", 3]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("models") / "tiny")


def scores(out, task, system):
    return mpc_eval.load_result(out / f"tables/{task}.json").scores(system)


def oracle(examples):
    """By prompt, the right answer in words."""
    answers = {}
    for task in TASKS:
        for question in questions(task, listed=True, examples=examples):
            gold = question.item.gold
            answers[prompt(question)] = str(gold + 1) if task == "select" else question.options[gold]
    return answers


def test_one_command_runs_every_task_and_goes_on_where_it_stopped(model, tmp_path, monkeypatch):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    first = mpc_models("bench", model, "-o", whole, *QUICK, "--batch-size", 8)
    assert {path.name for path in whole.glob("tiny/*.jsonl")} == {f"{task}.jsonl" for task in TASKS}
    assert first.stdout.count("Chosen by likelihood") == 4
    assert {"ppl", "bits_per_byte", "rougeL"} <= set(scores(whole, "reply", "tiny"))
    assert (
        scores(whole, "select", "floor: chance").items()
        >= {"recall1": pytest.approx(10), "recall5": pytest.approx(50)}.items()
    )
    accuracy = mpc_eval.score(whole / "tiny/speaker.jsonl").scores()["speaker_accuracy"]
    assert f"{accuracy:.1f}" in re.search(r"(?m)^tiny .*", first.stdout)[0]

    with monkeypatch.context() as patch:
        kill_at(patch, Local, "answer", 4)
        with pytest.raises(Killed):
            mpc_models("bench", model, "-o", broken, *QUICK, "--batch-size", 8)
    # With another batch size, as after running out of memory.
    resumed = mpc_models("bench", model, "-o", broken, *QUICK, "--batch-size", 5)
    assert (resumed.stdout, resumed.stderr.count("already written")) == (first.stdout, 1)
    assert (
        "--overwrite"
        in mpc_models("bench", model, "-o", whole, "--max-tokens", 4, "--examples", 12, code=2).stderr
    )


def test_settings_are_systems_and_seeds_are_runs(model, tmp_path):
    options = [
        "--tasks",
        "reply,select",
        "--persona",
        "none,tag",
        "--seed",
        "0,3",
        "--examples",
        20,
        "--max-tokens",
        0,
    ]
    printed = mpc_models("bench", f"m={model}", "-o", tmp_path, *options, "-f", "markdown").stdout
    assert printed == (tmp_path / "tables/leaderboard.md").read_text()
    files = {
        name: [tmp_path / f"{name}{seed}/select.jsonl" for seed in ("", "-seed3")]
        for name in ("m", "m+persona-tag")
    }
    (test,) = mpc_eval.compare(files, runs=True, metrics="recall1").comparisons
    assert (
        f"| `m+persona-tag` | select R@1 | {test.difference:+.1f} [{test.low:+.1f}, {test.high:+.1f}]"
        in printed
    )
    assert "ROUGE" not in printed
    assert "±" in printed


def test_a_changed_template_is_used(tmp_path):
    (tmp_path / "mine.jinja").write_text("Be brief. " + mpc_models("prompt", "reply").stdout)
    mpc_models("export", "m", "-o", tmp_path, "--tasks", "reply", "--prompt", f"reply={tmp_path}/mine.jinja")
    (message,) = read_rows(tmp_path / "reply.requests.jsonl")[0]["body"]["messages"]
    assert message["content"] == "Be brief. " + prompt(questions("reply")[0])
    assert "--overwrite" in mpc_models("export", "m", "-o", tmp_path, code=2).stderr


def test_a_served_model_that_knows_the_answers_beats_the_floors(tmp_path):
    answers = oracle(40)

    def respond(request):
        return "Hard to say." if request.body["model"] == "vague" else answers[request.prompt]

    with MockServer(respond) as server:
        options = ["--url", server.url, "-o", tmp_path, "--examples", 40, "--tasks", "select,act"]
        printed = mpc_models("bench", "lab/wise", "vague", *options).stdout
        assert mpc_models("bench", "lab/wise", "vague", *options).stdout == printed
    assert len(server.requests) == 2 * 2 * 40
    assert re.search(r"(?m)^wise +100\.0 ↑ +100\.0", printed)
    assert re.search(r"(?m)^vague +10\.0 +0\.0$", printed)
    assert "Chosen by parsing" in printed
    assert "vague gave 40 answers that name no one option" in printed


def test_a_failed_request_is_not_scored_as_a_wrong_answer(tmp_path):
    with MockServer(lambda request: error(400, "too long") if request.number == 35 else "question") as server:
        command = ["bench", "m", "--url", server.url, "-o", tmp_path, "--examples", 40, "--tasks", "act"]
        assert "too long" in mpc_models(*command, code=2).stderr
        assert not (tmp_path / "m/act.jsonl").exists()
        mpc_models(*command)
    assert len(server.requests) <= 48
    assert [row["predicted_act"] for row in read_rows(tmp_path / "m/act.jsonl")] == ["question"] * 40


def test_export_then_a_batch_then_scoring(tmp_path):
    mpc_models("export", "big-model", "-o", tmp_path, "--examples", 15)
    answers, lines = oracle(15), {}
    for task in TASKS:
        for request in reversed(read_rows(tmp_path / f"{task}.requests.jsonl")):
            assert (request["url"], request["body"]["model"]) == ("/v1/chat/completions", "big-model")
            body = completion(answers[request["body"]["messages"][-1]["content"]])
            line = {"id": f"batch_req_{len(lines)}", "custom_id": request["custom_id"], "error": None}
            lines[task, request["custom_id"]] = json.dumps(
                line | {"response": {"status_code": 200, "body": body}}
            )
    output = tmp_path / "output.jsonl"
    output.write_text("\n".join(line for (task, _), line in lines.items() if task == "reply"))
    assert mpc_eval.score(output, references=tmp_path / "reply.jsonl").scores()["rougeL"] == pytest.approx(
        100
    )

    output.write_text("\n".join(lines.values()))
    mpc_models("bench", output, "-o", tmp_path / "runs", "--examples", 15)
    wanted = {"reply": "rougeL", "select": "mrr"}
    for task in TASKS:
        assert scores(tmp_path / "runs", task, "output")[
            wanted.get(task, f"{task}_accuracy")
        ] == pytest.approx(100)
    other = ["bench", output, "-o", tmp_path / "other", "--tasks", "select", "--overwrite"]
    assert "takes part in no task" in mpc_models(*other, "--examples", 15, "--seed", 1, code=2).stderr
    assert "lacks 1 of the 16 requests" in mpc_models(*other, "--examples", 16, code=2).stderr


def test_checkpoints_do_the_tasks_that_they_can(tmp_path):
    mpc_models(
        "train",
        "discourse-demo",
        "-o",
        tmp_path,
        "--system",
        "full",
        "--system",
        "parent-act",
        "--set",
        "training.updates=2",
    )
    models = [tmp_path / "full", tmp_path / "parent-act/model.safetensors"]
    mpc_models(
        "bench", *models, "-o", tmp_path / "bench", "--examples", 4, "--max-tokens", 2, "--shots", "0,1"
    )
    found = {
        f"{path.parent.name}/{path.stem}"
        for path in tmp_path.glob("bench/[!t]*/*.jsonl")
        if "floor" not in path.parent.name
    }
    assert found == {"full/reply", "full/select", "full/act", "parent-act/reply", "parent-act/act"}
    assert all(any(row["candidate_scores"]) for row in read_rows(tmp_path / "bench/full/select.jsonl"))


def test_a_parser_takes_no_part_since_it_reads_the_turn_that_it_labels(tmp_path):
    said = mpc_models("bench", STORED / "runs/act-parser", "-o", tmp_path, "--tasks", "act", code=2).stderr
    assert "takes part in no task" in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--tasks", "replay"], "'replay' is not one of"),
        (
            ["--persona", "sent", "--corpus", "forum"],
            "--persona sent: corpus 'discourse-demo' has none to show",
        ),
        (["--tasks", "addressee", "--characters", 5], "has no example of addressee, which needs"),
        (["--shots", 100000], "ask for fewer"),
        (["--prompt", "mine.jinja"], "TASK=FILE"),
        (["other/Tiny"], "the name 'Tiny' is taken"),
    ],
)
def test_mistakes_are_found_before_anything_is_written(model, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    mpc_models("prepare", "discourse-demo", "--threads", 20, "-o", "forum")
    assert message in mpc_models("bench", model, "-o", "runs", *arguments, code=2).stderr
    assert not Path("runs").exists()
