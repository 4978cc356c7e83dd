"""A saved result says how it was made, and holds no absolute path, credential or text of the data."""

import hashlib
import json
import shlex

import mpc_eval
from tests.helpers.scorer import made_up, write


def test_the_recorded_command_gives_the_same_result(cli):
    write("a.jsonl", made_up(20))
    new = write("b.jsonl", made_up(20, seed=1))
    first = cli("compare", "old=a.jsonl", new, "-m", "bleu1", "--stem", "--permutation", "-f", "json").stdout
    record = json.loads(first)["provenance"]
    assert record["command"] == "mpc-eval compare old=a.jsonl b.jsonl --permutation --metrics bleu1 --stem"
    with open("b.jsonl", "rb") as stream:  # noqa: PTH123
        assert record["inputs"][1] == {"name": "b.jsonl", "sha256": hashlib.sha256(stream.read()).hexdigest()}
    assert cli(*shlex.split(record["command"])[1:], "-f", "json").stdout == first


def test_nothing_private_is_saved(tmp_path):
    rows = [*made_up(5), {"prediction": "", "reference": "a"}]
    files = []
    for folder in ("one", "two"):
        (tmp_path / folder).mkdir()
        files.append(write(tmp_path / folder / "preds.jsonl", rows))
    (tmp_path / "stop.txt").write_text("the\n")
    result = mpc_eval.score(
        *files,
        references=["private words"] * 6,
        stopwords=tmp_path / "stop.txt",
        judge_url="https://me:secret@localhost/v1?key=secret",
    )
    saved = mpc_eval.render(result, "json")
    assert [each.name for each in result.provenance.inputs] == ["one/preds.jsonl", "two/preds.jsonl"]
    assert "--stopwords stop.txt" in result.provenance.command
    assert not [text for text in (tmp_path.name, "secret", "private") if text in saved]


def test_a_gate_records_its_saved_baseline(cli):
    cli("score", write("a.jsonl", made_up(20)), "-o", "old.json")
    result = mpc_eval.gate("a.jsonl", "old.json", max_drop={"bleu1": "5%"})
    assert result.provenance.command == "mpc-eval gate a.jsonl --baseline old.json --max-drop bleu1=5%"
    assert mpc_eval.load_result("old.json").provenance.command == "mpc-eval score a.jsonl"


def test_a_large_file_has_the_same_hash_as_a_small_one_would(tmp_path):
    path = write(tmp_path / "large.jsonl", [{"prediction": f"{'word ' * 200}{row}"} for row in range(1000)])
    (recorded,) = mpc_eval.score(path, metrics="length").provenance.inputs
    assert recorded.sha256 == hashlib.sha256((tmp_path / "large.jsonl").read_bytes()).hexdigest()
