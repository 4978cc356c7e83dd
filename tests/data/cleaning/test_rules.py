"""A reply is scored as its user would see it, and what people write is left alone."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mpc_eval
from mpc_eval.data.cleaning.removals import Artefact
from mpc_eval.data.cleaning.rules import strip
from tests.helpers.sample_replies import ASKED, GOLD, REPLY, TURNS, seen, signed
from tests.helpers.scorer import one, scores

LEAKS = [
    "<think>\nHm, a timetable.\n</think>\n\n{}",
    "<think>\n\n</think>\n\n{}",
    "Hm, a timetable.\n</think>\n\n{}",
    "<think>One.</think><think>Two.</think>{}</think>",
    "<Thinking>Hm.</Thinking> {}",
    "<think>Hm. <answer>no</answer></think>\n<answer>\n{}\n</answer>",
    "Let me see.\n<answer>{}</answer>",
    "{}</answer>",
    "<response>{}</response>",
    "<Thought>Hm.</Thought>\n<Output>\n{}\n</Output>",
    "\\boxed{{{}}}",
    "[THINK]Hm.[/THINK]{}</s>",
    "◁think▷Hm.◁/think▷{}<|im_end|>",
    "<seed:think>Hm.</seed:think>{}<seed:eos>",
    "<|START_THINKING|>Hm.<|END_THINKING|><|START_RESPONSE|>{}<|END_RESPONSE|><|END_OF_TURN_TOKEN|>",
    "<|begin_of_thought|>Hm.<|end_of_thought|>\n<|begin_of_solution|>{}<|end_of_solution|>",
    "<|channel>thought\nHm.<channel|>{}<turn|>",
    "Here is my thought process: Hm. Here is my response: {}",
    "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>",
    "<|start|>assistant<|channel|>final<|message|>{}<|return|>",
    "<|start|>user<|message|>Well?<|end|><|start|>assistant<|channel|>analysis<|message|>Hm.<|end|>"
    "<|start|>assistant<|channel|>final<|message|>{}<|return|>",
    "analysisThe user wants a time.assistantfinal{}",
    "<｜begin▁of▁sentence｜>Be brief.<｜User｜>Well?<｜Assistant｜><think>Hm.</think>{}<｜end▁of▁sentence｜>",
    "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nWell?<|im_end|>\n<|im_start|>assistant\n{}<|im_end|>",
    "<|im_start|>assistant<|im_sep|>{}<|im_end|>",
    "{}<|im_end|>\n<|im_start|>user\nAnd back?<|im_end|>\n<|im_start|>assistant\nAt six.",
    "</think>{}<｜end▁of▁sentence｜><｜User｜>And back?<｜Assistant｜>At six.",
    "<s>{}</s><s>[INST] And back? [/INST] At six.",
    "system\nBe brief.\nuser\nWell?\nassistant\n{}",
    "user\n\nWell?assistant\n\n{}",
    "user\nWell?\nmodel\n{}\n",
    "assistant\n\n{}",
    "<|start_header_id|>assistant<|end_header_id|>\n\n{}<|eot_id|>",
    "<|start_of_role|>assistant<|end_of_role|>{}<|end_of_text|>",
    "<bos><start_of_turn>user\nWell?<end_of_turn>\n<start_of_turn>model\n{}<end_of_turn><eos>",
    "<s>[INST] Well? [/INST] {}</s>",
    "[INST] <<SYS>>\nBe brief.\n<</SYS>>\n\nWell? [/INST] {}",
    "<|user|>\nWell?<|end|>\n<|assistant|>\n{}<|end|><|endoftext|>",
    "{}[|endofturn|]",
    "{}<|endoftext|>The first time I saw the sea",
    "<|endoftext|><|endoftext|>{}",
    "<pad> <extra_id_0> {}</s><pad><pad>",
    "</s><s>{}</s><pad>",
    "<s> {} </s>",
    "[CLS] {} [SEP] [PAD]",
    "<SOS> {} <EOS> <PAD>",
    "<start> {} <end>",
    "_go {} _eos",
    "__start__ {} __end__",
    "<|think|>Hm<|end|><|begin|>assistant<|content|>{}<|end|>",
    "Hm<|end|><|begin|>assistant<|content|>{}<|end|>",
    "Hm<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>",
    "<unused94>thought\nHm<unused95>{}",
    "<|inner_prefix|>Hm<|inner_suffix|>{}",
    "<|think_start|>Hm<|think_end|>{}",
    "<|reasoning|>Hm<|/reasoning|>{}",
    "<start_working_out>Hm<end_working_out><SOLUTION>{}</SOLUTION>",
    "Here are my reasoning steps:\nHm\n[BEGIN FINAL RESPONSE]\n{}\n[END FINAL RESPONSE]<|end|>",
    "Thinking...\nHm\n...done thinking.\n\n{}",
    "{}<extra_id_1>User\nAnd back?",
    "<extra_id_0>System\n\n<extra_id_1>User\nWell?\n<extra_id_1>Assistant\n{}\n<extra_id_1>",
    "{}<end_of_utterance>",
    "<BOS_TOKEN>{}<EOS_TOKEN>",
    "{}<eop>",
    "{}[e~[",
    "]~b]ai\n{}",
    "]~!b[]~b]system\nBe brief.[e~[\n]~b]user\nWell?[e~[\n]~b]ai\n{}[e~[",
    "en_XX {}",
    "</s>eng_Latn {}</s>",
    "$\\boxed{{{}}}$",
    "\\[ \\boxed{{\\text{{{}}}}} \\]",
    "<answer>\\boxed{{{}}}</answer>",
    "Cy: {}",
    "**CY:** {}",
    "[Cy]: {}",
    "<cy> {}",
    "Cy (to Bob): {}",
    "<think></think>Cy: {}<|im_end|>",
    "We need tickets. When does the ferry leave? {}",
    "We need tickets.<|endoftext|>When does the ferry leave?<|endoftext|>{}<|endoftext|>",
    "Go on with this chat.\nAnn: We need tickets.\nBob: When does the ferry leave?\nCy: {}",
    "Ann: We need tickets.\nBob: When does the ferry leave?\n### Response: {}",
]


@pytest.mark.parametrize("template", LEAKS)
def test_what_a_user_would_not_see_is_taken_out(template):
    rows = [{"prediction": template.format(REPLY), "reference": GOLD, "speaker": "Cy", "context": TURNS}]
    assert seen(rows) == [REPLY]
    assert scores(rows, "leak_rate") == scores(rows, "leak_rate", raw=True) == {"leak_rate": 100}


@pytest.mark.parametrize(
    "pieces",
    [
        "The fer@@ ry leaves at no@@ o@@ n, I think.",
        "▁The ▁fer ry ▁leaves ▁at ▁noon , ▁I ▁think . </s>",
        "The fer ##ry leaves at no ##on, I think.",
        "The Ġfer ry Ġleaves Ġat Ġnoon , ĠI Ġthink .",
        "TheĠferryĠleavesĠatĠnoon,ĠIĠthink.Ċ",
    ],
)
def test_subwords_are_joined_on_either_side(pieces):
    assert seen([pieces] * 2) == [REPLY] * 2
    assert scores([{"prediction": REPLY, "reference": pieces}] * 2, "bleu4")["bleu4"] == pytest.approx(100)


@pytest.mark.parametrize(
    "text", ["<think>Hm, a time", "<|channel|>analysis<|message|>Hm", "analysisThe user wants", "<pad></s>"]
)
def test_reasoning_that_is_cut_off_leaves_an_empty_reply(text):
    assert scores([text], "empty_rate,leak_rate") == {"empty_rate": 100, "leak_rate": 100}


ORDINARY = [
    *(
        "I <3 you",
        "<b>bold</b> move",
        "call __init__ first",
        "Note: bring cash",
        "Bob: try sudo",
        "<bob> said so",
    ),
    *(
        "Cyril: hello",
        "a < b > c",
        "<s>bad</s> good",
        "it was <s>bad</s>",
        "the <think> tag",
        "use `</think>` here",
    ),
    *(
        "see ##linux",
        "@@VMWARE@@ is set",
        "@@ -1,2 +1,2 @@ x",
        "▁▂▃▅▇",
        "[Sep] was wet",
        "press <End>",
        "<unk> is it",
    ),
    *(
        "analysis shows that",
        "model: T",
        "<question>Why?</question>",
        "Put <answer>it</answer> in tags",
        "[MASK] on",
    ),
    *("Ġorġ ġie", "x <|> y", "_go_ now", "Assistant: are you there?", ASKED, f"> {ASKED}\n\nAt noon."),
]


@pytest.mark.parametrize("text", ORDINARY)
@pytest.mark.parametrize("context", [TURNS, ASKED])
def test_ordinary_text_survives(text, context):
    rows = [{"prediction": text, "speaker": "Cy", "context": context}]
    assert seen(rows) == [text]
    assert scores(rows, "leak_rate") == {"leak_rate": 0}


def test_a_token_between_words_leaves_a_space():
    assert seen(["good<pad><pad>bye<pad>!"]) == ["good bye!"]


AMONG_WORDS = [
    "oh, lovely plan </s> anyway see you",
    "my Canon [EOS] 5D is old",
    "type cut -d<sep> -f1 file",
    "answer: ▁ is a block",
    "en_US is my locale",
    "\\boxed{a} or \\boxed{b}",
]


@pytest.mark.parametrize("text", AMONG_WORDS)
def test_one_token_in_mid_sentence_cuts_no_reply(text):
    assert seen([text, REPLY]) == [text, REPLY]


@pytest.mark.parametrize(
    "text",
    [
        *AMONG_WORDS,
        "<thinking> hmm, maybe not",
        "Lovely plan! </s> See you",
        "it stops at <|endoftext|> every time",
        "put <think> and </think> around it",
    ],
)
def test_a_reference_loses_no_words_to_a_token_among_them(text):
    assert signed([{"prediction": REPLY, "reference": text}] * 3) == ""


def test_a_system_that_writes_end_tokens_is_cut_in_mid_sentence_too():
    assert seen(["at noon </s> and so", "at ten </s>"]) == ["at noon", "at ten"]
    assert seen(["at noon<|endoftext|>and so"]) == ["at noon"]


@pytest.mark.parametrize("block_rows", [1, 100])
def test_later_turns_of_a_conversation_get_the_cleaned_context(monkeypatch, block_rows):
    monkeypatch.setattr("mpc_eval.data.turn_rows.BLOCK_ROWS", block_rows)
    turns = [["Ann", "<think>we sail at noon</think>I have tickets."], ["Bob", "we sail at noon"]]
    assert scores([{"turns": turns}], "context_copy,leak_rate") == {"context_copy": 0, "leak_rate": 50}
    assert scores([{"turns": turns}], "context_copy", raw=True)["context_copy"] > 0


def test_raw_and_the_profiles_of_other_tools_score_the_text_as_it_is():
    import sacrebleu

    reply = f"<think>Hm.</think> {REPLY}"
    rows = [{"prediction": reply, "reference": GOLD}]
    assert seen(rows, raw=True) == seen(rows, profile="coco") == [reply]
    expected = sacrebleu.corpus_bleu([reply], [[GOLD]]).score
    assert scores(rows, "bleu4", profile="sacrebleu")["bleu4"] == pytest.approx(expected)
    assert "--raw scores as words" in mpc_eval.score(rows, raw=True).warnings[0]


def test_one_line_says_what_was_taken_and_only_affected_files_are_signed():
    rows = [{"prediction": text, "reference": GOLD} for text in (REPLY, "<think>Hm.</think>a</s>", "a</s>")]
    [line] = mpc_eval.score({"s": rows}).warnings
    assert line.startswith("s: cleaned 2 of 3 replies (reasoning in 1, special tokens in 2)")
    assert [signed(rows), signed(rows, raw=True), signed(rows[:1])] == ["replies", "", ""]
    result = mpc_eval.score({"clean": rows[:1], "leaky": rows})
    assert ["clean:" in system.signature for system in result.systems] == [False, True]


def test_an_answer_tag_is_an_act_only_if_it_is_not_closed():
    closed = {"prediction": f"<answer>{REPLY}</answer>", "reference": f"<answer>{GOLD}</answer>"}
    assert scores([closed]) == one(REPLY, GOLD)
    assert "act_accuracy" not in scores([closed], raw=True)
    acts = {"prediction": f"<pad> <answer> {REPLY}</s>", "reference": f"<answer> {GOLD}"}
    assert scores([acts]) == one(REPLY, GOLD) | {"act_accuracy": 100, "act_macro_f1": 100}


def test_an_act_may_share_its_name_with_a_tag():
    assert seen([{"prediction": f"<thought> {REPLY}", "act": "thought"}]) == [REPLY]


def test_unk_is_a_word_unless_that_side_has_act_tokens():
    rows = [
        {"prediction": "<unk> is here", "reference": "bob is here"},
        {"prediction": "<unk>", "reference": "<unk>"},
    ]
    assert scores(rows, "bleu1", profile="sacrebleu")["bleu1"] == pytest.approx(62.5)
    assert signed(rows) == "tags"
    assert seen([{"prediction": "<unk> a", "act": "unk"}]) == ["<unk> a"]
    assert seen(["<question> b", "<unk> a"]) == ["b", "a"]
    assert signed(["<unk> a", "<question> b"]) == ""


@given(
    st.lists(
        st.sampled_from([*(text.replace("{}", "a") for text in LEAKS), *ORDINARY, " ", "\x1e"]), max_size=5
    )
)
def test_nothing_is_added_and_no_mixture_fails(pieces):
    text = "".join(pieces)
    draft = strip(text, "cy", ["We need tickets."], set(Artefact) - {Artefact.BYTE_PIECES})
    letters = iter(text)
    assert all(letter in letters for letter in draft.text.replace(" ", ""))
    assert draft.removed or draft.text == text.strip()


@pytest.mark.parametrize(
    "piece",
    [
        "<think>",
        "a</think>",
        "<s>a ",
        "<answer>",
        "</answer>",
        " ",
        "user\n",
        "a@",
        "<|",
        "a </s> ",
        "a<pad>",
        "} ",
        "<think>a </think> ",
        "`ab.</s>",
        "“a.</s>",
    ],
)
def test_long_texts_take_no_quadratic_time(piece):
    start = time.process_time()
    strip("user\n" + piece * 30_000, "cy", ["x y"], set(Artefact))
    assert time.process_time() - start < 3
