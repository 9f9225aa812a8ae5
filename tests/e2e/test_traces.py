"""Traces, as an OTLP receiver and a backend see them."""

import json
import socket
import ssl
import time

import pytest
import trustme
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from support import manifests
from support.backend import Reply
from support.client import STATELESS, WITH_SESSION, RpcError
from support.grpc_server import SHOP, Shop
from support.otlp import CLIENT, INTERNAL, SERVER, GrpcReceiver, HttpReceiver
from support.streams import OpenRequest
from support.waiting import eventually, races_a_deadline

PARAMETERS = [
    {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}},
    {"name": "q", "in": "query", "schema": {"type": "string"}},
]
API = manifests.openapi(
    {
        "/a": {"get": {}},
        "/b": {"get": {}},
        "/items/{id}": {"get": {"operationId": "item", "parameters": PARAMETERS}},
    }
)
TRACE, CALLER = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
PARENT = f"00-{TRACE}-{CALLER}-01"
OTHER = f"00-{'1' * 32}-{'2' * 16}-01"


@pytest.fixture
def receiver():
    with HttpReceiver() as mock:
        yield mock


@pytest.fixture
def serve(toolgate, backend, receiver):
    def start(env=None, **plan):
        env = {**receiver.env, **(env or {})}
        return toolgate.serve(API, backend.url, env=env, toolExposureMode="HYBRID", **plan)

    return start


def call_with(client, **meta):
    return client.request("tools/call", {"name": "get_a", "_meta": meta})


def audit_records(server):
    return [json.loads(line) for line in server.stderr.splitlines() if '"log.type"' in line]


def test_a_direct_call_follows_the_conventions(serve, receiver, backend):
    env = {"OTEL_RESOURCE_ATTRIBUTES": "team=a%2Cb, service.name=lost", "OTEL_SERVICE_NAME": "mcp"}
    serve(env).client(revision=WITH_SESSION).call("get_a")
    span = receiver.span("tools/call get_a")
    assert (span.kind, span.parent, span.failed) == (SERVER, "", False)
    assert len(span.attributes.pop("mcp.session.id")) == 32
    assert span.attributes == {
        "mcp.method.name": "tools/call",
        "mcp.protocol.version": WITH_SESSION,
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "get_a",
        "jsonrpc.request.id": "1",
        "network.transport": "tcp",
        "network.protocol.name": "http",
        "client.address": "127.0.0.1",
        "toolgate.exposition": "default/api",
    }
    assert (span.resource["service.name"], span.resource["team"]) == ("mcp", "a,b")
    [sent] = receiver.children(span)
    assert (sent.name, sent.kind) == ("GET", CLIENT)
    assert sent.attributes == {
        "http.request.method": "GET",
        "http.response.status_code": 200,
        "server.address": "127.0.0.1",
        "server.port": backend.port,
    }
    assert backend.last.headers["traceparent"] == f"00-{span.trace}-{sent.id}-01"
    assert receiver.last.path == "/v1/traces"
    assert receiver.span("initialize").attributes["mcp.protocol.version"] == WITH_SESSION


def test_a_scripts_calls_are_children_and_are_audited_with_the_trace(serve, receiver, backend):
    backend.on("/b", Reply(status=503))
    server = serve(audit=True)
    server.client().execute("await Promise.all([api.get_a(), api.get_b()]); return 1").json()
    span = receiver.span("tools/call execute_code")
    assert span.attributes["toolgate.script.outcome"] == "success"
    assert span.attributes["toolgate.script.peak_pages"] > 0
    good, bad = sorted(receiver.children(span), key=lambda child: child.name)
    assert (good.name, good.kind, good.failed) == ("execute_tool get_a", INTERNAL, False)
    assert (bad.failed, bad.attributes["error.type"]) == (True, "backend")
    assert [sent.attributes["error.type"] for sent in receiver.children(bad)] == ["503"]
    sent = {f"00-{span.trace}-{receiver.children(call)[0].id}-01" for call in (good, bad)}
    assert {request.headers["traceparent"] for request in backend.requests} == sent
    assert [record["trace.id"] for record in audit_records(server)] == [span.trace] * 3


def test_a_custom_tools_calls_nest_under_it(toolgate, backend, receiver):
    tool = {
        "description": "Reads twice",
        "input": {"type": "object"},
        "tools": [{"tool": "get_a"}],
        "script": "rs.callTool('get_a', {}); return rs.callTool('get_a', {}).content",
    }
    spec = {"service": {"name": "api"}, "customTools": {"twice": tool}}
    documents = manifests.exposed(API, backend.url, toolExposureMode="HYBRID")
    documents.append(manifests.resource("CustomTools", "tools", spec))
    client = toolgate.serve_manifests(documents, env=receiver.env).client()
    client.call("twice").json()
    inner = receiver.children(receiver.span("tools/call twice"))
    assert [span.name for span in inner] == ["execute_tool get_a"] * 2
    client.execute("return api.twice().content").json()
    [custom] = receiver.children(receiver.span("tools/call execute_code"))
    assert custom.name == "execute_tool twice"
    assert [span.name for span in receiver.children(custom)] == ["execute_tool get_a"] * 2


def test_meta_is_the_parent_and_the_header_a_link(serve, receiver, backend):
    client = serve().client(headers={"traceparent": OTHER, "tracestate": "of=header"})
    call_with(client, traceparent=PARENT)
    span = receiver.span("tools/call get_a")
    assert (span.trace, span.parent, span.links) == (TRACE, CALLER, ["2" * 16])
    assert TRACE in backend.last.headers["traceparent"]
    assert "tracestate" not in backend.last.headers
    call_with(client, traceparent=PARENT, tracestate="of=meta")
    assert backend.last.headers["tracestate"] == "of=meta"
    for unusable in [7, None, "00-zz", "0" * 100_000, f"00-{'0' * 32}-{CALLER}-01"]:
        call_with(client, traceparent=unusable)
        assert backend.last.headers["traceparent"].startswith(f"00-{'1' * 32}-")
        assert backend.last.headers["tracestate"] == "of=header"


def test_context_passes_through_while_traces_are_off(serve, receiver, backend):
    server = serve({"OTEL_SDK_DISABLED": "TRUE"}, audit=True)
    call_with(server.client(), traceparent=PARENT)
    assert backend.last.headers["traceparent"] == PARENT
    server.client(headers={"traceparent": OTHER}).call("get_a")
    assert backend.last.headers["traceparent"] == OTHER
    server.client().call("get_a")
    assert "traceparent" not in backend.last.headers
    server.stop()
    assert [r.get("trace.id") for r in audit_records(server)] == [TRACE, "1" * 32, None]
    assert not receiver.requests


@pytest.mark.parametrize(
    ("rules", "env", "passed"),
    [
        ({}, {}, ["traceparent", "tracestate"]),
        ({"allow": ["baggage"]}, {}, ["traceparent", "tracestate", "baggage"]),
        ({"deny": ["traceparent", "tracestate", "baggage"]}, {}, []),
        ({"rename": [{"from": "traceparent", "to": "x-trace"}]}, {}, ["tracestate", "x-trace"]),
        ({"allow": ["baggage"]}, {"OTEL_PROPAGATORS": "none"}, []),
    ],
)
def test_the_header_policy_decides_what_backends_get(serve, backend, rules, env, passed):
    client = serve(env, headerPolicy={"request": rules}).client()
    call_with(client, traceparent=PARENT, tracestate="a=b", baggage="user=ana")
    names = ["traceparent", "tracestate", "baggage", "x-trace"]
    assert [name for name in names if name in backend.last.headers] == passed


def test_failures_have_a_type_and_spans_hold_no_secret(serve, receiver, backend):
    backend.default = Reply("hush-answer", status=404)
    server = serve(credential={"token": "hush-token"}, toolNaming="operationId")
    client = server.client()
    result = client.call("item", {"id": "hush-path", "q": "hush-query"})
    assert client.execute("throw new Error('hush-code')").is_error
    for method, params in [("tools/call", {"name": "hush-tool"}), ("hush/method", {})]:
        with pytest.raises(RpcError):
            client.request(method, params)
    unknown = receiver.span("_OTHER").attributes
    assert (unknown["error.type"], unknown["rpc.response.status_code"]) == ("-32601", "-32601")
    assert receiver.span("tools/call").attributes["error.type"] == "-32602"
    span = receiver.span("tools/call item")
    assert (span.failed, span.attributes["error.type"]) == (True, "tool_error")
    assert span.attributes["mcp.protocol.version"] == STATELESS
    reported = result["_meta"]["toolgate/error"]["correlationId"]
    assert span.attributes["toolgate.correlation.id"] == reported
    assert not any(b"hush" in request.body for request in receiver.requests)


def test_a_call_whose_client_left_ends_as_cancelled(serve, receiver, backend):
    backend.on("/a", Reply({}, delay=60))
    client = serve().client()
    message, headers = client.prepare("tools/call", {"name": "get_a"})
    with OpenRequest(client.url, headers, message):
        eventually(lambda: backend.requests)
    assert receiver.span("tools/call get_a").attributes["error.type"] == "cancelled"


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_grpc_carries_spans_to_the_collector_and_context_to_backends(toolgate, compression):
    with GrpcReceiver() as receiver, Shop() as shop:
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.address,
            "OTEL_EXPORTER_OTLP_INSECURE": "true",
            "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
            "OTEL_EXPORTER_OTLP_COMPRESSION": compression,
            "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer%20hush",
        }
        server = toolgate.serve(SHOP, shop.url, env=env)
        assert server.client().call("Refuse").is_error
        # Long before the batch is due.
        assert server.stop() == 0
        [sent] = receiver.children(receiver.span("tools/call Refuse"))
    assert sent.name == sent.attributes["rpc.method"] == "test.shop.v1.Shop/Refuse"
    assert sent.attributes["rpc.response.status_code"] == "NOT_FOUND"
    assert shop.metadata["traceparent"] == f"00-{sent.trace}-{sent.id}-01"
    assert receiver.metadata["authorization"] == "Bearer hush"
    assert "cannot export" not in server.stderr


def test_settings_for_traces_beat_the_general_ones(serve, tmp_path):
    with HttpReceiver(tls=True) as receiver:
        (tmp_path / "ca.pem").write_text(receiver.ca_pem)
        authority = trustme.CA()
        authority.configure_trust(receiver.tls)
        receiver.tls.verify_mode = ssl.CERT_REQUIRED
        ours = authority.issue_cert("toolgate.test").private_key_and_cert_chain_pem
        ours.write_to_path(tmp_path / "ours.pem")
        env = {
            "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE": str(tmp_path / "ours.pem"),
            "OTEL_EXPORTER_OTLP_CLIENT_KEY": str(tmp_path / "ours.pem"),
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{receiver.url}/spans?key=hush",
            "OTEL_EXPORTER_OTLP_CERTIFICATE": str(tmp_path / "ca.pem"),
            "OTEL_EXPORTER_OTLP_HEADERS": "x-general=1",
            "OTEL_EXPORTER_OTLP_TRACES_HEADERS": "x-key=hush==, x-team=a",
            "OTEL_EXPORTER_OTLP_TRACES_COMPRESSION": "gzip",
        }
        server = serve(env)
        server.client().tools()
        assert receiver.span("tools/list").resource["service.name"] == "toolgate"
    request = receiver.last
    assert request.target == "/spans?key=hush"
    names = ["x-key", "x-team", "x-general", "Content-Encoding"]
    assert [request.headers[name] for name in names] == ["hush==", "a", None, "gzip"]
    assert "hush" not in server.stderr
    assert "WARN" not in server.stderr


def test_reshaprs_names_count_where_the_standard_ones_are_not_set(toolgate, backend):
    with GrpcReceiver() as receiver:
        env = {
            "QUARKUS_OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{receiver.address}",
            "QUARKUS_OTEL_SDK_DISABLED": "true",
            "OTEL_SDK_DISABLED": "false",
        }
        server = toolgate.serve(API, backend.url, env=env)
        server.client().tools()
        server.stop()
    assert [span.name for span in receiver.spans] == ["tools/list"]


def test_only_a_prompt_that_exists_names_its_span(toolgate, backend, receiver):
    spec = {"service": {"name": "api"}, "prompts": {"greet": {"result": "Hello"}}}
    documents = [*manifests.exposed(API, backend.url), manifests.resource("Prompts", "own", spec)]
    client = toolgate.serve_manifests(documents, env=receiver.env).client()
    for name in ["greet", "absent"]:
        client.send("prompts/get", {"name": name})
    assert receiver.span("prompts/get greet").attributes["gen_ai.prompt.name"] == "greet"
    assert receiver.span("prompts/get").failed


def test_standard_input_is_traced_and_flushed_at_its_end(toolgate, backend, receiver):
    manifest = toolgate.write(manifests.exposed(API, backend.url))
    params = {"name": "get_a", "_meta": {"traceparent": PARENT}}
    line = json.dumps({"jsonrpc": "2.0", "id": "one", "method": "tools/call", "params": params})
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url}
    assert toolgate.run("serve", "--stdio", "-f", manifest, env=env, stdin=line + "\n").stdout
    span = receiver.span("tools/call get_a")
    assert (span.parent, span.attributes["network.transport"]) == (CALLER, "pipe")
    assert span.attributes["jsonrpc.request.id"] == "one"


def test_the_sampler_keeps_a_callers_decision(serve, receiver, backend):
    env = {"OTEL_TRACES_SAMPLER": "parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG": "0"}
    server = serve(env)
    server.client().execute("return api.get_b().ok").json()
    assert backend.last.headers["traceparent"].endswith("-00")
    call_with(server.client(), traceparent=PARENT)
    server.stop()
    assert [span.name for span in receiver.spans] == ["GET", "tools/call get_a"]


def test_values_that_cannot_be_honoured_are_named(serve, receiver):
    env = {
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "zstd",
        "OTEL_EXPORTER_OTLP_TIMEOUT": "10s",
        "OTEL_PROPAGATORS": "tracecontext,b3",
        "OTEL_TRACES_SAMPLER": "xray",
        "OTEL_TRACES_EXPORTER": "otlp,zipkin",
        "OTEL_BSP_MAX_QUEUE_SIZE": "-1",
        "OTEL_METRICS_EXPORTER": "otlp",
        "OTEL_CONFIG_FILE": "otel.yaml",
    }
    server = serve({**env, "OTEL_LOGS_EXPORTER": "none", "OTEL_SERVICE_NAME": ""})
    server.client().call("get_a")
    assert receiver.span("tools/call get_a").resource["service.name"] == "toolgate"
    warnings = [line for line in server.stderr.splitlines() if "WARN" in line]
    assert sorted(line.split()[2].rstrip(":") for line in warnings) == sorted(env)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://ana:hush@127.0.0.1:PORT"),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "hush"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "Bearer hush"),
        ("OTEL_EXPORTER_OTLP_CERTIFICATE", "/hush.pem"),
        ("OTEL_EXPORTER_OTLP_CERTIFICATE", __file__),
        ("OTEL_RESOURCE_ATTRIBUTES", "hush"),
    ],
)
def test_an_unusable_setting_turns_traces_off_and_says_so(serve, receiver, name, value):
    server = serve({name: value.replace("PORT", str(receiver.port))})
    assert server.client().call("get_a").json() == {"ok": True}
    [line] = [line for line in server.stderr.splitlines() if "traces are off" in line]
    assert name in line
    assert "hush" not in server.stderr
    assert "sending traces" not in server.stderr


def spans(server, outcome):
    return server.metrics()[f'toolgate_spans_total{{outcome="{outcome}"}}']


def test_a_busy_collector_is_asked_again_and_a_refusal_is_told_once(serve, receiver):
    answers = iter([Reply(status=503)])
    receiver.default = lambda request: next(answers, None) or receiver.receive(request)
    server = serve()
    server.client().tools()
    eventually(lambda: spans(server, "exported") == 1)
    assert len(receiver.requests) == 2

    partial = ExportTraceServiceResponse(partial_success={"rejected_spans": 1})
    for failed, answer in enumerate([Reply(status=401), partial.SerializeToString()], 1):
        receiver.default = answer
        server.client().tools()
        eventually(lambda: spans(server, "failed") == failed)  # noqa: B023
    assert len(receiver.requests) == 4
    assert server.stderr.count("cannot export spans") == 1
    assert "the collector answered HTTP 401" in server.stderr


def test_a_stuck_collector_holds_up_no_call_and_fills_only_the_queue(serve, receiver):
    receiver.default = Reply(delay=600)
    server = serve({"OTEL_BSP_MAX_QUEUE_SIZE": "4", "OTEL_EXPORTER_OTLP_TIMEOUT": "600000"})
    client = server.client()
    client.tools()
    eventually(lambda: receiver.requests)
    for _ in range(10):
        client.call("get_a").json()
    assert (spans(server, "dropped"), len(receiver.requests)) == (16, 1)
    stopping = time.monotonic()
    assert server.stop() == 0
    assert time.monotonic() - stopping < 30
    assert "the last spans were not exported" in server.stderr


@races_a_deadline
def test_a_dead_collector_is_logged(serve):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        server = serve({"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_BSP_EXPORT_TIMEOUT": "400"})
        server.client().call("get_a").json()
        assert server.wait_for("cannot export spans: (.*)\n")[1].startswith("cannot connect")
