"""The servers of one comparison, and the requests that load them."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import load
import shop
from load import Contender, Result, Traffic
from report import Report
from support import manifests
from support.client import Client
from support.toolgate import Server, Toolgate

# The newest revision that the peers also speak, and one that makes toolgate open a session token
# on every request.
REVISION = "2025-06-18"


class Options(NamedTuple):
    report: Report
    rounds: int
    seconds: int
    peers: bool


class Call(NamedTuple):
    tool: str
    arguments: Sequence[Mapping[str, Any]]
    """They are sent in turn, with the request's number in place of @N@."""
    expected: str

    def traffic(self, client: Client) -> Traffic:
        bodies = []
        for arguments in self.arguments:
            params = {"name": self.tool, "arguments": arguments}
            message, headers = client.prepare("tools/call", params)
            bodies.append(numbered(message))
        return Traffic(client.url, self.expected, bodies, headers)

    def on(self, server: Server, headers: dict[str, str] | None = None) -> Contender:
        return Contender(server.pid, self.traffic(Client(server.url, REVISION, headers)))


ONE_BOOK = Call("get_books_id", [{"id": "7", "currency": "EUR"}], "BOOK-0007")
ALL_BOOKS = Call("get_books", [{}], "BOOK-0099")


def numbered(message: Mapping[str, Any]) -> str:
    return json.dumps({**message, "id": "@N@"}).replace('"@N@"', "@N@")


def script(codes: Sequence[str], expected: str) -> Call:
    return Call("execute_code", [{"code": code} for code in codes], expected)


def artifact(kind: str, **entries: Any) -> manifests.Document:
    return manifests.resource(kind, "api", {"service": {"name": "api"}, **entries})


class Arena(ExitStack):
    """Stops what was started in it."""

    def __init__(self, options: Options):
        super().__init__()
        self.options = options
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.toolgate = self.enter_context(Toolgate(self.folder))

    @cached_property
    def backend(self) -> shop.Nginx:
        return self.enter_context(shop.backend())

    def serve(
        self,
        *flags: str,
        description: manifests.Description = shop.DESCRIPTION,
        backend: str | None = None,
        beside: Sequence[manifests.Document] = (),
        cores: Sequence[int] = (load.SERVER_CORE,),
        env: dict[str, str] | None = None,
        **plan: Any,
    ) -> Server:
        documents = manifests.exposed(description, backend or self.backend.url, **plan)
        with load.on_cores(*cores):
            return self.toolgate.serve_manifests([*documents, *beside], *flags, env=env)

    def race(self, contenders: Mapping[str, Contender]) -> dict[str, Result]:
        return load.race(contenders, self.options.rounds, self.options.seconds)
