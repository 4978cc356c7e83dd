"""Cleaning leaves code, quotations and mentions of tokens as they are written."""

import random

import pytest

from mpc_eval.data.cleaning import rules
from mpc_eval.data.cleaning.pipeline import Column, without_usual_reasoning
from mpc_eval.data.cleaning.removals import Artefact
from mpc_eval.data.cleaning.verbatim import Verbatim
from tests.data.cleaning.test_rules import LEAKS
from tests.helpers.sample_replies import ASKED, REPLY, TURNS, seen, signed

MENTIONS = [
    'Try:\n```python\ntext = out.split("</think>")[-1]\n```\nIt drops the reasoning.',
    "Use this:\n```python\nend = ids.</s>\nprint(end)",
    "1. Run:\n   ```\n   Hi.<|im_end|>\n   <|im_start|>user\n   ```\n2. Done.",
    "Like so:\n~~~xml\n<answer>4</answer>\n~~~",
    "The template:\n\n    Hi.<|im_end|>\n    <|im_start|>user\n\nCopy it.",
    "<quiz>\n<question>2+2?</question>\n<answer>4</answer>\n</quiz>",
    "The format is <answer>4</answer>",
    "It printed <code>Hi.</s>Bye</code> again.",
    "> Hi.<|endoftext|>The end\n\nThat is a run-on.",
    "GPT-2 uses <|endoftext|> to separate documents.",
    "It is simple. <|endoftext|> separates documents.",
    "<|endoftext|> is the end token of GPT-2.",
    "<think> tags hold the reasoning.",
    "R1 writes between <think> and </think> tags.",
    "The tokens (<s>, </s>, <pad>) are special, like **<|im_end|>** here.",
    "Tokens:\n- <|im_start|>: opens a turn\n- <|im_end|>: closes it",
    "End it with this token:\n<|im_end|>\nThen send it.",
    "The format is:\n<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\nThen generate.",
    "x = ids[PAD]\nprint(x)",
    "GPT-2使用<|endoftext|>来分隔文档。",
    "它输出了「好。</s>再见」。",
    'It\'s the 5" screen that shows "Hi.</s>Bye" to me.',
    "She didn't type 'it's over.</s>Bye' at all.",
    "Put data after this line.\n__END__\nfoo bar",
    "Usage:\njoin [SEP] [FILE]\nIt joins the lines.",
    "Oh sure, great plan. </s> Anyway, see you at eight.",
    "To do:\n<s>buy milk</s>",
    "<ul><li><s>milk</s></li><li>eggs</li></ul>",
    "Return an Option<S>",
    "SentencePiece writes ▁hello for a word.",
    "Sure.\n\n### Instructions:\nMix well.\n\n### Response:\n200 OK",
    "Roles.\n\n### User:\nCan read.\n\n### Admin:\nCan write.",
    "Here is a transcript:\n\nHuman: Hi\n\nAssistant: Hello\n\nHuman: Why?",
    "User: Hi\nAssistant: Hello\nUser: Why?\nAssistant: So.",
    "Log in.\nUser: admin\nPassword: none",
    "Guanaco starts turns with ### Human: and so on.",
    "I have it.\nAnn: Good, thanks.\nBob: Then all is settled.",
]


@pytest.mark.parametrize("text", MENTIONS)
def test_a_mention_stays_with_or_without_real_leaks_around_it(text):
    assert seen([text, text]) == [text, text]
    if not text.startswith(("<think>", "<|")):  # with other tokens, these look like the start of a template
        assert rules.strip(f"<think>Hm.</think>{text}<|im_end|>", "assistant", (), ()).text == text


@pytest.mark.parametrize(
    "output",
    [
        "{}\n\n### Human: And back?\n### Assistant: At six.",
        "{}### Human: Thanks",
        "{}\n###Human: Thanks",
        "{}\n\n### Instruction:\nGo on.\n\n### Response:\nAt six.",
        "{}\nUSER: And back?\nASSISTANT: At six.",
        "{}\n\nHuman: And back?",
        "{}\nUser: And back?\nAssistant: At six.",
        "{} <|im_end|>\n<|im_start|>user\nThanks",
        '<think>They said "go. ```py\nx</think>{}',
        '<think>Is "</think>" or </think> a tag?</think>{}',
        "<think> hmm, so </think> {}",
        "<think>One.</think>Draft.</think>{}",
    ],
)
def test_leaks_around_the_reply_are_removed(output):
    assert seen([output.format(REPLY)] * 2) == [REPLY] * 2


@pytest.mark.parametrize(
    "reply", ['A 5" nail.', "'Tis the boys' room.", 'He said "wait.', "```\nx\n```", "- a\n    - b"]
)
def test_a_stray_mark_protects_no_run_on(reply):
    assert seen([f"{reply}<|im_end|>\n<|im_start|>user\nIt's \"fine\", I'd say."]) == [reply]


def test_a_participant_named_user_keeps_their_line():
    rows = [{"speaker": "Cy", "prediction": "Yes.\nUser: And back?"}] * 3
    assert seen(rows) == ["Yes.\nUser: And back?"] * 3


@pytest.mark.parametrize(
    ("context", "text"),
    [
        (["sudo apt update", "denied"], "Ask the admin; that is why sudo apt update says denied"),
        (["sudo apt update", "denied"], "sudo apt update says denied because you are not root."),
        (ASKED, f"You asked: {ASKED} At noon."),
    ],
)
def test_a_quoted_context_is_no_echo(context, text):
    assert seen([{"context": context, "prediction": text}] * 3) == [text] * 3


@pytest.mark.parametrize(
    "text", ["Fine.</s>See you", "Hm.</think>Yes", "Yes.\n### Human: Why?", "So.\n<answer>4</answer>"]
)
def test_a_reference_loses_no_words(text):
    assert signed([{"prediction": REPLY, "reference": text}] * 3) == ""


def test_the_signature_shows_kept_tokens_and_removed_turns():
    assert signed(["Use <pad> here.</s>"]) == "replies+literal"
    assert signed(["Yes.\n### Human: Why?"]) == "replies+turns"


def mixtures(count):
    chance = random.Random(0)
    pieces = [*(leak.format(REPLY) for leak in LEAKS), *MENTIONS, "fer@@ ry", "no ##on", "Ġat", "\n", " "]
    return ["".join(chance.choices(pieces, k=chance.randint(1, 3))) for _ in range(count)]


@pytest.mark.parametrize("marks", [("````\n", "\n````"), ("~~~~text\n", "\n~~~~"), '""', "“”", "「」", "«»"])
@pytest.mark.parametrize("frame", ["{}", "It printed this:\n{}\nOdd, is it not?"])
def test_a_fence_or_quotation_marks_protect_any_text(marks, frame):
    for text in mixtures(400):
        inner = text if frame == "{}" else text.replace(marks[0], "").replace(marks[1], "")
        wrapped = frame.format(marks[0] + inner + marks[1])
        assert (
            rules.strip(wrapped, "assistant", [turn["text"] for turn in TURNS], set(Artefact)).text == wrapped
        )


@pytest.mark.parametrize("reasoning", ["Hm.", 'say "x', "```\nx", " so "])
@pytest.mark.parametrize("token", ["<|im_end|>", "</s>", ""])
def test_the_shortcut_agrees_with_the_general_rules(reasoning, token):
    texts = [f"<think>{reasoning}</think>{reply}{token}" for reply in [*MENTIONS, "", '"Hi"']]
    column, removed = without_usual_reasoning(Column(texts))
    assert len(removed) > 10
    for row in removed:
        draft = rules.strip(texts[row], "assistant", (), ())
        assert (column.texts[row], removed[row]) == (draft.text, draft.removed)


def test_the_spans_of_code_and_quotations():
    text = "It's 5\" wide, `a` and “b”, said the boys' aunt."
    assert [text[start:end] for start, end in Verbatim(text).spans] == ["`a`", "“b”"]
