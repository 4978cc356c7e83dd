"""Cleaning hides no regression from the gate."""

import json
import sys

import numpy as np
import pytest

import mpc_eval
from mpc_eval.gating.alarms import alarm
from mpc_eval.metrics.catalogue import catalogue
from mpc_eval.result import System


def rows(leaking=0, form="<think>Hm.</think>{}<|im_end|>\n<|im_start|>user\nAnd?"):
    replies = [f"It is in box {index}." for index in range(60)]
    return [
        {
            "id": index,
            "reference": reply,
            "prediction": (form if index < leaking else "{}<|im_end|>").format(reply),
        }
        for index, reply in enumerate(replies)
    ]


def saved(source, without_kinds=False):
    result = json.loads(mpc_eval.render(mpc_eval.score(source), "json"))
    if without_kinds:
        del result["systems"][0]["leaks"]
    return result


def failed(new, baseline):
    result = mpc_eval.gate(new, baseline=baseline, max_drop={"rougeL": 5})
    return [check.message for check in result.checks if not check.passed]


@pytest.mark.parametrize("baseline", [list, saved, lambda source: saved(source, without_kinds=True)])
def test_an_end_token_masks_no_other_kind_of_leak(baseline):
    [message] = failed(rows(60), baseline(rows()))
    assert "reasoning in 60 rows" in message
    [message] = failed(rows(40), baseline(rows(3)))
    assert "reasoning rose significantly" in message
    assert failed(rows(5), baseline(rows(3))) == failed(rows(60), baseline(rows(60))) == []


@pytest.mark.parametrize(("units", "size"), [(30, 1), (1000, 1), (10, 10), (30, 10), (100, 10)])
def test_equal_systems_that_both_leak_rarely_raise_an_alarm(units, size):
    """Three kinds leak at the same rate in both systems. In the worst case, all rows of a unit leak together."""
    random = np.random.default_rng(0)

    def system(rate):
        counts = size * random.binomial(units, rate, 3).clip(min=1)
        leaks = dict(zip(["reasoning", "special tokens", "extra turns"], counts.tolist(), strict=True))
        return System("a", units * size, {}, units=units, leaks=leaks)

    for rate in (0.05, 0.2, 0.5):
        alarms = [alarm(catalogue()["leak_rate"], system(rate), system(rate), 0.05) for _ in range(400)]
        assert sum(map(bool, alarms)) <= 0.02 * len(alarms)


def test_extra_turns_are_named_and_an_empty_block_masks_no_reasoning():
    [message] = failed(rows(60), rows(60, "<think>\n\n</think>{}"))
    assert "reasoning in 60" in message
    assert "extra turns in 60" in message


def test_a_metric_that_exits_is_an_input_error():
    def leaves(row):
        sys.exit(0)

    with pytest.raises(mpc_eval.InputError, match="SystemExit"):
        mpc_eval.score(rows(), metrics=leaves)


def test_a_metric_can_read_the_raw_text():
    def extra(row):
        return len(row.raw_prediction) - len(row.prediction)

    assert mpc_eval.score(rows(), metrics=extra).systems[0].metrics["extra"].value == len("<|im_end|>")
