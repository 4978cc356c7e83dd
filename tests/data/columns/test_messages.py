"""Each message of the reading layer that names an option is followed, and must lead to the right result."""

import json
import re
import shlex
from pathlib import Path

import pytest

import mpc_eval
from mpc_eval import InputError
from mpc_eval.data.formats import lines
from tests.helpers.sample_rows import (
    ASKED,
    GOLD,
    REPLIES,
    ROWS,
    SHUFFLED,
    TRIPLES,
    batch,
    chat,
    completion,
    workbook,
)
from tests.helpers.scorer import made_up, system, write

_WORD = r"(?:'[^']*'|[^\s,;]+)"
_OPTIONS = re.compile(rf"--(?:field|input-format) {_WORD}(?: --field {_WORD})*")


def advised(outcome):
    """The alternatives that a command printed, each ready to paste."""
    return [shlex.split(found) for found in _OPTIONS.findall(outcome.stderr)]


def table(outcome):
    assert outcome.exit_code == 0, outcome.stderr
    return [
        (each["rows"], {name: round(metric["value"], 9) for name, metric in each["metrics"].items()})
        for each in json.loads(outcome.stdout)["systems"]
    ]


def save(name, content):
    if isinstance(content, list):
        return write(name, content)
    if callable(content):
        return content(name)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    return name


def each(make):
    return [make(*triple) for triple in TRIPLES]


def plus(**columns):
    return [row | {name: column[i] for name, column in columns.items()} for i, row in enumerate(ROWS)]


def numbered(field, texts, key, order=range(4), start=0):
    return [{key: i + start, field: texts[i]} for i in order]


CELLS = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
PROMPTS = ["Be brief.", "Be kind."] * 2
NUMBERS = [{"prediction": "1", "label": "1"}, {"prediction": "2", "label": "3"}]
TURNS = [{"speaker": "Al", "text": reply} for reply in REPLIES]
# By name: the file, its references, which alternative to follow, and the rows that it must come to.
CASES = {
    "answer is gold": (each(lambda a, r, g: {"answer": g, "generated answer": r}), None, 0, ROWS),
    "a model's name": (each(lambda a, r, g: {"answer": g, "gpt4_answer": r}), None, 0, ROWS),
    **{
        f"answer and {name}": ([{"question": a, "answer": g, name: r} for a, r, g in TRIPLES], None, 0, ROWS)
        for name in ("result", "outputs", "gen", "generate", "decoded", "text", "gpt4", "ours")
    },
    "output and result": (each(lambda a, r, g: {"input": a, "output": g, "result": [r]}), None, 0, ROWS),
    "chat and result": (each(lambda a, r, g: {"messages": chat(a, g), "result": r}), None, 0, ROWS),
    "chat and a remark": (each(lambda a, r, g: {"messages": chat(a, r), "extra": g}), None, 1, REPLIES),
    "chat as a reply": (each(lambda a, r, g: {"output": chat(a, r), "gold": g}), None, 0, ROWS),
    "ids out of order": (
        [{"id": i, "pred": reply} for i, reply in zip(SHUFFLED, REPLIES, strict=True)],
        "\n".join(GOLD[SHUFFLED.index(i)] for i in range(4)),
        0,
        ROWS,
    ),
    "no gold": (each(lambda a, r, g: {"response": r, "raw_response": a}), None, 1, REPLIES),
    "either side": (each(lambda a, r, g: {"response": r, "output": g}), None, 0, ROWS),
    "the other side": (each(lambda a, r, g: {"response": g, "output": r}), None, 1, ROWS),
    "two replies": (each(lambda a, r, g: {"pred": r, "response": a, "gold": g}), None, 0, ROWS),
    "two references": (each(lambda a, r, g: {"pred": r, "target": a, "gold": g}), None, 1, ROWS),
    "unused gold": (each(lambda a, r, g: {"prediction": r, "response": g}), None, 0, ROWS),
    "gold message": (each(lambda a, r, g: {"prediction": r, "messages": chat(a, g)}), None, 0, ROWS),
    "numbers": (
        NUMBERS,
        None,
        0,
        [{"prediction": "1", "reference": "1"}, {"prediction": "2", "reference": "3"}],
    ),
    "unknown name": (each(lambda a, r, g: {"question": a, "text": r, "gold": g}), None, 0, ROWS),
    "beside losses": (
        each(lambda a, r, g: {"text": r, "gold": g, "nll": 1, "n_tokens": 1}),
        None,
        0,
        plus(nll=[1] * 4, n_tokens=[1] * 4),
    ),
    "unknown gold": (REPLIES, [{"sentence": gold} for gold in GOLD], 0, ROWS),
    "nested": (each(lambda a, r, g: {"output": {"why": a, "text": r}, "gold": g}), None, 0, ROWS),
    "pipeline": (each(lambda a, r, g: {"output": [{"generated_text": r}], "gold": g}), None, 0, ROWS),
    "samples": (each(lambda a, r, g: {"prediction": [r, a], "gold": g}), None, 0, ROWS),
    "pairs": (json.dumps(each(lambda a, r, g: [r, g])), None, 1, ROWS),
    "dialogues": ({"d1": ROWS[:2], "d2": ROWS[2:]}, None, 2, ROWS),
    "header": ("prediction\na\n", None, 0, ["prediction", "a"]),
    "bad persona": (plus(persona=[1] * 4), None, 0, ROWS),
    "bad context": (plus(context=[{"a": 1}] * 4), None, 0, ROWS),
    "prompts": (plus(system=PROMPTS), None, 1, ROWS),
    "unnamed system": (plus(system=["a", "a", None, "b"]), None, 0, ROWS),
    "splits": ({"test": ROWS, "dev": ROWS[:1]}, None, 0, ROWS),
    "sheets": (lambda name: workbook(name, **{"my test": CELLS, "dev": CELLS[:2]}), None, 0, ROWS),
    "shifted ids": (numbered("prediction", REPLIES, "id"), numbered("gold", GOLD, "id", start=1), 0, ROWS),
    "shifted keys": (numbered("pred", REPLIES, "qid"), numbered("gold", GOLD, "qid", start=1), 0, ROWS),
    "repeated ids": (numbered("pred", REPLIES, "id"), [{"id": 0, "gold": gold} for gold in GOLD], 0, ROWS),
    "counter": (numbered("pred", REPLIES, "idx", SHUFFLED), numbered("gold", GOLD, "idx"), 0, ROWS),
    "id and key": (numbered("pred", REPLIES, "id", SHUFFLED), numbered("gold", GOLD, "qid"), 0, ROWS),
    "key and id": (numbered("pred", REPLIES, "qid", SHUFFLED), numbered("gold", GOLD, "id"), 0, ROWS),
    "batch out of order": (batch(completion), "\n".join(GOLD), 0, ROWS),
    **{
        f"{weak} and a model's name": (
            [{"input": a, weak: g, "tuned": r} for a, r, g in TRIPLES],
            None,
            0,
            ROWS,
        )
        for weak in ("output", "response")
    },
    "tabs": ("".join(reply.replace(" ", "\t", 1) + "\n" for reply in REPLIES), None, 0, REPLIES),
    "labels": ("Answer: a\nNote: b\n" * 2, None, 0, ["Answer: a", "Note: b"] * 2),
    "dialogue": ([{"dialogue": TURNS}] * 2, None, 0, REPLIES * 2),
    "turns as a reply": ([{"prediction": TURNS}] * 2, None, 0, REPLIES * 2),
    "turns and a reply": ([{"turns": TURNS, "answer": "no"}] * 2, None, 0, REPLIES * 2),
}


@pytest.mark.parametrize("name", CASES)
def test_advice_leads_to_the_right_result(cli, name):
    content, gold, alternative, expected = CASES[name]
    if content is REPLIES:
        content = "\n".join(REPLIES)
    metrics = [
        "-m",
        "bleu1,dist1,persona_f1,context_copy" if "bad" in name else "bleu1,dist1,ppl",
        "-f",
        "json",
    ]
    command = ["score", save("a", content), *metrics, *(["-r", save("gold", gold)] if gold else [])]
    rows = [{"prediction": row} if isinstance(row, str) else row for row in expected]
    right = table(cli("score", write("right.jsonl", rows), *metrics))
    assert table(cli(*command, *advised(cli(*command))[alternative])) == right


def test_advice_on_a_misspelt_column(cli):
    command = ["score", write("a.jsonl", each(lambda a, r, g: {"sentence": r, "gold": g})), "-f", "json"]
    [options] = advised(cli(*command, "--field", "prediction=sentance"))
    assert table(cli(*command, *options)) == table(cli("score", write("right.jsonl", ROWS), "-f", "json"))


@pytest.mark.parametrize(
    ("content", "alternative"),
    [
        ({"a": ROWS[:2], "b": ROWS[2:]}, 1),
        ({"a1": {"pred": REPLIES[:2], "gold": GOLD[:2]}, "b2": {"pred": REPLIES[2:], "gold": GOLD[2:]}}, 1),
        (plus(system=sorted(PROMPTS)), 0),
    ],
)
def test_advice_that_splits_into_systems(cli, content, alternative):
    command = ["score", save("a.json", content), "-f", "json"]
    right = table(cli("score", write("x.jsonl", ROWS[:2]), write("y.jsonl", ROWS[2:]), "-f", "json"))
    assert table(cli(*command, *advised(cli(*command))[alternative])) == right


def test_a_later_block_that_proves_a_column_wrong_stops(cli, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_CHARACTERS", 200)
    rows = [{"prediction": "1", "target": "1"}] * 20 + [{"prediction": "a", "target": "a"}]
    command = ["score", write("a.jsonl", rows), "-m", "bleu1", "-f", "json"]
    assert table(cli(*command, *advised(cli(*command))[0])) == [(21, {"bleu1": 100})]
    write("a.jsonl", [row | {"system": name} for name in ("Ours w/o disc.", "Base") for row in ROWS])
    assert [rows for rows, _ in table(cli(*command, *advised(cli(*command))[0]))] == [4, 4]


def test_a_batch_on_each_line_is_not_advised_to_lose_rows():
    with pytest.raises(InputError) as error:
        system([{"predictions": REPLIES, "references": GOLD}] * 2)
    assert "--field" not in str(error.value)


def stacked(column, skill=0.5, ids=lambda row, seed: row["id"]):
    rows = [(row, seed) for seed in range(3) for row in made_up(12, seed, skill)]
    return [row | {"id": ids(row, seed), column: seed} for row, seed in rows]


@pytest.mark.parametrize("verb", ["score", "compare"])
@pytest.mark.parametrize(
    ("column", "ids"),
    [
        ("seed", lambda row, seed: row["id"]),
        ("sample_idx", lambda row, seed: None),
        ("seed", lambda row, seed: f"{row['id']}-{seed}"),
        ("run", lambda row, seed: f"{row['id']}-{seed}"),
    ],
)
def test_stacked_seeds_are_led_to_runs(cli, verb, column, ids):
    files = [write(f"{skill}.jsonl", stacked(column, skill, ids)) for skill in (0.4, 0.6)]
    first = cli(verb, *files, "-m", "bleu1", "-f", "json")
    assert "--unit row" not in first.stderr
    followed = json.loads(cli(verb, *files, "-m", "bleu1", "-f", "json", *advised(first)[0]).stdout)
    right = mpc_eval.score(stacked("run", 0.4), metrics="bleu1").to_dict()["systems"][0]
    assert (followed["systems"][0]["metrics"], followed["systems"][0]["rows"]) == (right["metrics"], 12)


def test_stacked_seeds_within_dialogues_are_led_to_runs():
    rows = [row | {"dialogue_id": row["id"] // 2} for row in stacked("seed")]
    assert "--field run=seed" in " ".join(mpc_eval.score(rows).warnings)


@pytest.mark.parametrize("value", [lambda i: i, lambda i: i // 6, lambda i: i % 2, lambda i: {"lr": i}])
def test_a_stray_run_column_splits_nothing(value):
    rows = made_up(12)
    assert system([row | {"run": value(i)} for i, row in enumerate(rows)]) == system(rows)
    assert system([{"prediction": reply, "run": i} for i, reply in enumerate(REPLIES)]) == system(REPLIES)


def test_systems_that_share_a_key_never_pair_by_position(cli):
    files = [
        write("a.jsonl", numbered("pred", REPLIES, "qid")),
        write("b.jsonl", numbered("pred", REPLIES, "qid", SHUFFLED)),
    ]
    command = ["compare", *files, "-m", "length", "-f", "json"]
    [comparison] = json.loads(cli(*command, *advised(cli(*command))[0]).stdout)["comparisons"]
    assert (
        comparison
        == mpc_eval.compare({"a": REPLIES, "b": REPLIES}, metrics="length").to_dict()["comparisons"][0]
    )


@pytest.mark.parametrize(
    "keys",
    [
        lambda i: {"question_id": i},
        lambda i: {"Question": ASKED[i]},
        lambda i: {"dialogue_id": i // 2, "turn": i % 2},
    ],
)
def test_files_that_share_a_key_are_joined_by_it(keys):
    replies = [{**keys(i), "prediction": REPLIES[i]} for i in SHUFFLED]
    gold = [{**keys(i), "reference": GOLD[i]} for i in range(4)]
    assert mpc_eval.score(replies, references=gold).scores() == pytest.approx(mpc_eval.score(ROWS).scores())


def test_names_with_spaces_are_systems_if_they_answer_the_same_rows():
    rows = [row | {"system": name} for name in ("Baseline", "Ours w/o disc.") for row in ROWS]
    assert [each.name for each in mpc_eval.score(rows).systems] == ["Baseline", "Ours w/o disc."]


def test_a_gold_file_never_replaces_what_the_system_wrote():
    own = [{"prediction": "a", "temperature": 1, "gold_candidate": 0, "candidate_scores": [2, 1]}]
    gold = [
        {
            "reference": "a",
            "prediction": "b",
            "temperature": 0,
            "gold_candidate": 1,
            "candidate_scores": [0, 1],
        }
    ]
    found = system(own, references=gold, by="temperature", metrics="bleu1,recall1")
    assert list(found["slices"]["temperature"]) == ["1"]
    assert [each["value"] for each in found["metrics"].values()] == [100, 100]


def test_a_run_column_that_numbers_shards_is_led_back(cli):
    rows = made_up(12)
    for shard in range(2):
        write(f"part-{shard}.jsonl", [row | {"run": shard} for row in rows[shard::2]])
    command = ["score", "part-*.jsonl", "-f", "json"]
    right = table(cli("score", write("right.jsonl", rows), "-f", "json"))
    assert table(cli(*command, *advised(cli(*command))[0])) == right
