"""Reasoning is separated from the answer, and unfinished reasoning differs from an empty answer."""

import pytest

from mpc_eval.data.cleaning.reasoning import split_reasoning


@pytest.mark.parametrize(
    "reasoning",
    [
        "",
        "<think>Score: 2</think>",
        "<thinking>Score: 2</thinking>",
        "[THINK]Score: 2[/THINK]",
        "Score: 2\n</think>",
        "<|channel|>analysis<|message|>Score: 2<|end|><|start|>assistant<|channel|>final<|message|>",
        "analysisMaybe 2.assistantfinal",
    ],
)
@pytest.mark.parametrize("answer", ["Score: 4", "", "The reply has a `</think>` tag. Score: 4"])
def test_the_parts_make_up_the_output(reasoning, answer):
    assert split_reasoning(reasoning + answer) == (reasoning, answer, True)


@pytest.mark.parametrize("text", ["<think>Score: 2", "[THINK]Hm", '<think>It has "</think>" in it'])
def test_unfinished_reasoning_has_no_answer(text):
    assert split_reasoning(text) == (text, "", False)


def test_a_block_that_the_template_opened():
    assert split_reasoning("Score: 2", opened=True) == ("Score: 2", "", False)
    assert split_reasoning("maybe </think> four", opened=True).answer == " four"
