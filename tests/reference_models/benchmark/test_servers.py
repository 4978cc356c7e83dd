"""``bench`` on servers: failures, resuming, repeating, and the record of a run."""

import json
import re
from pathlib import Path

import pytest

import mpc_eval
from tests.helpers.bench import solutions
from tests.helpers.commands import mpc_models, read_rows
from tests.helpers.mock_server import MockServer, completion, error

pytest.importorskip("openai")


def bench(server, out, *options, tasks="act", examples=12, code=0):
    arguments = ["bench", "m", "--url", server.url, "-o", out, "--tasks", tasks, "--examples", examples]
    return mpc_models(*arguments, *options, code=code)


def predicted_acts(out):
    return [row["predicted_act"] for row in read_rows(out / "m/act.jsonl")]


def test_a_model_that_knows_the_answers_beats_the_baselines(tmp_path):
    tasks = ["select", "act", "timing", "attribution"]
    answers = solutions(tasks, 40)

    def respond(request):
        return "Hard to say." if request.body["model"] == "vague" else answers[request.prompt]

    with MockServer(respond) as server:
        options = ["--url", server.url, "-o", tmp_path, "--examples", 40, "--tasks", ",".join(tasks)]
        printed = mpc_models("bench", "lab/wise", "vague", *options).stdout
    assert re.search(r"(?m)^wise +100\.00\* +100\.00\*? +100\.00\* +100\.00\*$", printed)
    assert re.search(r"(?m)^vague +10\.00†? +0\.00 +50\.00†? +0\.00$", printed)
    assert "vague gave 40 answers without exactly one option" in " ".join(printed.split())


def test_a_finished_command_is_neither_reused_nor_paid_for_silently(tmp_path):
    with MockServer(lambda request: "question" if request.number < 12 else "answer") as server:
        first = bench(server, tmp_path).stdout
        refusal = bench(server, tmp_path, code=2).stderr
        assert "--overwrite" in refusal
        assert f"name the folder {tmp_path / 'm'}" in refusal
        # The same is true if the command has grown.
        bench(server, tmp_path, tasks="act,speaker", code=2)
        reused = mpc_models("bench", tmp_path / "m", "--url", server.url, "--examples", 12, "-o", tmp_path)
        assert (reused.stdout, len(server.requests)) == (first, 12)
        bench(server, tmp_path, "--overwrite")
    assert predicted_acts(tmp_path) == ["answer"] * 12
    other = mpc_models("bench", tmp_path / "m", "--examples", 13, "-o", tmp_path / "other", code=2).stderr
    assert "--tasks act --examples 12" in other


def test_an_interrupted_command_resumes_and_a_failure_is_not_scored(tmp_path):
    with MockServer(lambda request: error(400, "too long") if request.number == 17 else "question") as server:
        assert "too long" in bench(server, tmp_path, tasks="speaker,act", code=2).stderr
        assert not (tmp_path / "m/act.jsonl").exists()
        assert "resuming with 11 saved answers" in bench(server, tmp_path, tasks="speaker,act").stderr
    assert len(server.requests) == 2 * 12 + 1
    assert predicted_acts(tmp_path) == ["question"] * 12
    assert not list(tmp_path.glob("m/*.parts"))


def test_an_interrupted_overwrite_keeps_the_old_file_and_resumes_without_its_answers(tmp_path):
    def respond(request):
        return "question" if request.number < 12 else error(401) if request.number == 15 else "answer"

    with MockServer(respond) as server:
        bench(server, tmp_path)
        bench(server, tmp_path, "--overwrite", "--concurrency", 1, code=2)
        assert predicted_acts(tmp_path) == ["question"] * 12
        bench(server, tmp_path)
    assert (predicted_acts(tmp_path), len(server.requests)) == (["answer"] * 12, 25)


@pytest.mark.parametrize("tasks", ["act", "speaker,act"])
def test_answers_of_a_changed_model_are_not_mixed_with_older_ones(tmp_path, tasks):
    outage = 12 if "," in tasks else 5

    def respond(request):
        if request.number == outage:
            return error(401)
        return completion("question") | {"model": "v1" if request.number < outage else "v2"}

    with MockServer(respond) as server:
        bench(server, tmp_path, "--concurrency", 1, tasks=tasks, code=2)
        assert re.search("'v1'.*'v2'.*--overwrite", bench(server, tmp_path, tasks=tasks, code=2).stderr)
        assert not (tmp_path / "m/act.jsonl").exists()
        bench(server, tmp_path, "--overwrite", tasks=tasks)
    assert json.loads((tmp_path / "m/act.jsonl.settings").read_text())["served_model"] == "v2"


@pytest.mark.parametrize(
    ("task", "response"),
    [
        ("reply", completion("", "length")),
        ("timing", completion("", "length")),
        ("reply", completion("<think>Let me see", "length")),
        ("act", completion("Let me first consider the", "length")),
        ("reply", completion("", "content_filter")),
    ],
)
def test_a_truncated_or_blocked_answer_stops_the_run_early(tmp_path, task, response):
    with MockServer(lambda request: response) as server:
        said = bench(server, tmp_path, tasks=task, examples=60, code=2).stderr
    assert "nothing was scored" in said
    assert len(server.requests) < 20
    assert not (tmp_path / f"m/{task}.jsonl").exists()


def test_a_moderated_example_does_not_stop_the_others_and_can_be_scored_as_wrong(tmp_path):
    blocked = next(iter(solutions(["act"], 12)))
    with MockServer(
        lambda r: error(403, "flagged by moderation") if r.prompt == blocked else "question"
    ) as server:
        assert "--score-failures" in bench(server, tmp_path, code=2).stderr
        assert "m has 1 failed example" in bench(server, tmp_path, "--score-failures").stdout
    assert (predicted_acts(tmp_path), len(server.requests)) == ([None, *["question"] * 11], 13)


@pytest.mark.parametrize(
    "text",
    [
        "<think>question?</think>answer",
        "[THINK]question?[/THINK]answer",
        "<thinking>\nquestion\n</thinking>\nanswer",
        "<|channel|>analysis<|message|>question<|end|><|start|>assistant<|channel|>final<|message|>answer",
    ],
)
def test_an_option_in_the_reasoning_is_not_the_answer(tmp_path, text):
    with MockServer(lambda request: text) as server:
        bench(server, tmp_path, examples=2)
    assert predicted_acts(tmp_path) == ["answer"] * 2


def test_a_model_that_repeats_its_cue_and_runs_on_loses_nothing(tmp_path):
    answers = solutions(["reply"], 12) | solutions(["reply"], 12, structure="links")
    with MockServer(lambda r: f"{r.prompt.splitlines()[-1]} {answers[r.prompt]}\nZed: And then?") as server:
        bench(server, tmp_path, "--structure", "none,links", tasks="reply")
    result = mpc_eval.load_result(tmp_path / "tables/reply.json")
    assert [result.scores(name)["rougeL"] for name in ("m", "m+structure-links")] == pytest.approx([100, 100])


def test_the_record_holds_what_was_really_used(tmp_path):
    def respond(request):
        if "temperature" in request.body:
            return error(400, "Unsupported parameter: 'temperature'")
        return completion("Hello.") | {"model": "m-2027-01"}

    with MockServer(respond) as server:
        bench(server, tmp_path, "--max-tokens", 9, "--turns", 2, tasks="reply")
    record = json.loads((tmp_path / "m/reply.jsonl.settings").read_text())
    assert (record["identity"], record["served_model"]) == (f"{server.url} m", "m-2027-01")
    assert record["decoding"] == {"max_tokens": 9, "strategy": "the server's default"}
    assert (record["refused_settings"], record["options"]["turns"]) == (["temperature"], 2)
    assert record["command"].startswith(f"mpc-models bench m --url {server.url} -o ")


def test_each_model_has_its_own_server_and_key(tmp_path, monkeypatch):
    monkeypatch.setenv("FIRST_KEY", "secret")
    with MockServer(lambda request: "question") as first, MockServer(lambda request: "answer") as second:
        options = ["--tasks", "act", "--examples", 20, "-o", tmp_path, "--key-variable", "FIRST_KEY"]
        unclear = mpc_models(
            "bench", "a", "b", "--url", f"a={first.url}", "--url", f"b={second.url}", *options, code=2
        )
        assert "NAME=VARIABLE" in unclear.stderr
        options += ["--url", first.url, "--url", f"b={second.url}", "--baseline", "a", "-f", "latex"]
        printed = mpc_models("bench", "a", "b=lab/big", *options).stdout
    assert {(r.body["model"], r.headers.get("authorization")) for r in first.requests} == {
        ("a", "Bearer secret")
    }
    assert {(r.body["model"], r.headers.get("authorization")) for r in second.requests} == {("lab/big", None)}
    (test,) = mpc_eval.compare(
        tmp_path / "a/act.jsonl", tmp_path / "b/act.jsonl", metrics="act_accuracy"
    ).comparisons
    assert all(text in printed for text in (r"\toprule", "worse than a,", f"{test.difference:+.2f}"))


def test_a_server_can_get_one_named_message_for_each_turn(tmp_path):
    with MockServer(lambda request: "PASS" if request.number % 2 else "") as server:
        bench(
            server, tmp_path, "--messages", "turns", "--silence", "pass", "--concurrency", 1, tasks="timing"
        )
    for request, row in zip(server.requests, read_rows(tmp_path / "m/timing.jsonl"), strict=True):
        system, *turns = request.body["messages"]
        assert row["speaker"] in system["content"]
        assert turns == [
            {
                "role": "assistant" if t["speaker"] == row["speaker"] else "user",
                "name": t["speaker"],
                "content": t["text"],
            }
            for t in row["context"]
        ]
        assert row["prediction"] is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--tasks", "replay"], "Did you mean 'reply'?"),
        (
            ["--persona", "sent", "--corpus", "forum"],
            "--persona sent: corpus 'discourse-demo' has none to show",
        ),
        (["--tasks", "addressee", "--characters", 5], "has no example of addressee, which needs"),
        (["--shots", 100000], "ask for fewer"),
        (["--shots", "two"], "whole numbers"),
        (["--examples", 0], "at least 1"),
        (["--prompt", "mine.jinja"], "TASK=FILE"),
        (["other/M"], "the name 'M' is taken"),
        (["--baseline", "n", "--tasks", "act"], "unknown baseline 'n'"),
        (["--url", "n=http://127.0.0.1:1/v1"], "unknown model 'n'"),
        (["--messages", "turns", "--tasks", "act"], "takes part in no task"),
    ],
)
def test_mistakes_are_found_before_anything_is_asked_or_written(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    mpc_models("prepare", "discourse-demo", "--threads", 20, "-o", "forum")
    with MockServer(lambda request: "Hello.") as server:
        assert (
            message in mpc_models("bench", "m", "--url", server.url, "-o", "runs", *arguments, code=2).stderr
        )
    assert not server.requests
    assert not Path("runs").exists()
