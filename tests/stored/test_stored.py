"""What each release wrote must open in all later ones. These files are never written again; a new format adds a folder.

Release 0.1.0 made ``format-1`` from a model-written corpus and ratings, with the transformers cut to a width of 4.
"""

import json
import shutil
from pathlib import Path

import pytest

import mpc_eval
from reference_models import registry
from reference_models.checkpoints import load_model
from reference_models.corpora.storage import read_corpus, write_corpus
from reference_models.prediction import predict_rows
from tests.helpers.models import mpc_models, read_rows
from tests.helpers.scorer import EXAMPLES, close

STORED = Path(__file__).with_name("format-1")
FINISHED = sorted(path.parent for path in STORED.glob("runs/*/model.safetensors"))


def test_a_result_opens_whole_and_keeps_its_signature():
    path = STORED / "result.json"
    assert mpc_eval.render(mpc_eval.load_result(path), "json") == path.read_text()
    assert mpc_eval.gate(EXAMPLES / "planner.jsonl", path, max_drop={"bleu1": 0, "ppl": 0}).passed


def test_a_result_keeps_its_hint():
    path = STORED / "bench/runs/tables/reply.json"
    assert mpc_eval.load_result(path).to_dict() == json.loads(path.read_text())


@pytest.mark.parametrize("kind", ["choice", "scale"])
def test_a_key_reads_its_sheet_and_finds_its_replies(kind):
    sheet, key = (STORED / "human" / f"{kind}{suffix}" for suffix in (".csv", ".key.json"))
    found = json.loads(mpc_eval.render(mpc_eval.human_score(sheet, key=key), "json"))
    assert found == close(json.loads(sheet.with_suffix(".json").read_text()))
    systems = [EXAMPLES / "baseline.jsonl", EXAMPLES / "planner.jsonl"]
    [each] = mpc_eval.human_correlate(*systems, sheets=sheet, key=key, metrics="length").correlations
    assert each.pearson.rows == len(sheet.read_text().splitlines()) - 1


def test_a_corpus_opens_whole(tmp_path):
    write_corpus(read_corpus(STORED / "corpus.jsonl"), tmp_path / "again.jsonl")
    assert (tmp_path / "again.jsonl").read_bytes() == (STORED / "corpus.jsonl").read_bytes()


def test_every_family_has_a_checkpoint():
    ours = {name for name, family in registry.FAMILIES.items() if isinstance(family, str)}
    assert {load_model(folder)[1].family for folder in FINISHED} == ours


@pytest.mark.parametrize("folder", FINISHED, ids=lambda folder: folder.name)
def test_a_checkpoint_predicts_as_it_did(folder):
    (model, system), corpus = load_model(folder), read_corpus(STORED / "corpus.jsonl")
    stored = read_rows(folder / "predictions.jsonl")
    targets = [
        target for target in model.targets(corpus, "test") if target.id in {row["id"] for row in stored}
    ]
    found = predict_rows(model, corpus, targets, system.decodings[""])
    assert [{field: row[field] for field in old} for row, old in zip(found, stored, strict=True)] == close(
        stored
    )


def test_finished_work_is_skipped_and_a_stopped_run_goes_on(tmp_path):
    runs = shutil.copytree(STORED / "runs", tmp_path / "runs")
    said = mpc_models("run", STORED / "recipe.toml", "--corpus", STORED / "corpus.jsonl", "-o", runs).stderr
    assert said.count("already trained") == said.count("already written") == len(FINISHED)
    assert read_rows(runs / "stopped/predictions.jsonl") == close(
        read_rows(runs / "seq2seq/predictions.jsonl")
    )
