"""Callers with kept-alive connections, who judge every answer."""

import asyncio
import itertools
import json
from collections import Counter
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from support.client import REVISIONS, Client
from support.issuer import Issuer
from support.toolgate import Server

from .backend import Ledger, header
from .manifests import PATIENCE_MS
from .scenarios import Scenario

_tickets = itertools.count(1)


class Connection(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def messages(self) -> list[dict[str, Any]]:
        """Those of one HTTP response."""
        head = await self.reader.readuntil(b"\r\n\r\n")
        if length := header(head, b"content-length"):
            body = await self.reader.readexactly(int(length))
        else:
            body, size = b"", None
            while size != 0:
                size = int(await self.reader.readline(), 16)
                body += (await self.reader.readexactly(size + 2))[:-2]
        if header(head, b"connection") == "close":
            self.writer.close()
        media_type = header(head, b"content-type")
        if media_type.startswith("text/event-stream"):
            events = (line for line in body.splitlines() if line.startswith(b"data:"))
            return [json.loads(event.removeprefix(b"data:")) for event in events]
        if not media_type.startswith("application/json"):
            raise ValueError(f"not a message: {head + body!r}")
        return [json.loads(body)]


class Proxy:
    def __init__(self, server: Server, namespace: str):
        self.server = server
        self.path = f"/mcp/{namespace}"
        self.open_tickets: set[int] = set()
        self._address = urlsplit(server.base)
        self._idle: list[Connection] = []

    async def connect(self) -> Connection:
        """Callers share connections, as they do behind an ingress."""
        while self._idle:
            if not (connection := self._idle.pop(0)).reader.at_eof():
                return connection
            connection.writer.close()
        return Connection(*await asyncio.open_connection("127.0.0.1", self._address.port))

    def keep(self, connection: Connection) -> None:
        if not connection.writer.is_closing():
            self._idle.append(connection)

    def hang_up(self) -> None:
        while self._idle:
            self._idle.pop().writer.close()


class Caller:
    def __init__(self, number: int, issuer: Issuer, ledger: Ledger, outcomes: Counter[str]):
        self.name = f"caller-{number}"
        self._ledger, self._outcomes = ledger, outcomes
        bearer = issuer.bearer(sub=self.name, exp=2**32)
        revision = REVISIONS[-1 - number % 3]
        headers = {"X-Caller": self.name, "MCP-Protocol-Version": revision, **bearer}
        self._client = Client("", revision, headers)
        # A proxy holds no sessions, so none needs to be opened.
        self._client.initialized = {}

    async def call(self, proxy: Proxy, scenario: Scenario) -> str:
        """Gives the outcome: `answered`, `left`, an error code, or `FAULT`."""
        ticket = next(_tickets)
        proxy.open_tickets.add(ticket)
        self._ledger.unseen.add(ticket)
        try:
            async with asyncio.timeout(2 * PATIENCE_MS / 1000):
                outcome = await self._exchange(proxy, scenario, ticket)
        except (AssertionError, OSError, EOFError, LookupError, ValueError) as error:
            self._ledger.faults.append(f"{scenario}, ticket {ticket}: {error!r:.1500}")
            outcome = "FAULT"
        proxy.open_tickets.remove(ticket)
        self._ledger.unseen.discard(ticket)
        self._outcomes[outcome] += 1
        return outcome

    async def _exchange(self, proxy: Proxy, scenario: Scenario, ticket: int) -> str:
        params = {**scenario.call(ticket), "_meta": {"progressToken": ticket}}
        message, headers = self._client.prepare("tools/call", params)
        body = json.dumps(message).encode()
        headers |= {"Host": "localhost", "Content-Length": str(len(body))}
        lines = [f"POST {proxy.path}/{scenario.exposition} HTTP/1.1"]
        lines += [f"{name}: {value}" for name, value in headers.items()]

        connection = await proxy.connect()
        try:
            connection.writer.write("\r\n".join(lines).encode() + b"\r\n\r\n" + body)
            if scenario.leaves:
                await asyncio.sleep(ticket % 20 / 1000)
                connection.writer.close()
                return "left"
            *notices, answer = await connection.messages()
        except BaseException:
            connection.writer.close()
            raise
        proxy.keep(connection)
        assert answer["id"] == message["id"], answer
        assert all(notice["params"]["progressToken"] == ticket for notice in notices), notices
        return scenario.judge(answer, ticket, self.name)
