"""Tiny systems for the tests of the shared loop and of the discourse models."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from reference_models.corpora.discourse_demo import made_up_corpus
from reference_models.discourse import scratch
from reference_models.discourse.family import PlannerFamily
from reference_models.discourse.planner import PlannerSettings
from reference_models.recipe import load_recipe
from tests.helpers.commands import mpc_models as mpc_models
from tests.helpers.commands import read_rows as read_rows

CORPUS = made_up_corpus(threads=24)


def tiny_planner(architecture="t5", corpus=CORPUS, **settings):
    torch.manual_seed(0)
    settings = {"source_tokens": 48, "target_tokens": 16, "turns": 8, "dropout": 0.0} | settings
    return PlannerFamily.create(PlannerSettings(f"scratch:{architecture}", **settings), corpus).eval()


def tiny_system(*overrides):
    """The demo's full planner with dropout, for six updates."""
    base = ["training.updates=6", "training.batch_size=8", "model.dropout=0.1", "decoding.batch_size=4"]
    return load_recipe("discourse-demo", [*base, *overrides], systems=["full"]).systems[0]


class Killed(BaseException):
    pass


def kill_at(monkeypatch, owner, name, call):
    """Make the given call of ``owner.name``, counted from 1, the last thing that happens."""
    original, calls = getattr(owner, name), []

    def dying(*args, **kwargs):
        calls.append(None)
        if len(calls) == call:
            raise Killed
        return original(*args, **kwargs)

    monkeypatch.setattr(owner, name, dying)
    return calls


def save_causal_base(folder, corpus=CORPUS, architecture="llama", chat=True, **config):
    """A tiny pretrained causal model in a folder."""
    llama, tokenizer = scratch.causal_blueprint(corpus)
    shared = {"vocab_size": llama.vocab_size, "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 3}
    shared |= {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.3}
    if architecture not in ("gpt2", "bloom"):
        shared |= {"intermediate_size": 16, "num_key_value_heads": 1, "head_dim": 8}
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **shared | config)).save_pretrained(
        folder
    )
    tokenizer.chat_template = tokenizer.chat_template if chat else None
    tokenizer.save_pretrained(folder)
    return folder
