import json
import re
import shutil
from pathlib import Path

import pytest

QUIET = (
    "--disable-gpu --disable-quic --no-first-run "
    "--disable-background-networking --disable-component-update --disable-sync"
)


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


@pytest.fixture(scope="module")
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("chromium is not on PATH")
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=QUIET.split())
        yield browser
        browser.close()


@pytest.fixture
def visit(chromium):
    """Open a report. The test fails on any console message, script error, dialog or request for another file."""
    context, faults = chromium.new_context(offline=True), []

    def open_page(path, width=1280, view=""):
        page, address = context.new_page(), path.as_uri()
        page.set_viewport_size({"width": width, "height": 800})
        page.set_default_timeout(30_000)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on(
            "request", lambda request: request.url.partition("#")[0] == address or faults.append(request.url)
        )
        page.goto(address + view)
        return page

    yield open_page
    context.close()
    assert faults == []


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
