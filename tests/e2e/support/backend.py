"""A mock backend on loopback that records what it receives and answers as it is told."""

import itertools
import json
import select
import socket
import ssl
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl

import trustme


@dataclass
class Request:
    method: str
    target: str
    """Path and query exactly as they were sent."""
    headers: Message
    body: bytes
    port: int
    """The caller's port: requests on one connection share it."""
    abandoned: threading.Event = field(default_factory=threading.Event)
    """Set if the caller closes the connection before the answer is complete."""

    @property
    def path(self) -> str:
        """Still percent-encoded."""
        return self.target.partition("?")[0]

    @property
    def query(self) -> list[tuple[str, str]]:
        return parse_qsl(self.target.partition("?")[2], keep_blank_values=True)

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass
class Reply:
    body: Any = b""
    """Bytes go as they are, a string as text, an iterator of bytes in chunks, the rest as JSON."""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    delay: float = 0
    raw: bytes | None = None
    """Written in place of an HTTP response, before the connection is closed."""


Answer = Reply | Callable[[Request], Any] | Any


class Backend:
    """Answers `{"ok": true}` to everything, until `on` or `default` says otherwise.

    An answer is a Reply, just its body, or a function from the Request to either.
    """

    def __init__(self, tls: bool = False):
        self.requests: list[Request] = []
        self.default: Answer = {"ok": True}
        self._routes: dict[str, Answer] = {}
        self._server = _Server(self)
        self.port = self._server.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        if tls:
            authority = trustme.CA()
            self.ca_pem = authority.cert_pem.bytes().decode()
            self.tls = context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert("127.0.0.1", "localhost").configure_cert(context)
            self._server.socket = context.wrap_socket(
                self._server.socket, server_side=True, do_handshake_on_connect=False
            )
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def on(self, route: str, answer: Answer) -> None:
        """Sets the answer for `GET /path`, or for `/path` with any method."""
        self._routes[route] = answer

    @property
    def last(self) -> Request:
        assert self.requests, "the backend has received nothing"
        return self.requests[-1]

    def reply_to(self, request: Request) -> Reply:
        self.requests.append(request)
        any_method = self._routes.get(request.path, self.default)
        answer = self._routes.get(f"{request.method} {request.path}", any_method)
        if callable(answer):
            answer = answer(request)
        return answer if isinstance(answer, Reply) else Reply(answer)

    def close(self) -> None:
        """Stops listening and drops the open connections."""
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self._server.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, backend: Backend):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.backend = backend
        self.connections: set[socket.socket] = set()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        # Callers hang up and refuse certificates on purpose.
        with suppress(OSError):
            super().handle()
        self.server.connections.discard(self.connection)

    def answer(self) -> None:
        # `self.path` has had its leading slashes folded.
        target = self.requestline.split()[1]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, target, self.headers, body, self.client_address[1])
        reply = self.server.backend.reply_to(request)
        try:
            # A caller that waits sends nothing, so a readable socket means that it has left.
            if reply.delay and select.select([self.connection], [], [], reply.delay)[0]:
                raise ConnectionAbortedError
            self.write(reply)
        except OSError:
            request.abandoned.set()
            raise

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_TRACE = answer

    def write(self, reply: Reply) -> None:
        if reply.raw is not None:
            self.wfile.write(reply.raw)
            self.close_connection = True
            return
        headers, chunks = _frame(reply.body)
        headers.update((name.lower(), value) for name, value in reply.headers.items())
        self.send_response_only(reply.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD" and reply.status not in (204, 304):
            for chunk in chunks:
                self.wfile.write(chunk)

    def log_message(self, *_: Any) -> None:
        pass


def _frame(body: Any) -> tuple[dict[str, str], Iterable[bytes]]:
    """The headers that describe a body, and its bytes on the wire."""
    if isinstance(body, Iterator):
        chunks = (b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in body if chunk)
        return {"transfer-encoding": "chunked"}, itertools.chain(chunks, [b"0\r\n\r\n"])
    if isinstance(body, bytes):
        headers, data = {}, body
    elif isinstance(body, str):
        headers, data = {"content-type": "text/plain; charset=utf-8"}, body.encode()
    else:
        headers, data = {"content-type": "application/json"}, json.dumps(body).encode()
    return {**headers, "content-length": str(len(data))}, [data]
