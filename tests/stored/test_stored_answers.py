"""Answers that users paid for are still used: the judge's cache and the folders of ``bench``.

Release 0.3.1 wrote ``format-1/judge`` and ``format-1/bench`` from a mock server. Never write them again.
"""

import json
import shutil
from pathlib import Path

import pytest
from filelock import FileLock

import mpc_eval
from tests.helpers.commands import mpc_models, read_rows
from tests.helpers.mock_server import MockServer, completion, error

STORED = Path(__file__).with_name("format-1")
PORT = 28417  # the server's address is part of what was stored


@pytest.fixture
def server(tmp_path_factory):
    """The server of the stored answers, which now refuses every request."""
    with (
        FileLock(tmp_path_factory.getbasetemp().parent / "stored-port.lock"),
        MockServer(lambda request: error(401), port=PORT) as running,
    ):
        yield running


def scores(result):
    return [
        {name: metric["value"] for name, metric in system["metrics"].items()} for system in result["systems"]
    ]


def test_the_judge_uses_a_stored_cache(server, tmp_path, monkeypatch):
    folder = shutil.copytree(STORED / "judge", tmp_path / "judge")
    monkeypatch.setenv("MPC_EVAL_CACHE", str(folder))
    result = mpc_eval.compare(
        folder / "baseline.jsonl",
        folder / "planner.jsonl",
        metrics="judge_overall,judge_addressee,judge_persona,win_overall",
        judge="my-judge",
        judge_url=server.url,
    )
    found, stored = (
        json.loads(mpc_eval.render(result, "json")),
        json.loads((folder / "result.json").read_text()),
    )
    assert not server.requests
    assert scores(found) == [pytest.approx(system) for system in scores(stored)]


def test_bench_uses_a_stored_folder(server, tmp_path):
    runs = shutil.copytree(STORED / "bench/runs", tmp_path / "runs")
    options = ["--url", server.url, "--examples", 4, "-o", runs]
    assert f"name the folder {runs / 'my-model'}" in mpc_models("bench", "my-model", *options, code=2).stderr
    mpc_models("bench", runs / "my-model", *options)
    assert not server.requests
    for stored in STORED.glob("bench/runs/*/*.jsonl"):
        assert (runs / stored.relative_to(STORED / "bench/runs")).read_bytes() == stored.read_bytes()
    for stored in STORED.glob("bench/runs/tables/*.json"):
        found, expected = (json.loads(path.read_text()) for path in (runs / "tables" / stored.name, stored))
        for new, old in zip(scores(found), scores(expected), strict=True):
            assert {name: new[name] for name in old} == pytest.approx(old)


def test_bench_reads_the_answers_to_a_stored_export(tmp_path):
    requests = [
        request for path in STORED.glob("bench/export/*.requests.jsonl") for request in read_rows(path)
    ]
    response = {"status_code": 200, "body": completion("question")}
    output = tmp_path / "output.jsonl"
    output.write_text(
        "\n".join(json.dumps({"custom_id": r["custom_id"], "response": response}) for r in requests)
    )
    done = mpc_models("bench", output, "--examples", 4, "-o", tmp_path)
    assert {path.stem for path in tmp_path.glob("output/*.jsonl")} == {
        "reply",
        "speaker",
        "addressee",
        "select",
        "act",
    }
    assert "without a record of their settings" in done.stderr
    mpc_models("bench", output, "--examples", 4, "--persona", "none,tag", "-o", tmp_path / "two", code=2)
