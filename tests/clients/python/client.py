"""Drives a server with the official Python client. ../README.md has the interface."""

import asyncio
import json
import sys

from mcp import Client, MCPError, StdioServerParameters


def as_json(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


async def call(client, name, arguments):
    try:
        return as_json(await client.call_tool(name, arguments))
    except MCPError as error:
        return {"code": error.code}


async def main(opening, calls, server, *arguments):
    if not server.startswith("http://"):
        server = StdioServerParameters(command=server, args=list(arguments))
    async with Client(server, mode="legacy" if opening == "initialize" else "auto") as client:
        report = {
            "revision": client.protocol_version,
            "tools": as_json(await client.list_tools())["tools"],
            "results": [await call(client, *each) for each in json.loads(calls)],
        }
    print(json.dumps(report))


asyncio.run(main(*sys.argv[1:]))
