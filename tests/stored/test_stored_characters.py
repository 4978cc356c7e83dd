"""A PersonaTKG checkpoint that splits Chinese into characters. Release 0.4.0 trained it on a model-written corpus."""

from pathlib import Path

import pytest

from tests.helpers.models import mpc_models, read_rows

STORED = Path(__file__).parent / "format-2/characters"


def test_the_checkpoint_predicts_as_it_did(tmp_path):
    mpc_models("predict", STORED, "--corpus", STORED / "corpus.jsonl", "-o", tmp_path / "found.jsonl")
    stored = read_rows(STORED / "predictions.jsonl")
    for row, old in zip(read_rows(tmp_path / "found.jsonl"), stored, strict=True):
        assert (row["prediction"], row["n_tokens"]) == (old["prediction"], len(old["reference"]) + 1)
        assert row["nll"] == pytest.approx(old["nll"], abs=1e-4)
