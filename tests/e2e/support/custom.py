"""A shop with custom tools."""

from typing import Any

from . import manifests
from .manifests import Document, handler

ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}
ANY_BODY = {"requestBody": {"content": {"application/json": {"schema": {"type": "object"}}}}}
ORDER = {"type": "object", "properties": {"lines": {"type": "array", "items": {"type": "string"}}}}
FOUND = {"200": {"description": "", "content": {"application/json": {"schema": ORDER}}}}
SHOP = manifests.openapi(
    {
        "/orders/{id}": {"parameters": [ID], "get": {"responses": FOUND}, "delete": {}},
        "/orders": {"post": ANY_BODY},
        "/stock": {"get": {}},
    }
)
ANY_INPUT = {"type": "object"}


def declared(*tools: str) -> list[Document]:
    """`name`, or `service:version/name`."""
    parts = (tool.rpartition("/") for tool in tools)
    return [
        {"tool": name, **({"service": service} if service else {})} for service, _, name in parts
    ]


def giving(expression: str, *tools: str, **fields: Any) -> Document:
    """A handler whose result is the JSON of one expression."""
    code = f"return {{content: [{{type: 'text', text: JSON.stringify({expression})}}]}}"
    return handler(code, *tools, **fields)


def script(code: str, *tools: str, **fields: Any) -> Document:
    return {"input": ANY_INPUT, "script": code, "tools": declared(*tools), **fields}


def shop(backend: str, tools: Document, name: str = "api", **plan: Any) -> list[Document]:
    artifact = manifests.custom_tools(
        tools, name=f"{name}-tools", service=name, namespace=plan.get("namespace")
    )
    return [*manifests.exposed(SHOP, backend, name=name, **plan), artifact]
