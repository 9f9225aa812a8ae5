"""Search quality, the size of declarations, and the context that tasks take in each mode."""

import json
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from arena import Options
from report import Report
from support import corpus, queries
from support.backend import Backend
from support.client import Client
from support.toolgate import Toolgate
from support.usage import usage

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


def run(options: Options) -> None:
    report = options.report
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
        cost(report, clients["github"], servers["github"].pid)
        search_quality(report, clients)
        declaration_sizes(report, clients)
        native = toolgate.serve(corpus.path("github"), backend.url).client()
        context(report, native, clients["github"], backend)


def cost(report: Report, client: Client, pid: int) -> None:
    """Of the first calls, which build the index and the declarations."""
    rows = []
    for tool in ("search_tools", "get_api_types"):
        before = usage(pid)
        client.call(tool)
        after = usage(pid)
        millis = (after.cpu_seconds - before.cpu_seconds) * 1000
        rows.append([f"`{tool}`", f"{millis:.0f}", f"{after.resident_mb - before.resident_mb:.0f}"])
    report.table("First calls", ["Tool", "CPU ms", "Memory added, MB"], rows)


def search_quality(report: Report, clients: dict[str, Client]) -> None:
    rows = []
    for name, api in queries.SETS.items():
        count, first, five, largest = queries.quality(clients[api], name)
        rows.append([name, count, f"{first:.0%}", f"{five:.0%}", largest])
    header = ["Query set", "Queries", "First", "In the first five", "Largest answer, bytes"]
    report.table("Search quality", header, rows)


def declaration_sizes(report: Report, clients: dict[str, Client]) -> None:
    rows = []
    for api, client in clients.items():
        sizes = [size(client, "get_api_types", {"tools": [name]}) for name in all_tools(client)]
        small = sum(size < 4096 for size in sizes) / len(sizes)
        whole = size(client, "get_api_types", {})
        rows.append([api, round(statistics.median(sizes)), f"{small:.0%}", max(sizes), whole])
    header = ["API", "One tool, median", "Under 4 KiB", "Largest", "Whole surface"]
    report.table("Bytes of declarations", header, rows)


def context(report: Report, native: Client, code: Client, backend: Backend) -> None:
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
        steps: list[tuple[str, dict[str, Any]]] = [
            ("search_tools", {"query": query}),
            ("get_api_types", {"tools": [tool]}),
            ("execute_code", {"code": script}),
        ]
        direct = exchanged(native, tool, ARGUMENTS)
        rows.append((query, direct, sum(exchanged(code, *step) for step in steps)))
    rows.append(("Total", sum(row[1] for row in rows), sum(row[2] for row in rows)))
    report.table("Bytes of context for ten GitHub tasks", ["Task", "TOOLS", "CODE"], rows)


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


def size(client: Client, tool: str, arguments: dict[str, Any]) -> int:
    result = client.call(tool, arguments)
    assert not result["isError"], result.text
    return len(result.text.encode())


def exchanged(client: Client, tool: str, arguments: dict[str, Any]) -> int:
    return len(tool) + len(json.dumps(arguments)) + size(client, tool, arguments)
