"""Other tools' records give the result of the same rows in our own form."""

import json

import pandas as pd
import pytest

import mpc_eval
from mpc_eval import InputError
from mpc_eval.data.formats import lines
from tests.helpers.sample_rows import (
    ASKED,
    BATCH_GOLD,
    GOLD,
    REPLIES,
    ROWS,
    SHUFFLED,
    TRIPLES,
    batch,
    chat,
    completion,
    contexts,
    figures,
    warnings,
)
from tests.helpers.scorer import saved, scores, system, write


def responses_api(text):
    message = {"type": "message", "content": [{"type": "output_text", "text": text}]}
    return {"status_code": 200, "body": {"output": [{"type": "reasoning", "summary": []}, message]}}


@pytest.mark.parametrize(
    "rows",
    [
        batch(completion),
        batch(responses_api),
        batch(lambda text: {"status_code": 200, "body": {"choices": [{"text": text}]}}),
        batch(lambda text: completion(text)["body"]),
        [
            {"custom_id": f"t{i}", "result": {"type": "succeeded", "message": {"content": [part]}}}
            for i in SHUFFLED
            for part in [{"type": "text", "text": REPLIES[i]}]
        ],
    ],
)
@pytest.mark.parametrize("key", ["id", "custom_id"])
def test_batch_output_joins_by_its_custom_id(tmp_path, clean, rows, key):
    gold = [{key: row["id"], "reference": row["reference"]} for row in BATCH_GOLD]
    assert figures(write(tmp_path / "out.jsonl", rows), references=gold) == clean


def test_failed_requests_are_counted_and_scored_as_empty():
    rows = batch(completion)
    rows[0] |= {"response": None, "error": {"code": "batch_expired", "message": "expired"}}
    rows[1] |= {"response": {"status_code": 400, "body": None}, "error": "too long"}
    rows[2] |= {"response": {"status_code": 429, "body": {"error": {"message": "slow down"}}}}
    rows[3]["response"] = completion(REPLIES[1], finish_reason="length")
    found = system(rows, references=BATCH_GOLD)
    assert (found["rows"], found["empty"]) == (4, 3)
    assert "3 of its requests failed" in warnings(rows, references=BATCH_GOLD)
    assert "1 of its replies were cut off" in warnings(rows, references=BATCH_GOLD)
    with pytest.raises(InputError, match="3 of its requests failed"):
        system(rows[:3])
    with pytest.raises(InputError, match="all 3 of its requests failed"):
        system(rows[:3], references=[row | {"should_reply": False} for row in BATCH_GOLD])


def test_batch_output_never_joins_by_position_out_of_order(clean):
    with pytest.raises(InputError, match="not sorted by 'custom_id'"):
        system(batch(completion), references=GOLD)
    assert figures(sorted(batch(completion), key=lambda row: row["custom_id"]), references=GOLD) == clean


def test_batch_requests_supply_the_contexts():
    requests = [{"custom_id": f"t{i}", "body": {"messages": chat(asked)}} for i, asked in enumerate(ASKED)]
    assert contexts(batch(completion), references=requests) == [[("user", ASKED[i])] for i in SHUFFLED]


def sample(number, **fields):
    asked, reply, gold = TRIPLES[number]
    arguments = {"gen_args_0": {"arg_0": asked, "arg_1": {"until": []}}}
    row = {"doc_id": number, "doc": {}, "target": gold, "arguments": arguments, "resps": [[f"A: {reply}"]]}
    return row | {"filtered_resps": [reply], "filter": "none", "exact_match": number % 2} | fields


def episode(*triples):
    parleys = [
        [
            {"id": "task", "text": asked, "eval_labels": [gold]},
            {"id": "bot", "text": reply, "metrics": {"f1": 0.5}},
        ]
        for asked, reply, gold in triples
    ]
    return {"dialog": parleys, "context": [], "metadata_path": "log.metadata"}


RECORDS = {
    "swift infer": [{"response": r, "labels": g, "messages": chat(a, r)} for a, r, g in TRIPLES],
    "swift training": [{"response": r, "labels": g, "messages": chat(a)} for a, r, g in TRIPLES],
    "chat": [{"messages": chat(a, r), "reference": g} for a, r, g in TRIPLES],
    "chat of gold": [{"messages": chat(a, g), "pred": r, "gold": g} for a, r, g in TRIPLES],
    "parts": [{"messages": chat(a, [{"type": "text", "text": r}]), "reference": g} for a, r, g in TRIPLES],
    "ShareGPT": [
        {"conversations": [{"from": "human", "value": a}, {"from": "gpt", "value": r}], "target": g}
        for a, r, g in TRIPLES
    ],
    "lm-eval": list(map(sample, SHUFFLED)),
    "MPCEval": [
        {
            "context": [{"speaker": "Al", "utterance": a}],
            "next_speaker": "Bo",
            "next_message": r,
            "reference": g,
        }
        for a, r, g in TRIPLES
    ],
    "ParlAI": [episode(triple) for triple in TRIPLES],
    "loose names": [{"question": a, "gt_answer": g, "model_answer": r} for a, r, g in TRIPLES],
    "one text in a list": [{"prediction": [r], "reference": g} for _, r, g in TRIPLES],
    "two names": [{"prediction": r, ("reference", "target")[len(r) % 2]: g} for _, r, g in TRIPLES],
    "list or alias": [
        {"pred": REPLIES[0], "references": GOLD[:1]},
        *({"pred": r, "gold": g} for _, r, g in TRIPLES[1:]),
    ],
}


@pytest.mark.parametrize("name", RECORDS)
def test_records_of_other_tools(tmp_path, monkeypatch, clean, name):
    path = write(tmp_path / "a.jsonl", RECORDS[name])
    pd.DataFrame(RECORDS[name]).to_csv(tmp_path / "a.csv")
    for source in (path, RECORDS[name], pd.DataFrame(RECORDS[name]), tmp_path / "a.csv"):
        assert figures(source) == clean
    monkeypatch.setattr(lines, "BLOCK_CHARACTERS", 50)
    assert figures(path) == clean


def test_the_last_message_is_no_context_but_a_parroted_turn_is(clean):
    rows = RECORDS["swift infer"]
    assert contexts(rows, fields={"context": "messages"}) == [[("user", asked)] for asked in ASKED]
    assert figures(rows, fields={"prediction": "messages.-1.content"}) == clean
    assert figures(REPLIES, references=[{"messages": chat(a, g)} for a, _, g in TRIPLES]) == clean
    assert scores([{"prediction": "a b", "context": chat("c", "a b")}], "context_copy") == {
        "context_copy": 100
    }


def test_a_system_prompt_is_no_participant():
    people = [{"role": "user", "name": name, "content": "hi"} for name in ("Al", "Bo", "Cy")]
    row = {"prediction": "a", "speaker": "Al", "context": [{"role": "system", "content": "Chat."}, *people]}
    assert list(system([row], by="party_size")["slices"]["party_size"]) == ["3"]
    row["context"] = [{"speaker": "system", "text": "Hello."}, {"speaker": "Al", "text": "Hi."}]
    assert list(system([row], by="party_size")["slices"]["party_size"]) == ["2"]


def test_harness_filters_lists_and_metrics(clean):
    rows = [sample(i, filter=name) for name in ("strict", "loose") for i in range(4)]
    result = mpc_eval.score(rows, scores="exact_match")
    assert [(each.name, each.rows) for each in result.systems] == [("strict", 4), ("loose", 4)]
    assert result.scores("loose") == scores(ROWS) | {"exact_match": 0.5}
    listed = [sample(i, target=str([GOLD[i], "It's not"])) for i in range(4)]
    assert figures(listed) == figures([row | {"reference": [row["reference"], "It's not"]} for row in ROWS])
    assert figures([sample(i, target="x") for i in SHUFFLED], references=GOLD) == clean
    choices = [sample(i, filtered_resps=[["-1.5", "False"], ["-0.2", "True"]], target="1") for i in range(4)]
    with pytest.raises(InputError, match="likelihoods of choices"):
        system(choices)
    assert scores(choices, scores="exact_match") == {"exact_match": 0.5}


def test_next_speakers_are_predictions_only_beside_gold_ones():
    rows = RECORDS["MPCEval"]
    assert list(system(rows, by="speaker")["slices"]["speaker"]) == ["Bo"]
    assert "speaker_accuracy" not in scores(rows)
    gold = [row | {"next_speaker": name} for row, name in zip(rows, ["Bo", "Al", "Al", "Al"], strict=True)]
    gold = [{name: value for name, value in row.items() if name != "reference"} for row in gold]
    assert scores(rows, "speaker_accuracy,bleu1", references=gold) == {"speaker_accuracy": 25, "bleu1": 100}


def test_an_episode_is_a_dialogue_whose_history_has_the_labels(tmp_path):
    episodes = [episode(*TRIPLES[:3]), episode(TRIPLES[3])]
    episodes[0]["dialog"][0][0]["text"] = f"your persona: i keep a shed\n{ASKED[0]}"
    path = saved(tmp_path, "log.jsonl", "\n".join(json.dumps(each, indent=4) for each in episodes))
    found = system(path, scores="metrics.f1")
    assert (found["rows"], found["units"], found["metrics"]["persona_f1"]["rows"]) == (4, 2, 3)
    assert found["metrics"]["metrics.f1"]["value"] == 0.5
    assert [text for _, text in contexts(path)[1]] == [ASKED[0], GOLD[0], ASKED[1]]


def fairseq(order, detokenised=True):
    text = f"2021-01-01 | INFO | fairseq_cli.generate | {'{settings} ' * 1000}\n"
    for i in order:
        text += f"S-{i}\t{ASKED[i]}\nT-{i}\t{GOLD[i]}\n"
        for reply in (REPLIES[i], "a worse one"):
            text += f"H-{i}\t-0.5\tx@@ y\nD-{i}" if detokenised else f"H-{i}"
            text += f"\t-0.5\t{reply}\nP-{i}\t-0.4 -0.6\n"
    return text + "Generate test with beam=5: BLEU4 = 20.00\n"


def test_fairseq(tmp_path, clean):
    assert figures(saved(tmp_path, "generate-test.txt", fairseq(SHUFFLED))) == clean
    assert figures(saved(tmp_path, "old.out", fairseq(SHUFFLED, False).replace("\n", "\r\n"))) == clean
    shards = [saved(tmp_path, f"{i}.txt", fairseq([i + 2, i])) for i in range(2)]
    assert figures(shards, references=GOLD) == clean


def test_shards_of_two_shapes_are_refused(tmp_path):
    shards = [write(tmp_path / "1.jsonl", batch(completion)), write(tmp_path / "2.jsonl", ROWS)]
    with pytest.raises(InputError, match="use the same format for all rows"):
        system(shards)


def test_prompts_in_a_file_of_references_take_no_reference_away(clean):
    assert figures(ROWS, references=[{"messages": chat(asked)} for asked in ASKED]) == clean


def test_an_incomplete_response_is_reported_as_cut_off():
    rows = batch(responses_api)
    rows[0]["response"]["body"] |= {
        "status": "incomplete",
        "incomplete_details": {"reason": "max_output_tokens"},
    }
    assert "1 of its replies were cut off" in warnings(rows, references=BATCH_GOLD)
