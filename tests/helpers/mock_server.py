"""An OpenAI-compatible server on localhost, whose every response a test decides.

    with MockServer(lambda request: "Score: 4") as server:
        ...  # use server.url; afterwards server.requests has what arrived

The function returns the text of a chat completion, any JSON body such as ``completion(...)``, or a ``Response``.
"""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    number: int  # from 0, in order of arrival
    path: str
    headers: dict  # with lower-case names
    body: dict
    time: float

    @property
    def prompt(self):
        return self.body.get("prompt") or "\n\n".join(message["content"] for message in self.body["messages"])


@dataclass
class Response:
    body: dict | bytes
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0.0  # a long one is a hang, which ends when the server closes
    broken: bool = False  # the connection closes halfway through the body
    keep_alive: bool = False  # white space arrives, one byte at a time, instead of the body


def completion(text, finish_reason="stop", tokens=None, **fields):
    """``tokens`` is a list of (token, {alternative: log-probability}). ``fields`` are such as model and usage."""
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    if tokens:
        content = [
            {
                "token": token,
                "logprob": top.get(token, 0.0),
                "top_logprobs": [{"token": other, "logprob": value} for other, value in top.items()],
            }
            for token, top in tokens
        ]
        choice["logprobs"] = {"content": content}
    return {"object": "chat.completion", "choices": [choice], **fields}


def error(status, message="no", code=None, **headers):
    headers = {name.replace("_", "-"): str(value) for name, value in headers.items()}
    return Response({"error": {"message": message, "code": code}}, status, headers)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        with server.lock:
            request = Request(len(server.requests), self.path, headers, body, time.monotonic())
            server.requests.append(request)
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
        response = server.respond(request)
        if isinstance(response, str):
            response = completion(response)
        if not isinstance(response, Response):
            response = Response(response)
        server.closing.wait(response.delay or server.delay)
        with server.lock:
            server.in_flight -= 1
        self._send(response)

    def _send(self, response):
        data = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
        self.send_response(response.status)
        for name, value in {"Content-Type": "application/json", **response.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(10**6 if response.keep_alive else len(data)))
        self.end_headers()
        if response.keep_alive:
            self.close_connection = True
            while not self.server.closing.wait(0.05):
                self.wfile.write(b" ")
            return
        self.wfile.write(data[: len(data) // 2] if response.broken else data)
        self.close_connection = response.broken

    def handle(self):
        with suppress(ConnectionError):  # the client gave up, or was killed
            super().handle()

    def log_message(self, *_):
        pass


class MockServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, respond, delay=0.0, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.respond = respond
        self.delay = delay
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.in_flight = self.most_in_flight = 0
        self.lock = threading.Lock()
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
