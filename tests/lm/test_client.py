import os
import shutil
import signal
import ssl
import subprocess
import time

import pytest

from mpc_eval.lm import client as chat
from mpc_eval.lm.client import RequestFailed, Server
from mpc_eval.lm.endpoints import base_url, endpoint
from mpc_eval.support.errors import InputError
from tests.helpers.mock_server import MockServer, Response, completion, error


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(chat, "FIRST_DELAY_SECONDS", 0.002)


def ask(mock, prompts=("hi",), parameters=None, **options):
    with Server(mock.url, "m", **options) as server:
        return server.map(
            lambda prompt: server.chat([{"role": "user", "content": prompt}], **parameters or {}), prompts, ""
        )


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
    ],
)
def test_passing_trouble_is_retried(trouble):
    with MockServer(lambda request: trouble if request.number == 0 else "fine") as mock:
        assert ask(mock, timeout=0.5)[0].text == "fine"


def test_a_rate_limit_is_waited_out_and_uses_no_retries():
    with MockServer(lambda request: error(429, retry_after=0.1) if request.number < 3 else "fine") as mock:
        assert ask(mock, retries=0)[0].text == "fine"
    assert mock.requests[3].time - mock.requests[0].time >= 0.3


def test_requests_a_minute_are_spaced():
    with MockServer(lambda request: "fine") as mock:
        start = time.monotonic()
        ask(mock, "abcde", per_minute=600)
    assert mock.requests[-1].time - start >= 0.4


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (error(401), "wants a key"),
        (error(404), "does not serve the model 'm'"),
        (error(400, "m is not a valid model ID"), "does not serve"),
        (error(429, code="insufficient_quota"), "no credit"),
        (error(429, retry_after=86400), "does not lift"),
    ],
)
def test_trouble_that_every_request_would_meet_stops_at_once(response, message):
    with MockServer(lambda request: response) as mock, pytest.raises(InputError, match=message) as caught:
        ask(mock, "abcdefgh", concurrency=2)
    assert not isinstance(caught.value, RequestFailed)
    assert len(mock.requests) <= 2


@pytest.mark.parametrize(("status", "tries"), [(400, 1), (503, 5)])
def test_one_request_may_fail_alone(status, tries):
    with (
        MockServer(lambda request: error(status, "long")) as mock,
        pytest.raises(RequestFailed, match="long"),
    ):
        ask(mock)
    assert len(mock.requests) == tries


def test_refused_parameters_are_left_out():
    def respond(request):
        if "logprobs" in request.body:
            return error(403, "You are not allowed to request logprobs from this model")
        if "max_tokens" in request.body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        return "fine"

    with MockServer(respond) as mock:
        ask(mock, "ab", {"logprobs": True, "top_logprobs": 5, "max_tokens": 9}, concurrency=1)
    assert len(mock.requests) == 4
    assert set(mock.requests[-1].body) == {"model", "messages", "max_completion_tokens"}


def test_an_error_that_quotes_the_request_drops_no_parameter_for_good():
    def respond(request):
        return error(400, f"too long: {request.prompt}") if "temperature" in request.prompt else "fine"

    with MockServer(respond) as mock, Server(mock.url, "m") as server:
        with pytest.raises(RequestFailed):
            server.chat([{"role": "user", "content": "What is the temperature?"}], temperature=0)
        server.chat([{"role": "user", "content": "Hello"}], temperature=0)
    assert mock.requests[-1].body["temperature"] == 0


def test_ctrl_c_waits_for_the_answers_in_flight(request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background shells ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def respond(request):
        if request.number == 5:
            os.kill(os.getpid(), signal.SIGINT)
        return request.prompt

    kept = []
    with MockServer(respond, delay=0.05) as mock, Server(mock.url, "m", concurrency=3) as server:

        def work(prompt):
            kept.append(server.chat([{"role": "user", "content": prompt}]).text)

        with pytest.raises(KeyboardInterrupt):
            server.map(work, [str(number) for number in range(100)], "")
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
        with pytest.raises(InputError, match="goes only to"):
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
