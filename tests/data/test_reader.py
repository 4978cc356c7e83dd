"""Files as people really have them give the clean file's result; bad ones give one clear message."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import mpc_eval
from mpc_eval import InputError
from mpc_eval.data.formats import lines
from tests.helpers.scorer import EXAMPLES, made_up, saved, scores, system, write

TEXTS = [
    ("null", "NaN"),
    ('He said "hi", then; left', "he said\u2028hi"),
    ("café ok", "Café\tok"),
    ("", "a b"),
    ("1", "1"),
]
ROWS = [
    {"id": i, "prediction": reply, "reference": gold, "nll": 1.5 + i, "n_tokens": 2 + i}
    for i, (reply, gold) in enumerate(TEXTS)
]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def sheet(rows=ROWS, separator=",", **options):
    out = io.StringIO()
    writer = csv.DictWriter(out, list(rows[0]), delimiter=separator, **options)
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", "\ufeff" + JSONL.replace("\n", "\r\n\r\n").rstrip()),
        (
            "a.jsonl",
            "".join(json.dumps({key: str(value) for key, value in row.items()}) + "\n" for row in ROWS),
        ),
        ("a.jsonl", JSONL.replace('"prediction": ""', '"prediction": NaN')),
        ("a.jsonl", JSONL.replace('"prediction"', '"Prediction"').replace('"n_tokens"', '"N Tokens"')),
        ("a.jsonl", JSONL.replace('"reference": "a b"', '"references": ["a b"], "we\\"ird": {}')),
        ("a.json", JSONL),
        ("a.json", json.dumps(ROWS, indent=2)),
        ("a.out", json.dumps(ROWS)),
        ("a.txt", JSONL),
        ("A.JSONL.GZ", gzip.compress(JSONL.encode(), mtime=0)),
        ("a.jsonl.xz", lzma.compress(JSONL.encode())),
        ("a.csv.bz2", bz2.compress(sheet().encode())),
        ("a.csv", "\ufeff" + sheet(quoting=csv.QUOTE_ALL)),
        ("a.csv", sheet(lineterminator="\r")),
        ("a.csv", "sep=;\n" + sheet(separator=";").replace(".5", ",5")),
        ("a.csv", "Results, model output\n\n" + sheet().replace("\r\n", "\r\n,,,,\r\n")),
        ("a.tsv", sheet(separator="\t")),
        ("a.txt", sheet(separator="\t")),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_variants_give_the_clean_result(tmp_path, name, content):
    assert system(saved(tmp_path, name, content)) == system(ROWS)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32"])
def test_other_encodings_are_named_not_guessed(tmp_path, encoding):
    path = saved(tmp_path, "a.jsonl", JSONL.encode(encoding))
    assert system(path, encoding=encoding) == system(ROWS)
    with pytest.raises(InputError, match=r"line 1: .*--encoding"):
        system(path)


def test_tabs_joined_by_a_script_keep_their_quotes(tmp_path):
    rows = [{"prediction": '"Hi" he said', "reference": '"hi'}, {"prediction": "a", "reference": 'a"'}]
    text = "prediction\treference\n" + "".join("\t".join(row.values()) + "\n" for row in rows)
    assert system(saved(tmp_path, "a.tsv", text)) == system(rows)


def test_nested_fields_survive_every_kind_of_table(tmp_path):
    rows = [json.loads(line) for line in (EXAMPLES / "persona.jsonl").read_text().splitlines()]
    rows = [row | {"references": [row.pop("reference"), "it's ok"]} for row in rows]
    pyarrow.parquet.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    pd.DataFrame(rows).to_csv(tmp_path / "a.csv")
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    sources = [tmp_path / "a.parquet", tmp_path / "a.csv", pa.Table.from_pylist(rows), columns, iter(rows)]
    for source in (*sources, pd.DataFrame(rows), pd.read_parquet(tmp_path / "a.parquet")):
        assert system(source, metrics="all") == system(rows, metrics="all")


@pytest.mark.parametrize(
    ("cell", "references"),
    [
        (str(np.array(["a", "it's"])), ["a", "it's"]),
        ("[\"'a' 'b' c\"]", ["'a' 'b' c"]),
        ("[1]", "[1]"),
        ("[a]", "[a]"),
    ],
)
def test_a_cell_is_a_list_only_if_it_reads_as_one(tmp_path, cell, references):
    path = saved(tmp_path, "a.csv", sheet([{"prediction": "a", "reference": cell}]))
    assert system(path) == system([{"prediction": "a", "reference": references}])


def test_long_ids_and_accented_labels_have_one_spelling():
    rows = [{"id": 10**19 + 1, "prediction": "a", "act": "é", "predicted_act": "E\u0301"}]
    assert scores(rows, references=[{"id": str(10**19 + 1), "reference": "a"}])["act_accuracy"] == 100


def test_a_hugging_face_dataset_is_read_in_its_selected_order():
    datasets = pytest.importorskip("datasets")
    assert system(datasets.Dataset.from_list(ROWS).select([3, 1])) == system([ROWS[3], ROWS[1]])


def test_parallel_lists():
    rows = [{"prediction": "a b", "references": ["a", "b c"]}, {"prediction": "d", "reference": "d"}]
    assert scores(np.array(["a b", "d"]), references=[["a", "b c"], "d"]) == scores(rows)
    assert mpc_eval.score(
        predictions=pd.Series(["a b", "d"]), references=[["a", "b c"], ["d"]]
    ).scores() == scores(rows)
    with pytest.raises(InputError, match="has 1 rows but references has 2"):
        scores(["a"], references=["a", "b"])


def test_line_aligned_text_keeps_empty_replies_and_pools_references(tmp_path):
    files = [
        saved(tmp_path, *file)
        for file in (("p", "a b\r\n\r\nc\u2028d"), ("r", "a\nx\nc\n"), ("s", "b\n\nd\n"))
    ]
    rows = [("a b", ["a", "b"]), ("", ["x"]), ("c d", ["c", "d"])]
    assert system(files[0], references=files[1:]) == system(
        [{"prediction": p, "references": r} for p, r in rows]
    )
    with pytest.raises(InputError, match="p, line 3: has no reference"):
        system(files[0], references=saved(tmp_path, "short", "a\nb\n"))


def test_gold_fields_join_by_id(tmp_path):
    gold = [{"id": "2", "response": "c", "persona": "tea"}, {"id": 1, "response": "a b", "persona": "cat"}]
    replies = [{"id": 1, "output": "a cat"}, {"id": 2, "output": "c"}]
    expected = [{"prediction": "a cat", "reference": "a b", "persona": "cat"}]
    expected.append({"prediction": "c", "reference": "c", "persona": "tea"})
    assert system(replies, references=saved(tmp_path, "gold.csv", sheet(gold))) == system(expected)
    with pytest.raises(InputError, match="item 1: the id 1 is not in"):
        system(replies, references=gold[:1])
    with pytest.raises(InputError, match="item 3, field 'id'"):
        system(replies, references=gold * 2)


def test_shards_standard_input_and_names(cli):
    rows = made_up(12)
    Path("run").mkdir()
    for index, row in enumerate(rows):
        write(f"run/part-{index}.jsonl", [row])
    write("whole.jsonl", rows)
    arguments = ["whole.jsonl", "run", "run/part-*.jsonl", "-", *(f"x=run/part-{i}.jsonl" for i in range(12))]
    result = json.loads(cli("score", *arguments, "-f", "json", input=Path("whole.jsonl").read_text()).stdout)
    assert [each.pop("name") for each in result["systems"]] == ["whole", "run", "part", "stdin", "x"]
    assert all(each == result["systems"][0] for each in result["systems"])


def test_files_of_one_name_take_their_folders_names(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    paths = [write(tmp_path / name / "predictions.jsonl", ROWS) for name in "ab"]
    assert [each.name for each in mpc_eval.score(paths).systems] == ["a", "b"]


def test_a_long_table_splits_into_systems_but_not_by_a_system_prompt():
    a, b = made_up(20), made_up(20, seed=1)
    long = [
        row | {"model": name} for pair in zip(a, b, strict=True) for name, row in zip("ab", pair, strict=True)
    ]
    assert mpc_eval.compare(long).comparisons == mpc_eval.compare({"a": a, "b": b}).comparisons
    assert list(system(long, by="model")["slices"]["model"]) == ["a", "b"]
    assert system([row | {"system": f"You are {row['speaker']}"} for row in a]) == system(a)


@pytest.mark.parametrize(
    ("row", "note"),
    [
        (
            {"prompt": "q", "predict": "a", "label": "a b"},
            "'predict' as the prediction, 'label' as the reference",
        ),
        (
            {"Response": "a", "GOLD": "a b", "label": 3},
            "'Response' as the prediction, 'GOLD' as the reference",
        ),
        ({"prediction": "a", "output": "z", "reference": "a b", "target": "z"}, None),
    ],
)
def test_common_names_work_and_the_choice_is_stated(row, note):
    result = mpc_eval.score([row])
    assert result.scores()["rouge1"] == pytest.approx(200 / 3)
    assert note in result.warnings[0] if note else not result.warnings


def test_doubtful_names_are_never_guessed():
    row = {"response": "a b", "output": "a"}
    with pytest.raises(InputError, match="--field prediction=output --field reference=response"):
        scores([row])
    assert scores([row], fields={"prediction": "output", "reference": "response"})["bleu1"] < 40
    result = mpc_eval.score([{"prediction": "a", "response": "a", "label": "1"}])
    assert "bleu1" in result.systems[0].skipped
    assert "--field reference=response" in result.warnings[0]


def test_field_paths():
    row = {"choices": [{"text": "a"}], "meta": {"gold": "a", "topic": "tea"}}
    found = system([row], fields={"prediction": "choices.0.text", "reference": "meta.gold"}, by="meta.topic")
    assert found["slices"]["meta.topic"]["tea"]["metrics"]["bleu1"]["value"] == 100
    with pytest.raises(InputError, match=r"no row has 'meta\.glod'"):
        system([row], fields={"prediction": "choices.0.text", "reference": "meta.glod"})


def test_nothing_depends_on_where_blocks_end(tmp_path, monkeypatch):
    rows = made_up(60, dialogue=3)
    rows[0]["prediction"] = "<late> " + rows[0]["prediction"]
    rows[50] |= {"act": "late", "id": "fifty", "nll": "7", "persona": ["w1"], "reference": ["w1", "w2"]}
    path = write(tmp_path / "a.jsonl", rows)

    def result():
        text = mpc_eval.render(mpc_eval.score(path, metrics="all", by="speaker"), "json")
        return json.loads(text, parse_float=lambda digits: round(float(digits), 9))

    expected = result()
    monkeypatch.setattr(lines, "BLOCK_CHARACTERS", 500)
    monkeypatch.setattr("mpc_eval.text.lexicon._MAX_REMEMBERED", 100)
    assert result() == expected


def test_a_type_may_change_after_100_000_rows(tmp_path):
    rows = [{"id": i, "prediction": "a", "reference": "a"} for i in range(100_000)]
    path = write(
        tmp_path / "a.jsonl", [*rows, {"id": "x", "prediction": "a", "reference": ["b"], "persona": "c"}]
    )
    found = system(path)["metrics"]
    assert (found["rouge1"]["value"], found["persona_f1"]["rows"]) == (pytest.approx(100 / 1.00001), 1)


GOOD = '{"prediction": "a", "reference": "a"}\n\n'


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", "", "a.jsonl: has no rows"),
        ("a.jsonl", " \n\n", "a.jsonl: has no rows"),
        ("a.jsonl", GOOD + '{"prediction": "a', "line 3: not valid JSON"),
        ("a.jsonl", GOOD + "[1]", "line 3: expected {"),
        ("a.jsonl", GOOD + '{"prediction": 3}', "line 3, field 'prediction': expected text"),
        ("a.jsonl", GOOD + '{"reference": [1]}', "line 3, field 'reference'"),
        ("a.jsonl", GOOD + '{"nll": -1, "n_tokens": 2}', "line 3, field 'nll'"),
        ("a.jsonl", GOOD + '{"nll": Infinity, "n_tokens": 2}', "line 3, field 'nll'"),
        ("a.jsonl", GOOD + '{"nll": 1, "n_tokens": 2.5}', "line 3, field 'n_tokens'"),
        ("a.jsonl", GOOD + '{"nll": 1, "n_tokens": true}', "line 3, field 'n_tokens'"),
        ("a.jsonl", GOOD + '{"nll": 1, "n_tokens": 0}', "line 3, field 'n_tokens'"),
        ("a.jsonl", GOOD + '{"n_correct": 3, "n_tokens": 2}', "line 3, field 'n_correct'"),
        ("a.jsonl", GOOD + '{"reference_logprobs": [-1, 0.1]}', "line 3, field 'reference_logprobs'"),
        ("a.jsonl", GOOD + '{"personas": "x"}', "line 3, field 'personas'"),
        (
            "a.jsonl",
            GOOD.encode() + b'{"prediction": "caf\xe9"}',
            "line 3: not valid utf-8; specify its encoding",
        ),
        ("a.jsonl", '{"text": "a"}', "no row has a prediction; its fields: 'text'"),
        ("a.jsonl", GOOD + '{"x": ' + "[" * 100_000, "line 3: nested beyond"),
        ("a.jsonl", GOOD + '{"x": "' + "a" * lines.MAX_LINE + '"}\n', "line 3: longer than the limit"),
        (
            "a.jsonl",
            GOOD + '{"prediction": "' + "a " * 20_001 + '"}',
            "line 3, field 'prediction': 20,001 tokens",
        ),
        (
            "a.jsonl",
            GOOD + json.dumps({"reference": ["a"] * 10_001}),
            "line 3, field 'references': 10,001 texts",
        ),
        ("a.jsonl.gz", gzip.compress(GOOD.encode(), mtime=0)[:-9], "cut off or damaged"),
        ("a.json", '[{"prediction": "a"},\n{"prediction"', "line 2: not valid JSON"),
        ("a.json", '{\n"data": []}', "no row has a prediction"),
        ("a.csv", "prediction,reference\na,b\nc", "line 3: 1 cells where the header has 2"),
        ("a.csv", "prediction,reference\nwell, yes,b\n", "line 2: 3 cells"),
        ("a.csv", 'prediction,reference\na,"b\nc,d\n', "line 2: not valid CSV"),
        ("a.csv", "prediction,prediction\na,b\n", "more than once"),
        ("a.csv", "a,b\nc,d\n", "no header row"),
        ("a.parquet", "PAR1 no", "not a readable Parquet file"),
        ("a.xlsx", b"PK\x03\x04", "save the sheet as CSV"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_bad_input_exits_2_with_the_place(cli, tmp_path, name, content, message):
    saved(tmp_path, name, content)
    result = cli("score", name, "--per-row", "rows.jsonl")
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith(f"Error: {name}")
    assert message in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_500_levels_of_nesting_are_read(tmp_path):
    path = saved(tmp_path, "a.jsonl", '{"prediction": "a", "x": ' + "[" * 499 + "]" * 499 + "}\n")
    assert system(path)["rows"] == 1


def damaged(content, seed):
    draw, data = random.Random(seed), bytearray(content)
    for _ in range(draw.randint(1, 3)):
        at = draw.randrange(len(data) + 1)
        junk = draw.choice(
            [b"", b"", b"\n", b'"', b",", b"\\", b"\xff", b"\0", b"-", b"[", b"}", b"e9", b"null"]
        )
        data[at : at + draw.choice([0, 0, 1, 1, 9, len(data)])] = junk
    return bytes(data)


def literal_rows(name, content):
    """What the standard library reads, for those damaged files that we accept."""
    if name.endswith(".parquet"):
        return pyarrow.parquet.read_table(io.BytesIO(content)).to_pylist()
    text = (gzip.decompress(content) if name.endswith(".gz") else content).decode()
    if name.endswith(".csv"):
        rows = [row for row in csv.DictReader(io.StringIO(text.lstrip("\n"))) if any(row.values())]
        return [{key: value or None for key, value in row.items()} for row in rows]
    if name.endswith(".json"):
        return json.loads(text)
    rows, rest = [], text.strip()
    while rest:
        row, end = json.JSONDecoder().raw_decode(rest)
        rows, rest = [*rows, row], rest[end:].lstrip()
    return rows


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv", "a.jsonl.gz", "a.parquet"])
def test_damaged_files_give_the_right_result_or_an_input_error(tmp_path, name):
    parquet = io.BytesIO()
    pyarrow.parquet.write_table(pa.Table.from_pylist(ROWS), parquet)
    clean = {"json": json.dumps(ROWS).encode(), "csv": sheet().encode(), "parquet": parquet.getvalue()}
    clean |= {"jsonl": JSONL.encode(), "gz": gzip.compress(JSONL.encode(), mtime=0)}
    refused = 0
    for seed in range(300):
        content = damaged(clean[name.rpartition(".")[2]], seed)
        try:
            found = system(saved(tmp_path, name, content))
        except InputError:
            refused += 1
        else:
            assert found == system(literal_rows(name, content)), content
    assert 100 < refused < 300
