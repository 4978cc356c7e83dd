"""Training, resuming and prediction of every model family."""

import os
import subprocess
import sys
import tomllib
from functools import cache
from pathlib import Path

import pytest

from tests.gpu.devices import DEVICE, agreement, close, only_on_cuda, read_rows, settings

pytestmark = pytest.mark.gpu

RECIPE = Path(__file__).with_name("recipe.toml")
STORED = Path(__file__).parents[1] / "stored"
SYSTEMS = list(tomllib.loads(RECIPE.read_text())["systems"])
PLANNERS = ["t5", "bart", "llama"]
PERSONA_NETWORKS = [system for system in SYSTEMS if system not in [*PLANNERS, "act-parser"]]
FP32, BF16 = "torch.float32", "torch.bfloat16"


@pytest.fixture(scope="module")
def corpora(cpu, tmp_path_factory):
    """The corpus of each system: a synthetic show with personas, or a forum with acts and reply links."""
    show, forum = (tmp_path_factory.mktemp("corpus") / "corpus.jsonl" for _ in range(2))
    cpu.mpc_models("prepare", "personatkg-demo", "-o", show)
    cpu.mpc_models("prepare", "discourse-demo", "-o", forum)
    return {system: show if system in PERSONA_NETWORKS else forum for system in SYSTEMS} | {
        "supervised": forum
    }


@pytest.fixture(scope="module")
def train_command(corpora):
    def command(system, out, *changes):
        return [
            "train",
            RECIPE,
            "--system",
            system,
            "--corpus",
            corpora[system],
            "-o",
            out,
            *settings(*changes),
        ]

    return command


@pytest.fixture(scope="module")
def trained(train_command, tmp_path_factory):
    """The folder of a system that a worker has trained in fp32. Each is trained once."""

    @cache
    def folder(worker, system):
        out = tmp_path_factory.mktemp("runs")
        assert worker.mpc_models(*train_command(system, out)).dtypes == {FP32}
        return out / system

    return folder


@pytest.fixture
def predict(gpu, trained, corpora, tmp_path_factory):
    """The predictions of the checkpoint that was trained on the GPU."""

    def rows(worker, system, *changes):
        path = tmp_path_factory.mktemp("predictions") / "predictions.jsonl"
        command = ["predict", trained(gpu, system), "--corpus", corpora[system], "-o", path]
        assert worker.mpc_models(*command, *settings(*changes)).dtypes
        return read_rows(path)

    return rows


def losses(folder):
    """Of each update and each validation, in order."""
    return [entry.get("dev", entry)["loss"] for entry in read_rows(folder / "log.jsonl")]


def likelihoods(rows):
    return [[row.get("nll"), row.get("n_tokens")] for row in rows]


def output_field(system):
    return "predicted_act" if system == "act-parser" else "prediction"


@pytest.mark.parametrize("system", SYSTEMS)
def test_fp32_training_follows_the_cpu(gpu, cpu, trained, system):
    found, expected = (losses(trained(worker, system)) for worker in (gpu, cpu))
    assert min(found) < 0.95 * found[0]
    if system == "postks":  # its Gumbel noise comes from the device's own generator
        assert found == close(expected, 0.1)
    else:
        assert found[0] == close(expected[0], 1e-5)
        assert found == close(expected, 2e-3)


@pytest.mark.parametrize("system", SYSTEMS)
def test_bf16_training_stays_close_to_fp32(gpu, trained, train_command, tmp_path, system):
    outcome = gpu.mpc_models(*train_command(system, tmp_path, "training.precision=bf16"))
    if DEVICE == "cuda":  # on a CPU, small persona networks stay in fp32
        assert BF16 in outcome.dtypes
    found, expected = losses(tmp_path / system), losses(trained(gpu, system))
    assert found[0] == close(expected[0], 0.01)
    assert found == close(expected, 0.1)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("system", SYSTEMS)
def test_an_interrupted_run_resumes_with_the_same_dropout_and_optimiser(
    gpu, train_command, tmp_path, system, precision
):
    changes = [f"systems.{system}.model.dropout=0.3", f"training.precision={precision}"]
    changes += ["training.updates=6", "training.checkpoint_seconds=0"]
    gpu.mpc_models(*train_command(system, tmp_path / "whole", *changes))
    command, folder = train_command(system, tmp_path / "resumed", *changes), tmp_path / "resumed" / system
    gpu.mpc_models(*command, interrupt_at=3, code=130)
    assert len(losses(folder)) == 2
    gpu.mpc_models(*command, interrupt_at=5)  # only four updates remain, unless the run starts again
    assert losses(folder) == close(losses(tmp_path / "whole" / system), 1e-4 if precision == "fp32" else 2e-3)


@pytest.mark.parametrize(
    ("system", "strategy"),
    [
        *((system, "greedy") for system in SYSTEMS),
        *((system, "beam") for system in PERSONA_NETWORKS + PLANNERS),
        # These models draw their random numbers on the CPU, so their samples must agree too.
        *((system, strategy) for system in PERSONA_NETWORKS for strategy in ("sample", "mmi")),
        ("llama", "mmi"),
    ],
)
def test_predictions_equal_the_cpu_s(gpu, cpu, predict, system, strategy):
    strategy = f"decoding.strategy={strategy}"
    expected, found = predict(cpu, system, strategy), predict(gpu, system, strategy)
    assert likelihoods(found) == close(likelihoods(expected), 1e-5)
    for field in {"prediction", "predicted_act", "predicted_addressee", "n_correct"} & set(expected[0]):
        rows = [[{field: row.get(field)} for row in side] for side in (found, expected)]
        assert agreement(*rows, field) >= 0.9, field  # rounding may break a near tie the other way

    rounded = predict(gpu, system, strategy, "decoding.precision=bf16")
    assert likelihoods(rounded) == close(likelihoods(expected), 1e-5)  # scoring is always in fp32
    assert agreement(rounded, expected, output_field(system)) >= 0.5


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("system", PLANNERS)
def test_a_planner_s_samples_follow_the_seed(gpu, predict, system, precision):
    changes = ["decoding.strategy=sample", "decoding.act=sample", "decoding.act_balance=0.5"]
    changes.append(f"decoding.precision={precision}")
    first, again, other = (predict(gpu, system, *changes, f"decoding.seed={seed}") for seed in (1, 1, 2))
    assert agreement(first, again, "prediction") == agreement(first, again, "predicted_act") == 1
    assert agreement(first, other, "prediction") < 0.5


@pytest.mark.parametrize("act", ["gold", "question"])
def test_a_planner_takes_a_given_act(gpu, cpu, predict, act):
    found, expected = (predict(worker, "t5", f"decoding.act={act}") for worker in (gpu, cpu))
    assert agreement(found, expected, "predicted_act") == 1
    assert agreement(found, expected, "prediction") >= 0.9


def test_the_parser_labels_a_corpus_as_on_the_cpu(gpu, cpu, trained, corpora, tmp_path):
    turns = []
    for number, worker in enumerate([gpu, cpu]):
        path = tmp_path / f"{number}.jsonl"
        command = [
            "label",
            trained(gpu, "act-parser"),
            "--corpus",
            corpora["act-parser"],
            "--relabel",
            "test",
        ]
        assert worker.mpc_models(*command, "-o", path).dtypes
        conversations = read_rows(path)[1:]
        turns.append([turn for each in conversations for turn in each["turns"] if turn.get("model_labelled")])
    assert agreement(*turns, "act") >= 0.98


@pytest.mark.parametrize(
    "checkpoint",
    sorted(STORED.glob("*/runs/*/model.safetensors")),
    ids=lambda path: f"{path.parents[2].name}-{path.parent.name}",
)
def test_a_stored_checkpoint_predicts_as_it_did_on_a_cpu(gpu, tmp_path, checkpoint):
    corpus, path = checkpoint.parents[2] / "corpus.jsonl", tmp_path / "predictions.jsonl"
    gpu.mpc_models("predict", checkpoint.parent, "--corpus", corpus, "-o", path)
    stored = read_rows(checkpoint.with_name("predictions.jsonl"))
    found = [{field: row[field] for field in old} for row, old in zip(read_rows(path), stored, strict=True)]
    assert found == close(stored, 1e-4)


@pytest.mark.parametrize("system", ["personatkg", "t5", "llama"])
def test_torchrun_gives_what_one_process_gives(gpu, trained, train_command, predict, tmp_path, system):
    """On two GPUs where there are two. One is enough to start NCCL and DistributedDataParallel."""
    import torch

    processes = min(2, torch.cuda.device_count()) if DEVICE == "cuda" else 2
    launcher = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={processes}"]
    launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    _, *arguments = train_command(system, tmp_path)
    result = subprocess.run(
        [*launcher, "-m", "reference_models", "run", *map(str, arguments)],
        env=os.environ | ({"CUDA_VISIBLE_DEVICES": ""} if DEVICE == "cpu" else {}),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    assert "UserWarning" not in result.stderr
    assert losses(tmp_path / system) == close(losses(trained(gpu, system)), 2e-3)
    found = read_rows(tmp_path / system / "predictions.jsonl")
    assert likelihoods(found) == close(likelihoods(predict(gpu, system)), 1e-2)


@only_on_cuda
def test_running_out_of_memory_names_the_setting_to_change(gpu, trained, train_command, corpora, tmp_path):
    large = ["model.hidden=512", "training.batch_size=960", "training.accumulation=1"]
    outcome = gpu.mpc_models(*train_command("wide", tmp_path, *large), megabytes=100, code=2)
    assert "training.accumulation" in outcome.value

    command = ["predict", trained(gpu, "wide"), "--corpus", corpora["wide"], "-o", tmp_path / "beam.jsonl"]
    command += settings("decoding.strategy=beam", "decoding.beams=4000")
    assert "decoding.batch_size" in gpu.mpc_models(*command, megabytes=300, code=2).value
    gpu.mpc_models(*command, *settings("decoding.batch_size=1"), megabytes=300)
