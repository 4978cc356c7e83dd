import pytest
import torch
from msgspec.structs import replace

from mpc_eval import InputError
from mpc_eval.lm import onednn
from reference_models.corpora.conversation import Corpus
from reference_models.discourse.seq2seq import Seq2SeqPlanner
from reference_models.prediction import write_predictions
from reference_models.settings import Decoding
from reference_models.training import train
from tests.helpers.models import CORPUS, Killed, kill_at, read_rows, tiny_system

SAMPLED = Decoding("sample", max_tokens=4, batch_size=4, examples=14)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    train(tiny_system(), CORPUS, folder)
    return folder


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
def test_onednn_gives_the_likelihoods_of_torch_s_own_products(model, tmp_path, monkeypatch):
    losses = []
    for used in (False, True):
        monkeypatch.setattr(onednn, "is_faster", lambda used=used: used)
        write_predictions(model, CORPUS, "train", SAMPLED, path := tmp_path / f"{used}.jsonl")
        losses.append([row["nll"] for row in read_rows(path)])
    assert losses[1] == pytest.approx(losses[0], rel=1e-5)


def test_prediction_resumes_to_the_same_bytes(model, tmp_path, monkeypatch):
    whole, broken = tmp_path / "whole.jsonl", tmp_path / "broken.jsonl"
    write_predictions(model, CORPUS, "train", SAMPLED, whole)
    with monkeypatch.context() as patch:
        kill_at(patch, Seq2SeqPlanner, "_decode", 4)
        with pytest.raises(Killed):
            write_predictions(model, CORPUS, "train", SAMPLED, broken)
    assert not broken.exists()
    part = tmp_path / "broken.jsonl.parts" / "0.part"
    part.write_bytes(part.read_bytes()[:-20])
    with pytest.raises(InputError, match="--overwrite"):
        write_predictions(model, CORPUS, "dev", SAMPLED, broken)
    batches = kill_at(monkeypatch, Seq2SeqPlanner, "_decode", None)
    assert write_predictions(model, CORPUS, "train", SAMPLED, broken)
    assert len(batches) == 2
    assert broken.read_bytes() == whole.read_bytes()
    assert len({row["id"] for row in read_rows(broken)}) == 14
    assert not part.parent.exists()


def test_predictions_are_skipped_when_done_and_replaced_only_on_request(model, tmp_path):
    path = tmp_path / "p.jsonl"
    path.write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        write_predictions(model, CORPUS, "test", SAMPLED, path)
    assert path.read_text() == "mine"
    assert write_predictions(model, CORPUS, "test", SAMPLED, path, overwrite=True)
    assert not write_predictions(model, CORPUS, "test", SAMPLED, path)
    with pytest.raises(InputError, match="--overwrite"):
        write_predictions(model, CORPUS, "test", replace(SAMPLED, seed=1), path)


def test_a_mistake_leaves_nothing_in_the_way_of_the_next_try(model, tmp_path):
    path = tmp_path / "p.jsonl"
    with pytest.raises(InputError, match="has no example"):
        write_predictions(model, Corpus("c", CORPUS.split("train")), "test", SAMPLED, path)
    with pytest.raises(InputError, match="unknown act"):
        write_predictions(model, CORPUS, "test", replace(SAMPLED, act="questin"), path)
    assert write_predictions(model, CORPUS, "test", replace(SAMPLED, act="question"), path)
