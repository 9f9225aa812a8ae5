"""A small shop API for the tests of scripts."""

from typing import Any

from . import manifests
from .backend import Backend
from .toolgate import Server, Toolgate


def _id(schema: dict[str, str]) -> dict[str, Any]:
    return {"name": "id", "in": "path", "required": True, "schema": schema}


_ORDER = {"type": "object", "properties": {"item": {"type": "integer", "format": "int64"}}}

SHOP = manifests.openapi(
    {
        "/items": {"get": {}},
        "/items/{id}": {"parameters": [_id({"type": "integer"})], "get": {}, "delete": {}},
        "/orders": {"post": {"requestBody": {"content": {"application/json": {"schema": _ORDER}}}}},
        "/gift-cards": {"get": {}},
    }
)


def serve_shop(toolgate: Toolgate, backend: Backend, *flags: str, **fields: Any) -> Server:
    """In HYBRID mode, unless `fields` name another."""
    return toolgate.serve(SHOP, backend.url, *flags, **{"toolExposureMode": "HYBRID", **fields})
