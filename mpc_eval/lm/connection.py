"""Sending one HTTP request to a model server, with nothing from the environment that the user did not name."""

import time
from collections.abc import Mapping
from typing import Any

from mpc_eval.lm.chat_api import TemporaryFailure, error_message
from mpc_eval.lm.endpoints import Endpoint
from mpc_eval.support.downloads import certificate_hint
from mpc_eval.support.errors import InputError

_PLAIN_HEADERS = {
    "accept",
    "accept-encoding",
    "connection",
    "content-length",
    "content-type",
    "host",
    "user-agent",
}
_OPENAI_HEADERS = {"openai-organization", "openai-project"}
_STREAMING_MARK = "x-stainless-raw-response"  # the openai package reads this header from its own request


class ConnectionFailure(Exception):
    """The server could not be reached."""


class StatusError(Exception):
    """The server answered with an error status."""

    def __init__(self, status: int, message: str, text: str, headers: Mapping[str, str]) -> None:
        super().__init__(message)
        self.status, self.text, self.headers = status, text, headers


class Connection:
    """A pool of connections to one server. Threads may share it."""

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        try:
            import openai
        except ImportError:
            raise InputError(
                'a model on a server needs openai; in the mpc-eval checkout, run: pip install ".[judge]"'
            ) from None
        self.endpoint, self._timeout = endpoint, timeout
        try:
            transport = openai.DefaultHttpxClient(
                follow_redirects=False,
                # A proxy from the environment could read plain HTTP, and the user did not name it.
                trust_env=endpoint.url.startswith("https:"),
                event_hooks={"request": [self._set_headers]},
            )
        except (ImportError, ValueError):  # its message may quote a proxy's password
            raise InputError(
                "cannot use the proxy in ALL_PROXY, HTTPS_PROXY or HTTP_PROXY. For a SOCKS proxy, write its "
                "address as socks5://HOST:PORT and run: pip install socksio. Otherwise, unset the variable"
            ) from None
        self._client = openai.OpenAI(
            base_url=endpoint.url, api_key="unused", timeout=timeout, max_retries=0, http_client=transport
        )
        self._completions = self._client.chat.completions.with_streaming_response

    def close(self) -> None:
        self._client.close()

    def post(self, body: dict[str, Any]) -> bytes:
        """Request a chat completion, and return the body of the response."""
        import openai

        too_slow = TemporaryFailure(f"no complete answer within {self._timeout:g} seconds")
        deadline = time.monotonic() + self._timeout
        content = bytearray()
        try:
            with self._completions.create(model=body["model"], messages=[], extra_body=body) as response:
                # The client's time-out applies to each read, and some servers send white space while they work.
                for chunk in response.iter_bytes():
                    content += chunk
                    if time.monotonic() > deadline:
                        break
        except openai.APIStatusError as error:
            message = error_message(error.body or error.response.text)
            raise StatusError(
                error.status_code, message, error.response.text, error.response.headers
            ) from None
        except openai.APITimeoutError:
            raise too_slow from None
        except openai.APIConnectionError as error:
            if hint := certificate_hint(error):
                raise InputError(f"{self.endpoint.url}: its certificate is not trusted. {hint}") from None
            raise ConnectionFailure(f"the connection failed ({error.__cause__})") from None
        except Exception as error:  # openai does not wrap its HTTP library's errors while a body is read
            raise TemporaryFailure(f"the response was interrupted ({error})") from None
        if time.monotonic() > deadline:
            raise too_slow
        return bytes(content)

    def _set_headers(self, request: Any) -> None:
        """The openai package adds keys, accounts and custom headers from the environment. None may be sent."""
        allowed = _PLAIN_HEADERS | {_STREAMING_MARK} | (_OPENAI_HEADERS if self.endpoint.is_openai else set())
        for name in set(request.headers) - allowed:
            del request.headers[name]
        if self.endpoint.key:
            request.headers["Authorization"] = f"Bearer {self.endpoint.key}"
