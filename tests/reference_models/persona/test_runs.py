"""From the command line to the tables, on the made-up show."""

import json
import math
from pathlib import Path

import pytest

from benchmarks.experiments.persona_swap import swapped
from reference_models import registry
from reference_models.checkpoints import load_model, read_header
from reference_models.corpora.persona_demo import demo_corpus
from reference_models.prediction import predict_rows
from reference_models.recipe import load_recipe
from reference_models.settings import Decoding
from reference_models.stepping import Stepper
from tests.helpers.models import Killed, kill_at, mpc_models, read_rows

EXAMPLES = Path(__file__).parents[3] / "examples"
BRIEF = ("--set", "training.updates=4", "--set", "decoding.examples=12", "--set", "decoding.max_tokens=4")


def right(rows):
    return sum(row["prediction"] == row["reference"].lower() for row in rows) / len(rows)


def table(out, name):
    return json.loads((out / "tables" / f"{name}.json").read_text())


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    out = tmp_path_factory.mktemp("demo")
    mpc_models("run", "personatkg-demo", "--out", out)
    return out


@pytest.mark.slow
def test_where_only_the_persona_tells_the_reply_personatkg_learns_it_and_seq2seq_cannot(demo):
    with_persona, without = (
        read_rows(demo / s / "predictions.jsonl") for s in ("personatkg+sent", "seq2seq")
    )
    assert right(with_persona) > 0.95
    assert right(without) < 0.5
    # Three replies are equally likely without the persona.
    assert sum(row["nll"] for row in without) / len(without) > 0.95 * math.log(3)


def test_another_characters_persona_gives_another_reply(demo):
    (model, _), corpus = load_model(demo / "personatkg+sent"), demo_corpus()
    pairs = swapped(corpus, corpus.targets("test"))
    assert all(own.context() == other.context() and own.turn == other.turn for own, other in pairs)
    # Two of the eight other characters share the responder's taste.
    assert right(predict_rows(model, corpus, [other for _, other in pairs], Decoding())) < 0.4


def test_predictions_hold_what_table_4_needs(demo):
    row = read_rows(demo / "personatkg+sent" / "predictions.jsonl")[0]
    fields = "personas speaker nll n_tokens n_correct dialogue_id context show"
    assert set(fields.split()) <= set(row)
    assert "predicted_addressee" not in row  # the show has no label to check it by
    assert {"ppl", "bleu2", "dist2", "persona_f1", "acc"} <= set(
        table(demo, "scores")["systems"][1]["metrics"]
    )


@pytest.mark.parametrize("name", ["baselines-demo", "baselines-cpu", "baselines-paper"])
def test_all_systems_have_one_budget(name):
    systems = [s for s in load_recipe(name).systems if s.family not in {"ngram", "constant"}]
    assert len(systems) == 13
    assert len({(s.training, s.seed, s.model.vocabulary, s.model.hidden) for s in systems}) == 1


@pytest.mark.parametrize("name", ["personatkg-paper", "baselines-paper"])
def test_the_papers_settings(name):
    (system,) = load_recipe(name, systems=["personatkg+sent"]).systems
    assert (system.model.vectors, system.model.vocabulary, system.model.hidden) == ("glove", 50_000, 800)
    assert (system.training.batch_size, system.training.learning_rate) == (80, 0.0005)


@pytest.mark.slow
def test_one_command_gives_both_tables_and_goes_on_after_a_kill(tmp_path, monkeypatch):
    command = ("run", "baselines-demo", *BRIEF, "--set", "training.checkpoint_seconds=0")
    with monkeypatch.context() as patch:
        kill_at(patch, Stepper, "update", 6 * 4 + 3)  # in the middle of PostKS, which draws random numbers
        with pytest.raises(Killed):
            mpc_models(*command, "--out", tmp_path / "all")
    assert read_header(tmp_path / "all" / "postks" / "state.safetensors").progress.update == 2
    mpc_models(*command, "--out", tmp_path / "all")
    assert len(table(tmp_path / "all", "table4")["systems"]) == 11
    ablations = table(tmp_path / "all", "table6")["comparisons"]
    assert {(c["baseline"], c["system"]) for c in ablations} >= {
        ("personatkg+sent", "without-gcn"),
        ("personatkg+sent", "without-as"),
    }

    mpc_models(*command, "--out", tmp_path / "one", "--system", "postks", "--seed", 0, "--seed", 1)
    resumed, unbroken, second_seed = (
        read_rows(tmp_path / folder / "predictions.jsonl")
        for folder in ("all/postks", "one/postks", "one/postks-seed1")
    )
    assert resumed == unbroken != second_seed


def test_the_example_of_an_own_model(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "FAMILIES", dict(registry.FAMILIES))
    plugin, recipe = EXAMPLES / "own_model.py", EXAMPLES / "own_model.toml"
    assert len(plugin.read_text().splitlines()) + len(recipe.read_text().splitlines()) < 60
    mpc_models("run", recipe, "--plugin", plugin, "--out", tmp_path, "--system", "mine")
    assert right(read_rows(tmp_path / "mine" / "predictions.jsonl")) > 0.9
