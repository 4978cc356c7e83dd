"""Rows are paired, or joined to their references, by position only where nothing shows another order."""

import random
import re
import shlex

import pandas as pd
import pytest

import mpc_eval
from mpc_eval import InputError
from mpc_eval.data.formats import lines
from tests.helpers.sample_rows import ASKED, GOLD, REPLIES, ROWS, SHUFFLED, chat
from tests.helpers.scorer import made_up, saved, scores, write

IN_ORDER = range(4)
QUESTIONS = {
    "instruction": lambda i: {"instruction": ASKED[i], "generator": "x"},
    "instruction and input": lambda i: {"instruction": "Answer briefly.", "input": ASKED[i]},
    "turns": lambda i: {"context": chat("Hello", "Hi", ASKED[i])},
    "another column": lambda i: {"question": ASKED[i]},
    "Chinese": lambda i: {"question": f"第{i}个问题是什么"},
}


def answers(question, order):
    return [question(i) | {"output": REPLIES[i] + " Yes." * i} for i in order]


def pasted(error):
    """The first option in a message, as the keyword ``fields``."""
    return dict([shlex.split(re.search(r"--field ('[^']*'|[^\s;]+)", str(error.value))[1])[0].split("=")])


def no_row_differs(first, second, **options):
    result = mpc_eval.compare({"a": first, "b": second}, metrics="length", **options)
    return result.comparisons[0].reason == "no unit differs"


@pytest.mark.parametrize("form", QUESTIONS)
def test_systems_are_paired_by_their_questions(form):
    first, second = (answers(QUESTIONS[form], order) for order in (IN_ORDER, SHUFFLED))
    assert no_row_differs(first, second, floors=True)
    assert not no_row_differs(first, second, fields={"id": ""})


def test_ids_that_only_number_the_rows_do_not_override_contexts():
    systems = (answers(QUESTIONS["turns"], order) for order in (IN_ORDER, SHUFFLED))
    assert no_row_differs(*([row | {"id": i} for i, row in enumerate(rows)] for rows in systems))


def test_a_missing_question_is_reported():
    first, second = (answers(QUESTIONS["instruction"], order) for order in (IN_ORDER, SHUFFLED[:3]))
    with pytest.raises(InputError, match=r"b lacks 1 row \(row 2\)"):
        no_row_differs(first, second)
    assert no_row_differs(first, second, common_rows=True)


def test_systems_with_different_prompts_are_paired_by_position_with_a_warning():
    first, second = (
        answers(lambda i, lead=lead: {"prompt": lead + ASKED[i]}, IN_ORDER) for lead in ("", "Q: ")
    )
    assert no_row_differs(first, second)
    assert "different contexts in 4 of 4 rows" in str(mpc_eval.compare({"a": first, "b": second}).warnings)


@pytest.mark.parametrize("form", QUESTIONS)
def test_references_are_joined_by_their_questions(form):
    replies = [QUESTIONS[form](i) | {"prediction": REPLIES[i]} for i in SHUFFLED]
    gold = [QUESTIONS[form](i) | {"reference": GOLD[i]} for i in IN_ORDER]
    assert scores(replies, "rougeL", references=gold) == pytest.approx(scores(ROWS, "rougeL"))


@pytest.mark.parametrize("block", [1000, 1 << 20])
@pytest.mark.parametrize("name", ["test-{:03}", "q{}", "{}"])
def test_the_order_of_ids_is_checked_against_the_references(tmp_path, monkeypatch, name, block):
    monkeypatch.setattr(lines, "BLOCK_CHARACTERS", block)
    rows = made_up(40)
    right = pytest.approx(scores(rows, "rougeL"))
    rows[20:] = random.Random(0).sample(rows[20:], 20)
    path = write(tmp_path / "a.jsonl", [{"id": name.format(r["id"]), "pred": r["prediction"]} for r in rows])
    as_in_the_file = saved(tmp_path, "file.txt", "\n".join(row["reference"] for row in rows))
    assert scores(path, "rougeL", references=as_in_the_file) == right
    by_id = saved(tmp_path, "sorted.txt", "\n".join(row["reference"] for row in made_up(40)))
    with pytest.raises(InputError, match="much better") as error:
        scores(path, references=by_id)
    assert scores(path, "rougeL", references=by_id, fields=pasted(error)) == right


def test_the_order_option_needs_one_id_for_each_reference():
    replies = [{"id": i // 2, "prediction": reply} for i, reply in enumerate(REPLIES)]
    with pytest.raises(InputError, match="exactly one value of 'id' for each of the 4 rows"):
        scores(replies, references=GOLD, fields={"order": "id"})
    with pytest.raises(InputError, match="Did you mean 'id'"):
        scores(replies, references=GOLD, fields={"order": "idd"})


def test_a_shuffled_pandas_index_in_a_csv_stops(tmp_path):
    frame, (plain, shuffled, gold) = pd.DataFrame(ROWS), (tmp_path / f"{name}.csv" for name in "abc")
    frame[["prediction"]].to_csv(plain)
    frame[["prediction"]].iloc[SHUFFLED].to_csv(shuffled)
    frame[["reference"]].to_csv(gold)
    with pytest.raises(InputError) as error:
        scores(shuffled, references=gold)
    assert scores(shuffled, references=gold, fields=pasted(error)) == pytest.approx(scores(ROWS))
    assert scores(plain, references=gold) == scores(ROWS)
    with pytest.raises(InputError) as error:
        no_row_differs(plain, shuffled)
    assert no_row_differs(plain, shuffled, fields=pasted(error))
