"""Text as its author wrote it, on a screen, on a phone and on paper, in headless Chromium."""

import random
import re
import shutil
import subprocess

import numpy as np
import pytest
from matplotlib.image import imread

import mpc_eval
from benchmarks import real_outputs
from mpc_eval.metrics.base import Metric, Scored, Statistics
from tests.helpers.scorer import write

CODE = "Try:\n\n    for x in xs:\n\tprint(x)"
REPLIES = [
    CODE,
    "padding " * 1000 + "needle",
    "run ls -l, then LS again",
    "it also fails with tools",
    "Good morning.\nصباح الخير.",
    "我喜欢用ls命令",
    "don’t run it (a+b) then",
    "sudo apt - get it , do n't use / etc / fstab",
    "apt get or apt-get, not aptget - really",
]


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    path = tmp_path_factory.mktemp("reading") / "texts.html"
    context = ["an early hint", *(f"turn {n}" for n in range(40))]
    rows = [{"prediction": reply, "reference": "他也喜欢茶", "context": context} for reply in REPLIES]
    mpc_eval.report(rows, metrics="rouge1", output=path)
    return path


def test_search_matches_words_and_phrases_and_marks_them(visit, opened, texts):
    page = visit(texts)
    for query, rows, hits in (
        ("ls", [3, 6], ["ls", "LS", "ls"]),
        ("needle", [2], ["needle"]),
        ("run then", [3, 7], ["run", "then"] * 2),
        ('"run ls"', [3], ["run ls"]),
        ("“ls run”", [], []),
        ("fail*", [4], ["fails"]),
        ("命令", [6], ["命令"]),
        ("(a+b) don't", [7], ["don’t", "(a+b)"]),
        ("apt-get", [8, 9], ["apt - get", "apt get", "apt-get"]),
        ('"apt - get it"', [8], ["apt - get it"]),
        ("/etc/fstab don't", [8], ["do n't", "/ etc / fstab"]),
        ("-really", [], []),
        ("early tools", [4], ["early", "tools"]),
    ):
        page.fill("#search", query)
        assert (opened(page), page.locator("mark").all_inner_texts()) == (rows, hits)


def test_ls_is_in_37_rows_of_the_ubuntu_outputs(visit, data, tmp_path):
    systems = {name: real_outputs.hetermpc(data, name) for name in ("HeterBERT", "HeterBART", "FHeterBART")}
    mpc_eval.report(systems, metrics="rouge1", output=tmp_path / "a.html")
    page = visit(tmp_path / "a.html", view="#conversations?search=ls")
    assert page.inner_text("#matches") == "37 of 5,000 rows match"


def test_text_keeps_its_indentation_length_and_direction(visit, texts):
    replies = visit(texts).locator(".reply .text")
    assert replies.all_inner_texts() == REPLIES
    assert replies.nth(5).locator("u").all_inner_texts() == ["喜", "欢"]
    english, arabic = replies.nth(4).evaluate(
        """(text) => {
            const range = document.createRange(), box = text.getBoundingClientRect();
            range.selectNodeContents(text);
            const pieces = [...range.getClientRects()], top = pieces[0].top + 10;
            return [
                Math.min(...pieces.filter((each) => each.top < top).map((each) => each.left)) - box.left,
                box.right - Math.max(...pieces.filter((each) => each.top > top).map((each) => each.right)),
            ];
        }"""
    )
    assert (english, arabic) == pytest.approx((0, 0), abs=1)


@pytest.mark.parametrize("raw", [False, True])
def test_reasons_and_what_cleaning_removed_stand_beside_the_reply(visit, opened, tmp_path, raw):
    def judge(rows, names, options):
        scores = Statistics.of_scores(np.array([-len(row.references[0]) for row in rows], float))
        return Scored({"tact": scores}, reasons={"tact": [f"<i>as for</i> {row.id}" for row in rows]})

    replies = {"x": "<think>plan it</think>Yes, tea.", "y": "No tea."}
    rows = [{"id": key, "prediction": reply, "reference": f"tea {key}"} for key, reply in replies.items()]
    tact = Metric("tact", "Tact", "How tactful it is.", "a reply", scorer=judge)
    mpc_eval.report(rows, metrics=["rouge1", tact], raw=raw, output=tmp_path / "a.html")
    page = visit(tmp_path / "a.html")
    assert page.locator(".reason b").all_inner_texts() == ["Tact -5.00"] * 2
    assert page.locator(".reason .text").all_inner_texts() == [f"<i>as for</i> {key}" for key in replies]
    if raw:
        assert (page.locator(".removed").count(), page.inner_text(".reply .text")) == (0, replies["x"])
        return
    assert page.inner_text(".reply .text") == "Yes, tea."
    assert page.inner_text(".removed") == "Removed before scoring: reasoning"
    page.click(".removed summary")
    assert re.search("reasoning.*plan it", page.inner_text(".removed"), re.S)
    page.fill("#search", "plan")
    assert page.is_visible(".removed mark")
    page.click("#clear")
    page.select_option("#only", "A cleaned reply")
    assert opened(page) == [1]


@pytest.fixture(scope="module")
def eight(tmp_path_factory):
    """Eight systems, of which the first has a matrix of 30 acts with long names."""
    draw, path = random.Random(0), tmp_path_factory.mktemp("reading") / "eight.html"
    acts = [f"a long name for act {n:02}" for n in range(30)]

    def row(system, n):
        guess = acts[n if n < 30 else draw.randrange(30)]
        reply = "a b c d e f g h i"[: 2 * (system + draw.randrange(2)) + 1]
        labels = {"act": acts[n % 30], "predicted_act": None if system else guess}
        return {"prediction": reply, "reference": f"a b c d e f g h i {n}", **labels}

    systems = {f"system{system}": [row(system, n) for n in range(60)] for system in range(8)}
    return path, mpc_eval.report(systems, metrics="rouge1,act_accuracy", by="reference_length", output=path)


def test_every_system_has_a_mark_of_its_own(visit, eight):
    assert visit(eight[0]).locator("article").first.locator(".badge").all_inner_texts() == list("ABCDEFGH")


def test_a_matrix_has_axis_titles(visit, eight):
    assert visit(eight[0]).locator(".heat thead b").all_inner_texts() == ["Predicted act", "Gold act"]


def test_long_names_become_letters_so_that_the_winning_column_is_in_view(visit, tmp_path):
    names = [
        f"organisation/A_very_long_model_name_with_many_settings_{n}_and_a_long_common_ending"
        for n in range(8)
    ]
    systems = {name: ["a b c d e f g h"[: 2 * n + 1]] * 5 for n, name in enumerate(names)}
    mpc_eval.report(systems, references=["a b c d e f g h"] * 5, metrics="rouge1", output=tmp_path / "a.html")
    page = visit(tmp_path / "a.html")
    table = page.locator(".scroll:has(.scores)")
    assert table.locator("thead th").all_inner_texts() == ["Metric", *"ABCDEFGH"]
    assert page.locator(".legend li").all_inner_texts() == [
        a + b for a, b in zip("ABCDEFGH", names, strict=True)
    ]
    assert table.evaluate("(box) => box.scrollWidth <= box.clientWidth")


def test_runs_keep_the_names_of_their_files_and_their_scores(cli, visit, tmp_path):
    for name, reply in (("seed13", "a"), ("seed42", "a b")):
        write(f"{name}.jsonl", [{"prediction": reply, "reference": "a b"}] * 3)
    arguments = [
        "ours=seed13.jsonl",
        "ours=seed42.jsonl",
        "--runs",
        "-m",
        "rouge1",
        "-o",
        tmp_path / "a.html",
    ]
    assert cli("report", *arguments).exit_code == 0
    page = visit(tmp_path / "a.html")
    assert page.locator(".runs th, .runs td").all_inner_texts() == [
        "Metric",
        "seed13",
        "seed42",
        "ROUGE-1",
        "66.67",
        "100.00",
    ]
    heads = page.locator("article").first.locator(".utterance .said").all_inner_texts()
    assert [text.split() for text in heads] == [["run", "seed13", "66.67"], ["run", "seed42", "100.00"]]


def test_on_a_phone_a_matrix_keeps_its_labels_in_view(visit, eight):
    page = visit(eight[0], 360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    matrix = page.locator(".matrix")
    assert min(matrix.evaluate("(box) => (box.scrollTo(9999, 9999), [box.scrollLeft, box.scrollTop])")) > 100
    box = matrix.bounding_box()
    assert matrix.locator("tbody th").last.bounding_box()["x"] == pytest.approx(box["x"], abs=1)
    assert matrix.locator("thead th").last.bounding_box()["y"] == pytest.approx(box["y"], abs=1)


@pytest.mark.skipif(not shutil.which("pdftoppm"), reason="poppler is not on PATH")
def test_a4_holds_every_system_column_and_filled_dot(visit, eight, tmp_path):
    path, result = eight
    page, pdf = visit(path, view="#scores?cells=shares&row=1"), tmp_path / "a.pdf"
    page.pdf(path=pdf, format="A4")
    text = subprocess.run(["pdftotext", "-raw", pdf, "-"], capture_output=True, text=True, check=True).stdout
    scores, acts = text[text.index("Metric") : text.index("Differences")], text[text.index("rarest") :]
    for system in result.systems:
        assert f"{system.metrics['rouge1'].value:.2f}" in scores
    assert acts.partition("Slices")[0].count("%") == page.locator(".heat a").count()

    # Only a filled dot holds a solid square of the colour for "better".
    number = str(1 + text[: text.index("higher is better")].count("\f"))
    image = tmp_path / "page"
    subprocess.run(["pdftoppm", "-png", "-r", "96", "-singlefile", "-f", number, pdf, image], check=True)
    green = np.abs(imread(image.with_suffix(".png"))[..., :3] * 255 - (17, 107, 69)).max(axis=2) < 12
    solid = np.lib.stride_tricks.sliding_window_view(green, (7, 7)).all(axis=(2, 3))
    assert np.count_nonzero(np.diff(solid.any(axis=1).astype(int)) > 0) == 7
