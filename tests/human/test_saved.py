"""Ratings files, as the page saves them."""

import json
from pathlib import Path

import pytest

import mpc_eval


def save(study, name, ratings, time=1, **fields):
    codes = [line["item"] for line in study.read(study.sheet.path)]
    items = {
        code: {"time": time, "ratings": {} if rating == "cleared" else {"overall": rating}}
        for code, rating in zip(codes, ratings, strict=False)
        if rating is not None
    }
    saved = {"format": "mpc-eval ratings", "format_version": 1, "study": codes[0][:6], "rater": "Ann"}
    (study.folder / name).write_text(json.dumps(saved | {"rater_id": "1", "items": items} | fields))
    return study.folder / name


def mean(result):
    return result.means["old"]["overall"].value, result.means["old"]["overall"].rows


def test_a_folder_may_hold_repeated_saves_sheets_the_key_and_other_files(study):
    study.sample(("old",), 4, scale="1-5")
    save(study, "a (1).json", [None, 5, "cleared", 3], time=2)
    save(study, "a.txt", [1, 1, 1])
    (study.folder / "result.json").write_text("{}")
    (study.folder / "rate.html").write_text("<!doctype html>")
    result = study.score(study.folder)
    assert (result.raters, mean(result)) == (["Ann"], (3, 3))
    study.save("bo.csv", study.filled(lambda *_: 2))
    assert study.score(study.folder).raters == ["bo", "Ann"]
    (study.folder / "ratings-bcdfgh-Cy.json").touch()
    with pytest.raises(mpc_eval.InputError, match=r"Cy\.json: not a ratings file"):
        study.score(study.folder)


def test_two_people_with_one_name_are_not_merged(study):
    study.sample(("old",), 2, scale="1-5")
    with pytest.raises(mpc_eval.InputError, match="if these are two people"):
        study.score(save(study, "a.json", [1, 2]), save(study, "b.json", [3, 4], rater_id="2"))


def test_each_bad_file_is_named_with_its_cause(study):
    study.sample(("old",), 2, scale="1-5")
    cut = save(study, "cut.json", [1, 2])
    cut.write_text(cut.read_text()[:-20])
    page = mpc_eval.human_sample(study.systems, output=study.folder / "rate.html", scale="1-5").path
    for path, message in [
        (save(study, "a.json", [1], format_version=2), "upgrade"),
        (save(study, "b.json", [9]), "expected a number from 1 to 5"),
        (save(study, "c.json", [1], items={"x-1": {"time": 1, "ratings": {}}}), "no such item"),
        (cut, "not a complete ratings file"),
        (study.sheet.key, "not a ratings file"),
        (page, "Save button"),
    ]:
        with pytest.raises(mpc_eval.InputError, match=f"{path.name}.*{message}"):
            study.score(path)
    other = mpc_eval.human_sample(study.systems, output=study.folder / "o.csv", scale="1-5", seed=1).key
    with pytest.raises(mpc_eval.InputError, match="belongs to the study"):
        mpc_eval.human_score(save(study, "d.json", [1]), key=other)


def test_no_output_replaces_a_ratings_file_in_a_folder(cli, study):
    study.sample(("old",), 4, scale="1-5")
    Path("old.jsonl").write_text("\n".join(map(json.dumps, study.systems["old"])))
    Path("back").mkdir()
    saved, key = save(study, "back/ann.json", [1, 2, 3, 4]), study.sheet.key
    before, calibrating = saved.read_bytes(), ["--calibrate-sheet", "back", "--calibrate-key", key]
    for command in [
        ["human", "score", "back", "--key", key],
        ["human", "correlate", "old.jsonl", "-m", "length", "--sheet", "back", "--key", key],
        ["score", "old.jsonl", "-m", "length", "--calibrate", "length=overall", *calibrating],
    ]:
        assert cli(*command, "-o", "back/result.json").exit_code == 0
        assert "already uses that file" in cli(*command, "-o", saved).stderr
    assert saved.read_bytes() == before
