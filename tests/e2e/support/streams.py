"""Clients for the parts of MCP that stay open: event streams and standard input."""

import json
import queue
import subprocess
import threading
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from .paths import BINARY


class OpenRequest:
    """An HTTP request that has been sent, and whose answer is read only on demand."""

    def __init__(self, url: str, headers: dict[str, str], message: Any = None):
        parts = urlsplit(url)
        self._connection = HTTPConnection(parts.netloc, timeout=20)
        method, body = ("POST", json.dumps(message).encode()) if message else ("GET", None)
        self._connection.request(method, parts.path, body, headers)

    def start(self) -> Self:
        """Waits for the answer's headers."""
        self.response = self._connection.getresponse()
        return self

    def next_event(self) -> Any:
        """The next message of an event stream, or None once it has ended."""
        while line := self.response.readline():
            if line.startswith(b"data:"):
                return json.loads(line.removeprefix(b"data:"))
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()


class Stdio:
    """`toolgate serve --stdio`, line by line."""

    def __init__(self, *arguments: str | Path):
        command = [BINARY, "serve", "--stdio", *arguments]
        self.popen = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.popen.stdin
        assert self.popen.stdout
        self.input = self.popen.stdin
        self._lines: queue.Queue[bytes] = queue.Queue()
        output = self.popen.stdout
        threading.Thread(target=lambda: list(map(self._lines.put, output)), daemon=True).start()

    def write(self, line: bytes) -> None:
        self.input.write(line + b"\n")
        self.input.flush()

    def send(self, method: str, params: Any = None, id: Any = None) -> None:
        message = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
        self.write(json.dumps({k: v for k, v in message.items() if v is not None}).encode())

    def receive(self) -> Any:
        return json.loads(self._lines.get(timeout=30))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.popen.kill()
        self.popen.wait()
