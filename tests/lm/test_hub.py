"""Finding a model's files. The weights here are placeholders, since nothing is loaded."""

import json
import os
import shutil
import ssl
from pathlib import Path
from types import SimpleNamespace

import pytest

from mpc_eval import InputError
from mpc_eval.lm import hub

SHARD = "model.safetensors-00001-of-00001.safetensors"
INDEX = {"model.safetensors.index.json": json.dumps({"weight_map": {"w": SHARD}})}
SETTINGS = {"config.json": "{}", "tokenizer.json": "{}"}


def folder_of(path, files):
    path.mkdir(exist_ok=True)
    for name, content in files.items():
        (path / name).write_text(content)
    return str(path)


@pytest.fixture(autouse=True)
def _no_libraries_needed(monkeypatch):
    monkeypatch.setattr(hub, "require_libraries", lambda: None)


@pytest.mark.parametrize("weights", [{"model.safetensors": "1"}, {SHARD: "1", **INDEX}])
def test_a_download_is_announced_and_takes_only_what_is_needed(tmp_path, monkeypatch, capsys, weights):
    remote = folder_of(tmp_path / "remote", SETTINGS | weights)
    names = [
        *SETTINGS,
        *weights,
        "pytorch_model.bin",
        "own.py",
        "onnx/model.safetensors",
        "other.safetensors",
    ]
    listing = SimpleNamespace(siblings=[SimpleNamespace(rfilename=name, size=10**6) for name in names])
    snapshot = Path(folder_of(tmp_path / "0123456789", {}))

    def download(name, revision, allow_patterns):
        assert (name, revision) == ("someone/encoder", "v2")
        for file in allow_patterns:
            shutil.copy(Path(remote, file), snapshot)
        return snapshot

    monkeypatch.setattr("huggingface_hub.model_info", lambda *_, **__: listing)
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    assert hub.resolve("someone/encoder@v2").signature == "someone/encoder@01234567"
    assert f"Downloading someone/encoder ({2 + len(weights)} MB)" in capsys.readouterr().err


def test_shards_of_any_name_are_part_of_the_hash(tmp_path):
    one, other = (folder_of(tmp_path / text, SETTINGS | INDEX | {SHARD: text}) for text in "ab")
    assert hub.resolve(one).revision != hub.resolve(other).revision


def test_overwritten_weights_get_a_new_hash_where_ctime_is_the_creation_time(tmp_path, monkeypatch):
    stat = Path.stat

    def as_on_windows(path, **options):
        found = stat(path, **options)
        return os.stat_result(tuple(found), {"st_ctime_ns": 0, "st_mtime_ns": found.st_mtime_ns})

    monkeypatch.setattr(Path, "stat", as_on_windows)
    folder = folder_of(tmp_path, SETTINGS | {"model.safetensors": "1"})
    os.utime(tmp_path / "model.safetensors", (1, 1))
    before = hub.resolve(folder).revision
    (tmp_path / "model.safetensors").write_text("2")
    assert hub.resolve(folder).revision != before


def gated():
    from huggingface_hub.errors import GatedRepoError

    error = GatedRepoError.__new__(GatedRepoError)
    error.args = ("401 Client Error.\n\nAccess to model someone/encoder is restricted.",)
    return error


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (ssl.SSLCertVerificationError(1, "[SSL: CERTIFICATE_VERIFY_FAILED] verify failed"), "SSL_CERT_FILE"),
        (gated(), "is restricted.*HF_TOKEN"),
    ],
)
def test_a_refused_download_says_why(monkeypatch, error, message):
    def refuse(*_, **__):
        raise error

    monkeypatch.setattr("huggingface_hub.model_info", refuse)
    with pytest.raises(InputError, match=message):
        hub.resolve("someone/encoder")


def test_a_missing_optional_file_is_asked_for_once_and_an_outage_is_not_taken_for_one(tmp_path, monkeypatch):
    commit, failures = "0" * 40, [ConnectionError("No route"), ValueError("Not found")]
    failures[1].response = SimpleNamespace(status_code=404)
    folder = tmp_path / "models--someone--encoder" / "snapshots" / commit
    folder.mkdir(parents=True)

    def fail(*_, **__):
        raise failures.pop(0)

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", fail)
    files = hub.ModelFiles("someone/encoder", folder, commit, from_hub=True)
    with pytest.raises(OSError, match="No route"):
        files.optional_file("modules.json")
    assert files.optional_file("modules.json") is files.optional_file("modules.json") is None
