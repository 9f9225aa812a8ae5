"""Plans for runtimes that bring their own authority."""

import json
import threading

import pytest

from support import manifests
from support.backend import Reply
from support.client import WITH_SESSION, RpcError, ToolResult
from support.gates import Authorizer
from support.scripts import SHOP
from support.streams import Stdio
from support.waiting import free_port

ENVELOPE = "toolgate/envelope"
COUNT = {"type": "object", "properties": {"count": {"type": "integer", "default": 1}}}


def tool(capabilities, code="return 'ran'", **more):
    workload = {"capabilities": capabilities, **more.pop("workload", {})}
    return {"script": code, "workload": workload, **more}


def paying(handoff):
    order = "return rs.callTool('post_orders', {item: input.count}).content"
    more = {"inputSchema": COUNT, "tools": [{"tool": "post_orders"}]}
    return tool(["spend"], order, workload={"handoff": handoff}, **more)


TOOLS = {
    "stock": {
        "access": False,
        "scopes": "nobody:has",
        "workload": {"capabilities": ["read"]},
        "tools": [{"tool": "get_items"}, {"tool": "helper"}],
        "handler": """
            const ok = ctx.api.get_items().ok && ctx.api.helper().ok;
            const text = JSON.stringify({ok, transport, request, ctx: [ctx.session, ctx.client]});
            return {content: [{type: "text", text}]};
        """,
    },
    "pay": paying("till"),
    "pay_nowhere": paying("absent"),
    "helper": {"script": "return 1", "access": True, "scopes": False},
}


@pytest.fixture
def authorizer():
    with Authorizer() as mock:
        yield mock


@pytest.fixture
def resources(backend, authorizer):
    def build(tools=TOOLS, workload=None, **plan):
        urls = {
            "authorizer": f"{authorizer.url}/ask",
            "handoffs": {"till": f"{authorizer.url}/till"},
        }
        plan = {"toolExposureMode": "HYBRID", "workload": {**urls, **(workload or {})}, **plan}
        return [*manifests.exposed(SHOP, backend.url, **plan), manifests.custom_tools(tools)]

    return build


def holding(server, envelope, **options):
    return server.client(headers={"Toolgate-Envelope": envelope}, **options)


def native(client):
    return [name for name in client.tools() if name in TOOLS or name.startswith("get_items")]


def is_denied(result):
    return result.is_error and result.code == "access_denied"


def test_only_declaring_tools_exist_and_each_caller_sees_its_own(toolgate, resources, authorizer):
    server = toolgate.serve_manifests(resources(cachePolicy={"cacheScope": "public"}))
    assert native(holding(server, "read")) == ["stock"]
    asked = {question.pop("name"): question for question in authorizer.asked()}
    assert sorted(asked) == ["pay", "pay_nowhere", "stock"]
    assert asked["stock"].pop("correlationId")
    assert asked["stock"] == {
        "envelope": "read",
        "phase": "list",
        "capabilities": ["read"],
        "exposition": "default/api",
    }
    assert native(server.client()) == []
    client = holding(server, "read spend", revision=WITH_SESSION)
    assert native(client) == ["pay", "pay_nowhere", "stock"]
    listed = holding(server, "read").request("tools/list")
    assert (listed["cacheScope"], listed["ttlMs"]) == ("private", 0)
    for name in ["helper", "get_items"]:
        with pytest.raises(RpcError, match="Unknown tool"):
            client.call(name)
    assert "handoffs has no" in server.stderr


def test_everything_that_shows_tools_agrees_with_the_authorizer(toolgate, resources):
    server = toolgate.serve_manifests(resources())
    for envelope, sees in [("read", False), ("read spend", True)]:
        client = holding(server, envelope)
        found = client.call("search_tools").json()["tools"]
        assert ("pay" in [each["name"] for each in found]) == sees
        assert ("pay(" in client.call("get_api_types").text) == sees
        assert ("pay" in client.execute("return Object.keys(api)").json()) == sees
        assert (
            '"pay"' in client.execute("return rs.callTool('pays').error.message").json()
        ) == sees
        with pytest.raises(RpcError) as unknown:
            client.call("pays")
        assert ('"pay"' in unknown.value.message) == sees


def test_each_call_asks_again_but_inner_calls_do_not(toolgate, resources, authorizer, backend):
    client = holding(toolgate.serve_manifests(resources()), "read")
    answer = client.call("stock").json()
    assert (answer["ok"], answer["transport"]) == (True, "workload")
    assert [(each["phase"], each["name"]) for each in authorizer.asked()] == [("call", "stock")]
    assert client.execute("return [api.stock().ok, api.stock().ok]").json() == [True, True]
    assert len(authorizer.asked("call")) == 3

    backend.requests.clear()
    authorizer.default = lambda request: {"allow": request.json()["phase"] == "list"}
    assert is_denied(client.call("stock"))
    assert client.execute("return api.stock().ok").json() is False
    assert is_denied(client.call("pay", {"count": "many"}))
    assert not backend.requests


def test_only_an_explicit_yes_allows(toolgate, resources, authorizer, backend):
    server = toolgate.serve_manifests(resources(workload={"timeoutMs": 250}))
    client, yes = holding(server, "read spend hush"), {"allow": True}
    authorizer.on("/elsewhere", yes)
    for answer in [
        {"allow": False},
        {"allow": "true"},
        {"allow": 1},
        {},
        [True],
        b"true",
        b"",
        b'{"allow": false, "allow": true}',
        "hush",
        {**yes, "padding": "x" * 70_000},
        Reply(yes, 500),
        Reply(yes, 403),
        Reply(status=204),
        Reply(yes, 307, {"Location": "/elsewhere"}),
        Reply(raw=b""),
        Reply(yes, delay=30),
    ]:
        authorizer.on("/ask", answer)
        assert is_denied(client.call("stock")), answer
        assert native(client) == []
        authorizer.on("/ask", yes)
        authorizer.on("/till", answer)
        assert is_denied(client.call("pay")), answer
    assert not backend.requests
    assert "it took too long" in server.stderr
    assert "hush" not in server.stderr


def test_an_authorizer_that_is_down_denies(toolgate, resources):
    down = {"authorizer": f"http://127.0.0.1:{free_port()}/ask?key=hush"}
    server = toolgate.serve_manifests(resources(workload=down))
    result = holding(server, "read").call("stock")
    assert is_denied(result)
    assert "hush" not in json.dumps(result) + server.stderr


def test_a_handoff_comes_last_and_sees_the_arguments(toolgate, resources, authorizer, backend):
    server = toolgate.serve_manifests(resources())
    client = holding(server, "spend")
    assert is_denied(holding(server, "read").call("pay"))
    assert "Invalid arguments" in client.call("pay", {"count": "many"}).error
    assert 'lacks the handoff "absent"' in client.call("pay_nowhere").error
    assert not authorizer.asked("handoff")
    assert not backend.requests

    authorizer.requests.clear()
    assert client.call("pay").json() == {"ok": True}
    assert [request.path for request in authorizer.requests] == ["/ask", "/till"]
    call, handoff = authorizer.asked()
    assert handoff == {**call, "phase": "handoff", "handoff": "till", "arguments": {"count": 1}}


def test_another_tool_does_not_get_around_a_handoff(toolgate, resources, authorizer, backend):
    wrapper = tool([], "return rs.callTool('pay', {}).ok", tools=[{"tool": "pay"}])
    client = holding(toolgate.serve_manifests(resources({**TOOLS, "wrapper": wrapper})), "spend")
    authorizer.on("/till", {"allow": False})
    assert client.call("wrapper").json() is False
    assert not backend.requests


def test_the_envelope_reaches_only_those_who_decide(toolgate, resources, authorizer, backend):
    headers = {"request": {"allow": ["authorization", "toolgate-envelope", "x-note"]}}
    server = toolgate.serve_manifests(resources(audit=True, headerPolicy=headers))
    signed = {"grants": ["read"], "signature": "hush", "serial": 2**70}
    for sent, meta, expected in [
        ({"Authorization": "Bearer read.hush"}, {}, "Bearer read.hush"),
        ({"Authorization": "Bearer hush", "Toolgate-Envelope": 'read "hush"'}, {}, 'read "hush"'),
        ({"Toolgate-Envelope": "hush"}, {ENVELOPE: signed}, signed),
    ]:
        client = server.client(headers={**sent, "X-Note": "plain"})
        result = ToolResult(client.request("tools/call", {"name": "stock", "_meta": meta}))
        assert result.json()["ok"]
        assert authorizer.asked()[-1]["envelope"] == expected
        assert backend.last.headers["X-Note"] == "plain"
        assert "hush" not in f"{result}{backend.last.headers}{authorizer.last.headers}"
    assert "mcp.target.name" in server.stderr
    assert "hush" not in server.stderr
    with pytest.raises(RpcError, match="An envelope may have"):
        client.request("tools/list", {"_meta": {ENVELOPE: "x" * 70_000}})


def test_no_message_of_a_batch_borrows_the_envelope_of_another(toolgate, resources):
    client = toolgate.serve_manifests(resources()).client(revision="2025-03-26")
    first, _ = client.prepare("tools/call", {"name": "stock", "_meta": {ENVELOPE: "read"}})
    second, _ = client.prepare("tools/call", {"name": "stock"})
    allowed, refused = client.post([first, second]).json()
    assert not allowed["result"]["isError"]
    assert "same envelope" in refused["error"]["message"]


def test_a_list_asks_about_many_tools_at_once(toolgate, resources, authorizer):
    tools = {f"tool_{number:03}": tool(["read"]) for number in range(96)}
    together = threading.Barrier(32, timeout=20)

    def in_company(request):
        together.wait()
        return {"allow": request.json()["name"].endswith("7")}

    authorizer.default = in_company
    documents = resources(tools, {"timeoutMs": 30_000}, toolExposureMode="TOOLS")
    listed = holding(toolgate.serve_manifests(documents), "read").tools()
    assert list(listed) == [name for name in tools if name.endswith("7")]


def test_the_authorizer_guards_the_backend_credential(toolgate, resources, backend):
    documents = resources(credential={"token": "backend-token"})
    assert toolgate.run("validate", "-f", toolgate.write(documents)).returncode == 0
    spec = {"service": {"name": "api"}, "resources": {"file:///items": {"name": "items"}}}
    client = toolgate.serve_manifests(
        [*documents, manifests.resource("Resources", "r", spec)]
    ).client()
    with pytest.raises(RpcError):
        client.request("resources/read", {"uri": "file:///items"})
    assert is_denied(client.call("stock"))
    assert not backend.requests


def test_a_key_or_a_token_is_needed_too_and_is_no_envelope(toolgate, resources, authorizer, issuer):
    keyed = resources(apiKeySecretRef={"name": "key", "key": "key"})
    for documents, proof in [
        ([*keyed, manifests.secret("key", {"key": "read"})], {"Authorization": "Bearer read"}),
        (resources(oauth2Configuration=issuer.protects()), issuer.bearer()),
    ]:
        server = toolgate.serve_manifests(documents)
        authorizer.requests.clear()
        assert holding(server, "read").send("tools/list").status == 401
        assert not authorizer.requests
        assert is_denied(server.client(headers=proof).call("stock"))
        assert authorizer.asked()[-1]["envelope"] is None
        both = server.client(headers={**proof, "Toolgate-Envelope": "read"})
        assert both.call("stock").json()["ok"]


def test_the_authorizer_can_have_a_private_authority_and_a_token(toolgate, resources):
    with Authorizer(tls=True) as private:
        entry = {"name": "decider", "token": "ours", "certPem": private.ca_pem}
        source = manifests.resource("SecretSource", "decider", {"secrets": [entry]})
        untrusted = toolgate.serve_manifests(resources(workload={"authorizer": private.url}))
        assert is_denied(holding(untrusted, "read").call("stock"))
        documents = resources(workload={"authorizer": private.url, "secretRef": "decider"})
        assert holding(toolgate.serve_manifests([*documents, source]), "read").call("stock").json()
        assert private.last.headers["Authorization"] == "Bearer ours"


def test_a_trusted_process_is_still_asked_about(toolgate, resources):
    file = toolgate.write(resources(toolExposureMode="TOOLS"))
    with Stdio("-f", file, "--trusted") as process:

        def ask(method, envelope, **params):
            process.send(method, {**params, "_meta": {ENVELOPE: envelope}}, id=1)
            return process.receive()["result"]

        assert ask("tools/list", "nothing")["tools"] == []
        assert [each["name"] for each in ask("tools/list", "read")["tools"]] == ["stock"]
        assert ask("tools/call", "nothing", name="stock")["isError"]
        assert not ask("tools/call", "read", name="stock")["isError"]


@pytest.mark.parametrize(
    ("workload", "cause"),
    [
        ({"authorizer": "decider.test/hush"}, "authorizer: "),
        ({"authorizer": "http://me:hush@decider.test"}, "cannot hold credentials"),
        ({"handoffs": {"till": "ftp://decider.test/hush"}}, 'handoff "till"'),
        ({"secretRef": "absent"}, "spec.workload.secretRef"),
    ],
)
def test_a_faulty_workload_is_refused(toolgate, resources, workload, cause):
    done = toolgate.run("validate", "-f", toolgate.write(resources(workload=workload)))
    output = done.stdout + done.stderr
    assert done.returncode == 1
    assert cause in output
    assert "hush" not in output
