"""Every ``sh`` and ``python`` block of the docs runs, and prints what a ``text`` block right after it shows.

``console`` blocks need outside data, a hub or hours.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, languages="sh|python"):
    """Each one's language, code and shown output."""
    body = r"((?:(?!```).*\n)*)```$"
    return re.findall(rf"(?m)^```({languages})\n{body}(?:\n\n```text\n{body})?", page.read_text())


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors(page):
    """As GitHub spells them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def shows(shown, printed):
    """A line of three dots stands for any lines."""
    return re.fullmatch("(?:.*\n)*".join(map(re.escape, shown.split("...\n"))), printed)


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_the_commands_of_a_page_run_in_order(page, tmp_path, request):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    if page.name == "datasets.md":
        shutil.copytree(
            request.getfixturevalue("data") / "outputs",
            tmp_path,
            dirs_exist_ok=True,
            copy_function=os.symlink,
        )
        tmp_path.chmod(0o700)
    for language, code, shown in blocks(page):
        command = (
            ["bash", "-eo", "pipefail", "-c", code] if language == "sh" else [sys.executable, "-c", code]
        )
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, code + done.stdout + done.stderr
        assert not shown or shows(shown, done.stdout), done.stdout


def test_the_readme_shows_the_real_output_and_the_test_command_of_ci(cli):
    (_, command, shown), *_ = blocks(ROOT / "README.md", "console")
    name, pattern, *options = command.rpartition("mpc-eval ")[2].split()
    assert shows(shown, cli(name, *sorted(ROOT.glob(pattern)), *options).stdout)
    assert (ROOT / ".ci/run").read_text().splitlines()[-1] in (ROOT / "README.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
