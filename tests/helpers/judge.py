import json
import re

import pytest

from mpc_eval.lm import server


@pytest.fixture(autouse=True)
def fresh_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MPC_EVAL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(server, "FIRST_DELAY_SECONDS", 0.002)


def records(replies, **fields):
    return [
        {"id": number, "context": [f"Question {number}?"], "prediction": reply, **fields}
        for number, reply in enumerate(replies)
    ]


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def replies_in(request):
    return [json.loads(text) for text in re.findall(r"^Reply(?: [AB])?: (.*)$", request.prompt, re.MULTILINE)]


def by_length(request):
    """A judge that scores a reply by its length, and prefers the longer of two."""
    lengths = list(map(len, replies_in(request)))
    if len(lengths) == 1:
        return f"It has {lengths[0]} letters.\nScore: {min(max(lengths[0], 1), 5)}"
    if lengths[0] == lengths[1]:
        return "Verdict: tie"
    return "Verdict: A" if lengths[0] > lengths[1] else "Verdict: B"
