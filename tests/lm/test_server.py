import os
import shutil
import signal
import ssl
import subprocess
import sys
import time
from contextlib import closing

import pytest

from mpc_eval.lm import server as module
from mpc_eval.lm.backends import open_model
from mpc_eval.lm.base import GenerationConfig, ModelOptions, Prompt
from mpc_eval.lm.connection import Connection
from mpc_eval.lm.endpoints import base_url, endpoint
from mpc_eval.support.errors import InputError
from tests.helpers.mock_server import MockServer, Response, completion, error


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(module, "FIRST_DELAY_SECONDS", 0.002)


def ask(mock, texts=("hi",), config=None, on_completion=None, **options):
    prompts = [Prompt([{"role": "user", "content": text}]) for text in texts]
    with closing(open_model("m", ModelOptions(url=mock.url, **options))) as server:
        return server.generate(prompts, GenerationConfig(**config or {}), on_completion)


def message(finish_reason="stop", **fields):
    return {"choices": [{"message": fields, "finish_reason": finish_reason}]}


def test_answers_keep_their_order_and_the_limit_on_requests_at_once():
    prompts = [str(number) for number in range(12)]
    with MockServer(lambda request: request.prompt, delay=0.1) as mock:
        assert [answer.text for answer in ask(mock, prompts, concurrency=4)] == prompts
    assert 1 < mock.most_in_flight <= 4


@pytest.mark.parametrize(
    "trouble",
    [
        error(500),
        error(429),
        Response(completion("late"), delay=60),
        Response(completion("half"), broken=True),
        Response(b"<html>"),
        Response({"choices": []}),
        Response({}, keep_alive=True),
        {"error": {"code": 502, "message": "The provider is down"}},
        {"error": "The provider is down"},
        completion("Half an ans", "error"),
        completion(""),
        completion(None, None),
    ],
)
def test_passing_trouble_is_retried(trouble):
    with MockServer(lambda request: trouble if request.number == 0 else "fine") as mock:
        assert ask(mock, timeout=0.3)[0].text == "fine"


def test_a_rate_limit_is_waited_out_and_uses_no_retries(monkeypatch):
    monkeypatch.setattr(module, "RETRIES", 0)
    with MockServer(lambda request: error(429, retry_after=0.1) if request.number < 3 else "fine") as mock:
        assert ask(mock)[0].text == "fine"
    assert mock.requests[3].time - mock.requests[0].time >= 0.3


def test_requests_a_minute_are_spaced():
    with MockServer(lambda request: "fine") as mock:
        start = time.monotonic()
        ask(mock, "abcde", per_minute=600)
    assert mock.requests[-1].time - start >= 0.4


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (error(401), "needs a key"),
        (error(404), "does not serve the model 'm'"),
        (error(400, "m is not a valid model ID"), "does not serve"),
        (error(429, code="insufficient_quota"), "no credit"),
        (error(429, retry_after=86400), "will not end soon"),
        ({"error": {"code": 402, "message": "Add credits"}}, "no credit"),
    ],
)
def test_trouble_that_every_request_would_meet_stops_at_once(response, message):
    with MockServer(lambda request: response) as mock, pytest.raises(InputError, match=message):
        ask(mock, "abcdefgh", concurrency=2)
    assert len(mock.requests) <= 2


@pytest.mark.parametrize(("status", "tries"), [(400, 1), (503, 5)])
def test_one_request_may_fail_alone(status, tries):
    with MockServer(lambda request: error(status, "odd")) as mock:
        assert "odd" in ask(mock)[0].error
    assert len(mock.requests) == tries


@pytest.mark.parametrize(
    "response",
    [
        error(403, "m requires moderation. Your input was flagged for harassment: the temperature"),
        error(400, "The response was filtered", code="content_filter"),
        completion("", "content_filter"),
        error(400, "This model's maximum context length is 4096 tokens"),
    ],
)
def test_a_moderated_or_long_prompt_fails_alone(response):
    with MockServer(lambda request: "fine" if request.prompt == "b" else response) as mock:
        found = ask(mock, "a" * 10 + "b", concurrency=1)
    assert [each.error is None for each in found] == [False] * 10 + [True]
    assert len(mock.requests) == 11


def test_a_server_that_rejects_every_request_is_not_sent_every_row():
    with (
        MockServer(lambda request: error(400, "Unknown field")) as mock,
        pytest.raises(InputError, match=r"rejects every request \(400: Unknown field"),
    ):
        ask(mock, "a" * 100, concurrency=2)
    assert len(mock.requests) <= 10


def test_an_outage_with_empty_answers_stops_the_run():
    with MockServer(lambda request: "") as mock, pytest.raises(InputError, match="is not answering"):
        ask(mock, "a" * 20)


def test_an_empty_answer_counts_if_the_model_generated_it_or_silence_is_allowed():
    with MockServer(lambda request: completion("", usage={"completion_tokens": 1})) as mock:
        assert ask(mock)[0].error is None
    with MockServer(lambda request: "") as mock:
        assert ask(mock, config={"allow_empty": True})[0].error is None


@pytest.mark.parametrize(
    "response",
    [
        message("length", content="", reasoning="Let me see"),
        message("length", content=None, reasoning_content="Ann, or"),
        completion("<think>Ann, or", "length"),
    ],
)
def test_reasoning_that_used_every_token_is_an_error_and_not_an_empty_answer(response):
    with MockServer(lambda request: response) as mock:
        (found,) = ask(mock, config={"allow_empty": True})
    assert found.truncated
    assert "reasoning used all the tokens" in found.error


@pytest.mark.parametrize(
    "response",
    [
        message(
            content=[{"type": "thinking", "thinking": [{"text": "Bo?"}]}, {"type": "text", "text": "Ann"}]
        ),
        message(content=None, reasoning_content="Ann"),
        message(content="Ann", reasoning_content="Bo?"),
    ],
)
def test_the_answer_is_found_in_parts_or_in_the_reasoning_field(response):
    with MockServer(lambda request: response) as mock:
        assert ask(mock)[0].text == "Ann"


def test_half_of_a_surrogate_pair_is_replaced():
    with MockServer(lambda request: "fine \ud83d") as mock:
        assert ask(mock)[0].text == "fine ?"


def test_infinite_log_probabilities_are_read():
    with MockServer(lambda request: completion("4", tokens=[("4", {"4": 0.0, "5": -float("inf")})])) as mock:
        assert [each.token for each in ask(mock)[0].tokens[0].top_logprobs] == ["4"]


@pytest.mark.parametrize(
    ("tokens_read", "dropped"), [(4096, True), (6500, False), (10, False), (None, False)]
)
def test_a_prompt_that_the_server_truncated_has_no_answer(tokens_read, dropped):
    with MockServer(lambda request: completion("fine", usage={"prompt_tokens": tokens_read})) as mock:
        (found,) = ask(mock, ["one more word " * 2000])
    assert ("dropped part of it" in (found.error or "")) == dropped


@pytest.mark.parametrize(
    ("text", "tokens_read", "dropped"), [("किताबें पढ़िए ", 2200, False), ("我们今天去吃饭吧。", 512, True)]
)
def test_truncation_is_judged_in_other_scripts_too(text, tokens_read, dropped):
    with MockServer(lambda request: completion("fine", usage={"prompt_tokens": tokens_read})) as mock:
        assert bool(ask(mock, [text * 1000])[0].error) == dropped


def test_a_model_that_changes_during_a_run_stops_it():
    kept = []
    with (
        MockServer(lambda request: completion("fine", model="old" if request.number < 2 else "new")) as mock,
        pytest.raises(InputError, match="model has changed"),
    ):
        ask(mock, "abcd", on_completion=lambda _, each: kept.append(each.model), concurrency=1)
    assert kept == ["old", "old"]


def test_refused_parameters_are_left_out_and_recorded():
    def respond(request):
        if "logprobs" in request.body:
            return error(400, "Logprobs is not enabled for this model")
        if "max_tokens" in request.body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        return error(400, "Unsupported value: 'temperature'") if "temperature" in request.body else "fine"

    with MockServer(respond) as mock:
        found = ask(mock, "ab", {"top_logprobs": 5}, concurrency=1)
    assert len(mock.requests) == 5
    assert set(mock.requests[-1].body) == {"model", "messages", "max_completion_tokens"}
    assert found[1].refused == ("top_logprobs", "logprobs", "temperature")


def test_an_error_that_quotes_the_request_drops_no_parameter_for_good():
    def respond(request):
        return error(400, f"too long: {request.prompt}") if "temperature" in request.prompt else "fine"

    with MockServer(respond) as mock:
        assert ask(mock, ["What is the temperature?", "Hello"], concurrency=1)[0].error
    assert mock.requests[-1].body["temperature"] == 0


def test_ctrl_c_waits_for_the_answers_in_flight(request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background shells ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def respond(request):
        if request.number == 5:
            os.kill(os.getpid(), signal.SIGINT)
        return request.prompt

    kept = []
    with MockServer(respond, delay=0.05) as mock, pytest.raises(KeyboardInterrupt):
        ask(mock, map(str, range(100)), on_completion=lambda _, each: kept.append(each.text), concurrency=3)
    assert sorted(kept) == sorted(request.prompt for request in mock.requests)
    assert len(kept) < 100


def test_nothing_in_the_environment_reaches_a_server_or_moves_a_request(monkeypatch):
    with MockServer(lambda request: "fine") as named, MockServer(lambda request: "fine") as other:
        for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"OPENAI_{name}", "secret")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: secret\nAuthorization: Bearer secret")
        for name in ("OPENAI_BASE_URL", "http_proxy", "HTTP_PROXY"):
            monkeypatch.setenv(name, other.url)
        monkeypatch.setenv("no_proxy", "")
        ask(named)
    assert "secret" not in str(named.requests)
    assert "authorization" not in named.requests[0].headers
    assert not other.requests


def test_a_redirect_is_not_followed():
    with (
        MockServer(lambda request: "fine") as other,
        MockServer(lambda request: error(307, location=other.url)) as named,
        pytest.raises(InputError, match="redirects"),
    ):
        ask(named)
    assert not other.requests


def test_a_named_key_is_sent_and_never_quoted(monkeypatch):
    monkeypatch.setenv("LAB_KEY", "secret\n")
    with (
        MockServer(lambda request: error(401, f"bad {request.headers['authorization']}")) as mock,
        pytest.raises(InputError, match=r"refused the key \(401: bad Bearer \*\*\*\)"),
    ):
        ask(mock, key_variable="LAB_KEY")
    assert mock.requests[0].headers["authorization"] == "Bearer secret"


def test_openai_s_key_goes_only_to_openai(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    assert endpoint("https://API.openai.com").key == "secret"
    assert "secret" not in repr(endpoint("https://api.openai.com/v1"))
    for url in (
        "http://api.openai.com/v1",
        "https://api.openai.com.example/v1",
        "https://api.openai.com:8/v1",
    ):
        assert endpoint(url).key is None
        with pytest.raises(InputError, match="only sent to"):
            endpoint(url, "OPENAI_API_KEY")


@pytest.mark.parametrize(
    ("url", "variable"),
    [
        ("http://me:secret@localhost/v1", None),
        ("http://localhost/v1?key=secret", None),
        ("localhost:8000", None),
        ("http://localhost:secret", None),
        ("http://localhost/v1", "sk-secret"),
    ],
)
def test_a_key_in_the_wrong_place_is_not_repeated(url, variable):
    with pytest.raises(InputError) as caught:
        endpoint(url, variable)
    assert "secret" not in str(caught.value)


def test_an_azure_address_gets_the_form_that_works():
    with pytest.raises(InputError, match="/openai/v1"):
        base_url("https://lab.openai.azure.com/openai/deployments/m/chat/completions?api-version=2024-10-21")


@pytest.mark.parametrize("scheme", ["socks5", "socks"])
def test_a_proxy_that_cannot_be_used_is_named(monkeypatch, scheme):
    monkeypatch.setitem(sys.modules, "socksio", None)
    for name in ("no_proxy", "NO_PROXY", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
    with MockServer(lambda request: "fine") as mock:
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{mock.server_port}")
        with pytest.raises(InputError, match="pip install socksio"):
            Connection(endpoint(mock.url.replace("http:", "https:")), 1)


@pytest.mark.parametrize("path", ["", "/", "/v1/", "/v1/chat/completions"])
def test_addresses_as_people_paste_them(path):
    assert base_url(f"http://localhost:8000{path}") == "http://localhost:8000/v1"


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_an_untrusted_certificate_names_a_remedy_that_works(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=mock -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    mock = MockServer(lambda _: "hello")
    mock.socket = context.wrap_socket(mock.socket, server_side=True)
    mock.url = mock.url.replace("http:", "https:")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with mock:
        with pytest.raises(InputError, match="SSL_CERT_FILE"):
            ask(mock)
        assert not mock.requests
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert ask(mock)[0].text == "hello"
