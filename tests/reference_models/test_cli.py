import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

import mpc_eval
from reference_models import registry
from reference_models.cli import base, main
from reference_models.corpora.storage import write_corpus
from tests.helpers.models import CORPUS, mpc_models, read_rows

QUICK = ["--set", "training.updates=3", "--set", "decoding.max_tokens=3"]


def test_help_and_preparing_do_not_import_torch(tmp_path):
    script = """
import sys
from reference_models.cli import main
for arguments in ["--help"], ["prepare", "--help"], ["recipes"]:
    main(arguments, standalone_mode=False)
main(["prepare", "discourse-demo", "-o", sys.argv[1]], standalone_mode=False)
assert not {"torch", "transformers", "accelerate", "lxml"} & set(sys.modules)
"""
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "c.jsonl"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "discourse-cpu" in done.stdout


def test_without_the_extra_the_command_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setattr(base, "find_spec", lambda _: None)
    assert 'pip install ".[models]"' in mpc_models("run", "discourse-demo", "-o", tmp_path, code=2).stderr


@pytest.mark.slow
def test_the_demo_plans_better_than_the_look_up_and_prints_compares_table(tmp_path):
    chosen = ["run", "discourse-demo", "-o", tmp_path, "--system", "full", "--system", "parent-act"]
    first = mpc_models(*chosen, "--format", "markdown")
    files = {name: tmp_path / name / "predictions.jsonl" for name in ("parent-act", "full")}
    expected = mpc_eval.compare(files, tests=["ttest"], metrics=["act_accuracy", "act_macro_f1"])
    assert mpc_eval.render(expected, "markdown") in first.stdout
    floor, planner = json.loads((tmp_path / "tables/acts.json").read_text())["systems"]
    assert planner["metrics"]["act_accuracy"]["value"] > 90 > floor["metrics"]["act_accuracy"]["value"]
    second = mpc_models(*chosen, "--format", "markdown")
    assert second.stdout == first.stdout
    assert second.stderr.count("already") == 4


def test_seeds_decodings_and_the_dev_split_get_their_own_files(tmp_path):
    more = [
        "--set",
        "decodings.beam.strategy=beam",
        "--set",
        "tables.replies.decoding=beam",
        "--split",
        "dev",
    ]
    systems = ["--system", "none", "--system", "full", "--seed", 0, "--seed", 5]
    printed = mpc_models("run", "discourse-demo", "-o", tmp_path, *QUICK, *more, *systems).stdout
    assert {str(path.relative_to(tmp_path).as_posix()) for path in tmp_path.glob("*/pred*.jsonl")} == {
        f"{system}{seed}/predictions{decoding}.dev.jsonl"
        for system in ("none", "full")
        for seed in ("", "-seed5")
        for decoding in ("", "-beam")
    }
    runs = {
        system: [tmp_path / f"{system}{seed}/predictions-beam.dev.jsonl" for seed in ("", "-seed5")]
        for system in ("none", "full")
    }
    saved = mpc_eval.load_result(tmp_path / "tables/replies.dev.json")
    expected = mpc_eval.compare(runs, runs=True, metrics=list(saved.systems[0].metrics))
    assert saved.comparisons == expected.comparisons
    assert [len(system.runs) for system in saved.systems] == [2, 2]
    assert "±" in printed


def test_mistakes_are_found_before_anything_trains(tmp_path):
    run = ["run", "discourse-demo", "-o", tmp_path, *QUICK]
    assert "rouge9" in mpc_models(*run, "--set", "tables.acts.metrics=['rouge9']", code=2).stderr
    assert "rouge9" in mpc_models(*run, "--set", "training.dev_metrics=['rouge9']", code=2).stderr
    for metric, message in [("rouge", "Did you mean 'rouge"), ("emb_average", "vectors")]:
        choice = ["--set", f"training.dev_metrics=['ppl', '{metric}']", "--set", f"training.select={metric}"]
        assert message in mpc_models(*run, *choice, code=2).stderr
    assert "absent" in mpc_models(*run, "--vectors", tmp_path / "absent.txt", code=2).stderr
    assert "--corpus" in mpc_models("train", "discourse-cpu", "-o", tmp_path, code=2).stderr
    assert not list(tmp_path.iterdir())
    mpc_models("train", "discourse-demo", "-o", tmp_path, "--system", "full", "--set", "training.updates=1")
    assert "training.updates is 1, not 3" in mpc_models(*run, code=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["full"]


def test_training_says_which_weights_it_kept_and_which_dev_metrics_it_could_not_give(tmp_path):
    sets = ["dev_metrics=['bleu', 'speaker_accuracy']", "select=BLEU-2", "validate_every=1", "dev_examples=4"]
    sets = [word for each in sets for word in ("--set", f"training.{each}")]
    said = mpc_models("train", "discourse-demo", "-o", tmp_path, "--system", "full", *QUICK, *sets).stderr
    best = max(
        (row for row in read_rows(tmp_path / "full/log.jsonl") if "dev" in row),
        key=lambda row: row["dev"]["bleu2"],
    )
    assert f"3 updates, and kept the weights of update {best['update']};" in said
    assert "speaker_accuracy could not be computed" in said


def test_predict_forces_an_act_and_protects_its_inputs(tmp_path):
    corpus, out = tmp_path / "c.jsonl", tmp_path / "p.jsonl"
    write_corpus(CORPUS, corpus)
    mpc_models("train", "discourse-demo", "--corpus", corpus, "-o", tmp_path, "--system", "full", *QUICK)
    predict = ["predict", tmp_path / "full", "--corpus", corpus, "-o"]
    mpc_models(*predict, out, "--act", "question", "--set", "decoding.strategy=beam")
    assert [(row["id"], row["predicted_act"]) for row in read_rows(out)] == [
        (target.id, "question") for target in CORPUS.targets("test")
    ]
    assert "already uses that file" in mpc_models(*predict, corpus, "--overwrite", code=2).stderr
    assert "already trained" in mpc_models(*predict, out, "--set", "model.alpha=2", code=2).stderr
    assert "holds no model" in mpc_models("predict", tmp_path, "--corpus", corpus, "-o", out, code=2).stderr


def test_a_plugin_registers_a_family(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "FAMILIES", dict(registry.FAMILIES))
    (tmp_path / "mine.py").write_text(
        "from reference_models.discourse.lookup import ActLookup\n"
        "from reference_models.registry import register_family\n"
        "class Mine(ActLookup):\n"
        "    def decode(self, batch, decoding):\n"
        "        return [{'prediction': 'mine'} for _ in batch]\n"
        "register_family('mine', Mine)\n"
    )
    (tmp_path / "mine.toml").write_text(
        'prepare = ["discourse-demo", "--threads", "20"]\nsystems.a.family = "mine"'
    )
    run = ["run", tmp_path / "mine.toml", "-o", tmp_path]
    assert "--plugin" in mpc_models(*run, code=2).stderr
    mpc_models(*run, "--plugin", tmp_path / "mine.py")
    assert {row["prediction"] for row in read_rows(tmp_path / "a/predictions.jsonl")} == {"mine"}


def test_tables_are_written_as_utf8_whatever_the_console_takes(tmp_path):
    command = ["run", "discourse-demo", "-o", str(tmp_path), "--system", "none", "-f", "markdown", *QUICK]
    done = CliRunner(charset="cp1252").invoke(main, command, catch_exceptions=False)
    assert "PPL ↓" in done.stdout_bytes.decode("utf-8")
