"""What it costs to get GitHub's description ready, beside another server and in each format."""

import gzip
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from arena import Options
from generated import BACKEND
from report import Report, against
from support import corpus
from support.client import CLIENT_INFO
from support.paths import BINARY, ROOT
from support.usage import Usage, usage

PEER = "@ivotoby/openapi-mcp-server"
ROUNDS = 3
GITHUB_GRAPHQL = ROOT.parent / "shared/corpus/graphql/github.graphql.gz"


class Start(NamedTuple):
    used: Usage
    tools: int
    list_bytes: int


def start(command: list[str | Path]) -> Start:
    """Runs a server on stdio until it has listed its tools, so that no lazy work goes uncounted."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as server:
        stdin, stdout = server.stdin, server.stdout
        assert stdin
        assert stdout

        def send(method: str, **rest: Any) -> None:
            message = {"jsonrpc": "2.0", "method": method, **rest}
            stdin.write(json.dumps(message).encode() + b"\n")
            stdin.flush()

        def receive() -> bytes:
            return stdout.readline() or sys.exit(f"{command[0]} stopped without an answer")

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


def served(description: str | Path) -> Start:
    return best([BINARY, "serve", description, "--backend", BACKEND, "--stdio"])


def run(options: Options) -> None:
    ours = served(corpus.path("github"))
    beside_peer(options.report, ours)
    if GITHUB_GRAPHQL.exists():
        beside_graphql(options.report, ours)
    else:
        print("\nStart-up in each format needs ../shared/corpus, which is not in the repository.")


def beside_graphql(report: Report, openapi: Start) -> None:
    with tempfile.NamedTemporaryFile() as schema:
        schema.write(gzip.decompress(GITHUB_GRAPHQL.read_bytes()))
        schema.flush()
        graphql = served(schema.name)
    rows = []
    for name, (used, tools, list_bytes) in {"OpenAPI": openapi, "GraphQL": graphql}.items():
        ratio = used.cpu_seconds / openapi.used.cpu_seconds
        target = "" if name == "OpenAPI" else against(ratio, 3)
        cost = [f"{used.cpu_seconds * 1000:.0f}", f"{ratio:.2f}x", target, f"{used.peak_mb:.0f}"]
        rows.append([name, *cost, tools, f"{list_bytes / 1e6:.2f}"])
    header = ["Format", "CPU ms", "Ratio", "Target", "Peak MB", "Tools", "`tools/list` MB"]
    report.table("Start-up in each format", header, rows)


def beside_peer(report: Report, ours: Start) -> None:
    description = corpus.path("github")
    peer = best(["openapi-mcp-server", "--openapi-spec", description, "--api-base-url", BACKEND])

    def halved(name: str, our: float, their: float) -> list[str]:
        ratio = our / their
        return [name, f"{our:,.0f}", f"{their:,.0f}", f"{ratio:.2f}x", against(ratio, 0.5)]

    our_list, their_list = ours.list_bytes / 1e6, peer.list_bytes / 1e6
    sizes = [f"{our_list:.2f}", f"{their_list:.2f}", f"{our_list / their_list:.2f}x"]
    report.table(
        "Start-up on GitHub's description",
        ["", "toolgate", PEER, "Ratio", "Target"],
        [
            halved("CPU ms", ours.used.cpu_seconds * 1000, peer.used.cpu_seconds * 1000),
            halved("Peak MB", ours.used.peak_mb, peer.used.peak_mb),
            halved("Resident MB", ours.used.resident_mb, peer.used.resident_mb),
            ["`tools/list` MB", *sizes, against(our_list, 1.5, " MB")],
            ["Tools", ours.tools, peer.tools, "", ""],
        ],
    )
