"""Limits on load and on slow clients, failure codes, audit records and the listener's TLS."""

import json
import socket
import ssl
from contextlib import ExitStack
from http.client import HTTPSConnection
from urllib.parse import urlsplit

import pytest
import trustme

from support import manifests
from support.backend import Reply
from support.client import HEADERS
from support.streams import OpenRequest
from support.waiting import eventually, races_a_deadline

API = manifests.openapi({f"/{name}": {"get": {}} for name in ("slow", "quick", "large", "broken")})
PATIENT = {"backendTimeout": 60_000, "toolExposureMode": "HYBRID"}
SLOW = {"name": "get_slow"}


def failure(answer):
    """The code and the correlation id of a tool error or a protocol error."""
    holder = answer.get("result") or answer["error"]["data"]
    found = holder["_meta"]["toolgate/error"]
    return found["code"], found["correlationId"]


def code_of(client, call):
    return failure(client.send("tools/call", call).json())[0]


def script(code):
    return {"name": "execute_code", "arguments": {"code": code}}


def connect(server):
    address = urlsplit(server.base)
    return socket.create_connection((address.hostname, address.port), timeout=20)


@pytest.fixture
def hold(backend):
    """Starts a call that stays under way until the test ends."""
    backend.on("/slow", Reply({}, delay=60))
    with ExitStack() as calls:

        def start(client, call=SLOW):
            before = len(backend.requests)
            message, headers = client.prepare("tools/call", call)
            request = calls.enter_context(OpenRequest(client.url, headers, message))
            eventually(lambda: len(backend.requests) > before)
            return request

        yield start


def test_every_failure_has_a_code_and_an_id_that_is_in_the_log(toolgate, backend):
    backend.on("/slow", Reply({}, delay=60))
    backend.on("/large", "x" * 2000)
    backend.on("/broken", Reply(status=500))
    limits = {"maxResponseBytes": 1000, "maxCodeSize": 100}
    hasty = {"toolExposureMode": "HYBRID", "backendTimeout": 50, "limits": {"timeoutMs": 50}}
    server = toolgate.serve_manifests(
        manifests.exposed(API, backend.url, limits=limits, **PATIENT)
        + manifests.exposed(API, backend.url, name="hasty", **hasty),
        "--max-request-bytes=10000",
    )
    deep = json.loads('{"a":' * 200 + "1" + "}" * 200)
    for expected, call in [
        ("invalid_input", {"name": "get_quick", "arguments": {"unknown": 1}}),
        ("invalid_input", {"name": "absent"}),
        ("invalid_input", script("throw new Error('unlogged')")),
        ("input_too_large", {"name": "get_quick", "arguments": deep}),
        ("input_too_large", {"name": "get_quick", "arguments": {"a": "x" * 20_000}}),
        ("input_too_large", script("1;" * 100)),
        ("output_too_large", {"name": "get_large"}),
        ("output_too_large", script("return 'x'.repeat(200000)")),
        ("timeout", SLOW),
        ("timeout", script("for (;;) {}")),
        ("backend", {"name": "get_broken"}),
    ]:
        client = server.client("/mcp/default/" + ("hasty" if expected == "timeout" else "api"))
        code, correlation = failure(client.send("tools/call", call).json())
        assert code == expected, call
        assert correlation in server.stderr
    assert "unlogged" not in server.stderr


def test_a_backend_has_three_seconds_by_default(toolgate, backend):
    backend.on("/slow", Reply({}, delay=60))
    unset = {"RESHAPR_GATEWAY_BACKEND_HTTP_DEFAULT_TIMEOUT": ""}
    client = toolgate.serve(API, backend.url, env=unset).client()
    assert "timed out after 3000 ms" in client.call("get_slow").error


def test_a_full_exposition_answers_at_once_and_leaves_others_alone(toolgate, backend, hold):
    limits = {"maxConcurrentCalls": 2}
    server = toolgate.serve_manifests(
        manifests.exposed(API, backend.url, limits=limits, **PATIENT)
        + manifests.exposed(API, backend.url, name="other")
    )
    client = server.client("/mcp/default/api")
    hold(client)
    with hold(client):
        assert code_of(client, {"name": "get_quick"}) == "busy"
        assert server.client("/mcp/default/other").call("get_quick").json() == {"ok": True}
        assert "get_quick" in client.tools()
    eventually(lambda: not client.call("get_quick").is_error)


def test_calls_under_way_still_count_after_an_edit(toolgate, backend, hold):
    plan = {"limits": {"maxConcurrentCalls": 1}, **PATIENT}
    server = toolgate.serve(API, backend.url, **plan)
    hold(server.client())
    edited = manifests.exposed(API, backend.url, excludedOperations=["GET /large"], **plan)
    manifests.write(server.manifest, edited)
    eventually(lambda: "get_large" not in server.client().tools())
    assert code_of(server.client(), {"name": "get_quick"}) == "busy"


def test_one_caller_cannot_take_a_whole_exposition(toolgate, backend, issuer, hold):
    plan = {"oauth2Configuration": issuer.protects(), "limits": {"maxConcurrentCalls": 2}}
    server = toolgate.serve(API, backend.url, **plan, **PATIENT)
    hold(server.client(headers=issuer.bearer(sub="ana")))
    assert code_of(server.client(headers=issuer.bearer(sub="ana", jti="2")), SLOW) == "busy"
    assert not server.client(headers=issuer.bearer(sub="ben")).call("get_quick").is_error


def test_one_tenants_waiting_scripts_leave_room_for_anothers(toolgate, backend, hold):
    plan = {"limits": {"timeoutMs": 60_000}, **PATIENT}
    server = toolgate.serve_manifests(
        manifests.exposed(API, backend.url, namespace="a", **plan)
        + manifests.exposed(API, backend.url, namespace="b", **plan),
        "--max-runs=4",
    )
    greedy = server.client("/mcp/a/api")
    for _ in range(2):
        hold(greedy, script("api.get_slow()"))
    assert code_of(greedy, script("return 1")) == "busy"
    assert server.client("/mcp/b/api").execute("return 1").json() == 1


def test_a_caller_over_its_rate_is_refused_and_then_served_again(toolgate, backend, issuer):
    plan = {"oauth2Configuration": issuer.protects(), "limits": {"maxRequestsPerSecond": 2}}
    server = toolgate.serve(API, backend.url, **plan)
    client = server.client(headers=issuer.bearer(sub="ana"))
    responses = [client.send("tools/call", {"name": "get_quick"}) for _ in range(20)]
    refused = [response for response in responses if response.status == 429]
    assert len(backend.requests) == len(responses) - len(refused) >= 2
    assert (failure(refused[0].json())[0], refused[0].headers["Retry-After"]) == ("busy", "1")
    assert server.client(headers=issuer.bearer(sub="ben")).send("tools/list").status == 200
    eventually(lambda: client.send("tools/list").status == 200)


@races_a_deadline
def test_a_connection_too_many_is_turned_away(toolgate, backend):
    server = toolgate.serve(API, backend.url, "--max-connections=2")
    with connect(server), connect(server):
        assert server.client().send("tools/list").status == 503
    eventually(lambda: server.client().send("tools/list").status == 200)


@races_a_deadline
def test_a_client_that_sends_slowly_is_dropped(toolgate, backend):
    server = toolgate.serve(API, backend.url, "--client-timeout-ms=500")
    start = b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    unfinished = [b"", b"PRI", start, start + b"Content-Length: 9\r\n\r\n{"]
    with ExitStack() as stack:
        connections = [stack.enter_context(connect(server)) for _ in unfinished]
        for connection, text in zip(connections, unfinished, strict=True):
            connection.sendall(text)
        assert [connection.recv(12) for connection in connections] == [b""] * 3 + [b"HTTP/1.1 408"]


def test_audit_records_each_request_inner_call_and_refusal(toolgate, backend, issuer):
    backend.on("/broken", Reply(status=500))
    policies = [{"tools": ["get_large"], "access": False}]
    plan = {"oauth2Configuration": issuer.protects(), "toolPolicies": policies, "audit": True}
    server = toolgate.serve(API, backend.url, "--log-level=info", **plan, **PATIENT)
    server.client(headers=issuer.bearer(aud="other")).send("tools/list")
    code = "api.get_quick(); api.get_broken(); rs.callTool('get_large', {}); rs.fail('no')"
    answer = server.client(headers=issuer.bearer()).send("tools/call", script(code)).json()

    lines = [json.loads(line) for line in server.stderr.splitlines() if line.startswith("{")]
    fields = ["event.action", "mcp.target.name", "event.reason", "user.id"]
    assert [[record.get(field) for field in fields] for record in lines] == [
        ["authentication", None, "forbidden_audience", None],
        ["script/call", "get_quick", None, "ana"],
        ["script/call", "get_broken", "backend", "ana"],
        ["script/call", "get_large", "access_denied", "ana"],
        ["tools/call", "execute_code", "invalid_input", "ana"],
    ]
    assert {record["correlation.id"] for record in lines[1:]} == {failure(answer)[1]}
    assert all("event.duration" in record for record in lines[1:])
    assert (lines[-1]["mcp.code"], len(lines[-1]["mcp.code.hash"])) == (code, 12)


def test_the_listeners_certificate_follows_its_files(toolgate, backend, tmp_path):
    chain, key = tmp_path / "tls.crt", tmp_path / "tls.key"

    def issue():
        authority, trust = trustme.CA(), ssl.create_default_context()
        certificate = authority.issue_cert("127.0.0.1")
        certificate.cert_chain_pems[0].write_to_path(chain)
        certificate.private_key_pem.write_to_path(key)
        authority.configure_trust(trust)
        return trust

    def answers(trust):
        connection = HTTPSConnection(address, context=trust)
        try:
            connection.request("POST", "/mcp", '{"jsonrpc":"2.0","id":1,"method":"ping"}', HEADERS)
            return connection.getresponse().status == 200
        except ssl.SSLCertVerificationError:
            return False
        finally:
            connection.close()

    first = issue()
    server = toolgate.serve(API, backend.url, f"--tls-cert={chain}", f"--tls-key={key}")
    address = server.wait_for(r"listening on https://(\S+:\d+)\s")[1]
    assert answers(first)
    key.write_text("half a key")
    server.wait_for("last good certificate")
    assert answers(first)
    second = issue()
    eventually(lambda: answers(second))
    assert not answers(first)


def test_one_expositions_streams_leave_connections_for_others(toolgate, backend):
    server = toolgate.serve(API, backend.url, "--max-connections=8")
    with ExitStack() as stack:
        streams = [
            stack.enter_context(OpenRequest(server.url, {"Mcp-Session-Id": "x"}).start())
            for _ in range(3)
        ]
        assert [stream.response.status for stream in streams] == [200, 200, 429]


def test_a_script_can_neither_hide_its_code_from_the_audit_nor_flood_it(toolgate, backend):
    server = toolgate.serve(API, backend.url, audit=True, limits={"maxToolCalls": 2}, **PATIENT)
    code = "for (let i = 0; i < 50; i++) api.get_quick().ok"
    call = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": script(code)})
    server.client().post(call.replace('{"code"', '{"code": "1", "code"').encode())
    records = [json.loads(line) for line in server.stderr.splitlines() if line.startswith("{")]
    assert [record.get("mcp.code") for record in records] == [None, None, None, code]
