"""An echo of the prompt, or the speaker's own name, goes where it is a system's artefact."""

import pytest

import mpc_eval
from tests.helpers.sample_replies import ASKED, REPLY, seen
from tests.helpers.scorer import scores


@pytest.mark.parametrize(
    ("prompt", "output"),
    [
        (ASKED, f"{ASKED} {REPLY}"),
        (ASKED, f"<s> when does the ferry leave ? {REPLY}"),
        (ASKED, f"User: {ASKED}\nAssistant: {REPLY}"),
        (ASKED, f"A chat between a user and a helper, who is polite. USER: {ASKED} ASSISTANT: {REPLY}"),
        (ASKED, f"Below is a task.\n\n### Instruction:\n{ASKED}\n\n### Response:\n{REPLY}"),
        (ASKED, f"Below is a task.\n\n### Instruction:\n{ASKED}\n\n### Input:\n\n### Response:\n{REPLY}"),
        (ASKED, f"Q: {ASKED}\nA: {REPLY}"),
        (ASKED, f"Human: {ASKED}\nGPT: {REPLY}"),
        (ASKED, f"system\nBe brief.\nuser\n{ASKED}\nassistant\n{REPLY}"),
        (f"<|user|>\n{ASKED}<|end|>\n<|assistant|>\n", f"{ASKED} {REPLY}"),
        ("渡轮几点钟出发呢？", f"渡轮几点钟出发呢？{REPLY}"),
    ],
)
def test_an_echo_of_the_prompt(prompt, output):
    assert seen([{"prompt": prompt, "prediction": output}, {"prompt": ASKED, "prediction": ASKED}]) == [
        REPLY,
        ASKED,
    ]


def test_a_choice_after_an_echo_is_no_cue():
    assert seen([{"prompt": ASKED, "prediction": f"{ASKED}\nA: at noon"}]) == ["A: at noon"]


def test_a_reply_may_start_as_a_short_turn_did():
    rows = [{"context": "Hey.", "prediction": "Hey. Off to work?"}, {"context": "Well?", "prediction": "No."}]
    assert seen(rows) == ["Hey. Off to work?", "No."]
    rows[1]["prediction"] = "Well? No."
    assert seen(rows) == ["Off to work?", "No."]


def test_a_system_that_chooses_its_speaker_may_address_the_gold_one():
    rows = [
        {"prediction": text, "speaker": "Ann", "predicted_speaker": "Bob"} for text in ("Ann: hi", "Bob: hi")
    ]
    assert seen(rows) == ["Ann: hi", "hi"]


def test_a_name_goes_only_where_it_is_an_artefact_however_late_that_shows():
    plain, named = ({"prediction": text, "speaker": "Cy"} for text in ("yes", "Cy: yes"))
    assert scores([named] + [plain] * 300, "leak_rate") == {"leak_rate": 0}
    rows = [named] + [plain] * 9_999 + [named] * 2_500
    assert scores(rows, "leak_rate,length") == pytest.approx({"leak_rate": 2501 / 125, "length": 1})


def test_each_system_of_a_file_has_its_own_artefacts():
    rows = [{"system": "a", "prediction": "Cy: yes", "speaker": "Cy"}] * 50
    rows += [{"system": "b", "prediction": text, "speaker": "Cy"} for text in ["Cy: yes"] + ["yes"] * 300]
    assert [
        each.metrics["leak_rate"].value for each in mpc_eval.score(rows, metrics="leak_rate").systems
    ] == [100, 0]
