"""Custom tools: their three bodies, their gates, and what their own calls may reach."""

import json

import pytest

from support import manifests
from support.backend import Backend, Reply
from support.client import WITH_SESSION, RpcError
from support.custom import ANY_INPUT, SHOP, giving, script, shop
from support.manifests import handler
from support.streams import Stdio
from support.waiting import eventually

SKU = {"type": "object", "properties": {"sku": {"type": "string"}}, "required": ["sku"]}
ONE_ORDER = {"input": SKU, "tool": "GET /orders/{id}", "arguments": {"id": "${sku}"}}
STOCK = "rs.callTool('get_stock')"


def test_a_declarative_tool_replaces_its_target_and_sends_only_its_arguments(toolgate, backend):
    fixed = {"shop": "north", "count": "${count}", "to": {"city": "${to.city}"}, "gift": "${gift}"}
    order = {"input": ANY_INPUT, "tool": "POST /orders", "arguments": fixed}
    client = toolgate.serve_manifests(
        shop(backend.url, {"one": ONE_ORDER, "order": order})
    ).client()

    tools = client.tools()
    assert list(tools) == ["one", "order", "delete_orders_id", "get_stock"]
    assert [tools[name]["annotations"]["readOnlyHint"] for name in ("one", "order")] == [
        True,
        False,
    ]
    client.call("order", {"count": 2, "to": {"city": "Oslo", "zip": 1}, "shop": "south"})
    assert backend.last.json() == {"shop": "north", "count": 2, "to": {"city": "Oslo"}}
    client.call("one", {"sku": "a/b"})
    assert backend.last.target == "/orders/a%2Fb"
    assert "sku" in client.call("one").error
    with pytest.raises(RpcError, match="Unknown tool"):
        client.call("get_orders_id", {"id": "1"})


def test_only_code_is_listed_whatever_the_plan_selects(toolgate, backend):
    tools = {"one": ONE_ORDER, "count": script(f"return {STOCK}.content", "get_stock")}
    client = toolgate.serve_manifests(
        shop(backend.url, tools, includedOperations=["count"])
    ).client()
    assert list(client.tools()) == ["count"]
    assert client.call("count").json() == {"ok": True}


def test_a_script_calls_only_what_it_declares(toolgate, backend):
    code = """return [rs.callTool('delete_orders_id', {id: '1'}),
        rs.callTool('api:1', 'get_stock', {})]
        .map(r => [r.error.code, r.error.message.includes('allow-list')])"""
    client = toolgate.serve_manifests(shop(backend.url, {"t": script(code, "get_stock")})).client()
    assert client.call("t").json() == [[-32602, True]] * 2
    assert not backend.requests


def test_a_script_can_wrap_the_generated_tool_of_its_own_name(toolgate, backend):
    tools = {"get_stock": script(f"return [{STOCK}.content]", "get_stock")}
    client = toolgate.serve_manifests(shop(backend.url, tools)).client()
    assert client.call("get_stock").json() == [{"ok": True}]
    assert list(client.tools()).count("get_stock") == 1


def test_a_failed_script_tells_its_message_but_not_its_code(toolgate, backend):
    tools = {
        "throws": script("const key = 'hush'; throw new Error('no luck')"),
        "fails": script("rs.fail('closed', {until: 9})"),
        "outer": script("return rs.callTool('fails')", "fails"),
    }
    client = toolgate.serve_manifests(shop(backend.url, tools)).client()
    assert client.call("throws").error == "no luck"
    failure = {"message": "closed", "data": {"until": 9}}
    assert json.loads(client.call("fails").error) == failure
    envelope = client.call("outer").json()
    assert (envelope["ok"], envelope["content"]) == (False, failure)


def test_scripts_nest_five_deep(toolgate, backend):
    code = "return input.left ? rs.callTool('deep', {left: input.left - 1}).content : 'bottom'"
    documents = shop(backend.url, {"deep": script(code, "deep")}, toolExposureMode="HYBRID")
    client = toolgate.serve_manifests(documents).client()
    assert client.call("deep", {"left": 4}).json() == "bottom"
    assert "nesting depth" in client.call("deep", {"left": 5}).json()
    assert "nesting depth" in client.execute("return api.deep({left: 4}).content").json()


def test_one_budget_and_one_deadline_hold_for_the_whole_tree(toolgate, backend):
    tools = {
        "inner": script(f"return [1, 2, 3].map(() => {STOCK}.ok)", "get_stock"),
        "outer": script("return [1, 2].map(() => rs.callTool('inner').content)", "inner"),
        "spin": script("for (;;) {}"),
        "patient": script("for (;;) rs.callTool('spin')", "spin"),
    }
    env = {"RESHAPR_GATEWAY_SCRIPTING_MAX_TOOL_CALLS": "6"}
    client = toolgate.serve_manifests(shop(backend.url, tools), env=env).client()
    assert client.call("outer").json() == [[True] * 3, [True, False, False]]
    assert len(backend.requests) == 4
    hasty = shop(backend.url, tools, limits={"timeoutMs": 1500})
    result = toolgate.serve_manifests(hasty, env=env).client().call("patient")
    assert (result.error, result.code) == (
        "Custom tool script timed out after 1500 ms",
        "timeout",
    )


def test_read_only_holds_for_inner_calls(toolgate, backend):
    tools = {"t": giving("ctx.api.delete_orders_id({id: '1'}).error.message", "delete_orders_id")}
    client = toolgate.serve_manifests(shop(backend.url, tools, readOnly=True)).client()
    assert "read-only" in client.call("t").json()
    assert not backend.requests


def test_only_a_tool_with_its_own_access_and_scopes_skips_policies(toolgate, backend):
    code = f"return {STOCK}.ok"
    mapping = {"tool": "GET /stock"}
    tools = {
        "plain": script(code, "get_stock"),
        "half": script(code, "get_stock", access=True),
        "whole": script(code, "get_stock", access=True, scopes=False),
        "mapped": mapping,
        "mapped_whole": {**mapping, "access": True, "scopes": False},
        "secret": script("return 1", scopes="admin"),
        "to_secret": giving("ctx.api.secret().ok", "secret"),
    }
    policies = [{"tools": ["GET /stock"], "scopes": "stock:read"}]
    client = toolgate.serve_manifests(shop(backend.url, tools, toolPolicies=policies)).client()
    called = {name: client.call(name).json() for name in ("plain", "half", "whole", "to_secret")}
    assert called == {"plain": False, "half": False, "whole": True, "to_secret": False}
    assert "stock:read" in client.call("mapped").error
    assert client.call("mapped_whole").json() == {"ok": True}
    assert {"mapped", "secret"}.isdisjoint(client.tools())


def test_access_and_scopes_gate_every_route_to_a_tool(toolgate, backend, issuer):
    tools = {
        "reports.revenue": giving("7", access='caller.claims.role == "support"', scopes="a:b:read"),
        "dropped": giving("1", access=False),
        "dropped_stock": {"tool": "GET /stock", "access": False},
    }
    plan = {"toolExposureMode": "HYBRID", "oauth2Configuration": issuer.protects()}
    public = {"cacheScope": "public"}
    server = toolgate.serve_manifests(shop(backend.url, tools, cachePolicy=public, **plan))

    def routes(**claims):
        client = server.client(headers=issuer.bearer(**claims))
        return {
            "reports.revenue" in client.tools(),
            not client.call("reports.revenue").is_error,
            "revenue" in client.call("search_tools", {"query": "revenue"}).text,
            "revenue" in client.call("get_api_types").text,
            client.execute("return rs.callTool('reports.revenue').ok").json(),
        }

    assert routes(role="support", scope="a:read") == {True}
    assert routes(role="support") == routes(role="sales", scope="a:b:read") == routes() == {False}
    client = server.client(headers=issuer.bearer(role="support", scope="a:read"))
    assert {"dropped", "dropped_stock", "get_stock"}.isdisjoint(client.tools())
    with pytest.raises(RpcError, match="Unknown tool"):
        client.call("dropped")
    assert client.request("tools/list")["cacheScope"] == "private"
    assert "a:b:read" in server.client().send("tools/list").headers["WWW-Authenticate"]


@pytest.mark.parametrize("flags", [[], ["--trusted"]])
def test_trust_skips_scopes_and_policies_but_never_widens_the_catalog(toolgate, backend, flags):
    tools = {
        "mode": giving("[accessMode, transport, request, ctx.session]"),
        "scoped": giving("1", scopes="admin"),
        "ruled": giving("1", access='caller.claims.role == "support"'),
        "for_system": giving("1", access='accessMode == "system"'),
        "dropped": giving("1", access=False),
    }
    policies = [{"tools": ["get_stock"], "access": False}]
    plan = {"toolPolicies": policies, "includedOperations": ["GET /stock"]}
    with Stdio("-f", toolgate.write(shop(backend.url, tools, **plan)), *flags) as stdio:
        stdio.send("tools/list", id=1)
        listed = {tool["name"] for tool in stdio.receive()["result"]["tools"]}
        stdio.send("tools/call", {"name": "mode"}, id=2)
        facts = json.loads(stdio.receive()["result"]["content"][0]["text"])
    assert listed == ({"mode", "scoped", "for_system", "get_stock"} if flags else {"mode"})
    assert facts == ["system" if flags else "user", "stdio", None, None]


def test_custom_tools_are_searched_and_typed(toolgate, backend):
    lines = {"type": "object", "properties": {"lines": {"$ref": "#/$defs/count"}}}
    summary = handler(
        "return {structuredContent: {lines: 2}, content: []}",
        title="Order summary",
        description="One parcel in a sentence.",
        inputSchema=SKU,
        outputSchema={**lines, "required": ["lines"], "$defs": {"count": {"type": "integer"}}},
    )
    documents = shop(backend.url, {"summary": summary, "one": ONE_ORDER}, toolExposureMode="CODE")
    client = toolgate.serve_manifests(documents).client()
    assert client.call("search_tools", {"query": "parcel"}).json()["tools"][0]["name"] == "summary"
    types = " ".join(client.call("get_api_types", {"tools": ["summary", "one"]}).text.split())
    assert "sku: string" in types
    assert "lines: number" in types
    assert "lines?: string[]" in types
    assert client.execute("return api.summary({sku: 'a'}).content.lines").json() == 2


def test_a_failed_run_does_not_show_what_a_custom_tool_called(toolgate, backend):
    tools = {"buy": script("return rs.callTool('post_orders', {code: 'hush'}).ok", "post_orders")}
    client = toolgate.serve_manifests(shop(backend.url, tools, toolExposureMode="CODE")).client()
    report = client.execute("api.buy(); throw 1").error
    assert "buy({}): succeeded [may have changed something]" in report
    assert "hush" not in report


BROKEN = {
    "needs access": {"handler": "return 1", "scopes": False},
    "needs scopes": {"handler": "return 1", "access": True},
    "exactly one of": {"script": "return 1", "tool": "GET /stock"},
    "line 2": handler("const a = 1;\nconst = 2;"),
    'did you mean "get_stock"': handler("return 1", "get_stok"),
    'no operation "GET /nowhere"': {"tool": "GET /nowhere"},
    "write ${sku} in place of": {**ONE_ORDER, "arguments": {"id": "${input.sku}"}},
    "${id} is not in the tool's input": {"tool": "POST /orders", "arguments": {"id": "${id}"}},
    "type: object": handler("return 1", inputSchema={"type": "array"}),
    "not a usable JSON Schema": handler("return 1", inputSchema={"required": 7}),
    "leads only to itself": handler("return 1", inputSchema={"allOf": [{"$ref": "#"}]}),
    "access:": handler("return 1", access="caller.claims.role =="),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_validate_names_what_is_wrong_with_a_tool(toolgate, cause):
    done = toolgate.run("validate", "-f", toolgate.write(shop("http://shop", {"t": BROKEN[cause]})))
    assert done.returncode == 1
    assert cause in done.stderr


def test_a_clash_of_names_gives_both_sources(toolgate):
    def fault(documents):
        return toolgate.run("validate", "-f", toolgate.write(documents)).stderr

    spec = {"service": {"name": "api"}, "customTools": {"t": giving("2")}}
    twice = fault(
        [*shop("http://shop", {"t": giving("1")}), manifests.resource("CustomTools", "more", spec)]
    )
    assert "api-tools" in twice
    assert "more" in twice
    generated = fault(shop("http://shop", {"get_stock": giving("1")}))
    assert "api-tools" in generated
    assert "GET /stock" in generated


def two_services(backend, pricing, own=None, other=None):
    quote = script(
        "return rs.callTool('pricing:1', input.tool, {id: '7'})",
        "pricing:1/get_orders_id",
        "pricing:1/list",
        "pricing:1/delete_orders_id",
    )
    theirs = {"list": script(f"return [{STOCK}.content]", "get_stock")}
    other = {"includedOperations": ["GET /stock"], **(other or {})}
    return [
        *shop(backend.url, {"quote": quote}, **(own or {})),
        *shop(pricing.url, theirs, name="pricing", **other),
    ]


def test_a_script_reaches_another_service_with_that_plans_backend_and_credential(toolgate, backend):
    with Backend() as pricing:
        other = {"credential": {"token": "theirs"}, "apiKey": True}
        key = manifests.secret("pricing-api-key", {"key": "k"})
        server = toolgate.serve_manifests([*two_services(backend, pricing, other=other), key])
        client = server.client("/mcp/default/api")
        assert client.call("quote", {"tool": "get_orders_id"}).json()["content"] == {"ok": True}
        assert pricing.last.target == "/orders/7"
        assert pricing.last.headers["Authorization"] == "Bearer theirs"
        assert client.call("quote", {"tool": "list"}).json()["content"] == [{"ok": True}]
        assert not backend.requests

        refused = toolgate.run("validate", "-f", server.manifest)
        assert 'Service "pricing' in refused.stderr
        assert "allowAnonymous" in refused.stderr


def test_a_token_is_exchanged_for_another_service_once_until_that_changes(
    toolgate, backend, issuer
):
    issuer.on("/token", lambda _: {"access_token": f"token-{len(backend.requests)}"})
    client = {"clientId": "me", "tokenEndpoint": f"{issuer.url}/token"}
    entry = {"authMethod": "OAUTH2_TOKEN_EXCHANGE", "oauth2ClientConfiguration": client}
    gate = {"oauth2Configuration": issuer.protects()}
    other = {**gate, "credential": entry}
    server = toolgate.serve_manifests(two_services(backend, backend, gate, other))
    ana, ben = (server.client("/mcp/default/api", headers=issuer.bearer(sub=sub)) for sub in "ab")

    def sent(caller):
        assert caller.call("quote", {"tool": "get_orders_id"}).json()["ok"]
        return backend.last.headers["Authorization"].removeprefix("Bearer ")

    assert [sent(caller) for caller in (ana, ben, ana)] == ["token-0", "token-1", "token-0"]
    edited = two_services(backend, backend, gate, {**other, "audit": True})
    manifests.write(server.manifest, edited)
    eventually(lambda: sent(ana) != "token-0")


def test_a_write_whose_answer_fails_its_schema_is_reported_as_made(toolgate, backend):
    schema = {"type": "object", "required": ["id"]}
    order = {"input": ANY_INPUT, "tool": "POST /orders", "arguments": {}, "outputSchema": schema}
    documents = shop(backend.url, {"order": order}, toolExposureMode="CODE")
    error = toolgate.serve_manifests(documents).client().execute("api.order(); throw 1").error
    assert backend.last.method == "POST"
    assert "internal error [may have changed something]" in error


@pytest.mark.parametrize("side", ["own", "other"])
def test_either_plans_read_only_holds_across_services(toolgate, backend, side):
    documents = two_services(backend, backend, **{side: {"readOnly": True}})
    client = toolgate.serve_manifests(documents).client("/mcp/default/api")
    assert "read-only" in client.call("quote", {"tool": "delete_orders_id"}).json()["content"]
    assert client.call("quote", {"tool": "get_orders_id"}).json()["ok"]
    assert [request.method for request in backend.requests] == ["GET"]


def test_a_service_of_another_namespace_is_out_of_reach(toolgate, backend):
    documents = two_services(backend, backend, other={"namespace": "elsewhere"})
    done = toolgate.run("validate", "-f", toolgate.write(documents))
    assert done.returncode == 1
    assert "pricing" in done.stderr


def test_another_services_policies_believe_only_issuers_that_it_trusts(toolgate, backend, issuer):
    def reaches(oauth):
        other = {
            "toolPolicies": [{"tools": ["*"], "scopes": "admin"}],
            "oauth2Configuration": oauth,
        }
        documents = two_services(
            backend, backend, {"oauth2Configuration": issuer.protects()}, other
        )
        client = toolgate.serve_manifests(documents).client(
            "/mcp/default/api", headers=issuer.bearer(scope="admin")
        )
        return client.call("quote", {"tool": "get_orders_id"}).json()["ok"]

    assert reaches(issuer.protects())
    assert not reaches({"authorizationServers": [backend.url]})


def test_another_services_credential_is_asked_for_before_anything_runs(toolgate, backend):
    documents = two_services(backend, backend, other={"credential": {"useElicitation": True}})
    client = toolgate.serve_manifests(documents).client("/mcp/default/api", WITH_SESSION)
    with pytest.raises(RpcError) as asked:
        client.call("quote", {"tool": "get_orders_id"})
    assert asked.value.data["elicitations"][0]["message"].startswith("pricing")
    assert not backend.requests


def test_an_edited_tool_is_served_without_a_restart(toolgate, backend):
    server = toolgate.serve_manifests(shop(backend.url, {"t": giving("1")}))
    assert server.client().call("t").json() == 1
    manifests.write(server.manifest, shop(backend.url, {"t": giving("2")}))
    eventually(lambda: server.client().call("t").json() == 2)


def test_a_timeline_says_when_each_call_was_made(toolgate, backend):
    backend.on("/stock", Reply({}, 404, delay=0.02))
    client = toolgate.serve(SHOP, backend.url, toolExposureMode="CODE").client()
    params = {"name": "execute_code", "arguments": {"code": "api.get_stock(); api.post_orders()"}}
    assert "toolgate/timeline" not in client.request("tools/call", params)["_meta"]
    result = client.request("tools/call", {**params, "_meta": {"toolgate/timeline": True}})
    first, second = result["_meta"]["toolgate/timeline"]["calls"]
    assert (first["tool"], first["outcome"], first["ok"], second["ok"]) == (
        "get_stock",
        "HTTP 404",
        False,
        True,
    )
    assert second["startMs"] >= first["durationMs"] >= 20
