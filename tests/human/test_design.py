"""The sampling design, the division among raters, and criteria with rubrics."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import mpc_eval
from mpc_eval.evaluation.ratings.key import load_key
from mpc_eval.human.design import draw

RUDENESS = """
[rudeness]
question = "How rude is the reply?"
levels = { 1 = "polite", 3 = "curt", 5 = "insulting" }
lower_is_better = true
"""


def test_the_recorded_chances_are_the_frequencies_of_the_draw():
    dialogues, generator = np.array([5, 2, 2, 9, 9, 9, 9]), np.random.default_rng(0)
    counts, recorded = np.zeros(7), np.zeros(7)
    for _ in range(2000):
        rows, chances = draw(7, dialogues, 4, generator)
        counts[rows] += 1
        recorded[rows] = chances
    assert counts / 2000 == pytest.approx(recorded, abs=0.04)


@pytest.mark.parametrize("scale", [None, "1-5"])
def test_raters_share_a_fifth_and_divide_the_rest_by_row(study, scale):
    study.sample(("old", "new"), 200, raters=3, scale=scale)
    assert [path.name for path in study.sheet.paths] == ["sheet-1.csv", "sheet-2.csv", "sheet-3.csv"]
    parts = [study.read(path) for path in study.sheet.paths]
    column = "reply" if scale else "reply A"
    rows = [{line[column].split()[1] for line in part} for part in parts]
    assert Counter(Counter(row for own in rows for row in own).values()) == {1: 160, 3: 40}
    assert sorted(map(len, rows)) == [93, 93, 94]
    for part in parts:
        systems = Counter(line[column].split()[0] for line in part)
        assert abs(systems["old"] - systems["new"]) <= (0 if scale else 2)


def test_a_rater_is_expected_to_rate_only_their_part(study):
    study.sample(size=30, raters=3, overlap=6)
    sheets = [
        study.save(f"r{n}.csv", [line | {"overall (A/B/tie)": "A"} for line in study.read(path)])
        for n, path in enumerate(study.sheet.paths)
    ]
    result = study.score(*sheets)
    assert (result.warnings, result.agreement[0].items) == ([], 6)
    assert result.comparisons[0].win + result.comparisons[0].lose == 30
    assert study.score(*sheets[:2]).warnings == [
        "nobody has rated the items that only part 3 of the sample has"
    ]


def test_persona_and_addressee_are_rated_where_the_row_has_them(study):
    rows = [
        row
        | {"speaker": "Ann", "persona": "I bake." if n < 4 else None, "addressee": "Bo" if n < 6 else None}
        for n, row in enumerate(study.rows("a", 10))
    ]
    study.sheet = mpc_eval.human_sample(
        rows, output=study.folder / "s.csv", n=10, scale="1-5", criteria="persona,addressee"
    )
    lines = study.read(study.sheet.path)
    assert Counter((line["speaker's persona"], line["persona (1 to 5)"]) for line in lines) == {
        ("I bake.", ""): 4,
        ("", "n/a"): 2,
    }
    filled = [{name: cell or "4" for name, cell in line.items()} for line in lines]
    result = study.score(study.save("r.csv", filled))
    [means] = result.means.values()
    assert (means["persona"].rows, means["addressee"].rows, result.warnings) == (4, 6, [])
    with pytest.raises(mpc_eval.InputError, match="needs the field 'persona'"):
        mpc_eval.human_sample(rows[4:], output=study.folder / "t.csv", scale="1-5", criteria="persona")


@pytest.mark.parametrize(("scale", "points"), [("1-5", [1, 3, 5]), ("0-2", [0, 1, 2]), ("1-10", [1, 10])])
def test_a_rubric_is_moved_to_the_scale(study, scale, points):
    (study.folder / "c.toml").write_text(RUDENESS)
    study.sample(size=4, scale=scale, judge_criteria=study.folder / "c.toml")
    levels = load_key(study.sheet.key).rubrics["rudeness"].levels
    assert (list(levels), levels[points[-1]]) == (points, "insulting")


def test_the_lower_rating_wins_where_lower_is_better(study):
    (study.folder / "c.toml").write_text(RUDENESS)
    lines = study.sample(
        size=30, scale="1-5", criteria="rudeness,fluency", judge_criteria=study.folder / "c.toml"
    )
    assert "rudeness (1 to 5, lower is better)" in lines[0]
    path = study.save("r.csv", study.filled(lambda system, row: 1 + row % 2 if system == "new" else 4))
    result = study.score(path)
    assert [(each.difference, each.win, each.verdict) for each in result.comparisons] == [
        (-2.5, 30, "better"),
        (-2.5, 0, "worse"),
    ]
    assert "Lower is better for rudeness" in " ".join(str(result).split())
    options = {"calibrate_sheets": path, "calibrate_key": study.sheet.key, "metrics": "length"}
    compared = mpc_eval.compare(study.systems, calibrate={"length": "rudeness"}, **options)
    assert [each.verdict for each in compared.comparisons if each.metric == "length_calibrated"] == ["better"]


@pytest.mark.parametrize("unit", ["dialogue", "row"])
def test_a_key_without_a_design_calibrates_in_the_same_way(study, unit):
    rows = [row | {"dialogue_id": int(n**0.6)} for n, row in enumerate(study.rows("a", 200))]
    study.sheet = mpc_eval.human_sample(rows, output=study.folder / "s.csv", n=30, scale="1-5", unit=unit)
    path = study.save("r.csv", study.filled(lambda _, row: 1 + row // 50))
    key = json.loads(study.sheet.key.read_text())
    del key["design"], key["rubrics"]
    for line in key["lines"].values():
        line.pop("chance", None)
    (study.folder / "old.json").write_text(json.dumps(key))
    new, old = (
        mpc_eval.score(
            rows, metrics="length", calibrate={"length": "overall"}, calibrate_sheets=path, calibrate_key=each
        )
        .systems[0]
        .metrics["length_calibrated"]
        for each in (study.sheet.key, study.folder / "old.json")
    )
    assert (new.value, new.low) == pytest.approx((old.value, old.low))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--raters", "0"], "from 1 to 100"),
        (["--overlap", "3"], "needs --raters"),
        (["--judge-criteria", "c.toml", "--key", "c.toml"], "already uses that file"),
    ],
)
def test_bad_options_write_nothing(cli, arguments, message):
    Path("a.txt").write_text("Hello")
    Path("c.toml").write_text(RUDENESS)
    outcome = cli("human", "sample", "a.txt", "--scale", "1-5", "-o", "rate.html", *arguments)
    assert (outcome.exit_code, len(list(Path().iterdir())), message in outcome.stderr) == (2, 2, True)
