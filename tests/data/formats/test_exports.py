"""What pandas, R, launchers and print() make of the same rows gives the same result."""

import pandas as pd
import pytest

import mpc_eval
from mpc_eval import InputError
from tests.helpers.sample_rows import (
    ASKED,
    FRAME,
    GOLD,
    REPLIES,
    ROWS,
    SHUFFLED,
    TRIPLES,
    batch,
    chat,
    completion,
    contexts,
)
from tests.helpers.scorer import one, saved, scores, write


def lines(head, row, foot=""):
    return head + "".join(row.format(i=i, r=r, g=g) for i, (_, r, g) in enumerate(TRIPLES)) + foot


FILES = {
    "table.md": lines("|  | prediction | reference |\n|--:|:--|:--|\n", "| {i} | {r} | {g} |\n"),
    "bare.md": lines("prediction | reference\n--- | ---\n", "{r} | {g}\n"),
    "srun.txt": lines("", " 0: T-{i}\t{g}\n 0: H-{i}\t-0.5\t{r}\n"),
    "totals.csv": lines("id,prediction,reference,mark\n", '{i},"{r}","{g}",{i}\n', "AVG,-,n/a,1.5\n"),
    "spaced.csv": lines("prediction, reference\n", '"{r}", "{g}"\n'),
    "spaced rows.csv": lines("prediction,reference\n", '"{r}", "{g}"\n'),
    "r.tsv": lines('"prediction"\t"reference"\n', '"{i}"\t"{r}"\t"{g}"\n'),
    "r unquoted.tsv": lines("prediction\treference\n", "{i}\t{r}\t{g}\n"),
}


@pytest.mark.parametrize("name", FILES)
def test_files(tmp_path, name):
    assert scores(saved(tmp_path, name, FILES[name])) == scores(ROWS)


def test_a_series_has_a_number_for_a_header(tmp_path):
    options = {"fields": {"prediction": "0"}, "references": GOLD}
    assert scores(saved(tmp_path, "a.csv", pd.Series(REPLIES).to_csv()), **options) == scores(ROWS)
    with pytest.raises(InputError, match="no header"):
        scores(saved(tmp_path, "a.csv", pd.Series(REPLIES).to_csv(header=False)), **options)


def test_printed_lists(tmp_path):
    replies, gold = ["It's here.", "", *REPLIES], ["It is here.", "No.", *GOLD]
    own = saved(tmp_path, "a.txt", "".join(f"{[reply] if reply else []}\n" for reply in replies))
    other = saved(tmp_path, "b.txt", "".join(f"{[text]}\n" for text in gold))
    assert scores(own, references=other) == scores(replies, references=gold)


def test_an_unknown_word_in_a_fairseq_target_matches_nothing(tmp_path):
    log = saved(tmp_path, "a.txt", "T-0\tsome <<unk>> soup\nH-0\t-1\tsome <unk> soup\n")
    assert scores(log, "bleu1") == one("some <unk> soup", "some leek soup", "bleu1")


def test_a_pipeline_s_chat():
    rows = [{"generated_text": chat(a, r), "reference": g} for a, r, g in TRIPLES]
    assert scores(rows, "bleu1") == scores(ROWS, "bleu1")
    assert [turns[-1][1] for turns in contexts(rows)] == ASKED


@pytest.mark.parametrize("name", ["question", "text", "explanation"])
def test_an_answer_beside_explained_texts_is_the_reply(name):
    rows = [{name: a, "answer": r, "kind": "small talk", "result": "ok"} for a, r, _ in TRIPLES]
    assert scores(rows) == scores(REPLIES)


def test_the_same_questions_under_two_names_join_the_files():
    own = [{"prompt": ASKED[i], "prediction": REPLIES[i]} for i in SHUFFLED]
    gold = [{"question": a, "reference": g} for a, _, g in TRIPLES]
    assert scores(own, "bleu1", references=gold) == scores(ROWS, "bleu1")


def test_ids_out_of_order_stop_unless_the_questions_agree(tmp_path):
    own = [{"id": i, "query": a, "prediction": r} for i, (a, r, _) in zip(SHUFFLED, TRIPLES, strict=True)]
    assert scores(own, references=[{"query": a, "reference": g} for a, _, g in TRIPLES]) == scores(ROWS)
    assert scores([row | {"id": 7 * row["id"]} for row in own], references=GOLD) == scores(ROWS)
    for shard in range(2):
        write(tmp_path / f"a{shard}.jsonl", [{"id": i, "prediction": REPLIES[i]} for i in (shard, shard + 2)])
    with pytest.raises(InputError, match="not sorted by 'id'"):
        scores(tmp_path / "a*.jsonl", references=GOLD)


def test_a_shared_custom_id_wins_over_the_references_own_id():
    output = batch(completion)
    gold = [
        {"id": i, "custom_id": row["custom_id"], "gold": GOLD[i]}
        for i, row in zip(SHUFFLED, output, strict=True)
    ]
    assert scores(output, references=gold[::-1]) == pytest.approx(scores(ROWS))
    renamed = [{"id": row["id"], "request_id": row["custom_id"], "gold": row["gold"]} for row in gold]
    with pytest.raises(InputError, match="request_id"):
        scores(output, references=renamed)
    assert scores(output, references=renamed, fields={"id": "request_id"}) == pytest.approx(scores(ROWS))


def test_the_advice_on_a_shuffled_series_is_python():
    replies = FRAME.prediction.iloc[SHUFFLED]
    with pytest.raises(InputError, match=r"fields=\{'id': 'index'\}.*fields=\{'id': ''\}"):
        scores(replies, references=FRAME.reference)
    assert scores(replies, references=FRAME.reference, fields={"id": "index"}) == pytest.approx(scores(ROWS))
    assert scores(replies, references=FRAME.reference, fields={"id": ""}) == scores(
        list(replies), references=GOLD
    )


def test_texts_by_key_are_no_paths():
    replies, gold = dict(zip("abcd", REPLIES, strict=True)), dict(zip("dcba", GOLD[::-1], strict=True))
    assert mpc_eval.score(predictions=replies, references=gold).scores() == scores(ROWS)
    for path in ("my run.jsonl", "my runs/ours", "ours"):
        with pytest.raises(InputError, match="no such file"):
            mpc_eval.score({"a": path})
