"""How long a user waits for each command and each page of the console, on APIs of two sizes."""

import json
import shutil
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import generated
import load
import shop
from arena import Arena, Options
from report import against
from support import manifests, web
from support.paths import BINARY
from support.toolgate import Server

SIZES = [120, 1200]
OPERATIONS_PER_CUSTOM_TOOL = 12
ROUNDS = 5
PLAN = {"namespace": "default", "name": "api"}

Steps = dict[str, Callable[[], object]]


def command(folder: Path, *arguments: str | Path) -> None:
    done = subprocess.run([BINARY, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, f"{arguments}: {done.stdout[-500:]}{done.stderr}"


def on_files(folder: Path, description: Path, operations: int) -> Steps:
    def init(name: str) -> Path:
        project = folder / name
        shutil.rmtree(project, ignore_errors=True)
        project.mkdir()
        command(project, "init", description, "--backend", generated.BACKEND)
        return project

    old, new = init("old"), init("new")
    command(new, "add", "mcp-tool", "tool_0")
    source = (new / "mcp-tools/tool_0.ts").read_text()
    for number in range(1, operations // OPERATIONS_PER_CUSTOM_TOOL):
        name = f"tool_{number}"
        (new / f"mcp-tools/{name}.ts").write_text(source.replace("tool_0", name))
    return {
        "`init`": partial(init, "fresh"),
        "`generate`": partial(command, new, "generate"),
        "`validate`": partial(command, new, "validate", "-f", "."),
        "`diff`": partial(command, folder, "diff", old, new),
    }


def on_endpoint(folder: Path, server: Server) -> Steps:
    arguments = {
        "tools": [],
        "search": ["replace", "an", "item"],
        "types": ["get_items7_id"],
        "call": ["get_items7_id", "id=1"],
        "exec": ["return api.get_items7_id({id: 1}).content.stock"],
    }
    return {
        f"`{name}`": partial(command, folder, name, server.url, *rest)
        for name, rest in arguments.items()
    }


def on_console(server: Server) -> Steps:
    base, token = server.wait_for(r"(http://\S+)/#token=(\S+)\s").groups()

    def ask(name: str, **more: object) -> web.Response:
        body, headers = json.dumps(PLAN | more).encode(), {"Authorization": f"Bearer {token}"}
        response = web.request("POST", f"{base}/api/{name}", body, headers)
        assert response.status == 200, response.text
        return response

    return {
        "Console: overview": partial(ask, "overview"),
        "Console: a plan's operations": partial(ask, "operations"),
        "Console: the cost of each mode": partial(
            ask, "cost", choices=ask("plan").json()["choices"]
        ),
        "Console: search": partial(ask, "search", query="replace an item"),
    }


def millis(step: Callable[[], object]) -> float:
    start = time.perf_counter()
    step()
    return (time.perf_counter() - start) * 1000


def waits(options: Options, operations: int) -> dict[str, float]:
    with Arena(options) as arena:
        description = arena.folder / "api.yaml"
        document = generated.description(range(operations // generated.OPERATIONS_EACH))
        # By way of JSON, so that the YAML has no aliases.
        manifests.write(description, [json.loads(json.dumps(document))])
        anything = shop.nginx(load.LOAD_CORE, "try_files /one =404;", {"one": shop.book(7)})
        server = arena.serve(
            "--console",
            "--no-open",
            description=description,
            backend=arena.enter_context(anything).url,
            cores=load.CORES,
            toolExposureMode="HYBRID",
        )
        steps = on_files(arena.folder, description, operations)
        steps |= on_endpoint(arena.folder, server) | on_console(server)
        return {name: min(millis(step) for _ in range(ROUNDS)) for name, step in steps.items()}


def run(options: Options) -> None:
    small, large = (waits(options, size) for size in SIZES)
    rows = []
    for name, usual in small.items():
        growth = large[name] / usual
        rows.append(
            [name, f"{usual:,.1f}", f"{large[name]:,.1f}", f"{growth:.1f}x", against(growth, 10)]
        )
    header = ["Step", *(f"{size:,} operations, ms" for size in SIZES), "Growth", "Target"]
    options.report.table("Commands and the console", header, rows)
