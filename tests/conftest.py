import inspect
import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

MARKER_OF_FIXTURE = {"data": "data", "chromium": "browser"}
NEED_TORCH = [
    "benchmarks/*",
    "gpu/*",
    "lm/test_huggingface.py",
    "lm/test_sentence_encoder.py",
    "metrics/judge/test_local.py",
    "metrics/learned/*",
    "reference_models/benchmark/test_local.py",
    "reference_models/corpora/*",
    "reference_models/discourse/*",
    "reference_models/persona/*",
    "reference_models/test_*",
    "stored/test_stored.py",
    "stored/test_stored_characters.py",
    "stored/test_stored_decoder.py",
    "test_trainer_example.py",
]
collect_ignore_glob = [] if find_spec("torch") else NEED_TORCH
QUIET = (
    "--disable-gpu --disable-quic --no-first-run "
    "--disable-background-networking --disable-component-update --disable-sync"
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that uses the real data or the browser gets its marker from that fixture."""
    for item in items:
        if any(item.path.match(f"tests/{pattern}") for pattern in NEED_TORCH):
            item.add_marker("torch")
        for fixture in MARKER_OF_FIXTURE.keys() & item.fixturenames:
            item.add_marker(MARKER_OF_FIXTURE[fixture])


def pytest_runtest_setup(item):
    if item.get_closest_marker("torch"):
        pytest.importorskip("torch")
    if item.get_closest_marker("gpu"):
        has_gpu = pytest.importorskip("torch").cuda.is_available()
        if not has_gpu and os.environ.get("MPC_EVAL_TEST_DEVICE") != "cpu":
            pytest.skip("needs a CUDA GPU; MPC_EVAL_TEST_DEVICE=cpu checks the test itself")


@pytest.fixture(scope="session")
def data():
    """The folder of real corpora and outputs, which are not part of the project."""
    if not os.environ.get("MPC_EVAL_DATA"):
        pytest.skip("set MPC_EVAL_DATA to the folder of real data")
    return Path(os.environ["MPC_EVAL_DATA"])


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MPC_EVAL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run ``mpc-eval`` in an empty folder. A traceback fails the test."""
    from click.testing import CliRunner

    from mpc_eval.cli import main

    monkeypatch.chdir(tmp_path)
    apart = (
        {"mix_stderr": False} if "mix_stderr" in inspect.signature(CliRunner).parameters else {}
    )  # click 8.1
    return lambda *arguments, **options: CliRunner(**apart).invoke(
        main, list(map(str, arguments)), catch_exceptions=False, **options
    )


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
    """Open a page. The test fails on any console message, script error, dialog or request for another file."""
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
