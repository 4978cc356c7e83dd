"""The batch file and function back ends, and the registry."""

import asyncio
import json
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from mpc_eval import InputError
from mpc_eval.lm import backends, batch
from mpc_eval.lm.backends import open_model
from mpc_eval.lm.base import LM, Completion, GenerationConfig, ModelOptions, Prompt
from tests.helpers.mock_server import completion

CONFIG = GenerationConfig()
PROMPTS = [Prompt([{"role": "user", "content": key}], id=key, arguments=(key,)) for key in "abcd"]


def texts(model, **options):
    with closing(open_model(model, ModelOptions(**options))) as lm:
        return [each.text for each in lm.generate(PROMPTS, CONFIG)]


def test_plain_calls_run_at_once_or_in_the_callers_thread():
    everyone = threading.Barrier(4, timeout=30)
    assert texts(lambda key: key if everyone.wait() >= 0 and key != "b" else None) == ["a", "", "c", "d"]
    assert set(texts(lambda _: threading.current_thread().name, concurrency=1)) == {"MainThread"}


def test_async_calls_share_one_loop_even_inside_a_running_loop():
    everyone = asyncio.Barrier(4)

    async def respond(key):
        await asyncio.wait_for(everyone.wait(), 30)
        return key

    async def notebook():
        return texts(respond)

    assert asyncio.run(notebook()) == list("abcd")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            "def respond(key):\n    return {'a': 'x', 'b': 'x', 'd': 'x'}[key]",
            r"KeyError on the example 'c'.*line 2",
        ),
        ("async def respond(key):\n    raise SystemExit(0)", "raised SystemExit"),
        ("def respond(key):\n    return 4", "returned 4"),
        ("def responds(key): ...", "Did you mean 'responds'"),
    ],
)
def test_a_faulty_function_stops_the_run(tmp_path, source, message):
    (tmp_path / "agent.py").write_text(source)
    with pytest.raises(InputError, match=message):
        texts(f"{tmp_path / 'agent.py'}:respond")


def output(tmp_path, *lines):
    path = tmp_path / "output.jsonl"
    records = [
        {"custom_id": key, "response": body and {"body": body}, "error": error} for key, body, error in lines
    ]
    path.write_text("\n".join(map(json.dumps, records)), "utf-8-sig")
    return path


def test_failed_requests_of_a_batch_are_errors_and_not_empty_answers(tmp_path):
    path = output(
        tmp_path,
        ("a", None, {"code": "batch_expired", "message": "Expired"}),
        ("a", completion("Ann"), None),
        ("b", {"error": {"message": "Unsupported parameter"}}, None),
        ("c", completion("", "length"), None),
    )
    first, *others = open_model(path).generate(PROMPTS, CONFIG)
    assert first == Completion("Ann")
    for found, reason in zip(
        others, ("Unsupported", "reasoning", "no answer to the request 'd'"), strict=True
    ):
        assert reason in found.error


def test_a_batch_output_holds_one_run_of_one_model(tmp_path):
    with pytest.raises(InputError, match="line 2: 'a' has two answers"):
        texts(output(tmp_path, ("a", completion("Ann"), None), ("a", completion("Bo"), None)))
    with pytest.raises(InputError, match="model has changed"):
        texts(output(tmp_path, *((key, completion("Ann", model=key), None) for key in "ab")))


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("gpt-4o", {"max_tokens", "temperature"}),
        ("olmo-2", {"max_tokens", "temperature"}),
        ("o3-mini", {"max_completion_tokens"}),
        ("gpt-5-mini", {"max_completion_tokens"}),
    ],
)
def test_requests_suit_the_model_and_are_split(monkeypatch, model, settings):
    monkeypatch.setattr(batch, "MAX_REQUESTS", 3)
    files = [list(map(json.loads, each.splitlines())) for each in batch.request_files(PROMPTS, model, CONFIG)]
    assert [[line["custom_id"] for line in file] for file in files] == [["a", "b", "c"], ["d"]]
    assert set(files[0][0]["body"]) == {"model", "messages", *settings}


def test_a_new_back_end_is_one_class_and_one_registration(monkeypatch):
    class Echo(LM):
        def __init__(self, model, options):
            self.name = self.identity = model

        @staticmethod
        def accepts(model, options):
            return model == "echo"

        def generate(self, prompts, config, on_completion=None):
            return [Completion(prompt.id) for prompt in prompts]

    monkeypatch.setattr(backends, "BACKENDS", [Echo, *backends.BACKENDS])
    assert texts("echo") == list("abcd")
    with pytest.raises(InputError, match="does not provide likelihoods"):
        open_model("echo").loglikelihood([])


def test_the_back_ends_import_no_model_library():
    program = (
        "import sys, mpc_eval.lm.backends; assert not {'torch', 'transformers', 'openai'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
