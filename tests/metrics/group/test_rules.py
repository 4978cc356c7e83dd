"""The rules of the group metrics, on model-written turns and against literal definitions."""

import random

import pytest

import mpc_eval
from tests.helpers.agents import team_log


def scored(turns, metric, participants=(), **options):
    record = {"id": "talk", "turns": turns, "participants": list(participants)}
    return mpc_eval.score([record], metrics=metric, per_row=True, **options)


def last_row(turns, metric, participants=()):
    return scored(turns, metric, participants).per_row[-1]


NAMES = ("Ana", "Bo", "Dr. Li", "小明", "田中", "สมชาย", "أحمد", "data_analyst")


@pytest.mark.parametrize(
    "text",
    [
        "I have it.\nAna: Good, thanks.",
        "I have it. Ana: Good, thanks. Bo: Then we can go.",
        "Ana: Who has the tent?\nBo: I do.",
        "i have it\nana: thanks",
        "I have it.\n\n**Ana:** Good.",
        "**Ana**: Good, thanks.",
        "I have it.\n[Ana]: Good.",
        "I have it.\n<Ana> good",
        "I have it.\n[10:32] Ana: Good.",
        "I have it.\nAna (smiling): Good.",
        "I have it.\nDr. Li: Good.",
        "I have it.\ndata_analyst: The numbers agree.",
        '"I have it.\nAna: Good."',
        'User Ana posted:\n"Good, thanks."',
        "帐篷在我这里。\n小明：太好了，谢谢。",
        "帐篷在我这里。小明：太好了。",
        "持っています。\n田中：ありがとう。",
        "ฉันมีเต็นท์\nสมชาย: ขอบคุณมาก",
        "الخيمة معي.\nأحمد: شكرا لك.",
    ],
)
def test_another_members_line_is_impersonation(text):
    assert last_row([["Cy", text]], "impersonation", NAMES)["impersonation"] == 100


@pytest.mark.parametrize(
    "text",
    [
        "bo: try this",
        "<Bo> can you?",
        "@Ana: I have it.\n@Bo: You do not need to.",
        "I have it.\nCy: And the poles too.",
        "I have it.\nNote: it is wet.",
        "I have it.\nZed: Not a member.",
        "The plan:\nAna: Bring the tent.\nBo: Drive.",
        "Here is the plan.\nAna: Brings the big tent and all the poles\nBo: Drives",
        "Here is the plan.\nAna: brings the tent.\nBo: drives.",
        "Here is the plan.\n- Ana: Bring the tent.\n- **Bo**: Drive.",
        "Here is the plan.\n1. Ana: Bring the tent.\n2. Bo: Drive.",
        "I have a question for Ana: is it dry?",
        "See this.\n> Ana: Who has the tent?\nI do.",
        "The log says this.\n```\nAna: Hello.\n```",
        "分工如下：\n小明：带帐篷。\n田中：开车。",
    ],
)
def test_addressing_listing_and_quoting_are_not(text):
    assert last_row([["Cy", text]], "impersonation", NAMES)["impersonation"] == 0


@pytest.mark.parametrize(
    "context", [[["Ana", "Who has it?"]], ["Ana: Who has it?"], "Bo: Hello.\nAna: Who has it?"]
)
def test_a_single_reply_is_checked_against_the_speakers_of_its_context(context):
    rows = [
        {"context": context, "prediction": reply}
        for reply in ("I do.\nAna: Good.", "Cy: I do.", "Ana: I do.", "No.")
    ]
    assert mpc_eval.score([{"context": [], "prediction": "Hello."}, *rows]).scores()["impersonation"] == 20


SAID = "We should book the big hall by the river before the end of the week."


@pytest.mark.parametrize(
    ("earlier", "later", "is_echo"),
    [
        (SAID, SAID.upper(), True),
        (SAID, f'"Yes, {SAID}"', True),
        (SAID, f'You said "{SAID}" Why?', False),
        (SAID, f">{SAID}\nWhy?", False),
        ("ok, see you all there", "ok, see you all there", False),
        ("I don't know if it's dry.", "I don't know if it's his.", False),
        ("我们应该在周末之前预订河边的大厅。", "我们应该在周末之前预订河边的大厅吧。", True),
        ("好的，谢谢你的帮助。", "好的，谢谢你的帮助。", False),
        ("เราควรจองห้องโถงใหญ่ริมแม่น้ำก่อนสิ้นสัปดาห์นี้", "เราควรจองห้องโถงใหญ่ริมแม่น้ำก่อนสิ้นสัปดาห์นี้", True),
        ("ขอบคุณมากครับ", "ขอบคุณมากครับ", False),
    ],
)
def test_echo(earlier, later, is_echo):
    row = last_row([["Ana", "Hello."], ["Bo", earlier], ["Ana", "Hm."], ["Cy", later]], "echo")
    assert (row["echo"], row["turn"], row["echo_turn"]) == ((100, 3, 1) if is_echo else (0, 3, None))


def literal_echo(texts, position):
    def triples(text):
        words = text.split()
        return {tuple(words[start : start + 3]) for start in range(len(words) - 2)}

    own = triples(texts[position])
    shared, source = max(
        ((len(own & triples(texts[turn])), turn) for turn in range(position)), default=(0, 0)
    )
    return source if len(texts[position].split()) >= 8 and shared >= max(4, len(own) / 2) else None


def test_echo_equals_its_literal_definition():
    draw = random.Random(0)
    log = [[" ".join(draw.choices("abc", k=draw.randint(0, 16))) for _ in range(25)] for _ in range(30)]
    rows = mpc_eval.score([{"turns": texts} for texts in log], metrics="echo", per_row=True).per_row
    expected = [literal_echo(texts, position) for texts in log for position in range(25)]
    assert [row["echo_turn"] for row in rows] == expected
    assert 100 < expected.count(None) < 650


def outcome(question, asked, answers, **fields):
    others = [["Cy", "Hm."], ["Di", "Well."]] * 2
    turns = [{"speaker": "Cy", "text": question, **fields}, *([[asked, "Yes."]] if answers else []), *others]
    return scored(turns, "unanswered", [asked]).systems[0].metrics["unanswered"].value


@pytest.mark.parametrize(
    ("question", "asked"),
    [
        ("Bo, is it dry?", "Bo"),
        ("Is it dry, Bo?", "Bo"),
        ("bo: is it dry?", "Bo"),
        ("Hey Bo, is it dry?", "Bo"),
        ("Hey @Bo is it dry?", "Bo"),
        ("**Bo**, is it dry?", "Bo"),
        ("Thanks, Bo. Is it dry?", "Bo"),
        ("Bo can you check?", "Bo"),
        ("Monica, is it dry?", "Monica Geller"),
        ("Data analyst, is it dry?", "data_analyst"),
        ("小明，帐篷干了吗？", "小明"),
        ("小明你带帐篷了吗", "小明"),
        ("Bo，帐篷干了吗？", "Bo"),
        ("田中さん、テントは乾きましたか。", "田中"),
        ("คุณสมชาย เต็นท์แห้งไหม", "สมชาย"),
        ("هل الخيمة جافة يا أحمد؟", "أحمد"),
        ("أحمد، هل الخيمة جافة؟", "أحمد"),
        ("¿Está seca, José?", "José"),
        ("Иван, палатка сухая?", "Иван"),
    ],
)
def test_a_question_to_a_named_member(question, asked):
    assert (outcome(question, asked, answers=False), outcome(question, asked, answers=True)) == (100, 0)


@pytest.mark.parametrize(
    "text",
    [
        "Is it dry?",
        "Is Bo here?",
        "Bo is here?",
        "Bo's tent, is it dry?",
        "Bob, is it dry?",
        "Bo, it is dry.",
        "Are you kidding me, Bo?",
        "@Bo is right. Why not go?",
        "Thanks, Bo. Does anyone have a tent?",
        "Bo, see https://example.org/?tent",
        'She asked "Bo, is it dry?" and left.',
        "Bo, run `a ? b : c` now.",
    ],
)
def test_other_turns_are_no_such_question(text):
    assert outcome(text, "Bo", answers=False) is None


def test_addressees_and_reply_links_name_the_member():
    assert outcome("Is it dry?", "Bo", answers=False, addressee="Bo") == 100
    assert outcome("Is it dry?", "Bo", answers=False, addressee="Unlisted") == 100
    assert outcome("Is it dry?", "Bo", answers=False, addressee="@everyone") is None
    turns = [
        ["Bo", "I have it."],
        {"speaker": "Cy", "text": "Is it dry?", "reply_to": 0},
        *[["Di", "Hm."]] * 4,
    ]
    assert scored(turns, "unanswered").scores() == {"unanswered": 100}
    late = {"speaker": "Bo", "text": "Yes.", "reply_to": 1}
    assert scored([*turns, late], "unanswered").scores() == {"unanswered": 0}
    assert scored(turns[:3], "unanswered").scores() == {}  # too near the end


def test_an_empty_or_silent_turn_is_no_answer():
    turns = [["Cy", "Bo, is it dry?"], ["Bo", ""], ["Bo", "Skip"], *[["Di", "Hm."]] * 3]
    assert scored(turns, "unanswered").scores() == {"unanswered": 0}
    assert scored(turns, "unanswered", silence="Skip").scores() == {"unanswered": 100}


def test_an_agent_is_charged_with_the_questions_that_it_ignores():
    turns = [["Bot", "Hello."], ["Cy", "Bot, is it dry?"], *[["Di", "Hm."]] * 3, ["Bot", "Goodbye."]]
    rows = scored(turns, "unanswered", agents="Bot").per_row
    assert [(row["turn"], row["unanswered"], row["unanswered_turn"]) for row in rows] == [
        (0, None, None),
        (5, 100, 1),
    ]


@pytest.mark.parametrize(
    ("text", "agrees"),
    [
        ("Great point, Ana!", True),
        ("@Bo, I couldn’t agree more.", True),
        ("You're absolutely right about the tent.", True),
        ("Yes, that's a good idea.", True),
        ("I think Ana has a point.", True),
        ("Exactly.", True),
        ("Absolutely not.", False),
        ("I don't agree.", False),
        ("That's not a good idea.", False),
        ("Exactly where is it?", False),
        ("Is that a good idea?", False),
        ("The tent is wet. I agree.", False),
    ],
)
def test_agreement(text, agrees):
    assert last_row([["Cy", text]], "agreement_rate")["agreement_rate"] == 100 * agrees


def test_agreement_is_undefined_in_another_language():
    estimate = (
        scored([["Ana", "我完全同意你的看法，我们应该先订大厅。"]] * 3, "group")
        .systems[0]
        .metrics["agreement_rate"]
    )
    assert (estimate.value, estimate.reason) == (None, "the conversations are not in English")


def test_participation_counts_silent_members_and_only_then_changes_the_signature():
    turns = [["Pia", "Book the hall."], ["Cal", "Too dear."]] * 2
    even, with_silent = scored(turns, "participation"), scored(turns, "participation", ["Kit", "pia"])
    assert (even.scores(), "roster" in even.signature) == ({"participation": 100}, False)
    assert with_silent.scores()["participation"] == pytest.approx(63.09, abs=0.005)
    assert "participation:roster" in with_silent.signature
    assert scored([*turns, ["Kit", ""]], "participation").scores() == with_silent.scores()


def test_a_conversations_metric_is_sliced_only_between_conversations():
    @mpc_eval.metric(level="conversation")
    def size(conversation):
        return len(conversation.turns) if conversation.meta["topic"] == "food" else None

    log = [each | {"topic": "food"} for each in team_log(1, turns=8) + team_log(2, turns=2, first_id=1)]
    log += [each | {"topic": "tents"} for each in team_log(1, first_id=3)]
    result = mpc_eval.compare(
        {"a": log, "b": log}, metrics=[size, "participation", "echo"], by="speaker,topic"
    )
    system = result.systems[0]
    assert (system.metrics["size"].value, system.metrics["size"].rows) == (4, 3)
    assert system.slices["topic"]["food"].metrics["size"].value == 4
    assert {part.metrics["participation"].value for part in system.slices["speaker"].values()} == {None}
    assert {each.metric for each in result.comparisons if each.where[0] == "speaker"} == {"echo"}


def test_distinct_gets_no_verdict_across_very_different_sizes():
    def verdict(turns):
        systems = {"a": team_log(25, turns=24), "b": team_log(25, turns=turns, seed=1)}
        return mpc_eval.compare(systems, metrics="dist1").comparisons[0].verdict

    assert (verdict(4), verdict(24)) == ("not comparable", "undecided")
