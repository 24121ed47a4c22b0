"""An HTTP server on a free loopback port, whose answers a test writes byte by byte."""

import json
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Response:
    """`body` is bytes, JSON data, or an iterator of bytes to send as chunks. `cut` drops the connection."""

    body: Any = b""
    status: int = 200
    content_type: str = "application/json"
    headers: dict = field(default_factory=dict)
    cut: bool = False


def sse(data, event=None):
    text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
    return ((f"event: {event}\n" if event else "") + f"data: {text}\n\n").encode()


def event_stream(chunks, **options):
    return Response(iter(chunks), content_type="text/event-stream", **options)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            self.server.hung_up.set()

    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        while self.headers.get("transfer-encoding") == "chunked":
            size = int(self.rfile.readline(), 16)
            body += self.rfile.read(size + 2)[:-2]
            if not size:
                break
        request = Request(self.command, self.path, self.headers, body)
        self.server.requests.append(request)
        response = self.server.respond(request)
        if response is None:
            self.close_connection = True
            return
        self.send_response(response.status)
        for name, value in {"content-type": response.content_type, **response.headers}.items():
            self.send_header(name, value)
        if hasattr(response.body, "__next__"):
            self.send_chunks(response)
        else:
            body = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
            self.send_header("content-length", str(len(body) + response.cut))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)
        self.close_connection = response.cut

    def send_chunks(self, response):
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for chunk in filter(None, response.body):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        if not response.cut:
            self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST = do_PUT = do_DELETE = do_HEAD = do_OPTIONS = answer

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def serving(respond, port=0, tls=None):
    """`respond(request)` gives a Response, or None to hang up. Gives `url`, `requests` and `hung_up`."""
    with _Server(("127.0.0.1", port), _Handler) as server:
        server.respond, server.requests, server.hung_up = respond, [], threading.Event()
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def refusing():
    """The URL of a port that is ours, and refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
