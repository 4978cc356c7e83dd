"""Inspect's logs, promptfoo's results and MT-Bench's answers."""

import json

import pytest

import mpc_eval
from mpc_eval import InputError
from mpc_eval.data.adapters.export_files import zip_module
from tests.helpers.exports import save
from tests.helpers.sample_rows import ASKED, GOLD, ROWS, SHUFFLED, TRIPLES, contexts, figures, warnings
from tests.helpers.scorer import scores, system, write


def rouge(source, **options):
    return {each.name: each.metrics["rougeL"].value for each in mpc_eval.score(source, **options).systems}


def inspect_log(model="m", epochs=1):
    samples = [
        {
            "id": number,
            "epoch": epoch,
            "input": [{"role": "user", "content": "attachment://a1"}],
            "target": gold,
            "output": {
                "choices": [
                    {
                        "message": {
                            "content": [
                                {"type": "reasoning", "reasoning": "Hm."},
                                {"type": "text", "text": reply},
                            ]
                        }
                    }
                ]
            },
            "scores": {"match": {"value": "CIII"[number]}, "other": {"value": float("nan")}},
            "attachments": {"a1": asked},
        }
        for epoch in range(1, epochs + 1)
        for number, (asked, reply, gold) in enumerate(TRIPLES)
    ]
    return {"version": 2, "eval": {"run_id": "r", "task": "t", "model": model}, "samples": samples}


@pytest.mark.parametrize("method", ["ZIP_DEFLATED", "ZIP_ZSTANDARD"])
@pytest.mark.parametrize("header", ["header.json", "_journal/start.json"])
def test_inspect(tmp_path, method, header):
    log, zipfile = inspect_log(), zip_module()
    with zipfile.ZipFile(tmp_path / "a.eval", "w", getattr(zipfile, method)) as archive:
        for number in SHUFFLED:
            archive.writestr(f"samples/{number}_epoch_1.json", json.dumps(log["samples"][number]))
        archive.writestr(header, json.dumps({"eval": log["eval"]}))
    own = [row | {"context": asked} for row, asked in zip(ROWS, ASKED, strict=True)]
    assert figures(tmp_path / "a.eval") == figures(save(tmp_path / "a.json", log)) == figures(own)
    assert scores(tmp_path / "a.eval", "length", scores="scores.match")["scores.match"] == 0.25


def test_inspects_models_are_systems_and_its_epochs_share_a_unit(tmp_path):
    for model in "ab":
        save(tmp_path / f"logs/{model}.json", inspect_log(model, epochs=2))
    found = mpc_eval.compare(tmp_path / "logs").systems
    assert [(each.name, each.rows, each.units) for each in found] == [("a", 8, 4), ("b", 8, 4)]
    with pytest.raises(InputError, match="has no samples"):
        system(save(tmp_path / "a.json", inspect_log(epochs=0)))


def promptfoo_results(prompts=("short",)):
    return [
        {
            "id": f"{test}-{provider}-{prompt}",
            "testIdx": test,
            "provider": {"id": provider, "label": ""},
            "prompt": {"raw": ASKED[test], "label": prompt},
            "vars": {"q": ASKED[test], "gold": GOLD[test]},
            "response": {"output": GOLD[test] if provider == "good" else "Pass"},
            "score": 1,
        }
        for provider in ("good", "bad")
        for prompt in prompts
        for test in (SHUFFLED if provider == "bad" else range(4))
    ]


def test_promptfoos_providers_are_systems(tmp_path):
    rows = promptfoo_results()
    document = save(
        tmp_path / "a.json",
        {"evalId": "e", "results": {"version": 3, "prompts": [{"raw": "q"}], "results": rows}},
    )
    expected = {"good": 100, "bad": 0}
    assert rouge(document) == rouge(write(tmp_path / "a.jsonl", rows)) == expected
    assert rouge(document, fields={"prediction": "response.output", "reference": "vars.gold"}) == expected
    assert mpc_eval.compare(document, scores="score").systems[1].units == 4


def test_promptfoos_prompts_assertions_and_failures(tmp_path):
    rows = promptfoo_results(("short", "long"))
    assert [each.rows for each in mpc_eval.compare(rows).systems] == [8, 8]
    assert rouge(rows, fields={"system": "prompt.label"}) == {"short": 50, "long": 50}
    for row in rows:
        row["testCase"] = {"assert": [{"type": "equals", "value": row["vars"].pop("gold")}]}
    rows[0] |= {"response": None, "error": "timeout"}
    assert rouge(rows) == {"good": 87.5, "bad": 0}
    assert "1 of its requests failed" in warnings(rows)
    del rows[0]["response"]
    document = {"results": {"prompts": [{"raw": "q"}], "results": rows}, "vars": ["q"]}
    assert rouge(save(tmp_path / "a.json", document)) == {"good": 87.5, "bad": 0}


def test_mt_bench(tmp_path):
    answers = [
        {
            "question_id": 81 + number,
            "model_id": model,
            "choices": [{"index": 0, "turns": [gold, "Anything else?"]}],
        }
        for model in "ab"
        for number, gold in enumerate(GOLD)
    ]
    found = mpc_eval.compare(write(tmp_path / "a.jsonl", answers)).systems
    assert [(each.name, each.rows, each.units) for each in found] == [("a", 8, 4), ("b", 8, 4)]
    questions = [
        {
            "question_id": 81 + number,
            "category": "x",
            "turns": [ASKED[number], "And?"],
            "reference": [GOLD[number], ""],
        }
        for number in SHUFFLED
    ]
    assert system(answers[:4], references=questions, by="category")["metrics"]["rougeL"]["value"] == 100
    assert contexts(answers[:4], references=questions)[1] == [("user", ASKED[0]), ("user", "And?")]


def test_mt_bench_marks_failed_requests():
    answers = [{"question_id": 81, "model_id": "a", "choices": [{"turns": ["Hello.", "$ERROR$"]}]}]
    assert system(answers)["empty"] == 1
    assert "1 of its requests failed" in warnings(answers)
