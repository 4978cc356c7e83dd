"""Which metrics a result lists as not computed."""

import mpc_eval

LOG = [{"turns": [["Ana", "Are you ready?"], ["Bo", "Yes, I am."]]}]


def test_whole_conversations_list_only_the_missing_metrics_that_were_requested():
    assert "Not computed" not in str(mpc_eval.score(LOG))
    assert list(mpc_eval.score(LOG, metrics="default,bleu1").systems[0].skipped) == ["bleu1"]
    assert "rougeL" in mpc_eval.score(LOG, metrics="all").systems[0].skipped


def test_single_replies_list_the_missing_default_metrics():
    assert "rougeL" in mpc_eval.score([{"prediction": "Yes, I am."}]).systems[0].skipped


def test_a_warning_about_several_files_is_given_once(tmp_path):
    paths = [tmp_path / f"{name}.jsonl" for name in "ab"]
    for path in paths:
        path.write_text('{"output": "<think>Hm.</think>Yes.", "reference": "No."}\n')
    for sources, runs in ((paths, False), ([{"ours": paths}], True)):
        warnings = mpc_eval.score(*sources, runs=runs).warnings
        [reading] = [warning for warning in warnings if "reading 'output'" in warning]
        assert reading.startswith("a.jsonl, b.jsonl: reading")
        assert sum("cleaned" in warning for warning in warnings) == 1
