import pytest

from mpc_eval import InputError
from mpc_eval.metrics.catalogue import select_metrics
from reference_models.recipe import load_recipe, shipped_recipes
from reference_models.tables import check_scoring


@pytest.mark.parametrize("name", shipped_recipes())
def test_every_shipped_recipe_loads_and_says_what_it_is(name):
    assert load_recipe(name).systems
    assert shipped_recipes()[name]


def test_the_papers_recipe_has_the_authors_settings():
    for system in [*load_recipe("discourse-bart").systems, *load_recipe("discourse-t5").systems]:
        model, training, decoding = system.model, system.training, system.decodings[""]
        assert (model.source_tokens, model.target_tokens, decoding.top_k) == (1024, 64, 50)
        assert (training.learning_rate, training.epochs, training.batch_size, training.accumulation) == (
            2e-5,
            5,
            2,
            2,
        )
    assert [system.model.alpha for system in load_recipe("discourse-alphas").systems] == [1, 10, 30, 100, 200]


def test_the_alpha_sweep_shares_its_runs_with_the_cpu_recipe():
    shared = ["alpha1", "alpha30", "alpha100"]
    sweep, table = (
        load_recipe(name, systems=shared).systems for name in ("discourse-alphas-cpu", "discourse-cpu")
    )
    assert [(s.model, s.training, s.decodings[""]) for s in sweep] == [
        (s.model, s.training, s.decodings[""]) for s in table
    ]


def test_the_command_line_beats_the_system_which_beats_the_defaults(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(
        '\ufeffextends = "discourse-demo"\r\nseeds = [3, 4]\n[decodings.beam]\nstrategy = "beam"\n'
        "[systems.a]\nmodel = { alpha = 2, turns = 5 }\n[systems.b]\nseeds = [9]\ndecodings = []\n",
        encoding="utf-8",
    )
    recipe = load_recipe(path, ["model.turns=6", "systems.b.model.discourse=none"])
    assert [
        (s.folder_name, s.seed, s.model.alpha, s.model.turns, s.model.discourse) for s in recipe.systems
    ] == [
        ("a", 3, 2, 6, "full"),
        ("a-seed4", 4, 2, 6, "full"),
        ("b", 9, 30, 6, "none"),
    ]
    assert [[d.strategy for d in s.decodings.values()] for s in recipe.systems[1:]] == [
        ["greedy", "beam"],
        ["greedy"],
    ]
    assert list(recipe.tables) == ["scores"]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("trainig.epochs=2", "Did you mean 'training'"),
        ("training.epoch=2", "Did you mean 'epochs'"),
        ("model.alfa=2", r"system none, \[model\].*'alpha'"),
        ("training.epochs=0", ">= 1"),
        ("training.learning_rate=nan", "learning_rate"),
        ("training.select=rouge1", "add a dev metric"),
        ("decoding.strategy=best", "Invalid enum value"),
        ("systems.ful.model.alpha=1", "Did you mean 'full'"),
        ("tables.acts.systems=['nobody']", "unknown system"),
        ("tables.acts.decoding=beam", "unknown decoding"),
        ("tables.a/b.title=x", "cannot name a folder"),
        ("family=os:system", "unknown model family"),
        ("extends=discourse-cpu", "recipe file"),
        ("epochs", "KEY=VALUE"),
    ],
)
def test_mistakes_are_named(override, message):
    with pytest.raises(InputError, match=message):
        load_recipe("discourse-demo", [override])


def test_broken_recipe_files_are_named(tmp_path):
    path = tmp_path / "r.toml"
    for text, message in [("a = = 1", "line 1"), ('extends = "r.toml"', "extends itself"), ("", "no system")]:
        path.write_text(text)
        with pytest.raises(InputError, match=message):
            load_recipe(path)
    with pytest.raises(InputError, match="Did you mean 'discourse-demo'"):
        load_recipe("discourse-dem")


def test_epochs_set_later_replace_updates_set_earlier(tmp_path):
    def length(name, *overrides):
        training = load_recipe(name, overrides).systems[0].training
        return training.epochs, training.updates

    (tmp_path / "mine.toml").write_text('extends = "discourse-demo"\ntraining.epochs = 3')
    assert length(tmp_path / "mine.toml") == length("discourse-demo", "training.epochs=3") == (3, None)
    assert length("discourse-demo", "training.updates=5", "training.epochs=3") == (3, 5)


def test_a_table_may_ask_for_any_one_metric():
    unserved = select_metrics("emb,ranking,group,active_speakers,timing,attribution_accuracy")
    for metric in select_metrics("all").keys() - unserved.keys():
        check_scoring(load_recipe("discourse-demo", [f"tables.acts.metrics=['{metric}']"]), None, True)
    with pytest.raises(InputError, match="--vectors"):
        check_scoring(load_recipe("discourse-demo", ["tables.acts.metrics=['emb']"]), None, True)
