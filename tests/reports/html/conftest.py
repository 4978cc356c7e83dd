import json
import re
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def examples():
    return [
        Path(__file__).parents[3] / f"examples/{name}.jsonl" for name in ("baseline", "persona", "planner")
    ]


@pytest.fixture(scope="session")
def embedded():
    """The data of one of a page's script elements."""

    def read(path, name="row-data"):
        return json.loads(re.search(f'id="{name}">(.*?)</script>', Path(path).read_text("utf-8"), re.S)[1])

    return read


@pytest.fixture(scope="session")
def opened():
    """The numbers of all the conversations that a page lists in its present view."""

    def numbers(page):
        titles = page.evaluate(
            """() => {
                const more = document.getElementById("more");
                while (!more.hidden) more.click();
                return [...document.querySelectorAll("article h3 a")].map((link) => link.textContent);
            }"""
        )
        return [int(title.split()[1].replace(",", "")) for title in titles]

    return numbers
