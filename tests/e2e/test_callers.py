"""Access tokens and tool policies: every kind of caller, by every route to a tool."""

import base64
import json
import time
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest

from support import manifests, web
from support.backend import Reply
from support.client import STATELESS, WITH_SESSION, RpcError
from support.issuer import Issuer, new_key
from support.streams import OpenRequest
from support.waiting import eventually, races_a_deadline

SALARY = {"type": "object", "properties": {"amount": {"type": "integer"}}}
PAYROLL = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Salary"}}}}
API = manifests.openapi(
    {
        "/news": {"get": {}},
        "/orders.v1": {"get": {}},
        "/payroll": {"get": {"responses": {"200": {"description": "", **PAYROLL}}}},
        "/all": {"delete": {}},
    },
    components={"schemas": {"Salary": SALARY}},
)
PATHS = {
    "get_news": "/news",
    "get_orders_v1": "/orders.v1",
    "get_payroll": "/payroll",
    "delete_all": "/all",
}
POLICIES = [
    {"tools": ["get_orders.v1"], "scopes": "orders:lines:read"},
    {"tools": ["*payroll"], "access": "caller.claims.role == 'hr'", "scopes": False},
    {"tools": ["GET /payroll"], "scopes": ["mcp", "pay"]},
    {"tools": ["delete_*"], "access": False},
]
KEY = {"x-reshapr-key": "the-key"}
PAST, FUTURE = int(time.time()) - 5, int(time.time()) + 86_400


@pytest.fixture(scope="module")
def authority():
    with Issuer() as mock:
        yield mock


@pytest.fixture(scope="module")
def server(module_toolgate, module_backend, authority):
    def exposed(name, **plan):
        gates = {"toolExposureMode": "HYBRID", "toolPolicies": POLICIES}
        return manifests.exposed(API, module_backend.url, name=name, **gates, **plan)

    public = {"cacheScope": "public"}
    return module_toolgate.serve_manifests(
        [
            *exposed("oauth", oauth2Configuration=authority.protects(scopes=["mcp"])),
            *exposed("key", apiKey=True, oauth2Configuration=authority.protects()),
            *exposed("open", cachePolicy=public),
            manifests.secret("key-api-key", {"key": "the-key"}),
        ]
    )


def quoted(name):
    return json.dumps(name)


def direct(client, name):
    client.send("tools/call", {"name": name})


def batched(client, name):
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name}}
    client.post([call])


def scripted(template):
    def route(client, name):
        code = template.replace("NAME", quoted(name))
        client.send("tools/call", {"name": "execute_code", "arguments": {"code": code}})

    return route


ROUTES = [
    direct,
    lambda client, name: direct(client, name.replace("_v1", ".v1")),
    batched,
    scripted("return api[NAME]()"),
    scripted("return rs.callTool(NAME, {})"),
    scripted("return rs.awaitPromises([rs.callToolAsync(NAME, {})])"),
]


def signed(key, algorithm, authority):
    claims = authority.claims(scope="mcp")
    return {"Authorization": f"Bearer {jwt.encode(claims, key, algorithm, {'kid': 'first'})}"}


def altered(authority):
    header, _, signature = authority.token(scope="mcp").split(".")
    claims = json.dumps(authority.claims(scope="mcp pay", role="hr")).encode()
    body = base64.urlsafe_b64encode(claims).decode().rstrip("=")
    return {"Authorization": f"Bearer {header}.{body}.{signature}"}


def token(**claims):
    return lambda authority: authority.bearer(**{"scope": "mcp", **claims})


# Each caller, with the tools that it may use or the status that turns it away.
CALLERS = {
    "plain user": ("oauth", token(), ["get_news"]),
    "narrow scope": ("oauth", token(scope="mcp orders:lines:read"), ["get_news", "get_orders_v1"]),
    "broad scope": ("oauth", token(scp=["orders:read"]), ["get_news", "get_orders_v1"]),
    "other verb": ("oauth", token(scope="mcp orders:write orders:lines"), ["get_news"]),
    "role alone": ("oauth", token(role="hr"), ["get_news"]),
    "scope alone": ("oauth", token(scope="mcp pay"), ["get_news"]),
    "role and scope": ("oauth", token(scope="mcp pay", role="hr"), ["get_news", "get_payroll"]),
    "anonymous": ("open", lambda _: {}, ["get_news"]),
    "unchecked token": ("open", token(scope="mcp pay", role="hr"), ["get_news"]),
    "key": ("key", lambda _: KEY, ["get_news"]),
    "token for a key": ("key", token(), 401),
    "key for a token": ("oauth", lambda _: KEY, 401),
    "nothing": ("oauth", lambda _: {}, 401),
    "garbage": ("oauth", lambda _: {"Authorization": "Bearer a.b.c"}, 401),
    "basic": ("oauth", lambda _: {"Authorization": "Basic YTpi"}, 401),
    "expired": ("oauth", token(exp=PAST), 401),
    "early": ("oauth", token(nbf=FUTURE), 401),
    "no expiry": ("oauth", token(exp=None), 401),
    "no subject": ("oauth", token(sub=None), 401),
    "no issue time": ("oauth", token(iat=None), 401),
    "no audience": ("oauth", token(aud=None), 401),
    "other issuer": ("oauth", token(iss="https://other.example"), 401),
    "other type": ("oauth", token(header={"typ": "logout+jwt"}), 401),
    "critical header": ("oauth", token(header={"crit": ["new"], "new": 1}), 401),
    "bound to a key": ("oauth", token(cnf={"jkt": "a"}), 401),
    "unsigned": ("oauth", lambda authority: signed(None, "none", authority), 401),
    "shared secret": ("oauth", lambda authority: signed("s" * 32, "HS256", authority), 401),
    "other key": ("oauth", lambda authority: signed(new_key("ES256"), "ES256", authority), 401),
    "altered": ("oauth", altered, 401),
    "other audience": ("oauth", token(aud=["https://other.example/mcp"]), 403),
    "other resource": ("oauth", token(resource="https://other.example/mcp"), 403),
    "other service": ("oauth", token(serviceId="other"), 403),
    "lacks the plan's scope": ("oauth", token(scope="pay"), 403),
}


@pytest.mark.parametrize("caller", CALLERS)
def test_only_what_a_caller_may_use_reaches_the_backend(server, authority, module_backend, caller):
    name, credential, expected = CALLERS[caller]
    client = server.client(f"/mcp/default/{name}", headers=credential(authority))
    allowed = [] if isinstance(expected, int) else expected
    for route in ROUTES:
        module_backend.requests.clear()
        for tool in PATHS:
            route(client, tool)
        assert [request.path for request in module_backend.requests] == [PATHS[t] for t in allowed]
    if not allowed:
        assert client.send("tools/list").status == expected
        return

    listed = client.request("tools/list")
    assert [tool["name"] for tool in listed["tools"][:-3]] == allowed
    assert f"among the {len(allowed)} " in listed["tools"][-3]["description"]
    assert listed["cacheScope"] == "private"
    found = client.call("search_tools", {"query": ""}).json()
    assert found["matched"] == found["exposed"] == len(allowed)
    assert client.execute("return Object.keys(api)").json() == allowed
    for hidden in PATHS.keys() - allowed:
        slip = hidden[:-1]
        texts = [
            client.call("search_tools", {"query": hidden}).text,
            client.call("get_api_types").text,
            client.send("tools/call", {"name": slip}).text,
            client.send(
                "tools/call", {"name": "get_api_types", "arguments": {"tools": [slip]}}
            ).text,
            client.execute(f"return api.{slip}()").error,
        ]
        assert hidden not in "".join(texts)


def test_a_denied_call_says_so_and_hidden_types_stay_hidden(server, authority):
    def client(**claims):
        return server.client("/mcp/default/oauth", headers=authority.bearer(**claims))

    denied = client(scope="mcp").call("get_orders_v1")
    assert "orders:lines:read" in denied.error
    assert denied.code == "access_denied"
    salary = {"types": ["Salary"]}
    assert "amount" in client(scope="mcp pay", role="hr").call("get_api_types", salary).text
    with pytest.raises(RpcError, match="Unknown types"):
        client(scope="mcp").call("get_api_types", salary)


def test_challenges_and_metadata_come_from_the_public_url(toolgate, backend, issuer):
    public = "https://mcp.example/shop/mcp"
    protection = {"authorizationServers": [issuer.url], "scopes": ["mcp"]}
    server = toolgate.serve(
        API, backend.url, "--public-url", public, oauth2Configuration=protection
    )
    metadata = "/.well-known/oauth-protected-resource/shop/mcp"
    pointer = f'resource_metadata="https://mcp.example{metadata}", scope="mcp"'

    def challenge(headers):
        spoofed = {"X-Forwarded-Host": "evil.example", **headers}
        response = server.client("/mcp", headers=spoofed).send("tools/list")
        return response.status, response.headers["WWW-Authenticate"]

    assert challenge({}) == (401, f"Bearer {pointer}")
    assert challenge(issuer.bearer(exp=PAST)) == (401, f'Bearer error="invalid_token", {pointer}')
    lacking = challenge(issuer.bearer(aud=public))
    assert lacking == (403, f'Bearer error="insufficient_scope", {pointer}')
    assert challenge(issuer.bearer(aud=f"{server.base}/mcp", scope="mcp"))[0] == 403
    assert challenge(issuer.bearer(aud=public, scope="mcp")) == (200, None)
    described = web.get(server.base + metadata).json()
    assert (described["resource"], described["authorization_servers"]) == (public, [issuer.url])


def test_metadata_exists_only_with_oauth(server):
    def status(name):
        return web.get(
            f"{server.base}/.well-known/oauth-protected-resource/mcp/default/{name}"
        ).status

    assert [status("oauth"), status("open"), status("absent")] == [200, 404, 404]


@pytest.fixture
def protected(toolgate, backend, issuer):
    return toolgate.serve(API, backend.url, oauth2Configuration=issuer.protects())


def status(server, headers):
    return server.client(headers=headers).send("tools/list").status


def test_each_family_of_signatures_is_accepted(protected, issuer):
    algorithms = ["RS256", "RS512", "PS256", "ES256", "ES384", "EdDSA"]
    for algorithm in algorithms:
        issuer.add_key(algorithm, algorithm)
    assert [status(protected, issuer.bearer(key)) for key in algorithms] == [200] * len(algorithms)
    assert [request.path for request in issuer.requests].count("/keys") == 1


def test_a_remembered_token_ends_with_its_key_its_time_and_its_plan(protected, backend, issuer):
    issuer.key_headers["Cache-Control"] = "max-age=1"
    old = issuer.bearer()
    assert status(protected, old) == 200
    issuer.add_key("second", "ES256")
    assert status(protected, issuer.bearer("second")) == 200
    del issuer.keys["first"]
    eventually(lambda: status(protected, old) == 401)

    def admitted_briefly():
        headers = issuer.bearer("second", exp=int(time.time()) + 2)
        return status(protected, headers) == 200 and headers

    brief = eventually(admitted_briefly)
    eventually(lambda: status(protected, brief) == 401)

    lasting = issuer.bearer("second")
    assert status(protected, lasting) == 200
    stricter = manifests.exposed(
        API, backend.url, oauth2Configuration=issuer.protects(scopes=["a"])
    )
    manifests.write(protected.manifest, stricter)
    eventually(lambda: status(protected, lasting) == 403)


def test_made_up_key_ids_do_not_flood_the_issuer(protected, issuer):
    started = time.monotonic()
    for number in range(40):
        assert status(protected, issuer.bearer(header={"kid": str(number)})) == 401
    reads = [request.path for request in issuer.requests].count("/keys")
    assert reads <= 5 + time.monotonic() - started


@pytest.mark.parametrize("fault", ["down", "error", "impostor", "secret key"])
def test_an_issuer_that_cannot_be_trusted_lets_nobody_in(protected, backend, issuer, fault):
    headers = issuer.bearer()
    if fault == "down":
        issuer.close()
    elif fault == "error":
        issuer.on("/keys", Reply(status=500))
    elif fault == "impostor":
        issuer.metadata["issuer"] = "https://other.example"
    else:
        secret = base64.urlsafe_b64encode(b"s" * 33).decode()
        issuer.on("/keys", {"keys": [{"kty": "oct", "kid": "first", "k": secret}]})
        headers = signed("s" * 33, "HS256", issuer)
    response = protected.client(headers=headers).send("tools/call", {"name": "get_news"})
    assert response.status == (401 if fault == "secret key" else 503)
    assert not backend.requests


def test_a_callers_token_stays_with_the_proxy(protected, backend, issuer):
    for revision in STATELESS, WITH_SESSION:
        protected.client(revision=revision, headers=issuer.bearer()).call("get_news").json()
        assert "Authorization" not in backend.last.headers


@races_a_deadline
def test_a_stream_ends_with_its_token(protected, issuer):
    client = protected.client(headers=issuer.bearer(exp=int(time.time()) + 3))
    message, headers = client.prepare("subscriptions/listen", {"notifications": {}})
    with OpenRequest(protected.url, headers, message).start() as stream:
        assert stream.response.status == 200
        assert "acknowledged" in stream.next_event()["method"]
        assert stream.next_event()["result"]["resultType"] == "complete"


def test_a_policy_can_close_code_mode_by_name(toolgate, backend):
    policies = [{"tools": ["execute_code", "get_*"], "access": False}]
    client = toolgate.serve(
        API, backend.url, toolExposureMode="HYBRID", toolPolicies=policies
    ).client()
    assert list(client.tools()) == ["delete_all", "search_tools", "get_api_types"]
    assert "Access denied" in client.execute("return api.delete_all()").error
    assert not backend.requests


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ({"tools": ["*"], "access": "caller.subject =="}, "access"),
        ({"tools": ["*"], "scopes": True}, "scopes must be"),
        ({"tools": ["*"], "scopes": ['a"b']}, "not a scope"),
        ({"tools": ["*"]}, "scopes or access"),
        ({"tools": [], "access": False}, "at least one tool"),
    ],
)
def test_a_policy_that_cannot_be_built_is_refused(toolgate, backend, policy, cause):
    documents = manifests.exposed(API, backend.url, toolPolicies=[policy])
    result = toolgate.run("validate", "-f", toolgate.write(documents))
    assert result.returncode == 1
    assert cause in result.stderr


def test_a_gate_that_an_edit_breaks_closes_its_endpoint(toolgate, backend):
    server = toolgate.serve(API, backend.url)
    broken = [{"tools": ["delete_*"], "access": "caller.subject =="}]
    manifests.write(server.manifest, manifests.exposed(API, backend.url, toolPolicies=broken))
    eventually(lambda: status(server, {}) == 503)


def test_a_policy_that_guards_nothing_is_pointed_out(toolgate, backend):
    documents = manifests.exposed(
        API, backend.url, toolPolicies=[{"tools": ["x"], "access": False}]
    )
    assert "guards nothing" in toolgate.run("validate", "-f", toolgate.write(documents)).stderr


def test_clients_are_told_to_ask_for_the_scopes_of_policies(server):
    challenge = server.client("/mcp/default/oauth").send("tools/list").headers["WWW-Authenticate"]
    assert challenge.endswith('scope="mcp orders:lines:read pay"')


@races_a_deadline
def test_requests_do_not_take_turns_at_an_issuer_that_hangs(protected, issuer):
    issuer.requests.clear()
    issuer.on("/keys", Reply({}, delay=60))
    with ThreadPoolExecutor(6) as pool:
        statuses = list(pool.map(lambda _: status(protected, issuer.bearer()), range(6)))
    assert statuses == [503] * 6
    assert [request.path for request in issuer.requests].count("/keys") == 1


def test_a_caller_who_leaves_while_keys_are_read_fails_no_other(protected, issuer):
    keys = web.get(f"{issuer.url}/keys").json()
    issuer.on("/keys", Reply(keys, delay=0.5))
    message, headers = protected.client(headers=issuer.bearer()).prepare("tools/list")
    with ThreadPoolExecutor(1) as pool:
        with OpenRequest(protected.url, headers, message):
            eventually(lambda: [request.path for request in issuer.requests].count("/keys") == 2)
            other = pool.submit(status, protected, issuer.bearer(sub="ben"))
            time.sleep(0.1)
        assert other.result() == 200


def test_an_edit_while_the_issuer_is_down_keeps_its_keys(protected, backend, issuer):
    client = protected.client(headers=issuer.bearer())
    assert "execute_code" not in client.tools()
    issuer.on("/keys", Reply(status=500))
    plan = {"oauth2Configuration": issuer.protects(), "toolExposureMode": "CODE"}
    manifests.write(protected.manifest, manifests.exposed(API, backend.url, **plan))
    eventually(lambda: "execute_code" in client.tools())


def test_a_callers_calls_still_count_after_its_rate_is_edited(toolgate, backend):
    def documents(rate, **plan):
        limits = {"maxConcurrentCallsPerCaller": 1, "maxRequestsPerSecond": rate}
        return manifests.exposed(API, backend.url, limits=limits, backendTimeout=60_000, **plan)

    backend.on("/payroll", Reply({}, delay=60))
    server = toolgate.serve_manifests(documents(1000))
    client = server.client()
    message, headers = client.prepare("tools/call", {"name": "get_payroll"})
    with OpenRequest(client.url, headers, message):
        eventually(lambda: backend.requests)
        manifests.write(server.manifest, documents(2000, readOnly=True))
        eventually(lambda: "delete_all" not in client.tools())
        assert client.call("get_news").code == "busy"
