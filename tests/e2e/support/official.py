"""Runs the programs in tests/clients, which are built on the official MCP client libraries."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from .client import ToolResult
from .paths import ROOT, TARGET

PROGRAMS = {
    "typescript-sdk": ["node", ROOT / "tests/clients/typescript/sdk.ts"],
    "typescript-client": ["node", ROOT / "tests/clients/typescript/client.ts"],
    "python": [sys.executable, ROOT / "tests/clients/python/client.py"],
    "rmcp": [TARGET / "debug/rmcp-client"],
}


class Session(NamedTuple):
    revision: str
    tools: dict[str, dict[str, Any]]
    results: list[ToolResult]


def session(
    library: str,
    opening: str,
    server: list[str | Path],
    calls: list[tuple[str, dict[str, Any]]],
) -> Session:
    """Lists the tools and makes the calls. `server` is one URL, or a command to speak stdio to."""
    command = [*PROGRAMS[library], opening, json.dumps(calls), *server]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    tools = {tool["name"]: tool for tool in report["tools"]}
    return Session(report["revision"], tools, [ToolResult(each) for each in report["results"]])
