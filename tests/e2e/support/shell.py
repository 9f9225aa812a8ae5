"""Runs the binary in a folder, as a user at a shell does."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from .paths import BINARY


class Shell:
    def __init__(self, folder: Path, **env: str):
        self.folder = folder
        self.env = {**os.environ, **env}

    def run(
        self, *arguments: str | Path, code: int = 0, stdin: str = "", **env: str
    ) -> subprocess.CompletedProcess[str]:
        """The command must exit with `code`."""
        done = subprocess.run(
            [BINARY, *arguments],
            cwd=self.folder,
            env={**self.env, **env},
            input=stdin,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def __call__(self, *arguments: str | Path, stdin: str = "", **env: str) -> str:
        """What a command that succeeds prints."""
        return self.run(*arguments, code=0, stdin=stdin, **env).stdout

    def json(self, *arguments: str | Path) -> Any:
        return json.loads(self(*arguments, "-o", "json"))

    def error(self, *arguments: str | Path, code: int = 1, **env: str) -> str:
        """What a command that fails says."""
        return self.run(*arguments, code=code, stdin="", **env).stderr

    def write(self, name: str, content: Any) -> Path:
        """Text is written as it is, and anything else as JSON."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), newline="")
        return path

    def files(self) -> dict[str, bytes]:
        found = (path for path in self.folder.rglob("*") if path.is_file())
        return {str(path.relative_to(self.folder)): path.read_bytes() for path in found}


def orders() -> dict[str, Any]:
    """A small description, which the caller may change."""

    def body(schema: dict[str, Any]) -> dict[str, Any]:
        return {"description": "OK", "content": {"application/json": {"schema": schema}}}

    def reference(name: str) -> dict[str, str]:
        return {"$ref": f"#/components/schemas/{name}"}

    def record(**properties: Any) -> dict[str, Any]:
        return {"type": "object", "properties": properties, "required": list(properties)[:2]}

    identifier = {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}
    status = {
        "name": "status",
        "in": "query",
        "schema": {"type": "string", "enum": ["open", "paid"]},
    }
    limit = {"name": "limit", "in": "query", "schema": {"type": "integer", "maximum": 100}}
    lines = {"type": "array", "items": reference("Line")}
    listing = {"type": "array", "items": reference("Order")}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Orders API", "version": "1"},
        "paths": {
            "/orders": {
                "get": {
                    "summary": "List orders",
                    "parameters": [status, limit],
                    "responses": {"200": body(listing)},
                },
                "post": {
                    "summary": "Place an order",
                    "requestBody": {
                        **body(record(customer={"type": "string"}, lines=dict(lines))),
                        "required": True,
                    },
                    "responses": {"201": body(reference("Order"))},
                },
            },
            "/orders/{id}": {
                "parameters": [identifier],
                "get": {
                    "operationId": "getOrder",
                    "summary": "Read an order",
                    "responses": {"200": body(reference("Order"))},
                },
                "delete": {"summary": "Cancel an order"},
            },
        },
        "components": {
            "schemas": {
                "Order": record(id={"type": "string"}, lines=lines, replaces=reference("Order")),
                "Line": record(sku={"type": "string"}, count={"type": "integer"}),
            }
        },
    }
