from pathlib import Path
from xml.etree import ElementTree

import pytest

import mpc_eval
from mpc_eval import InputError
from tests.scorer.support import made_up, write

OLD = made_up(30)


def failures(*arguments, **options):
    return {
        (check.metric, check.rule)
        for check in mpc_eval.gate(*arguments, **options).checks
        if not check.passed
    }


def scaled_loss(rows, change):
    """The loss per token moves by ``change(row number)``."""
    return [row | {"nll": row["nll"] + row["n_tokens"] * change(row["id"])} for row in rows]


@pytest.mark.parametrize("size", [30, 5000])
def test_a_copy_passes_and_a_fifth_blanked_fails(cli, size):
    rows = made_up(size)
    write("old.jsonl", rows)
    write("new.jsonl", [row | {"prediction": ""} if row["id"] % 5 == 0 else row for row in rows])
    assert cli("gate", "old.jsonl", "--baseline", "old.jsonl").exit_code == 0
    result = cli("gate", "new.jsonl", "--baseline", "old.jsonl")
    assert result.exit_code == 1
    assert "empty replies rose markedly" in result.stdout


def test_a_small_significant_drop_fails_unless_max_drop_allows_it():
    new = scaled_loss(OLD, lambda row: 0.01 + row / 1e4)
    assert failures(new, OLD) == {("ppl", "baseline")}
    assert failures(OLD, new) == failures(new, OLD, max_drop={"ppl": 1}) == set()
    assert failures(new, OLD, max_drop={"PPL": 0.1}) == {("ppl", "max-drop")}


def test_a_large_undecided_drop_fails_and_a_small_one_passes():
    check = mpc_eval.gate(scaled_loss(OLD, lambda row: 9 * (row == 0)), OLD).checks[0]
    assert not check.passed
    assert "too small to tell" in check.message
    assert failures(scaled_loss(OLD, lambda row: row == 0), OLD) == set()


def test_distinct_is_gated_only_when_named():
    old, new = (
        [{"prediction": f"a {word}", "reference": "a b"} for word in words]
        for words in (range(100), ["z"] * 100)
    )
    assert failures(new, old) == set()
    assert failures(new, old, metrics="dist1") == {("dist1", "baseline")}
    assert failures(new, old, max_drop={"dist1": 5}) == {("dist1", "max-drop")}


def test_fixed_rules_and_missing_metrics():
    assert failures(OLD, min={"bleu1": 1, "rouge1": 99}, max={"ppl": 5}) == {
        ("rouge1", "min"),
        ("ppl", "max"),
    }
    assert failures(OLD, min={"emb_greedy": 0}) == {("emb_greedy", "present")}
    assert failures(scaled_loss(OLD, lambda _: 800), max={"ppl": 5}) == {("ppl", "present")}


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        (lambda row: {"nll": None}, "present"),
        (lambda row: {"nll": row["nll"] if row["id"] else None}, "rows"),
        (lambda row: {"n_tokens": row["n_tokens"] + 1}, "comparable"),
    ],
)
def test_a_metric_that_was_lost_thinned_or_changed_fails(change, rule):
    assert failures([row | change(row) for row in OLD], OLD) == {("ppl", rule)}


def test_a_saved_result_serves_the_fixed_rules(cli):
    write("old.jsonl", OLD)
    write("new.jsonl", made_up(30, skill=0.2)[::-1])
    cli("score", "old.jsonl", "-o", "old.json")
    Path("old.json").write_text(Path("old.json").read_text().replace(mpc_eval.__version__, "0.0.1"))
    command = ("gate", "new.jsonl", "--baseline", "old.json")
    assert [cli(*command, "--max-drop", f"bleu1={points}").exit_code for points in (1, 90)] == [1, 0]
    assert "nothing to check" in cli(*command).stderr
    refused = cli(*command, "--max-drop", "bleu1=90", "--profile", "coco")
    assert refused.exit_code == 2
    assert "signature differs in profile" in refused.stderr


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("rules.toml", "[max-drop]\nbleu1 = 0\n[min]\nrougeL = 99"),
        ("pyproject.toml", "[tool.mpc-eval]\nmin.rougeL = 99"),
    ],
)
def test_rules_in_toml(cli, name, text):
    Path(name).write_text(text)
    command = ["gate", write("a.jsonl", OLD), "--baseline", "a.jsonl"] + ["--config", name] * (
        name == "rules.toml"
    )
    assert cli(*command).exit_code == 1
    assert cli(*command, "--min", "rougeL=1").exit_code == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[mni]\nbleu1 = 1", "unknown rule 'mni'"),
        ("[min]\nblue1 = 1", "Did you mean 'bleu1'"),
        ("[min]\nbleu1 = nan", "must be a number"),
        ("min = 3", "must map metrics"),
        ("[min", "not valid TOML"),
        ("", "nothing to check"),
        ("max-drop.bleu1 = 1", "needs a --baseline"),
    ],
)
def test_bad_rules_are_errors(tmp_path, text, message):
    (tmp_path / "rules.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        mpc_eval.gate(OLD, config=tmp_path / "rules.toml")


def test_a_baseline_without_any_gated_metric_is_nothing_to_check():
    with pytest.raises(InputError, match="nothing to check"):
        mpc_eval.gate(["a", "b"], ["a", "c"])


def test_junit_and_markdown(cli):
    name = write("<a&b>\x1b.jsonl", OLD)
    result = cli("gate", name, "--min", "bleu1=99,rouge1=1", "--junit", "j.xml", "--summary", "s.md")
    cases = ElementTree.parse("j.xml").findall(".//testcase")
    assert result.exit_code == 1
    assert [(case.get("name"), case.find("failure") is None) for case in cases] == [
        ("bleu1 min", False),
        ("rouge1 min", True),
    ]
    assert cases[0].get("classname") == "<a&b>\\x1b"
    assert "| **FAIL** | BLEU-1 | min |" in Path("s.md").read_text()


def test_a_saved_baseline_still_sees_empty_replies_and_another_vocabulary():
    saved, lenient = mpc_eval.score(OLD, floors=True).to_dict(), {"max_drop": {"ppl": 99}}
    assert failures(OLD[::-1], saved, **lenient) == set()
    assert failures([row | {"prediction": ""} for row in OLD], saved, **lenient) == {
        ("empty_rate", "baseline")
    }
    assert failures([row | {"n_tokens": 2 * row["n_tokens"]} for row in OLD], saved, **lenient) == {
        ("ppl", "comparable")
    }
    assert "no rule limits bleu1" in mpc_eval.gate(OLD, saved, **lenient).warnings[-1]


def test_a_rule_does_not_pass_on_a_remnant_of_the_rows():
    diverged = [row | {"nll": float("nan")} if row["id"] else row for row in OLD]
    assert failures(diverged, max={"ppl": 999}) == {("ppl", "rows")}
    assert failures(OLD[:9], references=OLD, min={"bleu1": 1}) == {("prediction", "rows")}


@pytest.mark.parametrize("metrics", ["default", "all", "default,diagnostics"])
def test_a_broad_group_demands_only_what_the_baseline_has(metrics):
    assert mpc_eval.gate(OLD, OLD, metrics=metrics)


def test_a_limit_on_an_ungated_metric_is_all_that_is_checked_for_it():
    longer = [row | {"prediction": row["prediction"] + " !" * (1 + row["id"] % 3)} for row in OLD]
    assert failures(OLD, longer, max={"length": 30}) == set()


def test_a_failed_gate_is_false():
    assert not mpc_eval.gate(OLD, min={"bleu1": 99})
