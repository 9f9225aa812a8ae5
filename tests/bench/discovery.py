"""Search quality, the size of declarations, and the context that tasks take in each mode."""

import json
import statistics
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from measure import usage
from report import table
from support import corpus, queries
from support.backend import Backend
from support.client import Client
from support.toolgate import Toolgate

REPOSITORY = "/repos/{owner}/{repo}"
# What a model would search for, the operation that it needs, and what it keeps of the answer.
TASKS = [
    ("open issues of a repository", f"{REPOSITORY}/issues", "c.map(i => [i.number, i.title])"),
    ("list pull requests", f"{REPOSITORY}/pulls", "c.map(p => [p.number, p.user.login])"),
    ("recent commits", f"{REPOSITORY}/commits", "c.map(x => x.commit.message)"),
    ("newest release", f"{REPOSITORY}/releases/latest", "c.tag_name"),
    ("repository details", REPOSITORY, "[c.stargazers_count, c.default_branch]"),
    ("workflow runs", f"{REPOSITORY}/actions/runs", "c.workflow_runs.map(r => r.conclusion)"),
    ("top contributors", f"{REPOSITORY}/contributors", "c.map(u => [u.login, u.contributions])"),
    ("dependabot alerts", f"{REPOSITORY}/dependabot/alerts", "c.map(a => [a.number, a.state])"),
    ("milestones of a repo", f"{REPOSITORY}/milestones", "c.map(m => [m.title, m.due_on])"),
    ("forks of a repo", f"{REPOSITORY}/forks", "c.map(r => r.full_name)"),
]
ARGUMENTS = {"owner": "o", "repo": "r"}


def run() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Toolgate(Path(folder)) as toolgate,
        Backend() as backend,
    ):
        servers = {
            api: toolgate.serve(corpus.path(api), backend.url, toolExposureMode="CODE")
            for api in sorted(set(queries.SETS.values()))
        }
        clients = {api: server.client() for api, server in servers.items()}
        cost(clients["github"], servers["github"].pid)
        search_quality(clients)
        declaration_sizes(clients)
        native = toolgate.serve(corpus.path("github"), backend.url).client()
        context(native, clients["github"], backend)


def cost(client: Client, pid: int) -> None:
    def cpu_seconds(tool: str, calls: Sequence[object]) -> float:
        before = usage(pid).cpu_seconds
        for arguments in calls:
            client.call(tool, arguments)
        return (usage(pid).cpu_seconds - before) / len(calls)

    cases = json.loads((queries.OWN / "github.json").read_text())["queries"]
    searches = [{"query": case["query"]} for case in cases]
    rows = []
    for tool, first, calls in [
        ("search_tools", {}, lambda: searches),
        ("get_api_types", {}, lambda: [{"tools": [name]} for name in all_tools(client)]),
    ]:
        resident = usage(pid).resident_mib
        building = cpu_seconds(tool, [first])
        grown = usage(pid).resident_mib - resident
        each = cpu_seconds(tool, calls())
        rows.append([tool, f"{building * 1e3:.0f}", f"{grown:.0f}", f"{each * 1e6:.0f}"])
    header = ["Tool", "First call, CPU ms", "Memory added, MiB", "Later calls, CPU µs"]
    table("Cost of discovery on GitHub's API", header, rows)


def search_quality(clients: dict[str, Client]) -> None:
    rows = []
    for name, api in queries.SETS.items():
        count, first, five, largest = queries.quality(clients[api], name)
        rows.append([name, count, f"{first:.0%}", f"{five:.0%}", largest])
    header = ["Query set", "Queries", "First", "In the first five", "Largest answer, bytes"]
    table(
        "Search quality (targets on the shared set: 55% first, 80% in the first five)", header, rows
    )


def declaration_sizes(clients: dict[str, Client]) -> None:
    rows = []
    for api, client in clients.items():
        sizes = [size(client, "get_api_types", {"tools": [name]}) for name in all_tools(client)]
        small = sum(size < 4096 for size in sizes) / len(sizes)
        whole = size(client, "get_api_types", {})
        rows.append([api, round(statistics.median(sizes)), f"{small:.0%}", max(sizes), whole])
    header = ["API", "One tool, median", "Under 4 KiB", "Largest", "Whole surface"]
    table("Bytes of declarations", header, rows)


def context(native: Client, code: Client, backend: Backend) -> None:
    """The backend answers with the description's examples, which are shorter than real pages."""
    example = examples()
    lists = [len(json.dumps(list(client.tools().values()))) for client in (native, code)]
    rows: list[tuple[str, int, int]] = [("tools/list, once", lists[0], lists[1])]
    for query, path, reduction in TASKS:
        backend.on(path.format(**ARGUMENTS), example(path))
        tool = queries.tool_name(code, f"GET {path}")
        found = code.call("search_tools", {"query": query}).json()["tools"]
        assert tool in [entry["name"] for entry in found], query
        script = f"const c = api[{tool!r}]({json.dumps(ARGUMENTS)}).content; return {reduction};"
        steps = [
            ("search_tools", {"query": query}),
            ("get_api_types", {"tools": [tool]}),
            ("execute_code", {"code": script}),
        ]
        direct = exchanged(native, tool, ARGUMENTS)
        rows.append((query, direct, sum(exchanged(code, *step) for step in steps)))
    rows.append(("Total", sum(row[1] for row in rows), sum(row[2] for row in rows)))
    table("Bytes of context for ten GitHub tasks", ["Task", "TOOLS", "CODE"], rows)


def examples() -> Callable[[str], object]:
    description = json.loads(corpus.path("github").read_text())

    def example(path: str) -> object:
        answer = description["paths"][path]["get"]["responses"]["200"]["content"]
        first = next(iter(answer["application/json"]["examples"].values()))
        if "$ref" in first:
            first = description["components"]["examples"][first["$ref"].rpartition("/")[2]]
        return first["value"]

    return example


def all_tools(client: Client) -> list[str]:
    return queries.declared_tools(client.call("get_api_types", {}).text)


def size(client: Client, tool: str, arguments: object) -> int:
    result = client.call(tool, arguments)
    assert not result["isError"], result.text
    return len(result.text.encode())


def exchanged(client: Client, tool: str, arguments: object) -> int:
    return len(tool) + len(json.dumps(arguments)) + size(client, tool, arguments)
