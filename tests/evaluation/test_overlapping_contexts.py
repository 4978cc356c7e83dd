"""Finding the dialogues of a file that has no dialogue ids."""

import random

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import mpc_eval
from mpc_eval.data.formats import lines
from mpc_eval.evaluation.duplicates import first_rows
from mpc_eval.evaluation.overlapping_contexts import connected_rows
from tests.helpers.scorer import made_up, system, write

PROMPT = "You are a helpful member of this group.\nKeep your replies short and friendly."


def dialogues(context, opening=(), count=12, length=6):
    """Shuffled rows with their true dialogue ids. ``context`` makes a row's context from the earlier turns."""
    rows, replies = [], iter(made_up(count * (length + len(opening))))
    for number in range(count):
        turns = [*opening, *(f"This is turn {turn} of dialogue {number}." for turn in range(length + 1))]
        turns[len(opening) + 3] = "Yes."
        for index in range(1, len(turns)):
            reply = " ".join(turns[index].split()[: len(next(replies)["prediction"]) % 6 + 1])
            row = {"context": context(turns[:index]), "reference": turns[index], "prediction": reply}
            rows.append(row | {"dialogue_id": number})
    random.Random(0).shuffle(rows)
    return rows


def without(rows, *names):
    return [{name: value for name, value in row.items() if name not in names} for row in rows]


CONTEXTS = {
    "all turns": list,
    "a window": lambda turns: turns[-2:],
    "one text": " ||| ".join,
    "a system prompt": lambda turns: [PROMPT, *turns[-3:]],
    "a template": lambda turns: "\n".join([PROMPT, *(f"A: {turn}" for turn in turns), "Be brief.", "Reply:"]),
}


@pytest.mark.parametrize("form", CONTEXTS)
def test_the_intervals_equal_those_with_dialogue_ids(form):
    rows = dialogues(CONTEXTS[form])
    found, right = (mpc_eval.score(each, metrics="rougeL") for each in (without(rows, "dialogue_id"), rows))
    assert (found.systems[0].unit, found.systems[0].units) == ("dialogue", 12)
    assert found.systems[0].metrics["rougeL"].low == pytest.approx(right.systems[0].metrics["rougeL"].low)
    assert "72 rows were grouped into 12 dialogues" in found.warnings[0]


def test_single_turns_are_chained_through_their_references():
    rows = without(dialogues(lambda turns: turns[-1]), "dialogue_id")
    assert system(rows)["units"] == 24  # each dialogue breaks at "Yes.", which all of them have


def test_references_are_not_needed_and_blocks_do_not_matter(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_CHARACTERS", 2000)
    path = write(tmp_path / "a.jsonl", without(dialogues(list), "dialogue_id", "reference"))
    assert system(path, metrics="length")["units"] == 12
    assert system(path, metrics="length", unit="row")["units"] == 72


@pytest.mark.parametrize("prompt", [[], [PROMPT]])
def test_a_shared_greeting_merges_no_dialogues(prompt):
    rows = without(dialogues(lambda turns: [*prompt, *turns], opening=["hello"]), "dialogue_id")
    assert system(rows)["units"] == 12


def test_a_scripted_opening_merges_no_dialogues():
    rows = dialogues(list, opening=["hello", "Hello! How can I help you today?", "I have a question."])
    assert system(without(rows, "dialogue_id"))["units"] >= 12


@pytest.mark.parametrize(
    "context",
    [
        lambda index: [PROMPT, "hello"],
        lambda index: [PROMPT, "hello", f"Question {index}?"],
        lambda index: [f"Question {index}?", "Thank you very much.", "You are welcome, any time."],
        lambda index: {"not": "a context"},
    ],
)
def test_independent_rows_stay_independent(context):
    rows = [row | {"context": context(row["id"])} for row in made_up(30)]
    assert system(rows, metrics="rougeL")["unit"] == "row"


def test_a_comparison_uses_the_contexts_of_any_system():
    rows = dialogues(list)
    other = [row | {"prediction": row["prediction"][2:]} for row in rows]
    right = mpc_eval.compare({"a": other, "b": rows}, metrics="rougeL")
    sources = {"a": without(other, "dialogue_id", "context"), "b": without(rows, "dialogue_id")}
    assert mpc_eval.compare(sources, metrics="rougeL").comparisons[0].p == pytest.approx(
        right.comparisons[0].p
    )


@pytest.mark.parametrize("name", ["session_id", "Chat ID", "episode_id"])
def test_other_names_of_dialogue_id(name):
    assert system([row | {name: row["id"] // 3} for row in made_up(30)])["units"] == 10
    assert system([row | {name: "one run"} for row in made_up(30)])["units"] == 30
    assert (
        system([row | {name: row["id"] // 3, "conv_id": row["id"] // 2} for row in made_up(30)])["units"]
        == 15
    )


def test_systems_may_name_their_sessions_differently():
    sources = {key: [row | {"session_id": f"{key}{row['id'] // 3}"} for row in made_up(30)] for key in "ab"}
    assert mpc_eval.compare(sources, metrics="rougeL").systems[1].units == 10


@pytest.mark.parametrize("seed", range(5))
def test_connected_rows_equal_scipys_components(seed):
    rows, others = np.random.default_rng(seed).integers(200, size=(2, 130))
    right = connected_components(coo_array((np.ones(130), (rows, others)), (200, 200)), directed=False)[1]
    assert first_rows(connected_rows(200, rows, others)).tolist() == first_rows(right).tolist()
