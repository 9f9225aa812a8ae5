"""CPU time per answer, beside nginx and the peers, and the target of each case."""

import json
from collections.abc import Callable
from typing import NamedTuple

import load
import peers
import shop
from arena import ALL_BOOKS, ONE_BOOK, REVISION, Arena, Call, artifact, numbered, script
from load import Contender, Result, Traffic
from report import verdict
from support import corpus, queries

OURS, STRUCTURED, ALL_CORES = "toolgate", "toolgate, structuredOutput", "toolgate, on every core"
NGINX, DIRECT = "nginx", "toolgate, call-1k"
# Both take the bytes from the page cache. The first copies them twice, and the second never.
FILE_SERVERS = {NGINX: "output_buffers 1 2m;", "nginx with sendfile": "sendfile on;"}

# Agents never send a script twice, so each one holds its request's number.
THREE_BOOKS = """const request = @N@;
let stock = 0;
for (const id of ['1', '2', '3']) stock += api.get_books_id({id}).content.stock;
return 'stock=' + stock;"""
ODD_BOOKS = """const request = @N@;
const odd = api.get_books({}).content.books.filter(book => book.stock % 2);
return 'stock=' + odd.reduce((sum, book) => sum + book.stock, 0);"""
# The work of THREE_BOOKS in other shapes. Names change too, so not even a cache that looks past
# literals can help.
THREE_BOOKS_REWORDED = [
    "let t@N@ = 0; for (let i = 1; i <= 3; i++)"
    "t@N@ += api.get_books_id({id: `${i}`}).content.stock; return `stock=${t@N@}`",
    "const r@N@ = await Promise.all(['1', '2', '3'].map(id => api.get_books_id({id})));"
    "return 'stock=' + r@N@.reduce((sum, one) => sum + one.content.stock, 0);",
    "function of@N@(id) { const r = rs.callTool('get_books_id', {id}); if (!r.ok) rs.fail('no');"
    "return r.content.stock } return 'stock=' + (of@N@('1') + of@N@('2') + of@N@('3'))",
    "const s@N@: number[] = ['1', '2', '3'].map((id: string) =>"
    "api.get_books_id({id}).content.stock); 'stock=' + (s@N@[0] + s@N@[1] + s@N@[2])",
]
THREE_BOOKS_IN_PYTHON = """request = @N@
stock = 0
for id in ['1', '2', '3']:
    stock += (await call_tool('get_books_id', {'id': id}))['stock']
return f'stock={stock}'"""
ODD_BOOKS_IN_PYTHON = """request = @N@
books = (await call_tool('get_books', {}))['books']
return 'stock=' + str(sum([book['stock'] for book in books if book['stock'] % 2]))"""

HANDLER = artifact(
    "CustomTools",
    customTools={
        "book_code": {
            "description": "The code of a book.",
            "access": True,
            "scopes": False,
            "inputSchema": {"type": "object", "properties": {"id": {"type": "string"}}},
            "tools": [{"tool": "get_books_id"}],
            "handler": """const {code} = ctx.api.get_books_id({id: input.id}).content;
                return {content: [{type: "text", text: code}]};""",
        }
    },
)
BOOK_CODE = Call("book_code", [{"id": "7"}], ONE_BOOK.expected)


class Target(NamedTuple):
    subject: str
    measured: str
    wanted: str
    verdict: str


class Outcome(NamedTuple):
    results: dict[str, Result]
    targets: list[Target]


def within(results: dict[str, Result], most: float, other: str, ours: str = OURS) -> Target:
    micros, theirs = results[ours].cpu_micros, results[other].cpu_micros
    measured = f"{micros:,.1f} µs, {micros / theirs:.2f}x"
    wanted = f"Within {most}x {other.removeprefix('toolgate, ')} ({theirs:,.1f} µs)"
    return Target(variant(ours), measured, wanted, verdict(micros <= most * theirs))


def ahead(results: dict[str, Result], least: float, ours: str = OURS) -> list[Target]:
    """Nothing where the peers did not run."""
    present = [results[name].cpu_micros for name in (peers.RMCP, peers.FASTMCP) if name in results]
    if not present:
        return []
    micros, theirs = results[ours].cpu_micros, min(present)
    measured = f"{micros:,.1f} µs, {theirs / micros:.1f}x less"
    wanted = f"{least}x less than the fastest peer ({theirs:,.0f} µs)"
    return [Target(variant(ours), measured, wanted, verdict(micros * least <= theirs))]


def memory(results: dict[str, Result], most: float) -> Target:
    megabytes = results[OURS].resident_mb
    return Target(", memory", f"{megabytes:.1f} MB", f"Under {most} MB", verdict(megabytes < most))


def variant(name: str) -> str:
    return name.removeprefix(OURS)


def relayed(arena: Arena, call: Call) -> Contender:
    relay = arena.enter_context(shop.relay(arena.backend))
    path = "/books/7" if call is ONE_BOOK else "/books"
    return Contender(relay.pid, Traffic(relay.url + path, call.expected))


def direct(arena: Arena, call: Call, **others: Contender) -> dict[str, Result]:
    contenders = {
        OURS: call.on(arena.serve()),
        NGINX: relayed(arena, call),
        STRUCTURED: call.on(arena.serve(structuredOutput=True)),
    }
    return arena.race(contenders | others | peers.direct(arena, call))


def scripted(arena: Arena, call: Call, floor: Call, **others: Contender) -> dict[str, Result]:
    ours = call.on(arena.serve(toolExposureMode="CODE"))
    return arena.race({OURS: ours, NGINX: relayed(arena, floor), **others})


def call_1k(arena: Arena) -> Outcome:
    results = direct(arena, ONE_BOOK, **{ALL_CORES: ONE_BOOK.on(arena.serve(cores=load.CORES))})
    return Outcome(results, [within(results, 2, NGINX), *ahead(results, 5), memory(results, 21)])


def call_100k(arena: Arena) -> Outcome:
    results = direct(arena, ALL_BOOKS)
    targets = [within(results, 5, NGINX), *ahead(results, 4, STRUCTURED), memory(results, 21)]
    return Outcome(results, targets)


def code_3(arena: Arena) -> Outcome:
    call, reworded = script([THREE_BOOKS], "stock=21"), "toolgate, varied scripts"
    others = {
        reworded: script(THREE_BOOKS_REWORDED, call.expected).on(
            arena.serve(toolExposureMode="CODE")
        ),
        ALL_CORES: call.on(arena.serve(toolExposureMode="CODE", cores=load.CORES)),
        **peers.code_mode(arena, THREE_BOOKS_IN_PYTHON, call.expected),
    }
    results = scripted(arena, call, ONE_BOOK, **others)
    targets = [within(results, 15, NGINX), *ahead(results, 20), memory(results, 60)]
    return Outcome(results, [*targets, within(results, 15, NGINX, reworded)])


def code_100k(arena: Arena) -> Outcome:
    call = script([ODD_BOOKS], "stock=2500")
    others = peers.code_mode(arena, ODD_BOOKS_IN_PYTHON, call.expected)
    results = scripted(arena, call, ALL_BOOKS, **others)
    return Outcome(results, [within(results, 25, NGINX), memory(results, 60)])


def handler(arena: Arena) -> Outcome:
    server = arena.serve(beside=[HANDLER])
    results = arena.race({OURS: BOOK_CODE.on(server), DIRECT: ONE_BOOK.on(server)})
    return Outcome(results, [within(results, 4, DIRECT)])


def tools_list(arena: Arena) -> Outcome:
    server = arena.serve(description=corpus.path("github"))
    client = server.client(revision=REVISION)
    message, headers = client.prepare("tools/list")
    answer = client.post(message).body
    # Near its end, so that only a whole list has it.
    expected = f'"name":"{json.loads(answer)["result"]["tools"][-1]["name"]}"'
    ours = Traffic(client.url, expected, [numbered(message)], headers)
    contenders = {OURS: Contender(server.pid, ours)}
    for name, setting in FILE_SERVERS.items():
        nginx = arena.enter_context(shop.nginx(load.SERVER_CORE, setting, {"list": answer}))
        contenders[name] = Contender(nginx.pid, Traffic(f"{nginx.url}/list", expected))
    results = arena.race(contenders)
    return Outcome(results, [within(results, 3, floor) for floor in FILE_SERVERS])


def search(arena: Arena) -> Outcome:
    server = arena.serve(description=corpus.path("github"), toolExposureMode="CODE")
    cases = json.loads((queries.OWN / "github.json").read_text())["queries"]
    names = queries.declared_tools(server.client().call("get_api_types").text)
    calls = [
        Call("search_tools", [{"query": case["query"]} for case in cases], "matched"),
        Call("get_api_types", [{"tools": [name]} for name in names], "declare const api"),
    ]
    server.client().call("search_tools")
    contenders = {f"toolgate, {call.tool}": call.on(server) for call in calls}
    results = arena.race({**contenders, DIRECT: ONE_BOOK.on(arena.serve())})
    return Outcome(results, [within(results, 10, DIRECT, name) for name in contenders])


CASES: dict[str, Callable[[Arena], Outcome]] = {
    "call-1k": call_1k,
    "call-100k": call_100k,
    "code-3": code_3,
    "code-100k": code_100k,
    "handler": handler,
    "list": tools_list,
    "search": search,
}
