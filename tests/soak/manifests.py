"""Two Expositions of one API, and edits to them whose numbers show in the backend's requests."""

import json
from typing import Any

from support import manifests
from support.manifests import Document

STEADY, HASTY = "steady", "hasty"
EDITED_KINDS = ["ConfigurationPlan", "Service", "CustomTools"]
PATIENCE_MS = 120_000
# Nothing times out on the first, however busy the machine. On the second, anything may.
TIMEOUTS_MS = {STEADY: PATIENCE_MS, HASTY: 250}
HANDLER = """
ctx.progress(1, 2);
const answer = ctx.api.write({behaviour: input.behaviour, ticket: input.ticket, edit: %d});
if (!answer.ok) rs.fail("the write failed");
const text = JSON.stringify({...answer.content, subject: ctx.session.subject});
return {content: [{type: "text", text}]};"""


def description(edit: int) -> Document:
    parameters = [
        {"name": "behaviour", "in": "path", "required": True, "schema": {"type": "string"}},
        {"name": "ticket", "in": "path", "required": True, "schema": {"type": "integer"}},
        {"name": "edit", "in": "query", "schema": {"type": "integer"}},
    ]
    note = {"type": "object", "properties": {"note": {"type": "string"}}}
    body = {"content": {"application/json": {"schema": note}}}
    return manifests.openapi(
        {
            f"/edit{edit}/do/{{behaviour}}/{{ticket}}": {
                "parameters": parameters,
                "get": {"operationId": "read"},
                "post": {"operationId": "write", "requestBody": body},
            },
            "/brief/do/{behaviour}/{ticket}": {
                "parameters": parameters,
                "get": {"operationId": "brief"},
            },
        }
    )


def custom_tools(edit: int) -> Document:
    fields = {"behaviour": {"type": "string"}, "ticket": {"type": "integer"}}
    tool = {
        "description": "Writes, and says for whom.",
        "access": True,
        "scopes": False,
        "inputSchema": {"type": "object", "properties": fields},
        "tools": [{"tool": "write"}],
        "handler": HANDLER % edit,
    }
    return {"customTools": {"handled": tool}}


def exposition(name: str, backend: str, gate: Document) -> list[Document]:
    def artifact(kind: str, entries: Document) -> Document:
        return manifests.resource(kind, name, {"service": {"name": name}, **entries})

    retain = {"jsonRetain": ["/ticket", "/caller", "/plan", "/body"]}
    return [
        artifact("CustomTools", custom_tools(0)),
        artifact("ToolsOutputFilters", {"filters": {"brief": retain}}),
        *manifests.exposed(
            description(0),
            backend,
            name=name,
            credential={"token": name, "tokenHeader": "X-Plan"},
            oauth2Configuration=gate,
            toolExposureMode="HYBRID",
            toolNaming="operationId",
            headerPolicy={"request": {"allow": ["X-Caller"]}},
            backendTimeout=TIMEOUTS_MS[name],
            limits={"timeoutMs": TIMEOUTS_MS[name], "maxResponseBytes": 500_000},
        ),
    ]


def edit(number: int, backend: str) -> tuple[str, dict[str, Any]]:
    """The kind to edit, and its new fields."""
    match kind := EDITED_KINDS[number % len(EDITED_KINDS)]:
        case "ConfigurationPlan":
            return kind, {"backendEndpoint": f"{backend}/edit{number}"}
        case "Service":
            return kind, {"inline": json.dumps(description(number))}
        case _:
            return kind, custom_tools(number)
