"""Other tools' files, and JSON and workbooks in every layout, give the result of the same rows in our own form."""

import gzip
import json
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

import mpc_eval
from mpc_eval import InputError
from mpc_eval.records.formats import grid, lines
from tests.scorer.support import saved, scores, system, write

ASKED = ["Where is the ladder?", "Who fed the cat?", "Will it rain later?", "What did the vet say?"]
REPLIES = ["It is behind the shed.", "I fed her, twice.", "No, not before Sunday.", "She said to wait."]
GOLD = ["It is in the shed.", "Nobody fed her yet.", "Not before Monday, no.", "She said to come back."]
ROWS = [{"prediction": reply, "reference": gold} for reply, gold in zip(REPLIES, GOLD, strict=True)]
TRIPLES = list(zip(ASKED, REPLIES, GOLD, strict=True))
SHUFFLED = [2, 0, 3, 1]
FRAME = pd.DataFrame(ROWS)


def figures(source, **options):
    """Rows and scores, with the share of the replies that their contexts hold."""
    found = system(source, metrics="bleu1,rougeL,dist1,context_copy", **options)
    values = {name: round(each["value"], 9) for name, each in found["metrics"].items()}
    return {"rows": found["rows"], "context_copy": 0, **values}


@pytest.fixture(scope="module")
def clean():
    return figures(ROWS)


def warnings(source, **options):
    return " | ".join(mpc_eval.score(source, **options).warnings)


def contexts(source, **options):
    seen = []

    def collect(row):
        seen.append([(turn.speaker, turn.text) for turn in row.context])
        return 0

    mpc_eval.score(source, metrics=collect, **options)
    return seen


def chat(*texts):
    return [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]


def batch(body):
    return [
        {"id": f"req_{9 - i}", "custom_id": f"t{i}", "response": body(REPLIES[i]), "error": None}
        for i in SHUFFLED
    ]


def completion(text, **choice):
    return {"status_code": 200, "body": {"choices": [{"message": {"content": text}, **choice}]}}


def responses_api(text):
    message = {"type": "message", "content": [{"type": "output_text", "text": text}]}
    return {"status_code": 200, "body": {"output": [{"type": "reasoning", "summary": []}, message]}}


BATCH_GOLD = [{"id": f"t{i}", "reference": gold} for i, gold in enumerate(GOLD)]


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


def test_batch_output_never_joins_by_position_out_of_order(clean):
    with pytest.raises(InputError, match="comes in any order"):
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


KEYED = {
    str(i): {"origin_prompt": [{"role": "HUMAN", "prompt": a}], "prediction": r, "gold": g}
    for i, (a, r, g) in enumerate(TRIPLES)
}
DOCUMENTS = {
    "OpenCompass": KEYED,
    "its results": {"accuracy": 1, "details": {"type": "GEN", **KEYED}},
    "keyed by name": dict(zip("abcd", ROWS, strict=True)),
    "wrapped": {"model": "m", "config": {"stop": ["x"]}, "stages": [{"seconds": 1}], "results": ROWS},
    "beside settings": {"id": 7, "output": "runs/7", "results": ROWS},
    "lists beside settings": {"output": "runs/7", "predictions": REPLIES, "references": GOLD},
    "wrapped twice": {"run": {"seed": 1, "predictions": ROWS}},
    "lists": {"model": "m", "bleu": [1, 2], "predictions": REPLIES, "references": [[gold] for gold in GOLD]},
    "wrapped lists": {"data": {"hyp": REPLIES, "ref": GOLD}},
    "columns out of step": {
        "prediction": dict(enumerate(REPLIES)),
        "reference": {i: GOLD[i] for i in SHUFFLED},
    },
    **{kind: json.loads(FRAME.to_json(orient=kind)) for kind in ("columns", "index", "split", "table")},
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("name", DOCUMENTS)
def test_json_documents(tmp_path, clean, name, indent):
    assert figures(saved(tmp_path, "a.json", json.dumps(DOCUMENTS[name], indent=indent) + "\n")) == clean


def test_keys_join_rows_but_those_of_shards_may_start_again(tmp_path, clean):
    replies = saved(tmp_path, "a.json", json.dumps({f"t{i}": REPLIES[i] for i in SHUFFLED}))
    assert figures(replies, references=BATCH_GOLD) == clean
    lists = saved(tmp_path, "gold.json", json.dumps({f"t{i}": [gold] for i, gold in enumerate(GOLD)}))
    assert figures(replies, references=lists) == clean
    assert figures([chat(a, r) for a, r, _ in TRIPLES], references=GOLD) == clean
    shards = [saved(tmp_path, f"s_{i}.json", json.dumps(dict(enumerate(ROWS[i : i + 2])))) for i in (0, 2)]
    assert system(shards) == system(ROWS)


def test_one_record_is_no_wrapper(tmp_path):
    row = {"prediction": "a b", "references": ["a", "b"], "context": [{"speaker": "Al", "text": "a"}]}
    ranked = {"candidate_scores": [1, 2], "gold_candidate": 1, "candidates": ["a", "b"]}
    losses = {"reference_logprobs": [-1, -2], "context": ["a", "b"]}
    for record in (row, ranked, losses):
        assert system(saved(tmp_path, "a.json", json.dumps(record))) == system([record])
    gold = write(tmp_path / "gold.jsonl", [{"id": 1, "references": ["a", "b"]}])
    assert scores([{"id": 1, "prediction": "b"}], references=gold)["bleu1"] == 100


def test_python_objects(clean):
    ids = [f"t{i}" for i in range(4)]
    replies, gold = pd.Series(REPLIES, ids), pd.Series(GOLD, ids).iloc[SHUFFLED]
    repeated = pd.concat([FRAME, pd.DataFrame([[1, 2]] * 4, columns=["x", "x"])], axis=1)
    for source in (
        FRAME.to_dict(),
        FRAME.to_dict("index"),
        {"prediction": replies, "reference": gold},
        repeated,
    ):
        assert mpc_eval.score(source).scores() == scores(ROWS)
    assert figures(replies, references=gold) == clean
    assert figures(replies.set_axis([7, 5, 3, 1]), references=gold.set_axis([3, 7, 1, 5])) == clean
    assert figures(pd.Series(REPLIES), references=pd.Series(GOLD, [0, 2, 3, 9])) == clean
    assert figures(pa.array(REPLIES), references=pa.chunked_array([GOLD[:1], GOLD[1:]])) == clean
    gaps = pd.Series(["a", pd.NA], dtype="string")
    assert system(gaps) == system(gaps.tolist()) == system(["a", ""])
    assert scores({"prediction": {"q1": "cats"}, "reference": {"q1": "dogs"}})["bleu1"] == 0


def test_a_default_index_beside_a_shuffled_one_has_two_readings():
    gold = pd.Series(GOLD).iloc[SHUFFLED]
    with pytest.raises(InputError, match="'id': 'index'"):
        system(pd.Series(REPLIES), references=gold)
    with pytest.raises(InputError, match="sort_index"):
        system({"prediction": pd.Series(REPLIES), "reference": gold})


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_with_a_title_notes_and_totals(tmp_path):
    rows = [row | {"id": i, "nll": 1.5 + i, "n_tokens": 3} for i, row in enumerate(ROWS)]
    rows[0]["prediction"] = "42"
    cells = [[None, *row.values()] for row in rows]
    cells[0][1] = 42
    sheet = [[None, "Model", "ours"], [], [None, *rows[0]], *cells, [], [None, "Total", None, None, 12, 12]]
    path = workbook(tmp_path / "a.xlsx", notes=[["Model", "ours"], ["Seed", 1]], results=sheet)
    assert system(path) == system(rows)
    assert "left out row 9, which holds totals" in warnings(path)


def test_an_opendocument_sheet(tmp_path, clean):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    rows = [ROWS[0].keys(), *(row.values() for row in ROWS)]
    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{body}</table:table>')
    assert figures(tmp_path / "a.ods") == clean


def test_merged_cells_belong_to_each_of_their_rows(tmp_path):
    pd.concat({"a": FRAME, "b": FRAME}, names=["system", "id"]).to_excel(tmp_path / "a.xlsx")
    assert [(each.name, each.rows) for each in mpc_eval.score(tmp_path / "a.xlsx").systems] == [
        ("a", 4),
        ("b", 4),
    ]


def test_a_workbook_with_a_far_cell_is_refused_unopened(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = "prediction", 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="XFD1000000"):
        system(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("last", "rows"),
    [
        ("Total,,,9", 3),
        ("Mean,,,3.0\nSD,,,1", 3),
        (",Total,,9", 3),
        (",,,9", 3),
        ("Total,9", 3),
        ("4,,,9", 4),
        ("Max,,,9", 4),
        ("4,,,3", 4),
        ("4,Total,total,9", 4),
        ("4,Total,,7", 4),
        ("Total,a reply,,9", 4),
    ],
)
def test_only_totals_are_left_out(tmp_path, last, rows):
    text = f"id,prediction,reference,words\n1,a,a,2\n2,b,b,3\n3,c,d,4\n{last}\n"
    assert system(saved(tmp_path, "a.csv", text))["rows"] == rows


def test_sheets_that_were_joined_with_their_headers(tmp_path, clean):
    assert (
        figures(saved(tmp_path, "a.csv", FRAME[:2].to_csv(index=False) + FRAME[2:].to_csv(index=False)))
        == clean
    )


@pytest.mark.parametrize("block", [20, 1 << 22])
def test_stray_quotes_merge_no_rows_in_any_block(tmp_path, monkeypatch, block):
    monkeypatch.setattr(lines, "BLOCK_CHARACTERS", max(block, 60))
    monkeypatch.setattr(grid, "BLOCK_CHARACTERS", block)
    replies = ['"so"', *["fine"] * 40, '"i never', "ok", 'of 15"', "yes"]
    text = "Run 7\nprediction\treference\n" + "".join(f"{reply}\tso ok\n" for reply in replies)
    assert system(saved(tmp_path, "a.tsv", text)) == system(replies, references=["so ok"] * len(replies))


def test_decimal_commas_where_they_cannot_be_thousands(tmp_path):
    text = "prediction\tnll\tn_tokens\na\t1,250\t2\n"
    expected = [
        {"prediction": "a", "nll": 1.25, "n_tokens": 2},
        {"prediction": "b", "nll": 2.5, "n_tokens": 1},
    ]
    assert system(saved(tmp_path, "a.tsv", text + "b\t2,5\t1\n")) == system(expected)
    with pytest.raises(InputError, match="decimal point"):
        system(saved(tmp_path, "a.tsv", text))


@pytest.mark.parametrize(("name", "header"), [("a.txt", ""), ("a.csv", "prediction\n")])
def test_blank_lines_are_replies_until_the_last_reference(tmp_path, monkeypatch, name, header):
    monkeypatch.setattr(lines, "BLOCK_CHARACTERS", 12)
    path = saved(tmp_path, name, header + "a" + "\n" * 30 + "b\n" + "\n" * 30)
    replies = ["a", *[""] * 29, "b"]
    assert system(path) == system(replies)
    for size in (31, 33):
        gold = saved(tmp_path, "gold.txt", "a\n" * size + "\n\n")
        assert system(path, references=gold) == system([*replies, "", ""][:size], references=["a"] * size)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("".join(f"Source : {a}\nTarget : {g}\nPredict: {r}\n\n" for a, r, g in TRIPLES), "a log"),
        ("".join(f"SENT {i}: {ASKED[i]}\nPRED {i}: {REPLIES[i]}\n" for i in range(4)), "a log"),
        ("".join(f"{r}\t{g}\n" for _, r, g in TRIPLES), "2 cells between tabs"),
    ],
)
def test_logs_and_bare_tables_are_not_taken_for_replies(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        system(saved(tmp_path, "out.txt", text))


def test_names_at_the_start_of_replies_make_no_log(tmp_path):
    replies = ["al: try it", "bo: it works", "al: good", "bo: yes", "Answer: no"]
    assert system(saved(tmp_path, "a.txt", "\n".join(replies))) == system(replies)


@pytest.mark.parametrize("name", ["a.txt.gz", "a.jsonl.gz"])
def test_endless_blank_lines_are_refused(tmp_path, name):
    with pytest.raises(InputError, match="limit of 20,000,000 lines"):
        system(saved(tmp_path, name, gzip.compress(b"\n" * 10_000_000, 1) * 160))


def test_sums_are_no_totals_where_the_replies_are_numbers(tmp_path):
    assert (
        system(saved(tmp_path, "a.csv", "task,prediction,reference\nadd,1,1\nadd,4,4\nsum,5,5\n"))["rows"]
        == 3
    )


def test_shards_of_two_shapes_are_refused(tmp_path):
    shards = [write(tmp_path / "1.jsonl", batch(completion)), write(tmp_path / "2.jsonl", ROWS)]
    with pytest.raises(InputError, match="give all rows one form"):
        system(shards)


def test_prompts_in_a_file_of_references_take_no_reference_away(clean):
    assert figures(ROWS, references=[{"messages": chat(asked)} for asked in ASKED]) == clean


def test_a_default_index_is_no_key_to_ids(clean):
    frame = pd.DataFrame({"id": SHUFFLED, "prediction": REPLIES, "x": GOLD})
    assert figures(frame, references=frame["x"]) == clean
