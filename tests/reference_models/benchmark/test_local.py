"""Local models and checkpoints in ``bench``. tests/lm checks the likelihoods of each architecture."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import mpc_eval
import reference_models
from mpc_eval.lm.base import Completion
from mpc_eval.lm.huggingface import HuggingFace
from reference_models.benchmark.backends.local import LocalModel
from reference_models.benchmark.tasks import TASKS
from tests.helpers.bench import questions
from tests.helpers.commands import mpc_models, read_rows
from tests.helpers.language_models import tiny_model
from tests.helpers.mock_server import MockServer
from tests.helpers.models import Killed, kill_at

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

STORED = Path(__file__).parents[2] / "stored/format-1"
QUICK = ["--examples", 6, "--max-tokens", 3, "--new-turns", 2]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    changes = ["--set", "training.updates=2", "--set", "decoding.strategy=sample"]
    mpc_models(
        "train", "discourse-demo", "-o", folder, "--system", "full", "--system", "parent-act", *changes
    )
    return folder


def loaded(folder):
    return (
        transformers.AutoModelForCausalLM.from_pretrained(folder),
        transformers.AutoTokenizer.from_pretrained(folder),
    )


def test_one_command_runs_every_task_and_resumes(model, tmp_path, monkeypatch):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    first = mpc_models("bench", model, "-o", whole, *QUICK)
    assert {path.name for path in whole.glob("tiny/*.jsonl")} == {f"{task}.jsonl" for task in TASKS}
    assert first.stdout.count("Chosen by likelihood") == 6
    assert {"ppl", "bits_per_byte", "rougeL"} <= set(
        mpc_eval.load_result(whole / "tables/reply.json").scores()
    )
    accuracy = mpc_eval.score(whole / "tiny/speaker.jsonl").scores()["speaker_accuracy"]
    assert f"{accuracy:.2f}" in re.search(r"(?m)^tiny .*", first.stdout)[0]

    with monkeypatch.context() as patch:
        kill_at(patch, LocalModel, "answer", 3)
        with pytest.raises(Killed):
            mpc_models("bench", model, "-o", broken, *QUICK)
    # The batch size may change, as it does after running out of memory.
    assert mpc_models("bench", model, "-o", broken, *QUICK, "--batch-size", 5).stdout == first.stdout

    monkeypatch.delattr(LocalModel, "answer")
    assert (
        mpc_models("bench", model, "-o", whole, *QUICK, "--tasks", "reply").stderr.count("already written")
        == 1
    )
    assert "--overwrite" in mpc_models("bench", model, "-o", whole, *QUICK, "--max-tokens", 4, code=2).stderr


def test_choices_and_likelihoods_equal_a_plain_loop(model, tmp_path):
    network, tokenizer = loaded(model)

    def log_probability(messages, answer):
        prompt = messages[-1]["content"]
        start, tokens = len(tokenizer(prompt).input_ids), tokenizer(f"{prompt} {answer}\n").input_ids
        with torch.no_grad():
            scores = network(torch.tensor([tokens])).logits[0].double().log_softmax(1)
        return sum(scores[place - 1, tokens[place]].item() for place in range(start, len(tokens)))

    reference_models.bench(model, tasks="reply,select,timing", examples=2, max_tokens=0, out=tmp_path)
    for task in ("reply", "select", "timing"):
        for question, row in zip(
            questions(task, examples=2), read_rows(tmp_path / f"tiny/{task}.jsonl"), strict=True
        ):
            scores = [log_probability(question.messages, option) for option in question.options]
            if task == "reply":
                assert (-row["nll"], "prediction" in row) == (pytest.approx(scores[0], abs=1e-3), False)
            elif task == "timing":
                assert row["option_scores"] == pytest.approx(scores, abs=1e-3)
                assert (row["prediction"] is None) == (scores[0] > scores[1])
            else:
                priors = [log_probability(question.blank, option) for option in question.options]
                gains = [score - prior for score, prior in zip(scores, priors, strict=True)]
                assert row["candidate_scores"] == pytest.approx(gains, abs=1e-3)


def test_a_local_model_can_answer_the_prompts_of_the_training_data(model, tmp_path, monkeypatch):
    mpc_models(
        "export", "-f", "chat", "--tasks", "timing,act", "--split", "test", "--examples", 4, "-o", tmp_path
    )
    chats = [row["messages"] for path in tmp_path.glob("*.jsonl") for row in read_rows(path)]
    learned = {question["content"]: answer["content"] for question, answer in chats}

    def generate(self, prompts, config, on_completion):
        for index, prompt in enumerate(prompts):
            on_completion(index, Completion(learned[prompt.messages[0]["content"]]))

    monkeypatch.setattr(HuggingFace, "generate", generate)
    scores = reference_models.bench(model, tasks="timing,act", examples=4, choose_by="text").scores()
    assert scores["timing_accuracy"] == scores["act_accuracy"] == 100


def test_a_loaded_model_scores_like_its_folder(model):
    board = reference_models.bench(
        {"folder": model, "memory": loaded(model)}, tasks="reply", examples=4, max_tokens=2
    )
    assert board.scores("memory") == pytest.approx(board.scores("folder"))


def test_an_adapter_folder_scores_like_the_tuned_model(tmp_path):
    peft = pytest.importorskip("peft")
    base = tiny_model(tmp_path / "base", "llama", chat=True)
    network, tokenizer = loaded(base)
    tuned = peft.get_peft_model(network, peft.LoraConfig(target_modules=["v_proj"], init_lora_weights=False))
    tuned.save_pretrained(tmp_path / "adapter")
    models = [base, tmp_path / "adapter", {"tuned": (tuned, tokenizer)}]
    board = reference_models.bench(*models, tasks="reply", examples=4, max_tokens=0)
    before, folder, memory = (board.scores(name)["bits_per_byte"] for name in ("base", "adapter", "tuned"))
    assert folder == pytest.approx(memory) != before


def test_settings_are_systems_and_seeds_are_runs(model, tmp_path):
    options = ["--tasks", "select", "--persona", "none,tag", "--seed", "0,3", "--examples", 20]
    printed = mpc_models("bench", f"m={model}", "-o", tmp_path, *options, "-f", "markdown").stdout
    assert printed == (tmp_path / "tables/leaderboard.md").read_text()
    files = {
        name: [tmp_path / f"{name}{seed}/select.jsonl" for seed in ("", "-seed3")]
        for name in ("m", "m+persona-tag")
    }
    (test,) = mpc_eval.compare(files, runs=True, metrics="recall1").comparisons
    assert re.search(rf"m\+persona-tag \| select R.* {re.escape(f'{test.difference:+.2f}')}", printed)
    assert "±" in printed


def test_a_prompt_that_is_too_long_is_not_scored(tmp_path):
    short = tiny_model(tmp_path / "short", n_positions=16)
    for task in ("reply", "act"):
        assert (
            "context window"
            in mpc_models("bench", short, "-o", tmp_path, "--tasks", task, *QUICK, code=2).stderr
        )
    assert not list(tmp_path.glob("short/*.jsonl"))


def test_checkpoints_take_the_tasks_that_they_can(checkpoints, tmp_path):
    models = [checkpoints / "full", checkpoints / "parent-act/model.safetensors"]
    mpc_models("bench", *models, "-o", tmp_path, *QUICK, "--shots", "0,1")
    found = {
        name: {path.stem for path in tmp_path.glob(f"{name}/*.jsonl")} for name in ("full", "parent-act")
    }
    assert found == {
        "full": {"reply", "select", "act", "converse"},
        "parent-act": {"reply", "act", "converse"},
    }
    assert all(any(row["candidate_scores"]) for row in read_rows(tmp_path / "full/select.jsonl"))


def test_a_checkpoint_that_samples_in_its_recipe_decodes_as_its_record_says(checkpoints, tmp_path):
    def replies(out, temperature):
        reference_models.bench(
            checkpoints / "full",
            tasks="reply",
            examples=6,
            max_tokens=4,
            seed="0,1",
            temperature=temperature,
            out=out,
        )
        strategy = json.loads((out / "full/reply.jsonl.settings").read_text())["decoding"]["strategy"]
        runs = [
            [row["prediction"] for row in read_rows(out / f"{run}/reply.jsonl")]
            for run in ("full", "full-seed1")
        ]
        return strategy, runs[0] == runs[1]

    assert replies(tmp_path / "greedy", 0) == ("greedy", True)
    assert replies(tmp_path / "sampled", 1) == ("sample", False)


def test_url_does_not_capture_local_models(checkpoints, model, tmp_path):
    with MockServer(lambda request: "question") as server:
        models = [checkpoints / "full", model, "served"]
        mpc_models("bench", *models, "--url", server.url, "--tasks", "act", "--examples", 4, "-o", tmp_path)
    assert [request.body["model"] for request in server.requests] == ["served"] * 4
    methods = [
        read_rows(tmp_path / f"{name}/act.jsonl")[0]["scored_by"] for name in ("full", "tiny", "served")
    ]
    assert methods == ["its own output", "likelihood", "parsing"]


def test_a_parser_takes_no_part_since_it_reads_the_turn_that_it_labels(tmp_path):
    said = mpc_models("bench", STORED / "runs/act-parser", "-o", tmp_path, "--tasks", "act", code=2).stderr
    assert "takes part in no task" in said


@pytest.mark.slow
def test_two_processes_share_the_requests(tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    with MockServer(lambda request: "Hello.") as server:
        command = ["bench", "m", "--url", server.url, "--tasks", "converse", *QUICK, "-o", tmp_path]
        arguments = [*launch, "--nproc-per-node", 2, "-m", "reference_models", *command]
        done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert len(server.requests) == 6 * 2
    assert done.stdout.count("converse: 6 examples") == 1
