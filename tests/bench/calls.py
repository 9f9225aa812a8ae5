"""CPU time per tool call and per script, beside nginx relaying the same backend answers."""

import json
import tempfile
from pathlib import Path
from typing import NamedTuple

import load
import shop
from report import against, table
from support.toolgate import Server, Toolgate

# The newest revision that other gateways also speak, and one that makes toolgate open a session
# token on every request.
REVISION = "2025-06-18"

FLOORS = {"1k": ("/books/7", "BOOK-0007"), "100k": ("/books", "BOOK-0099")}


class Case(NamedTuple):
    tool: str
    arguments: dict[str, str]
    expected: str
    floor: str
    target: float
    """At most this many times nginx's CPU time."""


# Agents never send a script twice, so each one holds its request's number: no cache can help.
THREE_BOOKS = """const request = @N@;
let stock = 0;
for (const id of ['1', '2', '3']) stock += api.get_books_id({id}).content.stock;
return 'stock=' + stock;"""
ODD_BOOKS = """const request = @N@;
const odd = api.get_books({}).content.books.filter(book => book.stock % 2);
return 'stock=' + odd.reduce((sum, book) => sum + book.stock, 0);"""

CASES = {
    "call-1k": Case("get_books_id", {"id": "7", "currency": "EUR"}, "BOOK-0007", "1k", target=2),
    "call-100k": Case("get_books", {}, "BOOK-0099", "100k", target=5),
    "code-3": Case("execute_code", {"code": THREE_BOOKS}, "stock=21", "1k", target=20),
    "code-100k": Case("execute_code", {"code": ODD_BOOKS}, "stock=2500", "100k", target=55),
}


def traffic(server: Server, case: Case, bearer: dict[str, str] | None = None) -> load.Traffic:
    client = server.client(revision=REVISION, headers=bearer)
    params = {"name": case.tool, "arguments": case.arguments}
    message, headers = client.prepare("tools/call", params)
    body = json.dumps({**message, "id": "@N@"}).replace('"@N@"', "@N@")
    return load.Traffic(client.url, case.expected, body, headers)


def compare(case: Case, backend: shop.Nginx) -> tuple[load.Result, load.Result]:
    """The best rounds of toolgate and of nginx. They take turns, to meet the same conditions."""
    path, expected = FLOORS[case.floor]
    with (
        tempfile.TemporaryDirectory() as folder,
        Toolgate(Path(folder)) as toolgate,
        shop.relay(backend) as relay,
    ):
        with load.on_core(load.SERVER_CORE):
            server = toolgate.serve(shop.DESCRIPTION, backend.url, toolExposureMode="HYBRID")
        ours, floor = [], []
        for _ in range(load.ROUNDS):
            ours.append(load.measure(server.pid, traffic(server, case)))
            floor.append(load.measure(relay.pid, load.Traffic(relay.url + path, expected)))
    return min(ours), min(floor)


def run(names: list[str] | None = None) -> None:
    rows = []
    with shop.backend() as backend:
        for name in names or CASES:
            case = CASES[name]
            ours, floor = compare(case, backend)
            ratio = ours.cpu_micros / floor.cpu_micros
            rows.append(
                [
                    name,
                    f"{ours.cpu_micros:,.1f}",
                    f"{floor.cpu_micros:,.1f}",
                    f"{ratio:.2f}x",
                    against(ratio, case.target),
                    f"{ours.per_second:,.0f}",
                    f"{ours.p99_millis:.1f}",
                    f"{ours.resident_mib:.0f}",
                ]
            )
    header = ["Case", "CPU µs", "nginx µs", "Ratio", "Target", "Per second", "p99 ms", "MiB"]
    table("Calls and scripts", header, rows)
