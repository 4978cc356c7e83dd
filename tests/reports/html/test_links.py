"""From a figure to its conversations, and from a view to an address, in headless Chromium."""

import random
import re
from collections import Counter

import pytest

import mpc_eval
from mpc_eval.reports.html import sample

ACTS = ["ask", "tell", "joke"]
ROWS = 1203
WRONGED = "speaker 400"


def make_rows(seed):
    """401 speakers, of whom one fares worse with the second system. ``mood`` is a user's score: tiny, and negative."""
    draw, shared = random.Random(seed), random.Random(0)
    rows = []
    for n in range(ROWS):
        speaker = (
            WRONGED
            if n % 50 == 7
            else f"speaker {shared.randrange(400) if n >= 800 else (n + n // 400) % 400}"
        )
        mood = -shared.randrange(100, 999) + (draw.randrange(-9, 10) if n % 20 == 0 else 0)
        if seed == 2 and speaker == WRONGED:
            mood -= draw.randrange(200, 240)
        act = ACTS[n % 3]
        guess = draw.choice([*ACTS, None]) if draw.random() < 0.05 else act
        labels = {"speaker": speaker, "act": act, "predicted_act": guess, "mood": mood * 1e-7}
        rows.append({"id": f"r{n}", "prediction": f"reply {n} {seed}", "reference": f"gold {n}", **labels})
    return rows


SYSTEMS = {name: make_rows(seed) for seed, name in enumerate(["old", "new", "newer"], 1)}
OPTIONS = {"metrics": "act_accuracy,dist1", "scores": "mood"}


def where(test):
    return [n for n, rows in enumerate(zip(*SYSTEMS.values(), strict=True), 1) if test(*rows)]


def bar(page, metric, system):
    panel = page.locator("#differences figure:visible", has_text=metric)
    return panel.locator(".bar", has=page.get_by_text(system, exact=True))


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    path = tmp_path_factory.mktemp("links") / "whole.html"
    mpc_eval.report(SYSTEMS, output=path, **OPTIONS)
    return path


def test_cells_slices_and_differences_open_exactly_their_rows(visit, opened, whole):
    page = visit(whole)
    cells = page.locator(".heat").nth(1).locator("tbody tr", has_text="tell").locator("td")
    for column, guess in ((0, "ask"), (3, None)):
        expected = where(
            lambda _, new, __, guess=guess: (new["act"], new["predicted_act"]) == ("tell", guess)
        )
        assert cells.nth(column).inner_text() == str(len(expected))
        cells.nth(column).locator("a").click()
        assert opened(page) == expected

    page.locator("#slice-chart h3 a", has_text=WRONGED).click()
    assert opened(page) == where(lambda old, *_: old["speaker"] == WRONGED)

    bar(page, "mood", "new").click()
    numbers = opened(page)
    assert sorted(numbers) == where(lambda old, new, _: old["mood"] != new["mood"])
    gaps = [round(1e7 * (SYSTEMS["new"][n - 1]["mood"] - SYSTEMS["old"][n - 1]["mood"])) for n in numbers]
    assert gaps == sorted(gaps)
    moods = [f"mood {SYSTEMS[name][numbers[0] - 1]['mood']:.7f}" for name in ("old", "new")]
    assert page.locator("article").first.locator(".reply .score").all_inner_texts() == moods

    bar(page, "Distinct-1", "new").click()
    assert page.inner_text("#matches") == "1,203 of 1,203 rows match"
    assert "Distinct-1 is computed from all replies" in page.inner_text("#conditions")


def test_the_one_worse_speaker_of_401_comes_first(visit, opened, whole):
    page = visit(whole)
    assert page.locator("main section").first.get_attribute("id") == "findings"
    top = page.locator(".findings li").first
    assert re.match(rf"speaker: {WRONGED} 24 rows\snew ▼ worse\smood -0\.00002", top.inner_text())
    assert WRONGED in page.locator("#slice-chart h3").first.inner_text()
    top.locator("a").click()
    page.go_back()
    page.wait_for_function("() => scrollY === 0")
    page.go_forward()
    assert sorted(opened(page)) == where(lambda old, *_: old["speaker"] == WRONGED)


def test_another_baseline_gives_the_figures_of_compare(visit, opened, whole):
    page = visit(whole)
    page.select_option("#baseline", "newer")
    result = mpc_eval.compare({name: SYSTEMS[name] for name in ("newer", "old", "new")}, **OPTIONS)
    for tested in result.comparisons:
        about = result.about(tested.metric)
        text = bar(page, about.title, tested.system).inner_text()
        assert f"{tested.difference:+.{about.decimals}f}" in text
        assert tested.verdict.replace("undecided", "not significant") in text
        assert f"{max(tested.p_adjusted, 0.001):.3f}" in text
    bar(page, "Act acc.", "new").click()
    right = where(lambda _, a, b: (a["act"] == a["predicted_act"]) != (b["act"] == b["predicted_act"]))
    assert sorted(opened(page)) == right
    assert page.locator("article").first.locator(".reply b").all_inner_texts() == ["Cnewer", "Bnew"]


def test_a_view_survives_reload_and_back_and_can_be_sent(visit, whole):
    def seen(page):
        controls = page.evaluate(
            "[...document.querySelectorAll('select, #search')].map((each) => each.value)"
        )
        return controls, page.is_checked("#as-shares"), page.locator("article h3").all_inner_texts()

    page = visit(whole)
    start = seen(page)
    page.check("#as-shares")
    page.select_option("#slice-field", "act")
    page.click("#filter-box summary")
    page.locator("#filters label", has_text="act").locator("select").select_option("joke")
    page.select_option("#sort", "Lowest score")
    before_search = seen(page)
    page.locator("#search").press_sequentially("11*")
    view = seen(page)
    assert len({str(start), str(before_search), str(view)}) == 3
    page.click("nav a[href='#scores']")
    page.reload()
    assert seen(page) == view
    page.locator("article h3 a").nth(2).click()
    sent = visit(whole, view="#" + page.url.partition("#")[2])
    assert sent.locator("article h3").all_inner_texts() == [view[2][2]]
    assert sent.locator("article").bounding_box()["y"] < 800
    for steps, expected in ((1, view), (2, before_search), (4, start)):
        for _ in range(steps):
            page.go_back()
        assert seen(page) == expected


def test_a_row_is_found_by_number_or_id_and_a_broken_address_does_no_harm(visit, opened, whole):
    page = visit(whole, view="#nowhere?system=9&against=x&cell=7.7&metric=%ff&sort=?&search=%22&shown=x")
    assert page.inner_text("#matches") == "1,203 of 1,203 rows match"
    for typed, expected in (("1,200", [1200]), ("R17", [18]), ("row 3", [3]), ("9999", [])):
        page.fill("#find", typed)
        assert opened(page) == expected
    assert "contains no such row" in page.inner_text("#conditions")


def test_a_sample_has_some_of_every_cell_and_says_how_many(visit, opened, embedded, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "_MAX_CONVERSATIONS", 150)
    path = tmp_path / "sample.html"
    mpc_eval.report(SYSTEMS, output=path, **OPTIONS)
    held = {row["row"] for row in embedded(path)}
    assert len(held) == 150
    for rows in SYSTEMS.values():
        cells = [(row["act"], row["predicted_act"]) for row in rows]
        assert {cells[number - 1] for number in held} == set(cells)
    page = visit(path)
    for link, behind in (
        (page.locator(".heat a").first, where(lambda old, *_: old["act"] == old["predicted_act"] == "ask")),
        (bar(page, "mood", "newer"), where(lambda old, _, newer: old["mood"] != newer["mood"])),
    ):
        link.click()
        assert set(opened(page)) == held & set(behind)
        assert f"contains {len(held & set(behind))} of its {len(behind)} rows" in page.inner_text(
            "#conditions"
        )
    page.locator(".findings a").first.click()
    assert "24 rows, all in this report" in page.inner_text("#conditions")


def test_runs_are_one_system_with_a_reply_each(visit, opened, tmp_path):
    runs = {"one": ["old", "new"], "two": ["newer", "old"]}
    systems = {
        name: [row | {"run": run} for run in own for row in SYSTEMS[run][:60]] for name, own in runs.items()
    }
    result = mpc_eval.report(systems, output=tmp_path / "a.html", **OPTIONS)
    page = visit(tmp_path / "a.html")
    deviation = result.systems[0].metrics["act_accuracy"].sd
    assert f"± {deviation:.2f}" in page.locator(".scores tr", has_text="Act acc.").first.inner_text()
    first = page.locator("article .reply").first
    assert first.locator(".text").all_inner_texts() == ["reply 0 1", "reply 0 2"]
    moods = [SYSTEMS[run][0]["mood"] for run in runs["one"]]
    shown = [float(text.split()[-1]) for text in first.locator(".score").all_inner_texts()]
    assert shown == pytest.approx([sum(moods) / 2, *moods], abs=1e-7)
    page.locator(".heat a").first.click()
    hits = Counter(row["id"] for row in systems["one"] if row["act"] == row["predicted_act"] == "ask")
    assert f"({hits.total()} replies): {len(hits)} rows" in page.inner_text("#conditions")
    assert [f"r{number - 1}" for number in opened(page)] == sorted(hits, key=lambda key: int(key[1:]))


def test_whole_conversations_stand_side_by_side_by_dialogue(visit, opened, tmp_path):
    def talks(name, lengths):
        return [
            {
                "dialogue_id": f"d{number}",
                "context": [{"speaker": "Host", "text": f"topic {number}"}],
                "turns": [
                    {"speaker": "ABC"[n], "text": f"{name} {number} {'very ' * n}long"} for n in range(size)
                ],
            }
            for number, size in enumerate(lengths)
        ]

    systems = {"old": talks("old", [2, 2, 1, 2]), "new": talks("new", [2, 3, 1, 1])[::-1]}
    mpc_eval.report(systems, metrics="length,dist1", by="speaker", output=tmp_path / "a.html")
    page = visit(tmp_path / "a.html")
    bar(page, "Length", "new").click()
    assert sorted(opened(page)) == [2, 4]
    assert not re.search("worse|behind|ahead", page.inner_text("#sort"))
    page.locator("#slice-chart h3 a", has_text="speaker: C").click()
    assert (opened(page), page.locator(".picked").count()) == ([2], 1)
    page.click("article h3 a")
    assert page.inner_text("article h3").startswith("Conversation 2 · id d1")
    old, new = page.locator(".transcript").all()
    assert old.locator(".thread .said b").all_inner_texts() == ["Host", "A", "B"]
    assert new.locator(".text").all_inner_texts() == [
        "topic 1",
        *(f"new 1 {'very ' * n}long" for n in range(3)),
    ]
