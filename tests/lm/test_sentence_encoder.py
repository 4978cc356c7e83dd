"""Sentence vectors follow the model's sentence-transformers settings."""

import json
import shutil
from pathlib import Path

import pytest

import mpc_eval
from tests.helpers.tiny_models import fresh_cache, load, models, torch  # noqa: F401

# ruff: noqa: F811

TEXTS = ("I have two cats.", "We like tea.")


def with_modules(models, folder, pooling, *further):
    shutil.copytree(models["relevance"], folder)
    kinds = ["Transformer", "Pooling", *further, "Normalize"]
    modules = [{"type": f"sentence_transformers.models.{kind}", "path": kind} for kind in kinds]
    (folder / "modules.json").write_text(json.dumps(modules))
    for kind, config in (("Pooling", pooling), ("Dense", {"activation_function": "torch.nn.Tanh"})):
        (folder / kind).mkdir()
        (folder / kind / "config.json").write_text(json.dumps(config))
    return folder


def relevance(folder):
    row = {"context": [TEXTS[0]], "prediction": TEXTS[1]}
    result = mpc_eval.score([row], metrics="relevance", models={"relevance": folder})
    return result.systems[0].metrics["relevance"].value, result.signature


def expected(folder, pool, prompt=""):
    tokenizer, model = load(folder)
    vectors = [pool(model(torch.tensor([tokenizer.encode(prompt + text)]))[0][0]) for text in TEXTS]
    return pytest.approx(100 * float(torch.cosine_similarity(*vectors, dim=0)), abs=1e-3)


@pytest.mark.parametrize(
    ("config", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda states: states[0]),
        ({"pooling_mode": "max"}, lambda states: states.amax(0)),
        ({"pooling_mode_lasttoken": True}, lambda states: states[-1]),
        ({"pooling_mode_mean_tokens": True}, lambda states: states.mean(0)),
    ],
)
def test_the_pooling_is_the_models_own(models, tmp_path, config, pool):
    plain = relevance(models["relevance"])
    folder = with_modules(models, tmp_path / Path(models["relevance"]).name, config)
    value, signature = relevance(folder)
    assert value == expected(folder, pool)
    assert (signature == plain[1]) == bool(config.get("pooling_mode_mean_tokens"))


def test_a_dense_layer_and_a_default_prompt_are_applied(models, tmp_path):
    from safetensors.torch import save_file

    folder = with_modules(models, tmp_path / "model", {"pooling_mode": "mean"}, "Dense")
    torch.manual_seed(0)
    dense = torch.nn.Linear(16, 8).requires_grad_(False)
    save_file({"linear.weight": dense.weight, "linear.bias": dense.bias}, folder / "Dense/model.safetensors")
    settings = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}
    (folder / "config_sentence_transformers.json").write_text(json.dumps(settings))
    assert relevance(folder)[0] == expected(folder, lambda states: dense(states.mean(0)).tanh(), "query: ")


@pytest.mark.parametrize(("mode", "further"), [("weightedmean", []), ("mean", ["LSTM"])])
def test_other_settings_are_refused(models, tmp_path, mode, further):
    with pytest.raises(mpc_eval.InputError, match="not supported"):
        relevance(with_modules(models, tmp_path / "model", {"pooling_mode": mode}, *further))
