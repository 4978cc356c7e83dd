"""Keys with a design, and files saved from the rating page, must open in all later releases.

Release 0.4.0 wrote ``format-2/human``. Its conversations are model-written, and its ratings are arbitrary.
"""

import json
from pathlib import Path

import pytest

import mpc_eval
from tests.helpers.scorer import EXAMPLES, close

STORED = Path(__file__).with_name("format-2") / "human"
SYSTEMS = {
    "replies": [EXAMPLES / "baseline.jsonl", EXAMPLES / "planner.jsonl"],
    "conversations": [STORED / "short.jsonl", STORED / "long.jsonl"],
}


@pytest.mark.parametrize(("kind", "items"), [("replies", 8), ("conversations", 4)])
def test_a_key_reads_its_ratings_files_and_finds_what_was_rated(kind, items):
    folder, key = STORED / kind, STORED / kind / "key.json"
    found = json.loads(mpc_eval.render(mpc_eval.human_score(folder, key=key), "json"))
    assert found == close(json.loads((folder / "score.json").read_text()))
    [each] = mpc_eval.human_correlate(*SYSTEMS[kind], sheets=folder, key=key, metrics="length").correlations
    assert each.pearson.rows == items


def test_the_recorded_design_calibrates_as_it_did():
    rated = {"calibrate_sheets": STORED / "replies", "calibrate_key": STORED / "replies/key.json"}
    result = mpc_eval.score(*SYSTEMS["replies"], metrics="length", calibrate={"length": "blandness"}, **rated)
    assert result.systems[0].metrics["length_calibrated"].value == pytest.approx(3.833447)


@pytest.mark.parametrize(("kind", "scale"), [("choice", None), ("scale", "1-5")])
def test_the_same_seed_draws_the_sample_of_the_first_release(tmp_path, kind, scale):
    stored = json.loads((STORED.parents[1] / f"format-1/human/{kind}.key.json").read_text())["lines"]
    drawn = mpc_eval.human_sample(*SYSTEMS["replies"], n=4, scale=scale, output=tmp_path / "s.csv")
    lines = json.loads(drawn.key.read_text())["lines"]
    assert {code: {field: line[field] for field in stored[code]} for code, line in lines.items()} == stored
