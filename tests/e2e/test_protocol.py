"""MCP itself: revisions, sessions, headers, streams, cancellation and the HTTP around them."""

import base64
import gzip
import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import manifests, web
from support.backend import Reply
from support.client import CLIENT_INFO, REVISIONS, STATELESS, WITH_SESSION, RpcError
from support.streams import OpenRequest, Stdio
from support.waiting import eventually

API = manifests.openapi({"/a": {"get": {}}, "/b": {"get": {}}})
CALL_A = {"name": "get_a", "arguments": {}}
HELLO = {"protocolVersion": WITH_SESSION, "capabilities": {}, "clientInfo": CLIENT_INFO}
VERSION = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"
LIST_CHANGED = "notifications/tools/list_changed"


@pytest.fixture(scope="module")
def server(module_toolgate, module_backend):
    flags = ["--allowed-origins", "https://app.example", "--max-request-bytes", "100000"]
    return module_toolgate.serve(API, module_backend.url, *flags, namespace="shop")


def refusal(response):
    return response.status, response.json()["error"]["code"]


@pytest.mark.parametrize("revision", REVISIONS)
def test_every_revision_lists_and_calls(server, revision):
    client = server.client(revision=revision)
    assert list(client.tools()) == ["get_a", "get_b"]
    result = client.call("get_a")
    assert result.json() == {"ok": True}
    assert result.get("resultType") == ("complete" if revision == STATELESS else None)
    if revision != STATELESS:
        assert client.initialized["protocolVersion"] == revision
        assert client.initialized["serverInfo"] == {"name": "api MCP server", "version": "1"}
        assert client.request("ping") == {}


def test_discover_names_all_revisions(server):
    found = server.client().request("server/discover")
    assert found["supportedVersions"] == REVISIONS[::-1]
    assert found["_meta"]["io.modelcontextprotocol/serverInfo"]["name"] == "api MCP server"
    assert found["capabilities"]["tools"] == {"listChanged": True}


def test_initialize_offers_another_revision_for_an_unknown_one(server):
    assert server.client(revision="2031-01-01").initialize()["protocolVersion"] == WITH_SESSION


def test_a_session_works_on_a_process_that_did_not_open_it(server, toolgate, backend):
    client = server.client(revision=WITH_SESSION)
    client.initialize()
    client.url = toolgate.serve(API, backend.url, namespace="shop").url
    assert client.call("get_a").json() == {"ok": True}
    assert len(backend.requests) == 1


@pytest.mark.parametrize(
    "headers",
    [
        {"Mcp-Method": None},
        {"Mcp-Method": "tools/list"},
        {"Mcp-Name": None},
        {"Mcp-Name": "get_b"},
        {"MCP-Protocol-Version": None},
        {"MCP-Protocol-Version": WITH_SESSION},
    ],
)
def test_headers_must_mirror_a_stateless_body(server, module_backend, headers):
    before = len(module_backend.requests)
    assert refusal(server.client().send("tools/call", CALL_A, headers)) == (400, -32020)
    assert len(module_backend.requests) == before


def test_a_mirrored_name_may_be_base64(server):
    name = f"=?base64?{base64.b64encode(b'get_a').decode()}?="
    assert "result" in server.client().send("tools/call", CALL_A, {"Mcp-Name": name}).json()


def test_an_unknown_revision_is_told_the_known_ones(server):
    headers = {"MCP-Protocol-Version": "1999-01-01"}
    stateless = server.client().send("tools/list", {"_meta": {VERSION: "1999-01-01"}}, headers)
    assert refusal(stateless) == (400, -32022)
    data = stateless.json()["error"]["data"]
    assert data == {"supported": REVISIONS[::-1], "requested": "1999-01-01"}
    assert server.client(revision=WITH_SESSION).send("tools/list", headers=headers).status == 400


def test_a_stateless_request_needs_its_metadata(server):
    response = server.client().send("tools/list", {"_meta": {CAPABILITIES: None}})
    assert refusal(response) == (400, -32602)


@pytest.mark.parametrize("method", ["initialize", "ping", "logging/setLevel", "nothing/here"])
def test_an_unknown_stateless_method_is_404(server, method):
    assert refusal(server.client().send(method)) == (404, -32601)


def test_an_unknown_tool_is_told_the_nearest_name(server):
    with pytest.raises(RpcError, match="get_a") as refused:
        server.client().call("get_aa")
    assert (refused.value.status, refused.value.code) == (200, -32602)


@pytest.mark.parametrize(
    ("body", "code"),
    [(b"{", -32700), (b"", -32700), (b"[]", -32600), (b'{"id":1}', -32600), (b"[" * 9000, -32700)],
)
def test_a_malformed_message_is_400(server, body, code):
    assert refusal(server.client().post(body)) == (400, code)


def test_deep_arguments_are_refused(server):
    deep = '{"a":' * 5000 + "1" + "}" * 5000
    call = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_a","arguments":%s}}'
    assert refusal(server.client().post((call % deep).encode())) == (200, -32602)


def test_only_the_revisions_that_have_batches_take_them(server):
    batch = [
        {"jsonrpc": "2.0", "id": 1, "method": "ping"},
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        {"jsonrpc": "2.0", "id": "b", "method": "tools/call", "params": CALL_A},
    ]
    old, new = server.client(revision="2025-03-26"), server.client(revision=WITH_SESSION)
    old.initialize(), new.initialize()
    assert [answer["id"] for answer in old.post(batch).json()] == [1, "b"]
    assert refusal(new.post(batch)) == (400, -32600)


def test_other_http_is_refused_with_its_own_status(server):
    client = server.client()
    assert client.post({"jsonrpc": "2.0", "method": "notifications/initialized"}).status == 202
    assert client.send("tools/list", headers={"Content-Type": "text/plain"}).status == 415
    assert client.post(b" " * 5_000_000).status == 413
    assert web.get(server.url).status == web.request("DELETE", server.url).status == 405
    assert server.client("/mcp/shop/other").send("tools/list").status == 404


def test_all_url_forms_serve(server):
    assert server.url.endswith("/mcp/shop/api")
    older = server.client("/mcp/shop/api/1").send("tools/list")
    assert older.headers["X-Reshapr-Preferred-Endpoint"] == "/mcp/shop/api"
    assert list(server.client("/mcp").tools()) == ["get_a", "get_b"]


def test_a_foreign_origin_or_host_is_403(server):
    def status(**headers):
        return server.client().send("tools/list", headers=headers).status

    assert status(Origin="https://evil.example") == status(Origin="null") == 403
    assert status(Host="evil.example") == 403
    assert status(Origin=server.base) == status(Host="localhost") == 200


def test_a_listed_origin_gets_cors(server):
    origin = {"Origin": "https://app.example"}
    asked = {**origin, "Access-Control-Request-Headers": "mcp-name"}
    preflight = web.request("OPTIONS", server.url, headers=asked)
    assert preflight.headers["Access-Control-Allow-Headers"] == "mcp-name"
    for response in preflight, server.client().send("tools/list", headers=origin):
        assert response.status in (200, 204)
        assert response.headers["Access-Control-Allow-Origin"] == "https://app.example"


def test_large_answers_are_compressed_for_clients_that_ask(server, module_backend):
    module_backend.on("/b", "row " * 100_000)
    call = {"name": "get_b"}
    packed = server.client().send("tools/call", call, {"Accept-Encoding": "br, gzip;q=0.5"})
    plain = server.client().send("tools/call", call, {"Accept-Encoding": "gzip;q=0"})
    assert packed.headers["Content-Encoding"] == "gzip"
    assert gzip.decompress(packed.body) == plain.body


def test_lists_say_how_they_may_be_cached(server, toolgate, backend):
    def caching(client):
        listed = client.request("tools/list")
        return listed["ttlMs"], listed["cacheScope"]

    assert caching(server.client()) == (30000, "public")
    own = toolgate.serve(API, backend.url, cachePolicy={"ttlMs": 5, "cacheScope": "private"})
    assert caching(own.client()) == (5, "private")


def test_metrics_count_requests_and_calls(toolgate, backend):
    server = toolgate.serve(API, backend.url)
    backend.on("/b", Reply(status=500))
    server.client().call("get_a"), server.client().call("get_b")
    assert web.get(f"{server.admin}/healthz").status == 200
    metrics = server.metrics()
    at = 'exposition="default/api"'
    assert metrics[f'toolgate_requests_total{{{at},method="tools/call",outcome="success"}}'] == 1
    assert metrics[f'toolgate_tool_calls_total{{{at},outcome="backend"}}'] == 1
    assert metrics[f"toolgate_backend_duration_seconds_count{{{at}}}"] == 2


def test_both_kinds_of_stream_hear_that_the_list_changed(toolgate, backend):
    server = toolgate.serve(API, backend.url)
    session = server.client(revision=WITH_SESSION)
    session.initialize()
    wanted = {"notifications": {"toolsListChanged": True, "promptsListChanged": True}}
    message, headers = server.client().prepare("subscriptions/listen", wanted)
    with (
        OpenRequest(server.url, session.headers).start() as old,
        OpenRequest(server.url, headers, message).start() as new,
    ):
        tag = {"_meta": {SUBSCRIPTION: message["id"]}}
        assert new.next_event()["params"] == {**tag, **wanted}
        changed = manifests.exposed(API, backend.url, toolExposureMode="CODE")
        manifests.write(server.manifest, changed)
        assert old.next_event() == {"jsonrpc": "2.0", "method": LIST_CHANGED}
        assert new.next_event() == {"jsonrpc": "2.0", "method": LIST_CHANGED, "params": tag}

        assert server.stop() == 0
        assert new.next_event()["result"] == {"resultType": "complete", **tag}
        assert old.next_event() is None


def test_headers_that_repeat_arguments_must_agree_with_them(toolgate, backend):
    def tool(**properties):
        schema = {"type": "object", "properties": properties}
        code = manifests.handler("return {content: []}", inputSchema=schema)
        return [*manifests.exposed(API, backend.url), manifests.custom_tools({"route": code})]

    shard = {"type": "integer", "x-mcp-header": "Shard"}
    server = toolgate.serve_manifests(tool(to={"type": "object", "properties": {"shard": shard}}))
    for to, header, status in [
        ({"shard": 42}, "42.0", 200),
        ({}, None, 200),
        ({"shard": 42}, "43", 400),
        ({"shard": 42}, None, 400),
        ({}, "42", 400),
    ]:
        params = {"name": "route", "arguments": {"to": to}}
        response = server.client().send("tools/call", params, {"Mcp-Param-Shard": header})
        assert response.status == status, (to, header)
    assert not server.client(revision=WITH_SESSION).call("route", {"to": {"shard": 1}}).is_error

    for properties, cause in [
        ({"a": {"type": "array", "items": shard}}, "through `properties` alone"),
        ({"a": shard, "b": {**shard, "x-mcp-header": "shard"}}, "used twice"),
        ({"a": {**shard, "type": "number"}}, "needs the type"),
    ]:
        done = toolgate.run("validate", "-f", toolgate.write(tool(**properties)))
        assert cause in done.stderr


SCRIPT_A = {"name": "execute_code", "arguments": {"code": "api.get_a(); api.get_b()"}}


@pytest.fixture
def slow(toolgate, backend):
    backend.on("/a", Reply({}, delay=60))
    return toolgate.serve(
        API,
        backend.url,
        toolExposureMode="HYBRID",
        backendTimeout=60_000,
        limits={"timeoutMs": 60_000},
    )


@pytest.mark.parametrize("call", [CALL_A, SCRIPT_A], ids=["direct", "script"])
def test_a_client_that_leaves_stops_its_work(slow, backend, call):
    message, headers = slow.client().prepare("tools/call", call)
    with OpenRequest(slow.url, headers, message):
        request = eventually(lambda: backend.last)
    assert request.abandoned.wait(20)
    assert len(backend.requests) == 1


def test_only_its_own_session_can_cancel_a_request(slow, backend):
    owner, other = slow.client(revision=WITH_SESSION), slow.client(revision=WITH_SESSION)
    other.initialize()
    message, headers = owner.prepare("tools/call", CALL_A)
    params = {"requestId": message["id"]}
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}
    with OpenRequest(slow.url, headers, message) as waiting:
        request = eventually(lambda: backend.last)
        assert other.post(cancel).status == 202
        assert not request.abandoned.wait(0.3)
        assert owner.post(cancel).status == 202
        assert request.abandoned.wait(20)
        assert waiting.start().next_event() is None


def test_a_signal_lets_requests_finish(toolgate, backend):
    backend.on("/a", Reply({"late": True}, delay=1))
    server = toolgate.serve(API, backend.url)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(server.client().call, "get_a")
        eventually(lambda: backend.last)
        assert server.stop(signal.SIGTERM) == 0
        assert call.result().json() == {"late": True}


def test_stdio_notifies_cancels_and_ends_with_its_input(toolgate, backend):
    backend.on("/a", Reply({}, delay=60))
    manifest = toolgate.write(manifests.exposed(API, backend.url, backendTimeout=60_000))
    with Stdio("-f", manifest) as stdio:
        stdio.send("initialize", HELLO, id=0)
        assert stdio.receive()["result"]["protocolVersion"] == WITH_SESSION
        stdio.send("tools/call", CALL_A, id=1)
        request = eventually(lambda: backend.last)
        stdio.send("notifications/cancelled", {"requestId": 1})
        assert request.abandoned.wait(20)

        manifests.write(manifest, manifests.exposed(API, backend.url, backendSecretRef="absent"))
        eventually(lambda: stdio.send("ping", id=3) or "error" in stdio.receive())
        manifests.write(manifest, manifests.exposed(API, backend.url, toolExposureMode="CODE"))
        assert stdio.receive()["method"] == LIST_CHANGED
        stdio.send("ping", id=2)
        stdio.input.close()
        assert stdio.receive() == {"jsonrpc": "2.0", "id": 2, "result": {}}
        assert stdio.popen.wait(20) == 0


def test_stdio_survives_bad_lines_and_keeps_answers_on_one(toolgate, backend):
    backend.on("/a", Reply(json.dumps({"a": [1]}, indent=2), headers={"Content-Type": "text/json"}))
    manifest = toolgate.write(manifests.exposed(API, backend.url, structuredOutput=True))
    with Stdio("-f", manifest, "--max-request-bytes", "1000") as stdio:
        stdio.write(b"\r\nnot json\r\n" + b"x" * 5000)
        assert stdio.receive()["error"]["code"] == -32700
        assert "1000 bytes" in stdio.receive()["error"]["message"]
        stdio.send("tools/call", {**CALL_A, "_meta": {VERSION: STATELESS, CAPABILITIES: {}}}, id=1)
        assert stdio.receive()["result"]["structuredContent"] == {"a": [1]}
