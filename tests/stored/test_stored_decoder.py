"""Planners on a causal model, as release 0.4.0 wrote them for the corpus of ``format-1``. Never write these again.

``plan`` is an adapter of the model in ``base``, ``untuned`` has no adapter, and ``scratch`` holds its own base model.
"""

import shutil
from pathlib import Path

import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM

from reference_models.checkpoints import load_model
from reference_models.corpora.storage import read_corpus
from tests.helpers.models import mpc_models, read_rows

STORED = Path(__file__).with_name("format-2") / "decoder"
CORPUS = Path(__file__).with_name("format-1") / "corpus.jsonl"
SYSTEMS = ["plan", "untuned", "scratch"]


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "project"))


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_checkpoint_predicts_as_it_did(system):
    mpc_models("predict", f"runs/{system}", "--corpus", CORPUS, "-o", "again.jsonl")
    stored = read_rows(Path("runs", system, "predictions.jsonl"))
    for row, old in zip(read_rows(Path("again.jsonl")), stored, strict=True):
        assert {field: row[field] for field in old} == old | {"nll": pytest.approx(old["nll"], rel=1e-4)}


def test_finished_work_is_skipped():
    said = mpc_models("run", "recipe.toml", "--corpus", CORPUS, "-o", "runs").stderr
    assert said.count("already trained") == said.count("already written") == len(SYSTEMS)


def test_the_adapter_is_the_same_model_as_the_checkpoint():
    (planner, _), corpus = load_model(Path("runs/plan")), read_corpus(CORPUS)
    tokens = torch.tensor([planner.examples(corpus, corpus.targets("test"))[0].source])
    adapted = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained("base"), "runs/plan")
    torch.testing.assert_close(adapted(tokens).logits, planner.network(tokens).logits)
