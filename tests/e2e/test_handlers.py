"""Handlers: what they are given, what they may return, and how they talk to the client."""

import json

import pytest

from support import official
from support.backend import Reply
from support.client import REVISIONS, STATELESS, WITH_SESSION
from support.custom import ANY_INPUT, giving, shop
from support.manifests import handler
from support.streams import OpenRequest
from support.waiting import eventually, races_a_deadline

LINES = {"type": "object", "properties": {"lines": {"type": "integer"}}, "required": ["lines"]}
SUMMARY = handler(
    """const lines: number = ctx.api.get_orders_id({id: input.id}).content.lines.length;
    return {structuredContent: {lines}, content: [{type: "text", text: `${lines} lines`}]};""",
    "get_orders_id",
    title="Order summary",
    description="One order in a sentence.",
    inputSchema={"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]},
    outputSchema=LINES,
    annotations={"openWorldHint": False},
    _meta={"shop/team": "support"},
)
CLEANS_UP = handler(
    """signal.addEventListener('abort', () => ctx.api.post_orders({why: signal.reason.name}));
    ctx.api.get_stock();
    await new Promise(resolve => setTimeout(resolve, 60000));""",
    "get_stock",
    "post_orders",
)
TOOLS = {
    "summary": SUMMARY,
    "deletes": giving("1", "delete_orders_id"),
    "cleans_up": CLEANS_UP,
    "returns": handler("return input.result", inputSchema=ANY_INPUT),
    "typed": handler("return input.result", inputSchema=ANY_INPUT, outputSchema=LINES),
    "throws": handler("console.log('a\\nb'); null.hush"),
    "fails": handler("rs.fail('Closed today', {opens: 9})"),
    "bare": giving("input"),
    "counts": giving("(globalThis.count = (globalThis.count ?? 0) + 1)"),
    "facts": giving("{ctx: ctx.session, transport, accessMode, request, requestId, correlationId}"),
    "strict": giving(
        "input",
        inputSchema={
            "type": "object",
            "properties": {
                "limit": {"type": "integer", "default": 20, "maximum": 100},
                "rows": {"type": "array", "items": {"$ref": "#/$defs/row"}},
            },
            "not": {"required": ["limit", "all"]},
            "$defs": {"row": {"type": "object", "properties": {"unit": {"default": "kg"}}}},
        },
    ),
    "reports": handler(
        """ctx.log('debug', 'starting'); ctx.progress(1, 2, 'half'); ctx.progress(1);
        ctx.api.get_stock(); ctx.log('error', {n: 1}); ctx.progress(2, 2);
        return {content: []};""",
        "get_stock",
    ),
    "floods": handler("for (let n = 1; n < 20000; n++) ctx.progress(n); return {content: []}"),
    "cuts": handler(
        """const text = 'a😀'.slice(0, 2);
        ctx.api.post_orders({text});
        return {content: [{type: 'text', text}]};""",
        "post_orders",
    ),
    "generated": giving(
        "input",
        inputSchema={
            "type": "object",
            "properties": {
                "note": {"type": "string", "default": None},
                "page": {"type": "integer", "default": 1},
                "anything": True,
            },
            "patternProperties": {"^x-": {"type": "string"}},
            "additionalProperties": False,
            "required": ["page"],
        },
    ),
}
BLOCKS = [
    {"type": "text", "text": "a", "annotations": {"priority": 1}},
    {"type": "image", "mimeType": "image/png", "data": "AA=="},
    {"type": "audio", "mimeType": "audio/wav", "data": "AA=="},
    {"type": "resource", "resource": {"uri": "shop://a", "text": "a"}},
    {"type": "resource_link", "uri": "shop://b", "name": "b"},
]


@pytest.fixture(scope="module")
def server(module_toolgate, module_backend):
    documents = shop(module_backend.url, TOOLS, toolExposureMode="HYBRID")
    return module_toolgate.serve_manifests(documents)


@pytest.fixture(autouse=True)
def shop_backend(module_backend):
    module_backend.requests.clear()
    module_backend.on("GET /orders/7", {"lines": ["a", "b"]})
    module_backend.on("/stock", {})
    return module_backend


def events(client, name, meta):
    message, headers = client.prepare("tools/call", {"name": name, "_meta": meta})
    with OpenRequest(client.url, headers, message) as request:
        assert request.start().response.headers["Content-Type"] == "text/event-stream"
        *notes, answer = iter(request.next_event, None)
    assert answer["result"]["isError"] is False
    return [note["params"] for note in notes]


def test_a_tool_is_listed_as_its_author_wrote_it(server):
    tools = server.client().tools()
    written = {
        key: SUMMARY[key]
        for key in ("title", "description", "inputSchema", "outputSchema", "_meta")
    }
    hints = {"readOnlyHint": True, "destructiveHint": False, "idempotentHint": True}
    assert tools["summary"] == {
        "name": "summary",
        **written,
        "annotations": {**hints, "openWorldHint": False},
    }
    assert tools["deletes"]["annotations"]["destructiveHint"] is True


@pytest.mark.parametrize("library", official.PROGRAMS)
def test_official_clients_take_the_result(server, library):
    [result] = official.session(
        library, "initialize", [server.url], [("summary", {"id": "7"})]
    ).results
    assert (result.text, result["structuredContent"]) == ("2 lines", {"lines": 2})


def test_input_is_validated_and_gets_its_defaults_first(server):
    client = server.client()
    assert client.call("strict", {"rows": [{}]}).json() == {"rows": [{"unit": "kg"}], "limit": 20}
    assert client.call("strict", {"limit": "5"}).json() == {"limit": 5}
    assert "limit" in client.call("strict", {"limit": 101}).error
    both = client.call("strict", {"all": True, "limit": 1})
    assert both.code == "invalid_input"


def test_a_schema_is_taken_as_generators_write_it(server):
    client = server.client()
    assert client.call("generated").json() == {"note": None, "page": 1}
    assert client.call("generated", {"page": "2", "x-a": "b"}).json()["page"] == 2
    assert client.call("generated", {"other": 1}).is_error
    assert client.tools()["generated"]["inputSchema"]["properties"]["anything"] == {}


def test_a_deep_fault_under_a_schema_that_holds_itself_is_found_at_once(toolgate, backend):
    term = {"$ref": "#/$defs/term"}
    kinds = [
        {"type": "object", "properties": {"of": term, "op": {"const": op}}, "required": ["op"]}
        for op in ("neg", "abs", "not")
    ]
    schema = {
        "properties": {"term": term},
        "$defs": {"term": {"oneOf": [*kinds, {"type": "number"}]}},
    }
    documents = shop(backend.url, {"t": giving("1", inputSchema=schema)})
    client = toolgate.serve_manifests(documents).client()
    good, bad = 1, "x"
    for _ in range(40):
        good, bad = ({"of": inner, "op": "not"} for inner in (good, bad))
    assert client.call("t", {"term": good}).json() == 1
    assert "does not match" in client.call("t", {"term": bad}).error


def test_half_a_character_is_replaced(server, shop_backend):
    assert server.client().call("cuts").text == shop_backend.last.json()["text"] == "a\ufffd"


def test_no_schema_means_no_arguments(server):
    assert server.client().call("bare").json() == {}
    assert "extra" in server.client().call("bare", {"extra": 1}).error


def test_nothing_is_kept_between_calls(server):
    assert [server.client().call("counts").json() for _ in range(3)] == [1, 1, 1]


def test_a_handler_knows_its_caller_but_no_credential(toolgate, backend, issuer):
    renames = {"request": {"rename": [{"from": "X-Mine", "to": "X-Api-Key"}]}}
    documents = shop(
        backend.url,
        {"facts": TOOLS["facts"]},
        oauth2Configuration=issuer.protects(),
        headerPolicy=renames,
    )
    bearer = issuer.bearer(role="support", scope="a b")
    secrets = {
        "Cookie": "hush",
        "X-Mine": "hush-1",
        "X-Access-Token": "hush-2",
        "X-Other": "Basic hush",
    }
    client = toolgate.serve_manifests(documents).client(
        headers={**bearer, **secrets, "X-Tenant": "north"}
    )
    result = client.call("facts")
    facts = result.json()
    assert (facts["ctx"]["subject"], facts["ctx"]["scopes"]) == ("ana", ["a", "b"])
    assert facts["ctx"]["claims"]["role"] == "support"
    assert (facts["transport"], facts["accessMode"], facts["requestId"]) == ("http", "user", 1)
    assert facts["request"]["headers"]["x-tenant"] == "north"
    assert len(facts["correlationId"]) == 16
    assert "hush" not in result.text
    assert bearer["Authorization"].split(".")[2] not in result.text


@pytest.mark.parametrize("revision", REVISIONS)
def test_any_content_is_returned_in_a_form_that_the_revision_has(server, revision):
    written = {"content": BLOCKS, "_meta": {"shop/a": 1, "toolgate/error": "forged"}}
    result = server.client(revision=revision).call("returns", {"result": written})
    kinds = ["text", "image", "audio", "resource", "resource_link"]
    assert result["content"][:2] == BLOCKS[:2]
    assert (result["content"] == BLOCKS) == (revision >= "2025-06-18")
    assert {item["type"] for item in result["content"]} <= set(
        kinds[: 4 + (revision >= "2025-06-18")]
    )
    assert result["_meta"]["shop/a"] == 1
    assert "toolgate/error" not in result["_meta"]


@pytest.mark.parametrize(
    ("tool", "result", "logged"),
    [
        ("throws", None, "hush"),
        ("returns", "hush", "object with `content`"),
        ("returns", {"structuredContent": {}}, "missing field `content`"),
        ("returns", {"content": [{"type": "text"}]}, "content[0]"),
        ("typed", {"content": [], "structuredContent": {"lines": "hush"}}, "/lines"),
        ("typed", {"content": [], "isError": True, "structuredContent": {}}, "fails outputSchema"),
        ("typed", {"content": []}, "no structuredContent"),
    ],
)
def test_a_fault_of_the_handler_shows_only_the_correlation_id(server, tool, result, logged):
    failed = server.client().call(tool, {"result": result} if result else {})
    error = failed["_meta"]["toolgate/error"]
    assert error["code"] == "internal"
    assert failed.error == f"Internal error. Correlation id: {error['correlationId']}"
    assert "structuredContent" not in failed

    def lines():
        return [line for line in server.stderr.splitlines() if error["correlationId"] in line]

    eventually(lambda: any(logged in line for line in lines()))


def test_a_handler_can_tell_the_caller_of_a_failure(server):
    client = server.client()
    assert json.loads(client.call("fails").error) == {
        "message": "Closed today",
        "data": {"opens": 9},
    }
    written = {"content": [{"type": "text", "text": "No"}], "isError": True}
    assert client.call("typed", {"result": written}).error == "No"


def test_progress_and_logs_come_before_the_answer_if_they_were_asked_for(server):
    client = server.client()
    assert (
        client.send("tools/call", {"name": "reports"}).headers.get_content_type()
        == "application/json"
    )
    assert events(
        client, "reports", {"progressToken": 7, "io.modelcontextprotocol/logLevel": "info"}
    ) == [
        {"progressToken": 7, "progress": 1, "total": 2, "message": "half"},
        {"level": "error", "logger": "reports", "data": {"n": 1}},
        {"progressToken": 7, "progress": 2, "total": 2},
    ]
    session = server.client(revision=WITH_SESSION)
    session.request("logging/setLevel", {"level": "debug"})
    assert [note["level"] for note in events(session, "reports", {})] == ["debug", "error"]
    assert 200 <= len(events(client, "floods", {"progressToken": "t"})) < 1000


def test_progress_arrives_while_the_handler_still_runs(server, shop_backend):
    shop_backend.on("/stock", Reply({}, delay=30))
    message, headers = server.client().prepare(
        "tools/call", {"name": "reports", "_meta": {"progressToken": 1}}
    )
    with OpenRequest(server.url, headers, message) as request:
        assert request.start().next_event()["params"]["message"] == "half"
        eventually(lambda: shop_backend.requests)
    assert shop_backend.last.abandoned.wait(10)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("ending", ["disconnect", "notification", "timeout"])
@races_a_deadline
def test_the_signal_is_aborted(toolgate, backend, ending, nested):
    """The listener has a quarter of a second for its call."""
    backend.requests.clear()
    limits = {"timeoutMs": 1000} if ending == "timeout" else {}
    documents = shop(backend.url, {"t": CLEANS_UP}, toolExposureMode="HYBRID", limits=limits)
    client = toolgate.serve_manifests(documents).client(
        revision=WITH_SESSION if ending == "notification" else STATELESS
    )
    params = {"name": "execute_code", "arguments": {"code": "api.t()"}} if nested else {"name": "t"}
    message, headers = client.prepare("tools/call", params)
    with OpenRequest(client.url, headers, message) as request:
        eventually(lambda: backend.requests)
        if ending == "notification":
            client.post(
                {
                    "jsonrpc": "2.0",
                    "method": "notifications/cancelled",
                    "params": {"requestId": message["id"]},
                }
            )
            assert request.start().next_event() is None
        if ending == "timeout":
            assert b"timed out after 1000 ms" in request.start().response.read()
    eventually(lambda: len(backend.requests) == 2)
    assert backend.last.json() == {"why": "TimeoutError" if ending == "timeout" else "AbortError"}
