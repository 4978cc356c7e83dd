"""Which metrics a result lists as not computed."""

import mpc_eval

LOG = [{"turns": [["Ana", "Are you ready?"], ["Bo", "Yes, I am."]]}]


def test_whole_conversations_list_only_the_missing_metrics_that_were_requested():
    assert "Not computed" not in str(mpc_eval.score(LOG))
    assert list(mpc_eval.score(LOG, metrics="default,bleu1").systems[0].skipped) == ["bleu1"]
    assert "rougeL" in mpc_eval.score(LOG, metrics="all").systems[0].skipped


def test_single_replies_list_the_missing_default_metrics():
    assert "rougeL" in mpc_eval.score([{"prediction": "Yes, I am."}]).systems[0].skipped
