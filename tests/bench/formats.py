"""What GraphQL and gRPC cost beside OpenAPI: the same small call, and GitHub's API at start-up."""

import gzip
import json
import tempfile
from pathlib import Path

import calls
import load
import shop
import startup
from report import against, table
from support import corpus
from support.grpc_server import compiled, message_class
from support.paths import BINARY, ROOT
from support.toolgate import Toolgate
from support.waiting import free_port

PROTO = Path(__file__).with_name("shop.proto")
GITHUB_GRAPHQL = ROOT.parent / "shared/corpus/graphql/github.graphql.gz"
# Description and tool.
FORMATS = {
    "OpenAPI": (shop.DESCRIPTION, "get_books_id"),
    "GraphQL": (Path(__file__).with_name("shop.graphql"), "book"),
    "gRPC": (PROTO, "GetBook"),
}
# nginx serves a file to a POST only as an error page.
ROUTES = """
    location /books { try_files /one =404; }
    location = /graphql { error_page 405 =200 /graphql; }
    location = /shop.Shop/GetBook { error_page 405 =200 /framed; try_files /framed =404; }
    location = /framed { default_type application/grpc; add_trailer grpc-status 0; }"""


def answers() -> dict[str, object]:
    """One book, as each format sends it."""
    book = shop.book(7)
    message = message_class(compiled(PROTO, PROTO.parent), "shop.Book")(**book).SerializeToString()
    envelope = json.dumps({"data": {"book": book}}, ensure_ascii=False, separators=(",", ":"))
    framed = b"\0" + len(message).to_bytes(4) + message
    return {"one": book, "graphql": envelope.encode(), "framed": framed}


def small_calls() -> None:
    small, http2 = calls.CASES["call-1k"], f"127.0.0.1:{free_port()}"
    routes = f"listen {http2} http2; {ROUTES}"
    with (
        shop.nginx(load.LOAD_CORE, "open_file_cache max=4;", routes, answers()) as backend,
        tempfile.TemporaryDirectory() as folder,
        Toolgate(Path(folder)) as toolgate,
    ):
        urls = [backend.url, f"{backend.url}/graphql", f"grpc://{http2}"]
        loads = {}
        for (name, (description, tool)), url in zip(FORMATS.items(), urls, strict=True):
            with load.on_core(load.SERVER_CORE):
                server = toolgate.serve(description, url)
            loads[name] = (server.pid, calls.traffic(server, small._replace(tool=tool)))
        rounds = [{name: load.measure(*loads[name]) for name in loads} for _ in range(load.ROUNDS)]
    micros = {name: min(each[name] for each in rounds).cpu_micros for name in FORMATS}
    table("A 1 KB call in each format", ["Format", "CPU µs", "Ratio", "Target"], rows(micros, 2))


def start_up() -> None:
    if not GITHUB_GRAPHQL.exists():
        print("\nStart-up in each format needs ../shared/corpus, which is not in the repository.")
        return
    flags = ["--backend", f"http://127.0.0.1:{free_port()}", "--stdio"]
    with tempfile.NamedTemporaryFile() as schema:
        schema.write(gzip.decompress(GITHUB_GRAPHQL.read_bytes()))
        schema.flush()
        descriptions = {"OpenAPI": corpus.path("github"), "GraphQL": schema.name}
        starts = {n: startup.best([BINARY, "serve", d, *flags]) for n, d in descriptions.items()}
    compared = rows({name: start.used.cpu_seconds * 1000 for name, start in starts.items()}, 3)
    for row, start in zip(compared, starts.values(), strict=True):
        row += [f"{start.used.peak_mib:.0f}", str(start.tools), f"{start.list_bytes / 1e6:.2f}"]
    header = ["Format", "CPU ms", "Ratio", "Target", "Peak MiB", "Tools", "`tools/list` MB"]
    table("Start-up on GitHub's API in each format", header, compared)


def rows(costs: dict[str, float], target: float) -> list[list[str]]:
    def row(name: str, cost: float) -> list[str]:
        ratio = cost / costs["OpenAPI"]
        verdict = "" if name == "OpenAPI" else against(ratio, target)
        return [name, f"{cost:,.1f}", f"{ratio:.2f}x", verdict]

    return [row(name, cost) for name, cost in costs.items()]


def run() -> None:
    small_calls()
    start_up()
