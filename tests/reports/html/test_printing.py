"""The report on paper: Chromium prints it, and poppler reads the PDF file."""

import random
import re
import shutil
import subprocess

import numpy as np
import pytest

import mpc_eval

pytestmark = pytest.mark.skipif(not shutil.which("pdftotext"), reason="poppler is not on PATH")


def printed(page, folder, layout):
    page.pdf(path=folder / "a.pdf", format="A4")
    command = ["pdftotext", layout, folder / "a.pdf", "-"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_a_printout_has_the_folded_findings_and_says_how_many_rows_it_shows(visit, tmp_path):
    def rows(level):
        draw = random.Random(level)
        return [{"prediction": "a", "topic": f"t{n % 9}", "mood": level + draw.random()} for n in range(360)]

    options = {"metrics": "length", "scores": "mood", "by": "topic", "output": tmp_path / "a.html"}
    mpc_eval.report({"old": rows(5), "new": rows(1)}, **options)
    page = visit(tmp_path / "a.html")
    assert page.locator(".findings li:visible").count() == 5
    text = printed(page, tmp_path, "-raw")
    assert set(re.findall(r"topic: t(\d)", text.partition("Scores")[0])) == set("012345678")
    assert "This printout shows 10 of the 360 rows" in text
    assert "every row" not in text.lower()
    assert page.locator(".findings li:visible").count() == 5


def test_long_replies_are_printed_in_full_and_do_not_overlap(visit, tmp_path):
    def rows(name, length):
        words = [" ".join(f"{name}{row}x{n}" for n in range(length)) for row in range(2)]
        return [
            {"prediction": f"<think>{text[:900].upper()}</think>{text}", "reference": "a"} for text in words
        ]

    systems = {name: rows(name, 100 * size) for name, size in zip("pqrs", (9, 1, 5, 2), strict=True)}
    mpc_eval.report(systems, metrics="rouge1", output=tmp_path / "a.html")
    text = printed(visit(tmp_path / "a.html"), tmp_path, "-bbox")
    assert len(set(re.findall(r">([pqrs]\dx\d+)<", text))) == 2 * 1700
    assert text.count("<page ") <= 8  # in narrow columns, they take twice as many
    for sheet in text.split("<page")[1:]:
        boxes = np.array(re.findall(r'xMin="(.*?)" yMin="(.*?)" xMax="(.*?)" yMax="(.*?)"', sheet), float)
        overlap = np.minimum(boxes[:, None, 2:], boxes[:, 2:]) - np.maximum(boxes[:, None, :2], boxes[:, :2])
        assert not np.triu((overlap > 3).all(axis=2), 1).any()
