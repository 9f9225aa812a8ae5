"""One HTTP request, with no redirects, decoding or proxies in the way."""

import json
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit


@dataclass
class Response:
    status: int
    headers: Message
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()

    def json(self) -> Any:
        """The JSON body or, of an event stream, the last message."""
        if self.headers.get_content_type() == "text/event-stream":
            events = [line for line in self.body.splitlines() if line.startswith(b"data:")]
            return json.loads(events[-1].removeprefix(b"data:"))
        return json.loads(self.body)


def request(
    method: str,
    url: str,
    body: bytes | None = None,
    headers: dict[str, str] | None = None,
    timeout: float = 60,
) -> Response:
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=timeout)
    try:
        target = parts._replace(scheme="", netloc="").geturl()
        connection.request(method, target, body, headers or {})
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read())
    finally:
        connection.close()


def get(url: str, headers: dict[str, str] | None = None) -> Response:
    return request("GET", url, headers=headers)
