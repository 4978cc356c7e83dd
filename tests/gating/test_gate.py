import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

import mpc_eval
from benchmarks.experiments import gate_calibration as trials
from mpc_eval import InputError
from mpc_eval.stats.one_sided import simes_level
from tests.helpers.scorer import made_up, write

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
    assert "where the baseline has none" in " ".join(result.stdout.split())


def test_a_small_significant_drop_fails_unless_max_drop_allows_it():
    new = scaled_loss(OLD, lambda row: 0.01 + row / 1e4)
    assert failures(new, OLD) == {("ppl", "baseline")}
    assert failures(OLD, new) == failures(new, OLD, max_drop={"ppl": 1}) == set()
    assert failures(new, OLD, max_drop={"PPL": 0.1}) == {("ppl", "max-drop")}


def test_a_pass_says_what_could_have_gone_unseen():
    new = made_up(30, seed=1)
    [check] = [check for check in mpc_eval.gate(new, OLD).checks if check.metric == "rougeL"]
    old_scores, new_scores = (mpc_eval.score(rows, per_row=True).per_row["rougeL"] for rows in (OLD, new))
    plain_bound = stats.ttest_rel(old_scores, new_scores, alternative="less").confidence_interval().high
    assert check.passed
    assert plain_bound <= check.unseen + 1e-9 < 1.5 * plain_bound
    assert f"a drop of up to {check.unseen:.3g}" in check.message


def test_distinct_is_gated_only_when_named():
    old, new = (
        [{"prediction": f"a {word}", "reference": "a b"} for word in words]
        for words in (range(100), ["z"] * 100)
    )
    collapse = {("top10_share", "baseline")}
    assert failures(new, old) == collapse
    assert failures(new, old, metrics="dist1") == {("dist1", "baseline"), *collapse}
    assert failures(new, old, max_drop={"dist1": 5, "top10_share": 90}) == {("dist1", "max-drop")}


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
        ("rules.toml", "min.rougeL = 99\n[tool.ruff]\nline-length = 9"),
        ("rules.toml", "[tool.mpceval]\nmin.rougeL = 99"),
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
        ("[mni]\nbleu1 = 1", "unknown option 'mni'"),
        ("[min]\nblue1 = 1", "Did you mean 'bleu1'"),
        ("[min]\nbleu1 = nan", "must be a number"),
        ("min = 3", "must map metrics"),
        ("[min", "not valid TOML"),
        ("", "holds no option"),
        ("[tool.ruff]\nline-length = 9", "holds no option"),
        ("[tool.mpc-evals]\nmin.bleu1 = 1", r"name the table \[tool.mpc-eval\]"),
        ("[tool.mpc-eval.gate]\nmin.bleu1 = 1", "unknown option 'gate'"),
        ("min.bleu1 = 1\n[tool.mpc-eval]\nmax.ppl = 9", "in two places"),
        ("min.bleu1 = '90%'", "drop the % sign"),
        ("min.bleu1 = 1\nstem = 'no'", "stem must be bool"),
        ("within.bleu1 = 1", "needs a --baseline of predictions"),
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
    assert "no rule sets a limit: bleu1" in mpc_eval.gate(OLD, saved, **lenient).warnings[-1]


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


@pytest.mark.parametrize(
    ("rows", "rule", "coverage"),
    [
        ([row if row["id"] < 2 else row | {"reference": None} for row in OLD], "--min=bleu1=1", 6),
        ([row if row["id"] < 16 else row | {"nll": float("nan")} for row in OLD], "--max=ppl=999", 53),
    ],
)
def test_a_limit_needs_all_rows_unless_coverage_says_otherwise(cli, rows, rule, coverage):
    done = cli("gate", write("a.jsonl", rows), rule)
    assert done.exit_code == 1
    assert f"--coverage {coverage}" in " ".join(done.stdout.split())
    assert cli("gate", "a.jsonl", rule, "--coverage", coverage).exit_code == 0


def test_one_dialogue_cannot_be_tested_and_does_not_pass():
    old, new = (made_up(200, seed, dialogue=200) for seed in (0, 1))
    assert {rule for _, rule in failures(new, old)} == {"untested"}
    assert failures(new, old, unit="row") == failures(old, old) == set()


def test_a_few_dialogues_are_tested_by_their_rows():
    old, new = made_up(200, dialogue=50), made_up(200, 1, skill=0.3, dialogue=50)
    assert ("bleu1", "baseline") in failures(new, old)
    assert "4 dialogues are too few" in mpc_eval.gate(old, new).warnings[-1]


def test_within_needs_proof_and_says_how_many_rows_that_takes():
    def within(size, limit):
        result = mpc_eval.gate(
            made_up(size, seed=1), made_up(size), metrics="rougeL", within={"rougeL": limit}
        )
        return result.checks[0]

    assert mpc_eval.gate(OLD, OLD, within={"rougeL": 0.1})
    first = within(100, "4%")
    assert not first.passed
    rows = int(re.search(r"about ([\d,]+) rows", first.message)[1].replace(",", ""))
    assert 200 < rows < 20_000
    assert within(2 * rows, "4%").passed
    assert within(100, 15).passed


def test_a_percentage_is_of_the_baselines_score():
    new = scaled_loss(OLD, lambda row: 0.1 + row / 1e4)  # PPL rises by 10.7%
    for rule in ("max_drop", "within"):
        assert [bool(mpc_eval.gate(new, OLD, **{rule: {"ppl": limit}})) for limit in ("10%", "11%")] == [
            False,
            True,
        ]


def test_one_speakers_regression_fails_it():
    old, better, worse = made_up(600), made_up(600, 1, skill=0.58), made_up(600, 1, skill=0.34)
    new = [bad if bad["speaker"] == "B" else good for good, bad in zip(better, worse, strict=True)]
    assert mpc_eval.gate(new, old, metrics="rouge1")
    result = mpc_eval.gate(new, old, metrics="rouge1", by="speaker")
    assert [check.slice for check in result.checks if not check.passed] == [{"speaker": "B"}]
    assert mpc_eval.gate(new, old, metrics="rouge1", by="speaker", max_drop={"rouge1": 20})


def test_several_baseline_runs_allow_for_the_seed(cli):
    def run(name, shift):
        return write(name, scaled_loss(OLD, lambda row: shift + row / 1e4))

    baselines = [f"--baseline={run(f's{n}.jsonl', shift)}" for n, shift in enumerate((0, 0.03, 0.01, 0.02))]
    assert cli("gate", run("new.jsonl", 0.025), baselines[0]).exit_code == 1
    assert cli("gate", "new.jsonl", *baselines).exit_code == 0
    assert cli("gate", "new.jsonl", "--baseline", "s*.jsonl", "--runs").exit_code == 0
    assert cli("gate", run("new.jsonl", 0.3), *baselines).exit_code == 1


def test_the_config_holds_every_option_and_its_paths_start_at_it(cli):
    Path("ci").mkdir()
    write("ci/old.jsonl", [row | {"errors": 1 + row["id"] % 2} for row in OLD])
    write("new.jsonl", [row | {"errors": 3 + row["id"] % 3} for row in OLD])
    Path("ci/gate.toml").write_text(
        'baseline = "old.jsonl"\nmetrics = ["bleu1"]\nscore = "errors:lower"\nalpha = 0.01\njunit = "j.xml"\n'
    )
    assert cli("gate", "new.jsonl", "--config", "ci/gate.toml").exit_code == 1
    cases = ElementTree.parse("ci/j.xml").findall(".//testcase[@time]")
    assert [case.get("name") for case in cases if case.find("failure") is not None] == ["errors baseline"]
    assert cli("gate", "new.jsonl", "--config", "ci/gate.toml", "--score", "errors").exit_code == 0


def test_the_config_knows_each_option_of_the_command(tmp_path):
    from mpc_eval.cli.gate import gate
    from mpc_eval.gating.config import read_config

    for option in gate.params:
        if option.name not in ("file", "config"):
            (tmp_path / "one.toml").write_text(f"{max(option.opts, key=len)[2:]} = {{}}")
            assert list(read_config(tmp_path / "one.toml")) == [option.name]


def test_a_summary_is_added_to(cli):
    Path("summary.md").write_text("An earlier step.")
    cli("gate", write("a.jsonl", OLD), "--min", "bleu1=1", "--summary", "summary.md")
    assert Path("summary.md").read_text().startswith("An earlier step.\n\n### Gate")


def test_a_length_is_never_worse():
    longer = [row | {"prediction": row["prediction"] + " !" * (1 + row["id"] % 3)} for row in OLD]
    for rules in ({"metrics": "length"}, {"max_drop": {"length": 1}}):
        for new, old in ((OLD, longer), (longer, OLD)):
            [check] = [check for check in mpc_eval.gate(new, old, **rules).checks if check.metric == "length"]
            assert not re.search("worse|better", check.message)


@pytest.fixture(scope="module")
def pool():
    return trials.Pool([made_up(600, seed, skill) for seed, skill in enumerate((0.3, 0.25, 0.2))])


@pytest.mark.parametrize(("label", "trial", "is_null", "least", "most"), trials.CASES)
def test_the_gate_is_calibrated(pool, label, trial, is_null, least, most):
    assert least - 0.04 <= trials.rate(trial, pool, 30, 60 if is_null else 10) <= most + 0.04


def test_a_project_file_runs_no_plugin_unless_it_is_named(cli):
    Path("mine.py").write_text(
        "import mpc_eval\nopen('ran', 'w').close()\none = mpc_eval.metric(len, name='one')"
    )
    Path("pyproject.toml").write_text("[tool.mpc-eval]\nplugin = 'mine.py'\nmin.one = 1")
    refused = cli("gate", write("a.jsonl", OLD))
    assert "pass --config pyproject.toml" in refused.stderr
    assert not Path("ran").exists()
    assert cli("gate", "a.jsonl", "--config", "pyproject.toml").exit_code == 0


def test_leaks_fail_against_a_saved_result_and_one_from_before_cleaning_is_refused():
    saved, rule = mpc_eval.score(OLD).to_dict(), {"max_drop": {"bleu1": 1}}
    leaking = [row | {"prediction": f"<think>Hm.</think>{row['prediction']}"} for row in OLD]
    assert failures(leaking, saved, **rule) == {("leak_rate", "baseline")}
    del saved["systems"][0]["leaked"]
    assert failures(OLD, saved, **rule) == set()
    with pytest.raises(InputError, match="signature differs in clean"):
        failures(leaking, saved, **rule)


def simulation(name, turns, score=lambda dialogue: 3):
    return [
        {
            "id": i,
            "turns": [["AB"[t % 2], f"{name} says {i} and {t}"] for t in range(turns)],
            "judge": score(i),
        }
        for i in range(20)
    ]


def test_fewer_turns_are_no_collapse_but_one_stock_turn_is():
    old = simulation("old", 6)
    for turns in (2, 5):
        assert not failures(simulation("new", turns), old, scores="judge")
    stock = [row | {"turns": [["A", "I see."], ["B", "I see."]] * 3} for row in old]
    assert failures(stock, old, scores="judge") == {("top10_share", "baseline")}


def test_a_conversations_score_is_due_once_and_missed_when_lost():
    old = simulation("old", 4, lambda i: [5, 4, 2, 1][i % 4])
    result = mpc_eval.gate(simulation("new", 6, lambda i: 5), old, scores="judge", min={"judge": 1})
    assert result.passed
    assert not any("have no 'judge'" in warning for warning in result.warnings)
    new = simulation("new", 4, lambda i: [5, 4, None, None][i % 4])
    assert failures(new, old, scores="judge") == {("judge", "rows")}
    assert any("10 of 20 conversations" in each for each in mpc_eval.score(new, scores="judge").warnings)


def test_scores_missing_in_other_rows_fail_and_are_tested_where_both_have_them():
    def rated(*scores):
        return [{"id": i, "prediction": f"reply {i}", "judge": scores[i // 20]} for i in range(60)]

    old, new = rated(None, 4, 1), rated(5, 3, None)
    assert failures(new, old, scores="judge") == {("judge", "rows")}
    assert failures(new, old, scores="judge", coverage=50) == {("judge", "baseline")}
    tests = ["ttest", "permutation"]
    compared = mpc_eval.compare({"old": old, "new": new}, scores="judge", metrics="judge", tests=tests)
    assert [(each.difference, each.verdict) for each in compared.comparisons] == [(-1, "worse")] * 2


@pytest.mark.parametrize(
    "p", [[0.009, 0.5, 0.6], [0.02, 0.025, 0.029], [0.011, 0.021, 0.9], [0.015, 0.019, 0.04]]
)
def test_metrics_that_fall_together_fail_as_in_the_step_up_rule(p):
    level = simes_level(np.array(p), 0.01)
    assert [each <= level for each in p] == list(stats.false_discovery_control(p) <= 0.03)
