"""The rating page, in Chromium."""

import json
import re

import pytest

import mpc_eval
from mpc_eval.metrics.judge.criteria import BUILT_IN


@pytest.fixture
def write(study):
    def pages(name="rate.html", systems=None, **options):
        study.systems = systems or {system: study.rows(system, 6) for system in ("old", "new")}
        study.sheet = mpc_eval.human_sample(study.systems, output=study.folder / name, **options)
        return study.sheet.path

    return pages


def start(page, name):
    page.keyboard.insert_text(name)
    page.keyboard.press("Enter")
    return page


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def chosen(page):
    return page.locator("[aria-pressed=true]").evaluate_all("(all) => all.map((button) => button.value)")


def status(page):
    return " ".join(page.inner_text("#status").split())


def download(page, folder, key="s"):
    with page.expect_download() as event:
        page.keyboard.press(key)
    event.value.save_as(folder / event.value.suggested_filename)
    return folder / event.value.suggested_filename


def opinion(rater, criterion, replies):
    """A rating that depends only on the text, so that it can be given on the page and on a sheet."""
    points = [
        (len(text) + int(text.split()[1]) * (rater + criterion) + 2 * ("new" in text)) % 5 + 1
        for text in replies
    ]
    if len(points) == 1:
        return str(points[0])
    return "tie" if int(replies[0].split()[1]) == rater else "AB"[points[0] < points[1]]


@pytest.mark.parametrize(("scale", "raters"), [(None, 1), ("1-5", 3)])
def test_three_raters_by_keyboard_give_the_table_that_sheets_give(visit, study, write, scale, raters):
    options = {"criteria": "fluency,coherence", "scale": scale, "raters": raters}
    write("rate.csv", **options)
    sheets = study.sheet.paths * (3 // raters)
    write("rate.html", **options)
    for folder in ("sheets", "saved"):
        (study.folder / folder).mkdir()
    for rater, name in enumerate(["Ann", "Bo", "Cy"]):
        lines = study.read(sheets[rater])
        for line in lines:
            replies = [line[column] for column in line if column.startswith("reply")]
            line |= {column: opinion(rater, n, replies) for n, column in enumerate(list(line)[-2:])}
        study.save(f"sheets/{name}.csv", lines)

        page = start(visit(study.sheet.paths[rater % raters]), name)  # all three use one browser
        for item in range(len(lines)):
            for criterion in range(2):
                if (name, item, criterion) == ("Bo", 2, 1):
                    page.reload()
                    assert status(page) == f"Item 3 of {len(lines)} 2 rated"
                replies = page.locator(".reply .text").all_inner_texts()
                page.keyboard.press(opinion(rater, criterion, replies)[0].lower())
            page.keyboard.press("Enter")
        assert page.inner_text("#end-title") == "You have rated every item"
        download(page, study.folder / "saved")
        page.close()

    from_page, from_sheets = study.score(study.folder / "saved"), study.score(study.folder / "sheets")
    assert (from_page.raters, from_page.warnings) == (["Ann", "Bo", "Cy"], [])
    assert all(each.alpha < 1 for each in from_page.agreement)
    assert (str(from_page), from_page.to_dict()) == (str(from_sheets), from_sheets.to_dict())


def test_a_wrong_key_is_corrected_and_a_skipped_item_is_found_again(visit, write):
    page = start(visit(write(criteria="fluency,coherence")), "Ann")
    assert BUILT_IN["coherence"].question in page.inner_text("#questions")
    press(page, "x 7 Control+a Alt+b a Backspace")
    assert chosen(page) == []
    press(page, "b a t")
    assert chosen(page) == ["B", "tie"]
    press(page, "Enter Enter")
    page.keyboard.down("a")
    page.keyboard.down("a")  # a key that is held down answers once
    page.keyboard.up("a")
    assert (status(page), chosen(page)) == ("Item 3 of 6 1 rated", ["A"])
    page.locator(".question").last.get_by_text("B is better").click()
    press(page, "Enter u")
    assert status(page) == "Item 2 of 6 2 rated"
    press(page, "ArrowLeft ArrowDown b ArrowUp")
    page.dispatch_event("#item", "keydown", {"key": "ф", "code": "KeyA"})
    assert chosen(page) == ["A", "B"]


@pytest.mark.parametrize(
    ("scale", "keys", "expected"),
    [
        ("0-10", "1 0 1", [10, 1]),
        ("1-10", "1 3", [1, 3]),
        ("-2..2", "- 2 2", [-2, 2]),
        ("0-100", "7 5 Enter 1 0 0", [75, 100]),
    ],
)
def test_every_scale_can_be_typed(visit, write, tmp_path, scale, keys, expected):
    page = start(visit(write(criteria="fluency,coherence", scale=scale)), "Ann")
    press(page, keys)
    [item] = json.loads(download(page, tmp_path, "Control+s").read_text())["items"].values()
    assert list(item["ratings"].values()) == expected


def test_tabs_share_a_rater_s_answers_but_studies_do_not(visit, write, tmp_path):
    path = write()
    first, second = start(visit(path), "Ann"), start(visit(path), " ann ")
    press(second, "Enter b")
    press(first, "a")
    second.get_by_text("2 rated").wait_for()
    assert len(json.loads(download(first, tmp_path).read_text())["items"]) == 2
    assert status(start(visit(write("other.html", seed=1)), "Ann")) == "Item 1 of 6 0 rated"
    later = visit(path)
    later.get_by_text("Continue as Ann (2 rated)").click()
    assert status(later) == "Item 2 of 6 2 rated"


def test_a_saved_file_continues_elsewhere_and_other_files_are_refused(visit, study, write):
    other = download(start(visit(write("other.html", seed=1)), "Ann"), study.folder)
    page = start(visit(write()), "Ann")
    press(page, "a Enter b")
    early = download(page, study.folder).rename(study.folder / "early.json")
    page.evaluate("localStorage.clear(), sessionStorage.clear()")
    page.reload()
    (study.folder / "bad.json").write_text(early.read_text().replace('"B"', '"C"'))
    for name, message in [
        (other.name, "another study"),
        ("rate.key.json", "not a ratings file"),
        ("bad.json", "damaged"),
    ]:
        page.set_input_files("#file", study.folder / name)
        page.get_by_text(message).wait_for()
    page.set_input_files("#file", early)
    page.get_by_text("Item 3 of 6").wait_for()
    press(page, "a ArrowLeft t")
    page.click("#switch")
    page.set_input_files("#file", early)  # an older file does not undo later answers
    page.get_by_text("Item 4 of 6").wait_for()
    [found] = study.score(download(page, study.folder), early).comparisons
    assert (found.win + found.lose, found.tie) == (2, 1)


@pytest.mark.parametrize("fault", ["blocked", "full"])
def test_ratings_can_be_saved_without_storage(visit, study, write, fault):
    page = visit(write())
    if fault == "blocked":
        page.add_init_script(
            """for (const name of ["localStorage", "sessionStorage"])
                Object.defineProperty(window, name, { get() { throw new DOMException("", "SecurityError"); } });"""
        )
        page.reload()
    else:
        page.evaluate(
            """() => { for (let size = 1 << 22, n = 0; size; n++)
                try { localStorage.setItem(n, "x".repeat(size)); } catch { size >>= 1; } }"""
        )
    press(start(page, "Зоя/王"), "t Enter t")
    leaving = "!dispatchEvent(new Event('beforeunload', { cancelable: true }))"
    assert (page.is_visible("#storage"), page.evaluate(leaving)) == (True, True)
    result = study.score(download(page, study.folder))
    assert (result.raters, result.comparisons[0].tie) == (["Зоя/王"], 2)
    assert not page.evaluate(leaving)


def test_text_stays_text_and_a_long_context_fits_a_phone(visit, write):
    markup = "</script><!--<img src=x onerror=alert(1)>{{ 7*7 }}"
    turns = [{"speaker": markup, "text": f"turn {n} " + "x" * 90} for n in range(2000)]
    row = {
        "prediction": "שלום! " + markup,
        "speaker": "דנה",
        "persona": markup,
        "context": turns,
        "reply_to": 1,
    }
    path = write(systems=[row], scale="0-10", criteria="persona,a<b>")
    page = start(visit(path, width=360), markup[:20])
    assert page.inner_text(".reply .text") == row["prediction"]
    assert page.inner_text(".aside .text") == page.inner_text(".answered b") == markup
    assert (page.locator(".thread li").count(), page.inner_text(".answered .number")) == (8, "2")
    press(page, "e")
    assert 200 < page.locator(".thread li").count() < 300
    assert "earlier turns are not included" in page.inner_text("#item")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_whole_conversations_are_shown_with_personas_and_context(visit, write):
    talk = {"id": "c", "context": ["Plan a trip."], "personas": {"Ann": "I sail."}}
    systems = {
        name: [talk | {"turns": [{"speaker": "Ann", "text": name}] * 30}] for name in ("left", "right")
    }
    page = start(visit(write(systems=systems)), "Ann")
    for side in page.locator(".conversation").all():
        assert (side.locator("li").count(), side.locator(".given").count()) == (31, 1)
        assert side.locator(".aside .text").inner_text() == "I sail."
    assert page.locator(".conversation > h2").all_inner_texts() == ["Conversation A", "Conversation B"]
    assert BUILT_IN["progress"].levels[5] in page.inner_text("#questions")


@pytest.mark.parametrize("scale", [None, "1-5"])
def test_the_source_names_no_system_and_position_reveals_none(write, scale):
    extra = {
        "reference": "golden",
        "predicted_act": "humour",
        "predicted_addressee": "Zed",
        "context": ["Tea?"],
    }
    systems = {
        name: [{"id": f"rowid{n}", "prediction": f"{lead}{word} {n}", **extra} for n in range(200)]
        for name, lead, word in (("oldsys", " ", "left"), ("newsys", "<think>hmm</think>", "right"))
    }
    text = write("oldsys.html", systems, scale=scale).read_text("utf-8")
    assert not re.search("oldsys|newsys|golden|humour|Zed|rowid|hmm", text)
    items = json.loads(re.search('id="study">(.*?)</script>', text)[1])["items"]
    assert {tuple(item) for item in items} == {("code", "context", "replies")}
    firsts = [item["replies"][0].split(" ")[0] for item in items[:: 2 if scale else 1]]
    assert (set(firsts), 80 <= firsts.count("left") <= 120) == ({"left", "right"}, True)
