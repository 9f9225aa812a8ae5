"""A small MCP client over Streamable HTTP that hides nothing from a test."""

import itertools
import json
from typing import Any

from . import web

STATELESS = "2026-07-28"
WITH_SESSION = "2025-11-25"
REVISIONS = ["2024-11-05", "2025-03-26", "2025-06-18", WITH_SESSION, STATELESS]
CLIENT_INFO = {"name": "toolgate-tests", "version": "1"}
HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


class RpcError(AssertionError):
    """A JSON-RPC error, where a result was expected."""

    def __init__(self, status: int, error: dict[str, Any]):
        super().__init__(f"HTTP {status}: {error}")
        self.status = status
        self.code = error["code"]
        self.message = error["message"]
        self.data = error.get("data")


class ToolResult(dict[str, Any]):
    """The result of `tools/call` as it was sent, with shortcuts."""

    @property
    def is_error(self) -> bool:
        return self.get("isError", False)

    @property
    def text(self) -> str:
        """The first content item's text."""
        return self["content"][0]["text"]

    @property
    def error(self) -> str:
        """The text of a call that must have failed."""
        assert self.is_error, self
        return self.text

    @property
    def code(self) -> str:
        """The error code of a call that must have failed."""
        assert self.is_error, self
        return self["_meta"]["toolgate/error"]["code"]

    def json(self) -> Any:
        """The parsed text of a call that must have succeeded."""
        assert not self.is_error, self
        return json.loads(self.text)


class Client:
    """Speaks one revision. Those with sessions send `initialize` before the first request."""

    def __init__(self, url: str, revision: str = STATELESS, headers: dict[str, str] | None = None):
        self.url = url
        self.revision = revision
        self.headers = {**HEADERS, **(headers or {})}
        self.initialized: dict[str, Any] | None = None
        self._ids = itertools.count(1)

    def post(self, message: Any, headers: dict[str, str | None] | None = None) -> web.Response:
        """Posts a message, or bytes, unchanged. A header given as None is left out."""
        body = message if isinstance(message, bytes) else json.dumps(message).encode()
        merged = {**self.headers, **(headers or {})}
        sent = {name: value for name, value in merged.items() if value is not None}
        return web.request("POST", self.url, body, sent)

    def initialize(self) -> dict[str, Any]:
        params = {"protocolVersion": self.revision, "capabilities": {}, "clientInfo": CLIENT_INFO}
        response = self.post({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params})
        self.initialized = result_of(response)
        self.headers["MCP-Protocol-Version"] = self.initialized["protocolVersion"]
        if session := response.headers["Mcp-Session-Id"]:
            self.headers["Mcp-Session-Id"] = session
        self.post({"jsonrpc": "2.0", "method": "notifications/initialized"})
        return self.initialized

    def prepare(
        self, method: str, params: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, str]]:
        """The message and the headers of a well-formed request."""
        params = dict(params or {})
        routing = {}
        if self.revision == STATELESS:
            params["_meta"] = {
                "io.modelcontextprotocol/protocolVersion": STATELESS,
                "io.modelcontextprotocol/clientInfo": CLIENT_INFO,
                "io.modelcontextprotocol/clientCapabilities": {},
                **params.get("_meta", {}),
            }
            routing = {"MCP-Protocol-Version": STATELESS, "Mcp-Method": method}
            if name := params.get("name") or params.get("uri"):
                routing["Mcp-Name"] = name
        elif self.initialized is None:
            self.initialize()
        message = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        return message, {**self.headers, **routing}

    def send(
        self,
        method: str,
        params: dict[str, Any] | None = None,
        headers: dict[str, str | None] | None = None,
    ) -> web.Response:
        """Sends a well-formed request and gives the HTTP response, whatever it is."""
        message, usual = self.prepare(method, params)
        return self.post(message, {**usual, **(headers or {})})

    def request(self, method: str, params: dict[str, Any] | None = None) -> dict[str, Any]:
        """The request's result. Raises RpcError if it has none."""
        return result_of(self.send(method, params))

    def tools(self) -> dict[str, dict[str, Any]]:
        """The listed tools by name, in order."""
        listed = self.request("tools/list")["tools"]
        tools = {tool["name"]: tool for tool in listed}
        assert len(tools) == len(listed), "two tools have the same name"
        return tools

    def call(self, name: str, arguments: dict[str, Any] | None = None) -> ToolResult:
        return ToolResult(self.request("tools/call", {"name": name, "arguments": arguments or {}}))

    def execute(self, code: str) -> ToolResult:
        return self.call("execute_code", {"code": code})


def result_of(response: web.Response) -> dict[str, Any]:
    is_message = response.headers.get_content_type() in ("application/json", "text/event-stream")
    assert is_message, f"HTTP {response.status}: {response.body[:500]!r}"
    message = response.json()
    if "error" in message:
        raise RpcError(response.status, message["error"])
    assert response.status == 200
    return message["result"]
