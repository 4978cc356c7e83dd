"""The report as a reader uses it, in headless Chromium."""

import json

import pytest
from rouge_score.rouge_scorer import RougeScorer

import mpc_eval

HOSTILE = "</script><script>alert(1)</script><img src=x onerror=alert(2)><!--"


@pytest.fixture(scope="module")
def written(examples, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    return path, mpc_eval.report(*examples, output=path)


@pytest.fixture(scope="module")
def records(examples):
    return [list(map(json.loads, path.read_text().splitlines())) for path in examples]


def shown_ids(page):
    while page.is_visible("#more"):
        page.click("#more")
    return [text.split("id ")[1].split()[0] for text in page.locator("article h3").all_inner_texts()]


def test_search_finds_words_anywhere_in_a_row(visit, written, records):
    page = visit(written[0])
    assert shown_ids(page) == [row["id"] for row in records[0]]
    page.fill("#search", "LAKE station")
    expected = [row["id"] for row in records[0] if "lake" in json.dumps(row) and "station" in json.dumps(row)]
    assert shown_ids(page) == expected != []
    page.fill("#search", "zeppelin")
    assert (shown_ids(page), page.inner_text("#matches")) == ([], f"0 of {len(records[0])} rows match")
    page.click("#clear")
    assert len(shown_ids(page)) == len(records[0])


def test_filters_combine(visit, written, records):
    page = visit(written[0])
    page.click("#filter-box summary")
    page.locator("#filters label", has_text="speaker").locator("select").select_option("Ivo")
    assert shown_ids(page) == [row["id"] for row in records[0] if row["speaker"] == "Ivo"]
    page.select_option("#system", "baseline")
    page.select_option("#only", "A wrong act")
    wrong = [
        row["id"] for row in records[0] if row["speaker"] == "Ivo" and row["act"] != row["predicted_act"]
    ]
    assert shown_ids(page) == wrong != []


def test_sorting_follows_the_scores_of_an_independent_scorer(visit, written, records):
    scorer = RougeScorer(["rouge1"])
    scores = {
        rows[0]["id"]: [scorer.score(row["reference"], row["prediction"])["rouge1"].fmeasure for row in rows]
        for rows in zip(*records, strict=True)
    }
    page = visit(written[0])
    page.select_option("#metric", "ROUGE-1")
    for order, rank in (
        ("Largest difference", lambda own: max(own) - min(own)),
        ("planner most behind baseline", lambda own: own[0] - own[2]),
    ):
        if "planner" in order:
            page.select_option("#system", "planner")
            page.select_option("#against", "baseline")
        page.select_option("#sort", order)
        ranks = [rank(scores[name]) for name in shown_ids(page)]
        assert ranks == pytest.approx(sorted(map(rank, scores.values()), reverse=True), abs=2e-4)


def test_a_conversation_shows_speakers_links_acts_and_every_reply(visit, written, records):
    card, row = visit(written[0]).locator("article").first, records[0][0]
    assert card.locator(".thread .said b").all_inner_texts() == [t["speaker"] for t in [*row["context"], row]]
    assert card.locator(".thread .chip").all_inner_texts() == [t["act"] for t in [*row["context"], row]]
    assert card.locator(".answered .text").inner_text() == row["context"][row["reply_to"]]["text"]
    assert card.locator(".gold .links .across").count() == 1
    assert card.locator(".reply .text").all_inner_texts() == [rows[0]["prediction"] for rows in records]
    tops = {reply.bounding_box()["y"] for reply in card.locator(".reply").all()}
    assert len(tops) == 1


def test_the_table_and_the_plots_show_the_result(visit, written):
    path, result = written
    page, first = visit(path), result.systems[0]
    cells = page.locator(".scores tr", has_text="ROUGE-L").locator("td").all_inner_texts()
    tests = [c for c in result.comparisons if c.metric == "rougeL" and not c.slice]
    marks = ["", *("*" * (c.verdict == "better") for c in tests)]
    values = [f"{system.metrics['rougeL'].value:.2f}" for system in result.systems]
    assert [cell.split()[0] for cell in cells] == [
        value + mark for value, mark in zip(values, marks, strict=True)
    ]

    panel = page.locator("#differences figure:visible", has_text="ROUGE-L")
    reach, track = float(panel.locator(".axis span").last.inner_text()), panel.locator(".track").first
    whole, line = track.bounding_box(), track.locator("i").bounding_box()
    ends = [
        reach * (2 * (x - whole["x"]) / whole["width"] - 1) for x in (line["x"], line["x"] + line["width"])
    ]
    assert ends == pytest.approx([tests[0].low, tests[0].high], abs=reach / 100)
    assert (
        tests[0].verdict.replace("undecided", "not significant")
        in panel.locator(".verdict").first.inner_text()
    )

    page.select_option("#slice-field", "speaker")
    page.select_option("#slice-metric", "BLEU-1")
    parts = [system.slices["speaker"][name] for name in first.slices["speaker"] for system in result.systems]
    drawn = page.locator("#slice-chart small > b").all_inner_texts()
    assert drawn == [f"{part.metrics['bleu1'].value:.2f}" for part in parts]


def test_heat_maps_switch_between_counts_and_shares(visit, written):
    page, counts = visit(written[0]), written[1].systems[0].confusion.counts[-1]
    cells = page.locator(".heat").first.locator("tbody tr").last.locator("td")
    assert cells.all_inner_texts() == [str(count or "") for count in counts]
    page.check("#as-shares")
    assert cells.all_inner_texts() == [
        f"{100 * count / sum(counts):.0f}%" if count else "" for count in counts
    ]


def test_the_keyboard_reaches_and_works_the_controls(visit, written):
    page, reached = visit(written[0]), []
    page.press("nav a[href='#conversations']", "Enter")
    while "sort" not in reached and len(reached) < 10:
        page.keyboard.press("Tab")
        reached.append(page.evaluate("document.activeElement.id"))
    assert reached == ["search", "find", "system", "metric", "sort"]
    before = page.locator("article h3").all_inner_texts()
    page.keyboard.press("ArrowDown")
    assert page.locator("article h3").all_inner_texts() != before
    page.press("#more", "Enter")
    assert page.evaluate("[...document.querySelectorAll('article')].indexOf(document.activeElement)") == 10


@pytest.mark.parametrize("width", [360, 1280])
def test_users_text_stays_text_and_within_the_screen(visit, tmp_path, width):
    def row(number, reply):
        turn = {"speaker": HOSTILE, "text": "w" * 300 + "\u2028\ud800", "act": HOSTILE}
        labels = {
            "speaker": f"{HOSTILE}{number % 2}",
            "addressee": HOSTILE,
            "act": HOSTILE,
            "predicted_act": "__proto__",
        }
        return {
            "id": f"<b>{number}",
            "prediction": reply,
            "reference": f"a {number}",
            "context": [turn],
            **labels,
        }

    files = [tmp_path / "<script>alert(3).jsonl", tmp_path / "\"'><img src=x onerror=alert(4)>.jsonl"]
    for file, reply in zip(files, (HOSTILE, "{{ 7 * 7 }} &amp;"), strict=True):
        file.write_text("\n".join(json.dumps(row(number, reply)) for number in range(8)))
    mpc_eval.report(*files, output=tmp_path / "report.html", title=HOSTILE)
    page = visit(tmp_path / "report.html", width)
    assert page.inner_text("h1") == HOSTILE
    assert page.locator(".scores thead th").all_inner_texts()[1:] == [file.stem for file in files]
    assert page.locator(".reply .text").all_inner_texts()[:2] == [HOSTILE, "{{ 7 * 7 }} &amp;"]
    assert page.locator(".thread b").first.inner_text().startswith("</script><script>alert(1)")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 4)
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_the_examples_fit_a_phone(visit, written):
    assert visit(written[0], 360).evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("references", [None, ["a cat sat", "no", "a dog"]])
def test_one_system_of_plain_lines(visit, tmp_path, references):
    mpc_eval.report(["a cat", "", "the dog"], references=references, output=tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert page.locator("nav a").all_inner_texts() == ["Scores", "Conversations", "Notes"]
    assert page.locator(".reply .text").all_inner_texts() == ["a cat", "(empty)", "the dog"]
    page.select_option("#only", "An empty reply")
    assert page.locator("article h3").all_inner_texts() == ["Row 2"]


def test_many_slices_show_the_largest_and_say_so(visit, tmp_path):
    rows = [{"prediction": "a b", "reference": "a", "topic": n} for n in [*range(2000), *[1500] * 3]]
    mpc_eval.report(rows, by="topic", metrics="rouge1", output=tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert "10 of 2,000 slices" in page.inner_text("#slice-note")
    assert "topic: 1500" in page.inner_text("#slice-chart")
    page.click("#slice-more")
    assert page.locator("#slice-chart h3").count() == 50


def test_a_long_context_starts_folded_to_its_end_and_the_answered_turn(visit, tmp_path):
    row = {"prediction": "a", "context": [f"turn {n}" for n in range(1, 13)], "reply_to": 1}
    mpc_eval.report([row], output=tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert page.locator(".thread .text").all_inner_texts() == [f"turn {n}" for n in (2, 9, 10, 11, 12)]
    page.press(".unfold", "Enter")
    assert page.locator(".thread .text").all_inner_texts() == row["context"]
