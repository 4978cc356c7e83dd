"""The folders and exports of ``bench`` in format 2 still open. Release 0.4.0 wrote them. Never write them again."""

import json
import shutil
from pathlib import Path

import pytest

import mpc_eval
import reference_models
from tests.helpers.commands import read_rows
from tests.helpers.mock_server import completion

STORED = Path(__file__).with_name("format-2") / "bench"


def test_a_stored_folder_gives_its_stored_scores(tmp_path):
    runs = shutil.copytree(STORED / "runs", tmp_path / "runs")
    board = reference_models.bench(runs / "agent", examples=4, out=runs)
    assert list(board.tasks) == ["reply", "timing", "attribution", "converse"]
    stored = mpc_eval.load_result(STORED / "runs/tables/leaderboard.json")
    for system in stored.systems:
        expected = stored.scores(system.name)
        assert {name: board.scores(system.name)[name] for name in expected} == pytest.approx(expected)


def test_the_answers_to_a_stored_export_are_accepted(tmp_path):
    response = {"status_code": 200, "body": completion("Rome")}
    requests = [request for path in STORED.glob("export/*.requests.jsonl") for request in read_rows(path)]
    lines = [json.dumps({"custom_id": request["custom_id"], "response": response}) for request in requests]
    (tmp_path / "output.jsonl").write_text("\n".join(lines))
    board = reference_models.bench(tmp_path / "output.jsonl", examples=4)
    assert list(board.tasks) == ["reply", "timing", "attribution"]
