"""Other servers that make MCP tools of an OpenAPI description, each set up to be its fastest."""

import json
from pathlib import Path

import yaml

import load
import shop
from arena import REVISION, Arena, Call
from load import Contender
from support.client import Client
from support.paths import TOOLS
from support.process import Process
from support.waiting import free_port

RMCP, FASTMCP = "rmcp-openapi-server", "FastMCP"


def direct(arena: Arena, call: Call) -> dict[str, Contender]:
    if not arena.options.peers:
        return {}
    port = free_port()
    command = [RMCP, description(arena), f"--base-url={arena.backend.url}", f"--port={port}"]
    return {RMCP: start(arena, command, port, call), FASTMCP: fastmcp(arena, call)}


def code_mode(arena: Arena, python: str, expected: str) -> dict[str, Contender]:
    """Only FastMCP has one, and it runs Python."""
    call = Call("execute", [{"code": python}], expected)
    return {FASTMCP: fastmcp(arena, call, "--code-mode")} if arena.options.peers else {}


def fastmcp(arena: Arena, call: Call, *flags: str) -> Contender:
    port = free_port()
    program = [TOOLS / "fastmcp/bin/python", Path(__file__).with_name("serve_fastmcp.py")]
    command = [*map(str, program), description(arena), arena.backend.url, str(port), *flags]
    return start(arena, command, port, call)._replace(slow=True)


def description(arena: Arena) -> str:
    """As JSON, which both read."""
    file = arena.folder / "shop.json"
    file.write_text(json.dumps(yaml.safe_load(shop.DESCRIPTION.read_text())))
    return str(file)


def start(arena: Arena, command: list[str], port: int, call: Call) -> Contender:
    quiet = {"RUST_LOG": "error", "RMCP_OPENAPI_LOG": "error", "FASTMCP_CHECK_FOR_UPDATES": "off"}
    with load.on_cores(load.SERVER_CORE):
        process = arena.enter_context(Process(command, quiet))
    shop.wait_for_port(process, port)
    return Contender(process.pid, call.traffic(Client(f"http://127.0.0.1:{port}/mcp", REVISION)))
