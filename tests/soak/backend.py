"""A backend that echoes who asked for what, and misbehaves in the way that the path names."""

import asyncio
import json
import random
import re
import socket
import struct
from contextlib import suppress
from typing import Self

REQUEST = re.compile(rb"(GET|POST) (\S*)/do/(\w+)/(\d+)(\S*) HTTP/1.1\r\n")
OK = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n"
LATE_SECONDS = 0.4


def header(head: bytes, name: bytes) -> str:
    found = re.search(rb"\r\n" + name + rb": ([^\r]*)", head, re.IGNORECASE)
    return found[1].decode() if found else ""


def response(body: bytes, start: bytes = OK) -> bytes:
    return b"%bcontent-length: %d\r\n\r\n%b" % (start, len(body), body)


class Ledger:
    """What the backends have seen. Each call has a ticket that no other call has."""

    def __init__(self) -> None:
        self.faults: list[str] = []
        self.posted: set[int] = set()
        self.edits: set[int] = set()
        """Each edit of the configuration leaves its number in the requests that follow."""
        self.probed: set[int] = set()
        """The edits that showed in the last request for the behaviour `probe`."""
        self.unseen: set[int] = set()
        """The tickets of calls under way that have not reached a backend."""
        self.held = 0
        self.release = asyncio.Event()


class Backend:
    def __init__(self, ledger: Ledger):
        self._ledger = ledger
        self._writers: set[asyncio.StreamWriter] = set()

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", backlog=4096)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        self._ledger.release.set()
        for writer in self._writers:
            writer.transport.abort()
        while self._writers:
            await asyncio.sleep(0.01)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writers.add(writer)
        try:
            with suppress(OSError, EOFError):
                while await self._answer(*await self._read(reader), reader, writer):
                    pass
        finally:
            writer.close()
            self._writers.remove(writer)

    async def _read(self, reader: asyncio.StreamReader) -> tuple[str, bytes]:
        """Records a request. Gives the behaviour that it asks for, and the right answer to it."""
        ledger, head = self._ledger, await reader.readuntil(b"\r\n\r\n")
        if not (request := REQUEST.match(head)):
            ledger.faults.append(f"the backend got {head!r}")
            raise EOFError
        behaviour, ticket = request[3].decode(), int(request[4])
        ledger.unseen.discard(ticket)
        edits = set(map(int, re.findall(rb"edit=?(\d+)", request[2] + request[5])))
        ledger.edits |= edits
        if behaviour == "probe":
            ledger.probed = edits
        if request[1] == b"POST":
            if ticket in ledger.posted:
                ledger.faults.append(f"the POST {behaviour}/{ticket} was sent twice")
            ledger.posted.add(ticket)
        body = await reader.readexactly(int(header(head, b"content-length") or 0))
        echo = {
            "ticket": ticket,
            "caller": header(head, b"x-caller"),
            "plan": header(head, b"x-plan"),
            "body": body.decode(),
            "padding": "é\n" * (20_000 if behaviour == "large" else 100),
        }
        return behaviour, json.dumps(echo).encode()

    async def _answer(
        self,
        behaviour: str,
        body: bytes,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> bool:
        """Says whether the connection stays open."""
        whole = response(body)
        match behaviour:
            case "ok" | "large" | "probe":
                writer.write(whole)
            case "slow" | "late":
                await asyncio.sleep(LATE_SECONDS if behaviour == "late" else 0.03)
                writer.write(whole)
            case "held":
                self._ledger.held += 1
                await self._ledger.release.wait()
                self._ledger.held -= 1
                writer.write(whole)
            case "trickle" | "drip":
                step, pause = (len(whole) // 8, 0.003) if behaviour == "trickle" else (1, 0.05)
                for start in range(0, len(whole), step):
                    writer.write(whole[start : start + step])
                    await writer.drain()
                    await asyncio.sleep(pause)
            case "twice":
                writer.write(whole + response(b'{"ticket": 0}'))
            case "refuse":
                writer.write(response(body, b"HTTP/1.1 503 Service Unavailable\r\n"))
            case "miscoded":
                writer.write(response(body, OK + b"content-encoding: gzip\r\n"))
            case "hang":
                await reader.read()
                return False
            case "endless":
                writer.write(OK + b"\r\n")
                while True:
                    writer.write(b"x" * 65536)
                    await writer.drain()
                    await asyncio.sleep(0)
            case _:
                break_off(behaviour, whole, writer)
                return False
        return True


def break_off(behaviour: str, whole: bytes, writer: asyncio.StreamWriter) -> None:
    dice = random.Random(whole)
    match behaviour:
        case "reset":
            at_once = struct.pack("ii", 1, 0)
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, at_once)
        case "cut":
            writer.write(whole[: dice.randrange(len(whole))])
        case "garbage":
            start = dice.choice([b"", b"HTTP/1.1 ", OK + b"transfer-encoding: chunked\r\n\r\nz"])
            writer.write(start + dice.randbytes(200))
