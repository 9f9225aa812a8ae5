"""What it costs to get GitHub's description ready, beside @ivotoby/openapi-mcp-server."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from measure import Usage, usage
from report import against, table
from support import corpus
from support.client import CLIENT_INFO
from support.paths import BINARY
from support.waiting import free_port

PEER = "@ivotoby/openapi-mcp-server"
ROUNDS = 3


class Start(NamedTuple):
    used: Usage
    tools: int
    list_bytes: int


def start(command: list[str | Path]) -> Start:
    """Runs a server on stdio until it has listed its tools, so that no lazy work goes uncounted."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as server:

        def send(method: str, **rest: Any) -> None:
            message = {"jsonrpc": "2.0", "method": method, **rest}
            server.stdin.write(json.dumps(message).encode() + b"\n")
            server.stdin.flush()

        def receive() -> bytes:
            return server.stdout.readline() or sys.exit(f"{command[0]} stopped without an answer")

        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": CLIENT_INFO}
        send("initialize", id=1, params=hello)
        receive()
        send("notifications/initialized")
        send("tools/list", id=2)
        listing = receive()
        used = usage(server.pid)
        server.kill()
    return Start(used, len(json.loads(listing)["result"]["tools"]), len(listing))


def best(command: list[str | Path]) -> Start:
    return min(start(command) for _ in range(ROUNDS))


def run() -> None:
    description = corpus.path("github")
    backend = f"http://127.0.0.1:{free_port()}"
    ours = best([BINARY, "serve", description, "--backend", backend, "--stdio"])
    peer = best(["openapi-mcp-server", "--openapi-spec", description, "--api-base-url", backend])

    def halved(name: str, our: float, their: float) -> list[str]:
        ratio = our / their
        return [name, f"{our:,.0f}", f"{their:,.0f}", f"{ratio:.2f}x", against(ratio, 0.5)]

    our_list, their_list = ours.list_bytes / 1e6, peer.list_bytes / 1e6
    sizes = [f"{our_list:.2f}", f"{their_list:.2f}", f"{our_list / their_list:.2f}x"]
    table(
        "Start-up on GitHub's description",
        ["", "toolgate", PEER, "Ratio", "Target"],
        [
            halved("CPU ms", ours.used.cpu_seconds * 1000, peer.used.cpu_seconds * 1000),
            halved("Peak MiB", ours.used.peak_mib, peer.used.peak_mib),
            halved("Resident MiB", ours.used.resident_mib, peer.used.resident_mib),
            ["`tools/list` MB", *sizes, against(our_list, 1.5, " MB")],
            ["Tools", ours.tools, peer.tools, "", ""],
        ],
    )
