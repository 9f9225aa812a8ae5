"""What each format, gate and transport adds to a small call, and to one ten times as large."""

import json
import subprocess
import time
from pathlib import Path
from typing import IO, Any, NamedTuple

import trustme

import load
import shop
from arena import ONE_BOOK, REVISION, Arena, Options, artifact, numbered
from cases import BOOK_CODE, HANDLER
from load import Contender, Counts, Traffic
from report import against
from support import manifests
from support.client import CLIENT_INFO, Client
from support.grpc_server import compiled, message_class
from support.issuer import Issuer
from support.paths import BINARY
from support.toolgate import Server
from support.waiting import eventually, free_port

PLAIN = "OpenAPI over HTTP/1.1"
TARGETS = {"GraphQL": 2, "gRPC": 2, "OAuth token and policy": 1.25}
PROTO, SCHEMA = (Path(__file__).with_name(name) for name in ("shop.proto", "shop.graphql"))
POLICY = {"tools": ["get_*"], "scopes": "books:all:read", "access": "caller.claims.team == 'shop'"}
RETAIN = {"jsonRetain": ["/code", "/title", "/editions/pages"]}
RESHAPE = {
    "jsonPatches": [{"op": "remove", "path": "/blurb"}],
    "compact": True,
    "convertToToon": True,
}
# nginx serves a file to a POST only as an error page.
ROUTES = """
    location /books { try_files /one =404; }
    location = /graphql { error_page 405 =200 /graphql; }
    location = /shop.Shop/GetBook { error_page 405 =200 /framed; try_files /framed =404; }
    location = /framed { default_type application/grpc; add_trailer grpc-status 0; }
    location = /v1/traces { client_max_body_size 0; access_log traces; return 204; }"""


def answers(scale: int) -> dict[str, object]:
    """One book, as each format sends it."""
    book = shop.book(7, scale)
    message = message_class(compiled(PROTO, PROTO.parent), "shop.Book")(**book).SerializeToString()
    envelope = json.dumps({"data": {"book": book}}, ensure_ascii=False, separators=(",", ":"))
    framed = b"\0" + len(message).to_bytes(4) + message
    return {"one": book, "graphql": envelope.encode(), "framed": framed}


class Pipes(NamedTuple):
    """Keeps as many requests open on standard input as wrk has connections."""

    requests: IO[bytes]
    answers: IO[bytes]

    def send(self, seconds: int) -> Counts:
        params = {"name": ONE_BOOK.tool, "arguments": ONE_BOOK.arguments[0]}
        line = numbered({"jsonrpc": "2.0", "method": "tools/call", "params": params}) + "\n"
        sent = answered = correct = 0
        start = time.monotonic()
        while (goes_on := time.monotonic() < start + seconds) or answered < sent:
            while goes_on and sent < answered + load.CONNECTIONS:
                sent += 1
                self.requests.write(line.replace("@N@", str(sent)).encode())
            self.requests.flush()
            correct += ONE_BOOK.expected.encode() in self.answers.readline()
            answered += 1
        return Counts(correct, answered, 0, round((time.monotonic() - start) * 1e6), 0)


def stdio(arena: Arena) -> Contender:
    command = [str(BINARY), "serve", str(shop.DESCRIPTION), f"--backend={arena.backend.url}"]
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with load.on_cores(load.SERVER_CORE):
        process = subprocess.Popen([*command, "--stdio"], stdin=pipe, stdout=pipe, stderr=nowhere)
    arena.enter_context(process)
    assert process.stdin
    assert process.stdout
    hello = {"protocolVersion": REVISION, "capabilities": {}, "clientInfo": CLIENT_INFO}
    message = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}
    process.stdin.write(json.dumps(message).encode() + b"\n")
    process.stdin.flush()
    process.stdout.readline()
    return Contender(process.pid, Pipes(process.stdin, process.stdout))


def behind_nginx(arena: Arena, server: Server, scheme: str, route: str) -> Traffic:
    """Calls that reach the server through an nginx on the load's core."""
    address = server.wait_for(rf"{scheme}://(\S+:\d+)/mcp")[1]
    location = f"location / {{ {route} }}"
    front = arena.enter_context(shop.nginx(load.LOAD_CORE, location, {}, shop.upstream(address)))
    return ONE_BOOK.traffic(Client(f"{front.url}/mcp", REVISION))


def http2(arena: Arena) -> Contender:
    """wrk speaks only HTTP/1.1, but nginx passes any request on in HTTP/2 as if it were gRPC."""
    server = arena.serve()
    route = "grpc_pass next; grpc_set_header Host localhost; grpc_buffer_size 64k;"
    return Contender(server.pid, behind_nginx(arena, server, "http", route))


def tls(arena: Arena) -> Contender:
    file = arena.folder / "tls.pem"
    trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(file)
    server = arena.serve(f"--tls-cert={file}", f"--tls-key={file}")
    # Only the session is opened through nginx, since the tests' client has no TLS.
    route = "proxy_pass https://next; proxy_set_header Host localhost;"
    traffic = behind_nginx(arena, server, "https", route)
    return Contender(server.pid, traffic._replace(url=server.wait_for(r"https://\S+/mcp")[0]))


def oauth(arena: Arena) -> Contender:
    issuer = arena.enter_context(Issuer())
    issuer.add_key("rsa", "RS256")
    server = arena.serve(oauth2Configuration=issuer.protects(), toolPolicies=[POLICY])
    return ONE_BOOK.on(server, issuer.bearer("rsa", scope="books:read", team="shop"))


def api_key(arena: Arena) -> Contender:
    key = "a-key-that-is-long-enough"
    server = arena.serve(apiKey=True, beside=[manifests.secret("api-api-key", {"key": key})])
    return ONE_BOOK.on(server, {"x-reshapr-key": key})


def filtered(arena: Arena, steps: dict[str, Any]) -> Contender:
    filters = artifact("ToolsOutputFilters", filters={ONE_BOOK.tool: steps})
    server = arena.serve(beside=[filters])
    assert "blurb" not in server.client().call(ONE_BOOK.tool, {"id": "7"}).text
    return ONE_BOOK.on(server)


def costs(options: Options, scale: int) -> dict[str, float]:
    with Arena(options) as arena:
        grpc = f"127.0.0.1:{free_port()}"
        routes = f"listen {grpc} http2; {ROUTES}"
        backend = arena.enter_context(shop.nginx(load.LOAD_CORE, routes, answers(scale)))
        arena.backend = backend
        graphql = arena.serve(description=SCHEMA, backend=f"{backend.url}/graphql")
        protobuf = arena.serve(description=PROTO, backend=f"grpc://{grpc}")
        contenders = {
            PLAIN: ONE_BOOK.on(arena.serve()),
            "GraphQL": ONE_BOOK._replace(tool="book").on(graphql),
            "gRPC": ONE_BOOK._replace(tool="GetBook").on(protobuf),
            "API key": api_key(arena),
            "OAuth token and policy": oauth(arena),
            "Filter: retain": filtered(arena, RETAIN),
            "Filter: patch, compact, TOON": filtered(arena, RESHAPE),
            "Handler": BOOK_CODE.on(arena.serve(beside=[HANDLER])),
            "Standard input": stdio(arena),
            "HTTP/2": http2(arena),
            "TLS": tls(arena),
            "Every call traced": ONE_BOOK.on(
                arena.serve(env={"OTEL_EXPORTER_OTLP_ENDPOINT": backend.url})
            ),
        }
        results = arena.race(contenders)
        eventually(lambda: (backend.folder / "traces").read_text())
    return {name: result.cpu_micros for name, result in results.items()}


def run(options: Options) -> None:
    small, large = costs(options, 1), costs(options, 10)
    rows = []
    for name, micros in small.items():
        ratio, growth = micros / small[PLAIN], large[name] / micros
        target = against(ratio, TARGETS[name]) if name in TARGETS else ""
        at_ten = [f"{large[name]:,.1f}", f"{growth:.1f}x", against(growth, 10)]
        rows.append([name, f"{micros:,.1f}", f"{ratio:.2f}x", target, *at_ten])
    header = ["Call", "1 KB, CPU µs", "Ratio", "Target", "10 KB, CPU µs", "Growth", "Target"]
    options.report.table("Features", header, rows)
