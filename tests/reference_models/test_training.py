from itertools import islice

import pytest
import torch
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from mpc_eval import InputError
from reference_models import batching, checkpoints, hardware, training
from reference_models.corpora.conversation import Corpus
from reference_models.corpora.discourse_demo import made_up_corpus
from reference_models.settings import Training
from reference_models.stepping import Stepper, learning_rate
from reference_models.training import train
from tests.helpers.models import CORPUS, Killed, kill_at, read_rows, tiny_planner, tiny_system

# Several epochs, two validations and a checkpoint after every update.
RESUMABLE = ["training.batch_size=32", "training.accumulation=2", "training.validate_every=3"]
RESUMABLE += ["training.checkpoint_seconds=0"]


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    train(tiny_system(*RESUMABLE), CORPUS, folder)
    return folder


@pytest.mark.parametrize(
    ("owner", "name", "call", "updates_left"),
    [
        (Stepper, "update", 1, 6),
        (Stepper, "update", 5, 2),
        (Stepper, "evaluate", 1, 4),
        (checkpoints, "save", 4, 4),  # between the best weights and the state that goes with them
        (checkpoints, "save", 7, 1),  # before the last weights
    ],
)
def test_resume_is_exact(unbroken, tmp_path, monkeypatch, owner, name, call, updates_left):
    with monkeypatch.context() as patch:
        kill_at(patch, owner, name, call)
        with pytest.raises(Killed):
            train(tiny_system(*RESUMABLE), CORPUS, tmp_path)
    (tmp_path / ".state.safetensors.0000.part").write_bytes(b"torn")
    updates = kill_at(monkeypatch, Stepper, "update", None)
    assert train(tiny_system(*RESUMABLE), CORPUS, tmp_path)
    assert len(updates) == updates_left
    assert files(tmp_path) == files(unbroken)


def test_another_seed_gives_other_weights(unbroken, tmp_path):
    train(tiny_system(*RESUMABLE, "seeds=[1]"), CORPUS, tmp_path)
    ours, theirs = (load_file(folder / checkpoints.MODEL) for folder in (tmp_path, unbroken))
    assert not torch.equal(ours["network.shared.weight"], theirs["network.shared.weight"])


def test_a_run_is_never_overwritten_unasked(tmp_path):
    train(tiny_system(), CORPUS, tmp_path)
    before = files(tmp_path)
    assert not train(tiny_system("training.checkpoint_seconds=7"), CORPUS, tmp_path)
    with pytest.raises(InputError, match=r"model\.alpha is 30\.0, not 2\.0.*--overwrite"):
        train(tiny_system("model.alpha=2"), CORPUS, tmp_path)
    with pytest.raises(InputError, match="whose corpus is"):
        train(tiny_system(), made_up_corpus(threads=25), tmp_path)
    with pytest.raises(InputError, match="unknown architecture"):
        train(tiny_system("model.pretrained=scratch:t6"), CORPUS, tmp_path, overwrite=True)
    with FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="another command"):
        train(tiny_system("model.alpha=2"), CORPUS, tmp_path, overwrite=True)
    assert files(tmp_path) == before
    assert train(tiny_system("model.alpha=2"), CORPUS, tmp_path, overwrite=True)
    assert checkpoints.load_model(tmp_path)[1].model.alpha == 2


def test_accumulation_changes_no_gradient():
    def gradients(pieces):
        planner = tiny_planner()
        stepper = Stepper(hardware.start(), planner, Training(accumulation=pieces, precision="fp32"), 0)
        found = []
        stepper.optimizer.register_step_pre_hook(
            lambda *_: found.extend(parameter.grad.flatten().clone() for parameter in planner.parameters())
        )
        losses = stepper.update(planner.examples(CORPUS, CORPUS.targets("train")[:7]), 1, 1e-3)
        return losses, torch.cat(found)

    (whole_losses, whole), (losses, pieces) = gradients(1), gradients(3)
    assert losses == pytest.approx(whole_losses, rel=1e-5)
    torch.testing.assert_close(pieces, whole)


def test_early_stopping_keeps_the_best_weights(tmp_path, monkeypatch):
    dev_losses = iter([3.0, 2.0, 2.5, 2.0, 1.0])
    monkeypatch.setattr(Stepper, "evaluate", lambda *_: {"loss": next(dev_losses)})
    train(
        tiny_system("training.select=loss", "training.validate_every=1", "training.patience=2"),
        CORPUS,
        tmp_path,
    )
    assert read_rows(tmp_path / "log.jsonl")[-1] == {"update": 4, "dev": {"loss": 2.0}}
    assert checkpoints.read_header(tmp_path / checkpoints.MODEL).progress.update == 2


def test_a_score_can_select_the_weights(tmp_path):
    choice = ["training.dev_metrics=['act_accuracy', 'ppl']", "training.select=act_accuracy"]
    train(tiny_system(*choice, "training.updates=30", "training.validate_every=10"), CORPUS, tmp_path)
    checks = [row for row in read_rows(tmp_path / "log.jsonl") if "dev" in row]
    assert [set(row["dev"]) for row in checks] == [{"loss", "act", "text", "act_accuracy", "ppl"}] * 3
    best = max(checks, key=lambda row: row["dev"]["act_accuracy"])
    assert checkpoints.read_header(tmp_path / checkpoints.MODEL).progress.update == best["update"]


@pytest.mark.parametrize(
    ("metric", "best"), [("mean_nll", min), ("PPL", min), ("repetition", min), ("ROUGE-L", max), ("acc", max)]
)
def test_the_weights_kept_are_the_best_in_the_metrics_own_direction(tmp_path, monkeypatch, metric, best):
    def rows(model, corpus, targets, decoding, scored):
        step = next(steps)
        row = {"prediction": "a " * (3 + step), "reference": "a a a a a a"}
        return [row | ({"nll": 1.0 + step, "n_tokens": 4, "n_correct": step} if scored else {})]

    steps = iter([1, 2, 0, 1])
    monkeypatch.setattr(training, "predict_rows", rows)
    choice = [f"training.dev_metrics=['{metric}']", f"training.select={metric}"]
    train(tiny_system(*choice, "training.updates=4", "training.validate_every=1"), CORPUS, tmp_path)
    assert checkpoints.read_header(tmp_path / checkpoints.MODEL).progress.update == {max: 2, min: 3}[best]


def test_a_missing_split_or_a_diverging_loss_is_named(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"dev split .* no example"):
        train(tiny_system("training.select=loss"), Corpus("c", CORPUS.split("train")), tmp_path)
    monkeypatch.setattr(Stepper, "update", lambda *_: {"loss": float("nan")})
    with pytest.raises(InputError, match="loss is nan at update 1"):
        train(tiny_system(), CORPUS, tmp_path)
    assert not files(tmp_path)


def test_foreign_damaged_and_newer_checkpoints_are_refused(unbroken, tmp_path):
    path, whole = tmp_path / "m.safetensors", (unbroken / checkpoints.MODEL).read_bytes()
    save_file({"w": torch.zeros(1)}, path)
    for content, message in [
        (path.read_bytes(), "not written by"),
        (whole[:-9], "not a readable checkpoint"),
        (whole.replace(b'format_version\\":1', b'format_version\\":2'), "format version 2"),
        (whole.replace(b'\\"planner\\"', b'\\"os:exit\\"'), "unknown model family"),
        (whole.replace(b"network.shared", b"network.sharex"), "do not fit"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            checkpoints.load_model(path)


def test_the_rate_rises_and_falls():
    settings = Training(learning_rate=1.0, schedule="linear", warmup=1 / 3)
    assert [learning_rate(settings, update, 6) for update in range(1, 7)] == [0.5, 1, 1, 0.75, 0.5, 0.25]


@given(st.lists(st.integers(0, 50), min_size=1, max_size=90), st.integers(1, 9), st.integers(1, 5))
def test_an_epoch_holds_each_example_once_and_pools_ignore_length(lengths, size, bucket):
    def seen(lengths, count):
        batches = islice(batching.training_batches(lengths, size, bucket, 0), count)
        return sorted(index for batch in batches for index in batch)

    per_epoch = -(-len(lengths) // size)
    assert seen(lengths, per_epoch) == list(range(len(lengths)))
    assert seen(lengths, min(bucket, per_epoch)) == seen(lengths[::-1], min(bucket, per_epoch))


def test_buckets_hold_like_lengths():
    lengths = list(range(100))
    assert all(max(b) - min(b) == 9 for b in islice(batching.training_batches(lengths, 10, 10, 0), 20))
