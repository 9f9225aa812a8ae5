"""APIs of any size."""

from collections.abc import Iterable

from support import manifests

# Never called: only what describes these APIs is asked for.
BACKEND = "http://127.0.0.1:9"
OPERATIONS_EACH = 5


def description(numbers: Iterable[int]) -> manifests.Document:
    """Five operations and a schema for each number. Different numbers share nothing."""
    fields = {f"field{n}": {"type": "string", "description": f"Field {n}"} for n in range(6)}
    identity = {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}
    limit = {"name": "limit", "in": "query", "schema": {"type": "integer"}}
    paths, schemas = {}, {}
    for number in numbers:
        schemas[f"Item{number}"] = {"type": "object", "properties": fields}
        item = {"$ref": f"#/components/schemas/Item{number}"}
        content = {"content": {"application/json": {"schema": item}}}
        answers = {"responses": {"200": {"description": "The item", **content}}}
        paths[f"/items{number}"] = {
            "get": {"summary": "List the items", "parameters": [limit], **answers},
            "post": {"summary": "Add an item", "requestBody": content, **answers},
        }
        paths[f"/items{number}/{{id}}"] = {
            "parameters": [identity],
            "get": {"summary": "Read an item", **answers},
            "put": {"summary": "Replace an item", "requestBody": content, **answers},
            "delete": {"summary": "Delete an item"},
        }
    return manifests.openapi(paths, components={"schemas": schemas})
