"""Each official client library, with each opening that it knows, over HTTP and stdio."""

import base64

import pytest

from support import corpus, manifests, official
from support.backend import Reply
from support.client import STATELESS, WITH_SESSION
from support.paths import BINARY

CLIENTS = [
    (library, opening)
    for library in official.PROGRAMS
    for opening in ("initialize", "discover")
    if (library, opening) != ("typescript-sdk", "discover")
]
NOTE = {"id": 7, "text": 'Café "crème"\n☕'}
PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


def returning(schema):
    return {"200": {"description": "OK", "content": {"application/json": {"schema": schema}}}}


NOTE_SCHEMA = {
    "type": "object",
    "required": ["text"],
    "properties": {"id": {"type": "integer", "readOnly": True}, "text": {"type": "string"}},
}
NOTES = manifests.openapi(
    {
        "/notes": {
            "get": {"responses": returning({"type": "array", "items": NOTE_SCHEMA})},
            "post": {
                "summary": "Write a note",
                "requestBody": {
                    "required": True,
                    "content": {"application/json": {"schema": NOTE_SCHEMA}},
                },
                "responses": returning(NOTE_SCHEMA),
            },
        },
        "/picture": {"get": {}},
        "/locked": {"delete": {}},
    }
)
CALLS = [
    ("post_notes", {"text": NOTE["text"]}),
    ("get_notes", {}),
    ("get_picture", {}),
    ("delete_locked", {}),
    ("post_notes", {"txet": "a slip"}),
    ("no_such_tool", {}),
    ("execute_code", {"code": "return api.get_notes().content.map(note => note.text)"}),
]


@pytest.mark.parametrize("structured", [False, True], ids=["text", "structured"])
@pytest.mark.parametrize("transport", ["http", "stdio"])
@pytest.mark.parametrize(("library", "opening"), CLIENTS)
def test_a_client_lists_and_calls_tools(toolgate, backend, library, opening, transport, structured):
    backend.on("POST /notes", NOTE)
    backend.on("GET /notes", [NOTE])
    backend.on("/picture", Reply(PICTURE, headers={"Content-Type": "image/png"}))
    backend.on("/locked", Reply({"reason": "in use"}, status=409))
    plan = {"toolExposureMode": "HYBRID", "structuredOutput": structured}
    if transport == "http":
        server = [toolgate.serve(NOTES, backend.url, **plan).url]
    else:
        manifest = toolgate.write(manifests.exposed(NOTES, backend.url, **plan))
        server = [BINARY, "serve", "-f", manifest, "--stdio"]

    session = official.session(library, opening, server, CALLS)

    assert session.revision == (WITH_SESSION if opening == "initialize" else STATELESS)
    native = ["get_notes", "post_notes", "get_picture", "delete_locked"]
    assert list(session.tools) == [*native, "search_tools", "get_api_types", "execute_code"]
    assert session.tools["post_notes"]["inputSchema"]["required"] == ["text"]
    assert session.tools["get_notes"]["annotations"]["readOnlyHint"] is True

    written, listed, picture, locked, mistaken, unknown, script = session.results
    assert backend.requests[0].json() == {"text": NOTE["text"]}
    assert written.json() == NOTE
    assert listed.json() == [NOTE]
    if structured:
        assert written["structuredContent"] == NOTE
        assert listed["structuredContent"] == {"result": [NOTE]}
    assert base64.b64decode(picture["content"][0]["data"]) == PICTURE
    assert "409" in locked.error
    assert "in use" in locked.error
    assert "txet" in mistaken.error
    assert unknown["code"] == -32602
    assert script.json() == [NOTE["text"]]


@pytest.mark.parametrize("library", official.PROGRAMS)
def test_a_client_accepts_every_tool_of_a_large_api(toolgate, backend, library):
    server = toolgate.serve(corpus.path("github"), backend.url)
    session = official.session(library, "initialize", [server.url], [("get_zen", {})])
    assert len(session.tools) == corpus.OPENAPI["github"].operations
    assert session.results[0].json() == {"ok": True}
