import json
from collections import Counter
from pathlib import Path

import pytest

import mpc_eval


def test_the_sheet_is_blind_and_balanced(study):
    extra = {"speaker": "Ann", "predicted_act": "humor", "predicted_addressee": "Zed", "reference": "golden"}
    systems = {
        name: [{"id": f"id{n}", "prediction": f"{lead}{word} {n}", **extra} for n in range(300)]
        for name, lead, word in (("oldsys", " ", "left"), ("newsys", "<answer> ", "right"))
    }
    sheet = mpc_eval.human_sample(systems, output=study.folder / "s.csv", criteria="fluency, in character")
    lines, text = study.read(sheet.path), sheet.path.read_text()
    assert list(lines[0]) == [
        "item",
        "speaker",
        "reply A",
        "reply B",
        "fluency (A/B/tie)",
        "in character (A/B/tie)",
    ]
    assert not [
        word for word in ("oldsys", "newsys", "humor", "Zed", "answer", "golden", "id1") if word in text
    ]
    assert Counter(line["reply A"].split(" ")[0] for line in lines) == {"left": 100, "right": 100}
    rows = [int(line["reply A"].split()[1]) for line in lines]
    assert rows == [int(line["reply B"].split()[1]) for line in lines] != sorted(rows)
    assert len(set(rows)) == 200
    assert sheet.key == study.folder / "s.key.json"


def test_the_seed_alone_decides(study):
    systems = {name: study.rows(name, 50) for name in ("old", "new")}
    sheets = [
        mpc_eval.human_sample(systems, output=study.folder / f"{name}.csv", n=20, seed=seed).path.read_bytes()
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    ]
    assert sheets[0] == sheets[1] != sheets[2]


def test_a_scale_shows_each_reply_once_with_a_context_s_replies_together(study):
    lines = study.sample(("old", "new", "third"), 30, scale="0-2", show_reference=True)
    assert list(lines[0]) == ["item", "context", "reference", "reply", "overall (0 to 2)"]
    shown = [line["reply"].split()[:2] for line in lines]
    groups = [shown[start : start + 3] for start in range(0, 90, 3)]
    assert all(
        len({row for _, row in group}) == 1 and len({name for name, _ in group}) == 3 for group in groups
    )
    assert {group[0][0] for group in groups} == {"old", "new", "third"}


@pytest.mark.parametrize(("n", "most", "warned"), [(10, 1, False), (15, 2, True)])
def test_items_come_from_as_many_dialogues_as_possible(study, n, most, warned):
    rows = [row | {"dialogue_id": min(9, number // 2)} for number, row in enumerate(study.rows("a", 100))]
    sheet = mpc_eval.human_sample(rows, output=study.folder / "s.csv", n=n, scale=(1, 5))
    drawn = Counter(min(9, int(line["reply"].split()[1]) // 2) for line in study.read(sheet.path))
    assert (len(drawn), max(drawn.values()), drawn.total()) == (10, most, n)
    assert any("only 10 dialogues" in warning for warning in sheet.warnings) == warned


def test_no_cell_is_a_formula_or_too_long_for_a_spreadsheet(study):
    replies = ["=1+1", " @cmd", "-2+3", "+x", "1/2", "", "x" * 40_000]
    turns = [{"speaker": "=A1", "text": "y" * 20_000}, {"speaker": "Bo", "text": "z" * 20_000, "reply_to": 0}]
    rows = [{"prediction": reply, "speaker": "=A1", "addressee": "Bo", "context": turns} for reply in replies]
    lines = study.read(mpc_eval.human_sample(rows, output=study.folder / "s.csv", scale="-2 to 2").path)
    cells = [cell for line in lines for cell in line.values()]
    assert not [
        cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@")) or len(cell) > 32_767
    ]
    assert {"'=1+1", "'1/2", "(empty reply)"} < {line["reply"] for line in lines}
    assert "\n[2] Bo (to 1): zz" in lines[0]["context"]
    assert lines[0]["addressee"] == "Bo [2]"


def test_a_filled_sheet_and_its_key_are_never_replaced(study):
    study.sample(size=10)
    study.sample(size=10)
    key = study.sheet.key.read_bytes()
    with pytest.raises(mpc_eval.InputError, match=r"sheet\.key\.json: already exists"):
        study.sample(size=10, seed=1)
    filled = study.save("sheet.csv", study.filled(lambda *_: "new")).read_bytes()
    with pytest.raises(mpc_eval.InputError, match=r"sheet\.csv: already exists"):
        study.sample(size=10)
    assert (study.sheet.key.read_bytes(), study.sheet.path.read_bytes()) == (key, filled)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "needs two systems"),
        (["--scale", "5-1"], "the lower first"),
        (["b.jsonl", "-c", "Context"], "already has a column"),
        (["b.jsonl", "-c", "=fun"], "letter first"),
        (["b.jsonl", "-n", "0"], "1 or more"),
        (["b.jsonl", "-o", "sheet.xlsx"], "end its name with .csv"),
        (["b.jsonl", "--key", "a.jsonl"], "already uses that file"),
    ],
)
def test_bad_usage_writes_nothing(cli, arguments, message):
    for name in "ab":
        Path(f"{name}.jsonl").write_text(json.dumps({"prediction": name}))
    outcome = cli("human", "sample", "a.jsonl", *arguments)
    assert (outcome.exit_code, len(list(Path().iterdir()))) == (2, 2)
    assert message in outcome.stderr
