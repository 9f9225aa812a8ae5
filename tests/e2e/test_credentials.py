"""Who may call, what the backend is told, and that no secret goes anywhere else."""

import base64
import json
import select
import socket
import socketserver
import threading
from urllib.parse import quote

import pytest

from support import manifests, web
from support.backend import Reply
from support.waiting import eventually, races_a_deadline

HEADER = {"name": "X-Tenant", "in": "header", "schema": {"type": "string"}}
API = manifests.openapi({"/a": {"get": {"parameters": [HEADER]}}})
TOKEN = "backend-token-b"
KEY = "caller-key-a"


def with_key(backend, key=KEY, **plan):
    documents = manifests.exposed(API, backend.url, apiKey=True, **plan)
    return [*documents, manifests.secret("api-api-key", {"key": key})]


@pytest.mark.parametrize(
    ("entry", "header", "value"),
    [
        ({"token": TOKEN}, "Authorization", f"Bearer {TOKEN}"),
        ({"token": TOKEN, "tokenHeader": "X-Tenant"}, "X-Tenant", TOKEN),
        ({"token": "${env:SHOP_TOKEN}"}, "Authorization", "Bearer from-env"),
        (
            {"username": "me", "password": "p:é"},
            "Authorization",
            "Basic " + base64.b64encode("me:p:é".encode()).decode(),
        ),
    ],
)
def test_the_backend_sees_only_its_own_credential(toolgate, backend, entry, header, value):
    policy = {"request": {"allow": [header]}}
    env = {"SHOP_TOKEN": "from-env"}
    server = toolgate.serve(API, backend.url, credential=entry, headerPolicy=policy, env=env)
    server.client(headers={header: "Bearer callers"}).call("get_a", {"X-Tenant": "models"}).json()
    assert backend.last.headers.get_all(header) == [value]


def test_a_credential_follows_its_secret(toolgate, backend):
    def documents(token):
        entry = {"valuesFrom": {"secretRef": "shop", "tokenKey": "token"}}
        exposed = manifests.exposed(API, backend.url, credential=entry)
        return [*exposed, manifests.secret("shop", {"token": token})]

    def sent():
        server.client().call("get_a")
        return backend.last.headers["Authorization"]

    server = toolgate.serve_manifests(documents("one"))
    assert sent() == "Bearer one"
    manifests.write(server.manifest, documents("two"))
    eventually(lambda: sent() == "Bearer two")


def test_a_credential_is_not_lent_to_the_public_unasked(toolgate, backend):
    def validate(documents):
        return toolgate.run("validate", "-f", toolgate.write(documents))

    credential = {"token": TOKEN}
    unguarded = manifests.exposed(API, backend.url, credential=credential)
    refused = validate(unguarded)
    assert refused.returncode == 1
    assert "allowAnonymous" in refused.stderr
    anonymous = manifests.exposed(API, backend.url, credential=credential, allowAnonymous=True)
    assert validate(anonymous).returncode == 0
    assert validate(with_key(backend, credential=credential)).returncode == 0

    relayed = ["--listen=127.0.0.1:0", "--public-url=https://mcp.example"]
    served = toolgate.run("serve", "-f", toolgate.write(unguarded), *relayed)
    assert served.returncode == 1
    assert "allowAnonymous" in served.stderr


def test_the_api_key_guards_every_request_and_stays_with_the_proxy(toolgate, backend):
    policy = {"request": {"allow": ["Authorization", "X-Reshapr-Key"]}}
    server = toolgate.serve_manifests(with_key(backend, headerPolicy=policy))
    for wrong in [{}, {"x-reshapr-key": ""}, {"x-reshapr-key": KEY + "x"}, {"Authorization": KEY}]:
        response = server.client(headers=wrong).send("tools/call", {"name": "get_a"})
        assert (response.status, response.body) == (401, b"")
    assert web.get(server.url, {"Mcp-Session-Id": "any"}).status == 401
    assert not backend.requests

    for right in [{"x-reshapr-key": KEY}, {"Authorization": f"Bearer {KEY}"}]:
        client = server.client(headers=right)
        assert client.call("get_a").json() == {"ok": True}
        assert KEY not in str(backend.last.headers)
        assert client.request("tools/list")["cacheScope"] == "private"


def test_a_key_that_goes_missing_closes_the_endpoint(toolgate, backend):
    server = toolgate.serve_manifests(with_key(backend))
    client = server.client(headers={"x-reshapr-key": KEY})
    manifests.write(server.manifest, with_key(backend, "next-key"))
    eventually(lambda: client.send("tools/list").status == 401)
    manifests.write(server.manifest, with_key(backend)[:-1])
    eventually(lambda: client.send("tools/list").status == 503)
    assert server.client().send("tools/list").status == 503


SENT = {
    "Authorization": "Bearer callers",
    "Cookie": "a=1",
    "X-One": "1",
    "X-Two": "2",
    "traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
}


@pytest.mark.parametrize(
    ("rules", "passed"),
    [
        ({}, []),
        ({"allow": ["x-one", "authorization"]}, ["Authorization", "X-One"]),
        ({"deny": ["x-one"]}, ["X-Two"]),
        ({"allow": ["x-one", "x-two"], "deny": ["x-one"]}, ["X-Two"]),
    ],
)
def test_only_chosen_headers_are_forwarded(toolgate, backend, rules, passed):
    policy = {"request": rules}
    server = toolgate.serve(API, backend.url, toolExposureMode="HYBRID", headerPolicy=policy)
    client = server.client(headers=SENT)
    client.call("get_a"), client.execute("return api.get_a().ok").json()
    for request in backend.requests:
        assert [name for name in SENT if name in request.headers] == [*passed, "traceparent"]
        assert not [name for name in request.headers if name.lower().startswith("mcp-")]
        assert request.headers["Forwarded"] == "for=127.0.0.1"


def test_a_renamed_header_beats_an_argument(toolgate, backend):
    policy = {"request": {"rename": [{"from": "X-One", "to": "X-Tenant"}]}}
    client = toolgate.serve(API, backend.url, headerPolicy=policy).client(headers=SENT)
    client.call("get_a", {"X-Tenant": "another"}).json()
    assert backend.last.headers.get_all("X-Tenant") == ["1"]
    assert "X-One" not in backend.last.headers


def test_https_needs_a_trusted_certificate(toolgate, https_backend):
    untrusting = toolgate.serve(API, https_backend.url)
    assert untrusting.client().call("get_a").error.startswith("Service Unavailable")
    assert "certificate" in untrusting.stderr
    assert not https_backend.requests
    trusting = toolgate.serve(API, https_backend.url, credential={"certPem": https_backend.ca_pem})
    assert trusting.client().call("get_a").json() == {"ok": True}


def test_https_goes_through_the_proxy_of_the_environment(toolgate, https_backend):
    targets = []

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            targets.append(self.request.recv(4096).split()[1].decode())
            with socket.create_connection(("127.0.0.1", https_backend.port)) as upstream:
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {self.request: upstream, upstream: self.request}
                while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        proxy.daemon_threads, proxy.block_on_close = True, False
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        address = f"http://127.0.0.1:{proxy.server_address[1]}"
        env = {"HTTPS_PROXY": address, "NO_PROXY": "", "no_proxy": ""}
        credential = {"certPem": https_backend.ca_pem}
        server = toolgate.serve(API, https_backend.url, credential=credential, env=env)
        assert server.client().call("get_a").json() == {"ok": True}
    assert targets == [f"127.0.0.1:{https_backend.port}"]


def test_no_secret_reaches_an_error_a_script_a_log_or_a_metric(toolgate, backend):
    backend.default = Reply({"error": f"{TOKEN} has expired"}, 401)
    plan = {"credential": {"token": TOKEN}, "toolExposureMode": "HYBRID", "audit": True}
    server = toolgate.serve_manifests(with_key(backend, **plan), "--log-level=trace")
    client = server.client(headers={"x-reshapr-key": KEY})
    direct, scripted = client.call("get_a").error, client.execute("return api.get_a()").text
    assert "[redacted] has expired" in direct
    assert "[redacted] has expired" in scripted
    everything = direct + scripted + server.stderr + server.stdout + str(server.metrics())
    assert TOKEN not in everything
    assert KEY not in everything


def test_audit_records_requests_and_refusals_only_when_asked(toolgate, backend):
    def records(audit):
        server = toolgate.serve_manifests(with_key(backend, toolExposureMode="CODE", audit=audit))
        server.client().send("tools/list")
        server.client(headers={"x-reshapr-key": KEY}).execute("return 'marked'").json()
        assert ("marked" in server.stderr) == audit
        return [json.loads(line) for line in server.stderr.splitlines() if line.startswith("{")]

    assert records(False) == []
    refused, ran = records(True)
    assert (refused["event.action"], refused["event.reason"]) == (
        "authentication",
        "invalid_api_key",
    )
    assert (ran["event.outcome"], ran["mcp.code"]) == ("success", "return 'marked'")


@pytest.mark.parametrize(
    ("entry", "reply"),
    [
        ({"token": "sk/marked"}, Reply(b"\xe9 sk/marked", 401)),
        ({"token": "sk/marked"}, Reply('{"error": "sk\\/marked"}', 403)),
        ({"token": "sk/marked"}, Reply(status=302, headers={"Location": "/?t=sk%2fmarked"})),
        ({"token": "Token sk/marked", "tokenHeader": "X-Auth"}, Reply("sk/marked", 401)),
        ({"username": "sk/marked", "password": ""}, Reply("no key sk/marked", 401)),
    ],
)
def test_a_quoted_credential_is_hidden_however_it_is_spelled(toolgate, backend, entry, reply):
    backend.default = reply
    result = str(toolgate.serve(API, backend.url, credential=entry).client().call("get_a"))
    assert "[redacted]" in result
    assert "marked" not in result


@pytest.mark.parametrize(
    "entry",
    [
        {"token": "sk/marked"},
        {"token": "lettersthataremarked", "tokenHeader": "X-Auth"},
        {"username": "me", "password": "é is marked"},
    ],
)
def test_a_credential_that_a_success_echoes_is_hidden(toolgate, backend, entry):
    secret = entry.get("token") or entry["password"]
    server = toolgate.serve(API, backend.url, credential=entry, toolExposureMode="HYBRID")
    client = server.client()
    backend.default = lambda request: Reply(
        {"sent": request.headers["Authorization"] or request.headers["X-Auth"], "secret": secret},
        headers={"Link": f"</a?key={quote(secret)}>"},
    )
    scripted = client.execute("return api.get_a()").json()
    assert scripted["headers"]["link"] == "</a?key=[redacted]>"
    for echoed in client.call("get_a").json(), scripted["content"]:
        assert echoed["secret"] == echoed["sent"].split()[-1] == "[redacted]"
    backend.default = b"\xff" + secret.encode()
    file = client.execute("return api.get_a().content").json()
    assert base64.b64decode(file["base64"]) == b"\xff[redacted]"


@pytest.mark.parametrize("password", ["password", "12345678", "user-1"])
def test_a_password_that_reads_like_data_changes_no_success(toolgate, backend, password):
    backend.default = data = {"password": None, "id": 123456789, "name": "user-12"}
    server = toolgate.serve(API, backend.url, credential={"username": "me", "password": password})
    assert server.client().call("get_a").json() == data


@races_a_deadline
def test_a_refusal_reaches_a_client_that_is_still_sending(toolgate, backend):
    server = toolgate.serve_manifests(with_key(backend))
    large, headers = b" " * (16 << 20), {"Content-Type": "application/json"}
    assert web.request("POST", server.url, large, headers).status == 401
    assert web.request("POST", f"{server.base}/absent", large, headers).status == 404
    chunked = iter([large])
    assert web.request("POST", server.url, chunked, {**headers, "x-reshapr-key": KEY}).status == 413


def test_a_duplicate_elsewhere_does_not_hold_back_a_new_key(toolgate, backend):
    manifest = toolgate.write(with_key(backend))
    server = toolgate.start("serve", "-f", manifest.parent)
    for name in "a.yaml", "a copy.yaml":
        manifests.write(manifest.with_name(name), [manifests.secret("other", {"a": "b"})])
    manifests.write(manifest, with_key(backend, "next-key"))
    client = server.client(headers={"x-reshapr-key": KEY})
    eventually(lambda: client.send("tools/list").status == 401)
