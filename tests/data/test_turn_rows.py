"""Records that hold whole generated conversations."""

import random
import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mpc_eval
from mpc_eval import InputError
from mpc_eval.data import turn_rows as conversations
from tests.helpers.sample_rows import contexts
from tests.helpers.scorer import made_up, scores, system, write


def simulated(count, seed=0, weights=(1, 1, 1), words=6):
    draw, records = random.Random(seed), []
    for number in range(count):
        speakers = draw.choices(["Al", "Bo", "Cy"], weights, k=draw.randint(3, 12))
        texts = [" ".join(draw.choices("abcdefgh", k=draw.randint(1, words))) for _ in speakers]
        turns = [{"speaker": name, "text": text} for name, text in zip(speakers, texts, strict=True)]
        opening = [{"speaker": "Al", "text": "a b c"}]
        personas = {"Al": "b c", "Bo": ["e", "f"]}
        records.append({"id": number, "context": opening, "turns": turns, "personas": personas})
    return records


def by_hand(records):
    return [
        {
            "dialogue_id": record["id"],
            "prediction": turn["text"],
            "speaker": turn["speaker"],
            "context": record["context"] + record["turns"][:index],
            "personas": record["personas"],
        }
        for record in records
        for index, turn in enumerate(record["turns"])
    ]


def evenness(record):
    counts = Counter(turn["speaker"] for turn in record["context"] + record["turns"])
    return (
        100 * stats.entropy(list(counts.values()), base=len({*counts, *record["personas"]}))
        if len(counts) > 1
        else 0
    )


def test_each_turn_is_a_row_with_the_turns_before_it(tmp_path):
    records = simulated(15)
    options = {"metrics": "dist,persona,context_copy,length", "by": "speaker,party_size,context_length"}
    pd.DataFrame(records).to_csv(tmp_path / "a.csv")
    for source in (records, write(tmp_path / "a.jsonl", records), tmp_path / "a.csv"):
        found = system(source, **options)
        del found["samples"]
        assert found == system(by_hand(records), **options) | {"bases": {}}


def test_slices_read_each_turn_of_a_long_conversation_a_few_times(monkeypatch):
    names = []
    monkeypatch.setattr(conversations, "person", lambda name: names.append(name) or name.casefold())
    turns = [
        {"speaker": "ABC"[turn % 3], "text": "Hello.", "addressee": "AZ"[turn % 2]} for turn in range(300)
    ]
    mpc_eval.score([{"turns": turns}], metrics="length", by="party_size,reply_distance")
    assert 0 < len(names) <= 2 * len(turns)


def test_participation_is_a_mean_over_conversations(monkeypatch):
    monkeypatch.setattr(conversations, "BLOCK_ROWS", 7)
    records = simulated(20, weights=(8, 1, 1))
    assert scores(records)["participation"] == pytest.approx(np.mean(list(map(evenness, records))))
    assert scores([{"turns": [["Al", "a"], ["al", "b"]]}])["participation"] == 0
    assert scores([{"turns": [["Al", "a"], ["Bo", "b"]]}])["participation"] == 100
    assert "participation" not in system(made_up(3))["skipped"]


def test_systems_pair_by_dialogue():
    a, b = simulated(30), simulated(30, seed=1, weights=(8, 1, 1))
    result = mpc_eval.compare({"a": a, "b": b[::-1]}, metrics="participation,length", by="speaker")
    found = next(each for each in result.comparisons if each.metric == "participation")
    expected = stats.ttest_rel(list(map(evenness, b)), list(map(evenness, a)))
    assert found.p == pytest.approx(max(expected.pvalue, 2 / 2**30))
    with pytest.raises(InputError, match="--common-rows"):
        mpc_eval.compare({"a": a, "b": b[1:]})
    assert mpc_eval.compare({"a": a, "b": b[1:]}, common_rows=True).systems[0].units == 29


def test_a_conversation_is_named_by_its_dialogue_its_id_or_its_place():
    turns = ["a", "b"]
    assert system([{"turns": turns, "id": i, "dialogue_id": i // 2} for i in range(4)])["units"] == 2
    long = [{"turns": turns, "model": name} for _ in range(3) for name in "ab"]
    assert [each.units for each in mpc_eval.compare(long).systems] == [3, 3]


@pytest.mark.parametrize(
    ("record", "fields"),
    [
        ({"conversation": [{"speaker": "Al", "utterance": "a"}, {"speaker": "Bo", "utterance": "b"}]}, {}),
        ({"prediction": [{"speaker": "Al", "utterance": "a"}, {"speaker": "Bo", "utterance": "b"}]}, {}),
        ({"dialog": [[{"id": "Al", "text": "a"}, {"id": "Bo", "text": "b"}]], "context": []}, {}),
        (
            {"messages": [{"role": "user", "name": n, "content": n[0].lower()} for n in ("Al", "Bo")]},
            {"turns": "messages"},
        ),
        (
            {"turns": [{"who": "Al", "says": "a"}, {"who": "Bo", "says": "b"}]},
            {"speaker": "who", "prediction": "says"},
        ),
    ],
)
def test_other_tools_conversations(tmp_path, record, fields):
    assert contexts(write(tmp_path / "a.jsonl", [record]), fields=fields) == [[], [("Al", "a")]]


def test_a_system_prompt_is_no_row_and_a_failed_conversation_is_an_empty_one():
    turns = [{"role": "system", "content": "Talk."}, {"role": "user", "content": "a"}]
    found = system([{"turns": turns}, {"turns": []}])
    assert (found["rows"], found["empty"], found["units"]) == (2, 1, 2)


@pytest.mark.parametrize("link", [{"reply_to": 1}, {"reply_to": "m1"}, {"addressee": "Al"}])
def test_reply_links(link):
    turns = [{"id": f"m{i}", "speaker": name, "text": "a"} for i, name in enumerate(["Al", "Bo", "Cy"], 1)]
    turns[2] |= link
    assert scores(
        [{"context": "go", "turns": turns}], [mpc_eval.metric(lambda row: row.answers or 0, name="to")]
    ) == {"to": pytest.approx(1 / 3)}


def test_a_conversations_own_number_counts_once():
    turns = [{"text": "a", "toxic": value} for value in (0, 0, 1)]
    found = scores(
        [{"turns": turns, "rating": 5}, {"turns": turns[:1], "rating": 1}], "length", scores="rating,toxic"
    )
    assert (found["rating"], found["toxic"]) == (3, 0.25)


def test_a_file_of_references_supplies_openings_and_personas():
    records = simulated(5)
    own = [{"id": record["id"], "turns": record["turns"]} for record in records]
    gold = [{name: record[name] for name in ("id", "context", "personas")} for record in records[::-1]]
    assert system(own, references=gold, metrics="all") == system(records, metrics="all")


def test_a_count_of_turns_is_an_ordinary_column():
    assert system([row | {"turns": 3} for row in made_up(3)]) == system(made_up(3))


def test_memory_grows_in_step_with_a_conversation():
    scores(simulated(1))
    record = {"turns": [{"speaker": "AB"[i % 2], "text": "a b"} for i in range(12_000)]}
    tracemalloc.start()
    assert system([record])["rows"] == 12_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 14e6  # one block's contexts would take 16 MB, and all of them 576 MB


def test_every_command_takes_conversations(cli):
    files = [write(f"{seed}.jsonl", simulated(12, seed)) for seed in range(2)]
    for command in (
        ["score", *files, "--floors", "--per-row", "rows.csv"],
        ["compare", *files, "--bootstrap", "--permutation", "--resamples", "200"],
        ["score", f"x={files[0]}", f"x={files[1]}", "--runs"],
    ):
        outcome = cli(*command)
        assert (outcome.exit_code, "Participation" in outcome.stdout) == (0, True), outcome.stderr
    assert cli("gate", files[0], "--baseline", files[0]).exit_code == 0


def test_a_link_to_a_missing_turn_is_no_link():
    turns = [{"id": number, "speaker": "Al", "text": "a"} for number in (5, 6, 7, 8)]
    turns[2]["reply_to"], turns[3]["reply_to"] = 1, 6
    links = []
    scores([{"turns": turns}], [mpc_eval.metric(lambda row: links.append(row.answers) or 0, name="to")])
    assert links == [None, None, None, 1]


def test_a_turn_keeps_its_addressees_and_time():
    first = {"speaker": 7, "text": "a", "addressee": ["Bo", "Cy"], "time": "1970-01-01T01:00:05+01:00"}
    seen = []
    probe = mpc_eval.metric(lambda row: seen.extend(row.context) or 0, name="probe")
    scores([{"turns": [first, ["Bo", "b"]]}], [probe])
    assert [(turn.speaker, turn.addressees, turn.time) for turn in seen] == [("7", ("Bo", "Cy"), 5)]


def test_agents_are_scored_and_the_others_are_context():
    record = {"turns": [["Al", "a b c"], ["Bot", "d"], ["Al", "e f"], ["Bot", "g h i"]]}
    assert scores([record], "length", agents="bot") == {"length": 2}
    assert contexts([record], agents=["Bot"])[0] == [("Al", "a b c")]
    with pytest.raises(InputError, match=r"no speaker is named 'Cy'\. The speakers are 'Al', 'Bot'"):
        scores([record], agents="Cy")
    with pytest.raises(InputError, match="--agent needs whole conversations"):
        scores(made_up(3), agents="Al")
