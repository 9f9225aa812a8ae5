"""Shortcuts for writing JSON Schemas."""

from collections.abc import Iterable

from .manifests import Document


def record(required: Iterable[str] = (), **properties: Document) -> Document:
    return {"type": "object", "properties": properties, "required": list(required)}


def ref(name: str) -> Document:
    return {"$ref": f"#/components/schemas/{name}"}
