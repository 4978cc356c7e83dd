"""The report on whole conversations: speakers, who answers whom, strips and flags."""

import random
from collections import Counter

import numpy as np
import pytest

import mpc_eval
from mpc_eval.metrics.base import Metric, Scored, Statistics
from mpc_eval.reports.html import page as page_module

MEMBERS = ["Ann", "Bo", "Cy", "Di"]
PLAN = "we should first write the parser and then test it on the old files"
HOSTILE = "</script><img src=x onerror=alert(1)>&a=b#"


def talk(key, *turns, **fields):
    listed = [{"speaker": speaker, "text": text, **dict(more)} for speaker, text, *more in turns]
    return {"dialogue_id": key, "participants": MEMBERS, "turns": listed, **fields}


CALM = [("Ann", "Good morning."), ("Bo", "Hello there."), ("Cy", "I am here."), ("Di", "So am I.")]
OLD = [talk(key, *CALM) for key in "abc"]
NEW = [
    talk("a", *CALM[:3]),
    talk("b", ("Ann", PLAN), ("Bo", PLAN), ("ann", "")),
    talk(
        "c",
        ("Ann", PLAN),
        ("Ann", "Di, can you check this?"),
        ("Bo", "Not my job.", ("reply_to", 0), ("act", "refusal")),
        ("Cy", PLAN, ("addressee", "Ann")),
        ("Ann", "Let us vote.\nBo: I agree with you, Ann.\nCy: Yes, I think so too."),
        ("Bo", "Fine."),
    ),
]


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    path = tmp_path_factory.mktemp("groups") / "team.html"
    return path, mpc_eval.report({"old": OLD, "new": NEW}, output=path)


def table(locator):
    rows = (
        "(all) => all.map((row) => [...row.cells].map((cell) => cell.innerText.replace(/\\s+/g, ' ').trim()))"
    )
    return locator.locator("tbody tr, tfoot tr").evaluate_all(rows)


def test_the_page_opens_with_speakers_and_who_answers_whom(visit, team):
    page = visit(team[0])
    sections = page.locator("main section").evaluate_all("(all) => all.map((each) => each.id)")
    assert sections[:3] == ["speakers", "conversations", "scores"]
    new = page.locator(".group").last
    assert [row[:7] for row in table(new.locator(".speakers"))] == [
        ["Ann", "5", "45%", "10.0", "20.0%", "0", "100% of 1"],
        ["Bo", "4", "36%", "5.0", "0", "25.0%", "–"],
        ["Cy silent in 1 of 3", "2", "18%", "8.5", "0", "50.0%", "–"],
        ["Di", "0", "silent in 3 of 3 conversations"],
        ["All", "11", "", "7.9", "9.1%", "18.2%", "100% of 1"],
    ]
    scores = team[1].scores("new")
    assert (scores["impersonation"], scores["echo"]) == pytest.approx((100 / 11, 200 / 11))
    assert new.locator(".heat thead b").all_inner_texts() == ["Answers whom", "Speaker"]
    assert table(new.locator(".heat")) == [
        ["Ann", "1", "", "1", ""],
        ["Bo", "4", "", "", ""],
        ["Cy", "1", "1", "", ""],
        ["Di", "", "", "", ""],
    ]


def test_the_worst_come_first_and_each_flag_leads_to_its_turns(visit, opened, team):
    page = visit(team[0])
    assert opened(page) == [3, 2, 1]
    strip = page.locator("article").first.locator(".strip").last
    assert strip.locator("i").all_inner_texts() == list("AABCAB")
    assert strip.locator(".flag").all_inner_texts() == list("UEI")
    strip.locator(".flag").nth(1).click()
    assert page.inner_text(".current .said").split() == [
        "4",
        "Cy",
        "to",
        "Ann",
        "Echo:",
        "repeats",
        "turn",
        "1",
    ]
    assert 0 < page.locator(".current").bounding_box()["y"] < 700
    page.click(".current .chip a")
    assert page.inner_text(".current").split(maxsplit=2) == ["1", "Ann", PLAN]
    third = page.locator(".transcript").last.locator(".thread .said").nth(2)
    assert " ".join(third.inner_text().split()) == "3 Bo ↩ reply to 1 refusal"
    page.go_back()
    assert page.inner_text(".current .number") == "4"


def test_names_rates_and_cells_open_their_turns(visit, opened, team):
    page = visit(team[0])
    new = page.locator(".group").last
    for link, numbers, picked in (
        (new.get_by_text("25.0%"), [2], ["2"]),
        (new.locator(".heat tbody tr").nth(2).locator("a").first, [3], ["4"]),
        (new.get_by_text("silent in 1 of 3"), [2], []),
        (new.locator(".speakers").get_by_text("Cy", exact=True), [3, 1], ["4", "3"]),
    ):
        link.click()
        assert (opened(page), page.locator(".picked .number").all_inner_texts()) == (numbers, picked)
    page.click("#clear")
    page.fill("#search", "job")
    assert (opened(page), page.locator(".thread .text").all_inner_texts()) == ([3], ["Not my job."])


def test_a_question_in_the_context_is_linked_from_the_agent_that_ignores_it(visit, tmp_path):
    turns = [("Ann", "Di, are you there?"), *CALM[1:3], *CALM[:3], ("Di", "Nice weather.")]
    mpc_eval.report([talk("a", *turns)], agents="Di", output=tmp_path / "a.html")
    page = visit(tmp_path / "a.html")
    assert page.inner_text(".flagged .chip") == "Unanswered: question in turn 1"
    assert page.locator(".thread .score", has_text="not scored").count() == 6


def test_the_reasons_of_a_judge_of_conversations_stand_above_the_turns(visit, tmp_path):
    def judge(rows, names, options):
        scores = Statistics.of_scores(np.array([4.0, *[np.nan] * (len(rows) - 1)]))
        return Scored({"flow": scores}, reasons={"flow": ["They only greet.", *[None] * (len(rows) - 1)]})

    flow = Metric("flow", "Flow", "How it flows.", "turns", scorer=judge, level="conversation")
    mpc_eval.report(OLD[:1], metrics=[flow], output=tmp_path / "a.html")
    page = visit(tmp_path / "a.html")
    assert page.locator(".reason").count() == 1
    assert page.inner_text(".transcript > .reason").split("\n") == ["Flow 4.00", "They only greet."]
    assert page.inner_text(".lane .score") == "Flow 4.00"


def test_systems_without_common_conversations_are_shown_without_tests(tmp_path, embedded):
    systems = {"old": OLD, "new": [row | {"dialogue_id": f"other {n}"} for n, row in enumerate(NEW)]}
    result = mpc_eval.report(systems, output=tmp_path / "a.html")
    assert result.comparisons == []
    assert any("no conversation id in common" in warning for warning in result.warnings)
    shown = embedded(tmp_path / "a.html")
    assert [[each["system"] for each in row["transcripts"]] for row in shown] == [[0]] * 3 + [[1]] * 3


def test_conversations_of_one_dialogue_stay_apart_and_single_replies_join_theirs(tmp_path, embedded):
    sessions = [talk("a", *CALM[: n + 2], id=n) for n in range(2)]
    singles = [{"dialogue_id": "a", "speaker": name, "prediction": text} for name, text in CALM]
    mpc_eval.report({"whole": sessions, "single": singles}, metrics="length", output=tmp_path / "a.html")
    shown = embedded(tmp_path / "a.html")
    assert [[each["who"] for each in row["transcripts"]] for row in shown] == [
        [[0, 1], [0, 1, 2, 3]],
        [[0, 1, 2]],
    ]


def test_the_worst_are_in_a_sample_and_the_table_counts_all(tmp_path, embedded, monkeypatch):
    monkeypatch.setattr(page_module, "_ROOM_BYTES", 0)
    monkeypatch.setattr(page_module, "_LEAST_ROOM_BYTES", 30_000)
    rows = [*(talk(n, *CALM) for n in range(500)), NEW[2]]
    mpc_eval.report(rows, output=tmp_path / "a.html")
    shown = embedded(tmp_path / "a.html")
    assert len(shown) < 100
    assert shown[-1]["id"] == "c"
    assert "2,006 turns in 501 conversations" in (tmp_path / "a.html").read_text("utf-8")


def test_10_000_turns_and_200_speakers_with_any_names_fit_a_phone(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(page_module, "_ROOM_BYTES", 0)
    draw = random.Random(0)
    names = [HOSTILE, "محمد", "田中", "long" * 100, "__proto__", *(f"user{n}" for n in range(195))]
    speakers = draw.choices(names[:190], [1 / (n + 1) for n in range(190)], k=10_000)
    turns = [(speaker, f"{n} " + "x" * 80) for n, speaker in enumerate(speakers)]
    turns[9_000], turns[9_005] = (speakers[9_000], PLAN), (speakers[9_005], PLAN)
    mpc_eval.report([talk("a", *turns, participants=names)], metrics="echo", output=tmp_path / "a.html")
    assert (tmp_path / "a.html").stat().st_size < 1_300_000
    page = visit(tmp_path / "a.html", 360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert table(page.locator(".speakers").first)[0][:2] == [HOSTILE, f"{Counter(speakers)[HOSTILE]:,}"]
    assert page.inner_text(".silent").startswith("10 members never spoke: user185")
    assert sum(map(int, page.locator(".heat a b").all_inner_texts())) == 9_999
    assert page.locator(".strip a").count() == 80
    page.click(".strip a:has(.flag)")
    page.click(".current .chip a")
    assert (page.inner_text(".current .number"), page.inner_text(".current .text")) == ("9001", PLAN)
    assert "turns omitted" in page.inner_text(".thread")
    before = page.locator(".thread .text").count()
    page.locator(".gap button").first.click()
    assert page.locator(".thread .text").count() == before + 200
    page.locator(".speakers tbody a").first.click()
    assert page.inner_text("#conditions b") == f"Turns of {HOSTILE}"
