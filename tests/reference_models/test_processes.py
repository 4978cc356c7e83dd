"""The command as real processes: launched by torchrun, and killed without warning."""

import subprocess
import sys
import time

import pytest
import torch
from safetensors.torch import load_file

from reference_models.corpora.storage import write_corpus
from tests.helpers.models import CORPUS, mpc_models, read_rows

EXAMPLES = len(CORPUS.targets("train"))


def command(tmp_path, name, *settings):
    write_corpus(CORPUS, corpus := tmp_path / "corpus.jsonl")
    sets = [word for setting in ["model.dropout=0.1", *settings] for word in ("--set", setting)]
    return ["run", "discourse-demo", "--system", "full", "--corpus", corpus, "-o", tmp_path / name, *sets]


@pytest.mark.slow
def test_two_processes_give_what_one_gives(tmp_path):
    # Each epoch has a batch of one example, which leaves the second process without any.
    settings = [f"training.batch_size={EXAMPLES - 1}", "training.accumulation=4", "training.updates=4"]
    settings += ["training.dev_metrics=['ppl']", "decoding.strategy=sample", "decoding.batch_size=3"]
    one = mpc_models(*command(tmp_path, "one", *settings))
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launcher += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "-m", "reference_models"]
    two = subprocess.run(
        [*launcher, *command(tmp_path, "two", *settings)], capture_output=True, text=True, timeout=600
    )
    assert two.returncode == 0, two.stderr
    assert two.stdout.count("full") == one.stdout.count("full")

    def both(read, name):
        return (read(tmp_path / run / "full" / name) for run in ("one", "two"))

    torch.testing.assert_close(*both(load_file, "model.safetensors"), rtol=0, atol=1e-4)
    for alone, shared in zip(*both(read_rows, "log.jsonl"), strict=True):
        assert shared.get("dev", shared) == pytest.approx(alone.get("dev", alone), rel=1e-4)
    alone, shared = both(read_rows, "predictions.jsonl")
    assert [row["id"] for row in shared] == [target.id for target in CORPUS.targets("test")]
    assert shared == [row | {"nll": pytest.approx(row["nll"], rel=1e-4)} for row in alone]


@pytest.mark.slow
def test_a_killed_process_resumes_to_the_same_bytes(tmp_path):
    settings = ["training.updates=40", "training.checkpoint_seconds=0"]
    mpc_models(*command(tmp_path, "whole", *settings))
    arguments, folder = command(tmp_path, "killed", *settings), tmp_path / "killed/full"
    with subprocess.Popen([sys.executable, "-m", "reference_models", *arguments]) as process:
        while process.poll() is None and not (folder / "state.safetensors").exists():
            time.sleep(0.01)
        process.kill()
    assert not (folder / "model.safetensors").exists()
    mpc_models(*arguments)
    for name in ("model.safetensors", "log.jsonl", "predictions.jsonl"):
        assert (folder / name).read_bytes() == (tmp_path / "whole/full" / name).read_bytes()
