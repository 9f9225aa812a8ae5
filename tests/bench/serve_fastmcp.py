"""Runs in FastMCP's own environment: serve_fastmcp.py DESCRIPTION BACKEND PORT [--code-mode]"""

import json
import sys
from pathlib import Path

import httpx2
from fastmcp import FastMCP
from fastmcp.experimental.transforms.code_mode import CodeMode

description, backend, port, *flags = sys.argv[1:]
client = httpx2.AsyncClient(base_url=backend, trust_env=False)
server = FastMCP.from_openapi(json.loads(Path(description).read_text()), client)
if "--code-mode" in flags:
    server.add_transform(CodeMode())
server.run(
    "http",
    host="127.0.0.1",
    port=int(port),
    stateless_http=True,
    json_response=True,
    show_banner=False,
    log_level="error",
)
