"""The drawing of turns, in a page that includes nothing else of the report."""

import pytest

from mpc_eval.data.conversation import EVERYONE, Turn
from mpc_eval.reports.html.assets import TURN_SCRIPTS, TURN_STYLES, assets, script_json, turn_data


@pytest.fixture
def draw(visit, tmp_path):
    def page(turns):
        data = script_json([turn_data(position, turn, 1000) for position, turn in enumerate(turns)])
        script = f"{assets(*TURN_SCRIPTS)}\ndocument.body.append(turnList({data}));"
        path = tmp_path / "turns.html"
        path.write_text(
            f"<!doctype html><meta charset=utf-8><style>{assets(*TURN_STYLES)}</style><body><script>{script}</script>",
            "utf-8",
        )
        return visit(path)

    return page


def test_turns_show_number_speaker_addressee_link_and_act(draw):
    page = draw(
        [
            Turn("<b>Tea?</b>", "Ann", addressee=EVERYONE, act="question"),
            Turn("Yes.", "Bo", reply_to=0, addressee=("Ann", "Cy")),
            Turn("", "ann"),
        ]
    )
    headings = [" ".join(text.split()) for text in page.locator(".said").all_inner_texts()]
    assert headings == ["1 Ann to everyone question", "2 Bo to Ann, Cy ↩ reply to 1", "3 ann"]
    assert page.locator(".text").all_inner_texts() == ["<b>Tea?</b>", "Yes.", "(empty)"]
    colours = page.locator(".said b").evaluate_all("(all) => all.map((b) => getComputedStyle(b).color)")
    assert colours[0] == colours[2] != colours[1]
    assert page.locator(".links .across").count() == 2


def test_markdown_code_is_set_as_code(draw):
    cases = {
        "Run `ls -l` or ```pwd```.": ([], ["ls -l", "pwd"]),
        "Try:\n```python\nif a:\n    b(`c`)\n```\nthen `d`": (["if a:\n    b(`c`)"], ["d"]),
        "````\n```\nx\n```\n````": (["```\nx\n```"], []),
        "~~~\r\ncut off <i>": (["cut off <i>"], []),
        "he said `` no '' and `` yes '' , or `a' and `b'": ([], []),
    }
    texts = draw([Turn(text) for text in cases]).locator(".text").all()
    found = [
        (
            text.locator("pre").all_inner_texts(),
            text.locator(":not(pre) > code, :scope > code").all_inner_texts(),
        )
        for text in texts
    ]
    assert found == list(cases.values())
    assert "monospace" in texts[1].locator("pre code").evaluate("(code) => getComputedStyle(code).fontFamily")
