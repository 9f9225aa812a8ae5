"""A shop with artifacts of every kind, and the rules that hold from files and in a cluster alike.

`TestServing` needs the fixture `shop`: a `Site` that serves `everything`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

from . import manifests
from .backend import Backend, Reply
from .client import Client, ToolResult
from .custom import ANY_INPUT, SHOP, giving, handler, script
from .gates import Authorizer
from .issuer import Issuer
from .manifests import Document
from .streams import OpenRequest
from .waiting import eventually, races_a_deadline

ORDER = {"id": "7", "lines": ["a", "b"], "card": "4111", "note": ""}
BY_ID = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
LINES = {"type": "object", "properties": {"lines": {"type": "integer"}}, "required": ["lines"]}
NULLS = {
    "type": "object",
    "properties": {
        "size": {"type": "integer", "default": 20, "maximum": 100},
        "a.b": {"type": ["string", "null"], "enum": ["x", None], "default": None},
    },
}
FIXED = {"count": 1, "ratio": 0.5, "rush": False, "none": None, "a.b": [1, None], "id": "${id}"}
META = {"shop.example/team": "support", "depth": {"level": 1, "list": [True, None]}}
SUMMARY = handler(
    """const lines: number = ctx.api.get_orders_id({id: input.id}).content.lines.length;
    return {structuredContent: {lines}, content: [{type: "text", text: `${lines} lines`}]};""",
    "get_orders_id",
    title="Order summary",
    description="One order in a sentence.",
    access='caller.claims.role == "support"',
    scopes="orders:read",
    inputSchema=BY_ID,
    outputSchema=LINES,
    annotations={"readOnlyHint": True},
    _meta=META,
)
TOOLS = {
    "summary": SUMMARY,
    "rush": {"input": BY_ID, "tool": "POST /orders", "arguments": {"body": FIXED}},
    "strays": script("return rs.callTool('get_stock', {}).ok", "get_orders_id"),
    "borrows": script(
        "return rs.callTool('depot:1', 'get_stock', {}).content", "depot:1/get_stock"
    ),
    "dives": script("return input.n ? rs.callTool('dives', {n: input.n - 1}).content : 0", "dives"),
    "dropped": giving("1", access=False),
    "defaults": giving("input", inputSchema=NULLS),
    "facts": giving("{who: ctx.session.subject, transport, accessMode, request, requestId}"),
    "waits": handler(
        """signal.addEventListener('abort', () => ctx.api.delete_orders_id({id: 'aborted'}));
        ctx.progress(1, 2, 'half');
        await new Promise(resolve => setTimeout(resolve, 60000));""",
        "delete_orders_id",
    ),
    "confirms": giving(
        """[ctx.api.delete_orders_id({id: 'once'}).ok,
        await ctx.elicit({message: 'Sure?',
            requestedSchema: {type: 'object', properties: {}}}, 'sure')]""",
        "delete_orders_id",
    ),
    "returns": handler("return input.result", inputSchema=ANY_INPUT),
    "typed": handler("return input.result", inputSchema=ANY_INPUT, outputSchema=LINES),
    "throws": handler("throw new Error('hush')"),
    "fails": handler("rs.fail('Closed today')"),
    "count": giving("transport", access=False, workload={"capabilities": ["count"]}),
    "refund": giving("1", workload={"capabilities": ["refund"], "handoff": "payments"}),
    "ship": giving("1", workload={"capabilities": ["count"], "handoff": "absent"}),
}
FILTERS = {
    "get_orders_id": {
        "jsonRetain": ["/id", "/lines", "/note"],
        "jsonPatches": [
            {"op": "add", "path": "/seen", "value": {"by": [None, 1]}},
            {"op": "add", "path": "/seen/at", "value": None},
        ],
    },
    "get_stock": {"compact": True, "convertToToon": True},
}
SKILL = "---\nname: refunds\ndescription: How to refund an order.\n---\nAsk first.\n"


class Site(Protocol):
    def apply(self, *documents: Document) -> None:
        """Creates these resources, or replaces those of the same names."""

    def remove(self, document: Document) -> None: ...

    def fault(self, document: Document) -> str:
        """What is reported of a resource that has a fault."""

    def client(self, name: str = "api", headers: dict[str, str] | None = None) -> Client: ...


@dataclass
class Shop:
    site: Site
    backend: Backend
    issuer: Issuer
    authorizer: Authorizer
    payments: Backend

    def client(self, role: str = "support", scope: str = "orders:read") -> Client:
        return self.site.client(headers=self.issuer.bearer(role=role, scope=scope))


def another_plan(name: str, backend: Backend, **plan: Any) -> list[Document]:
    spec = {"service": {"name": "api"}, "backendEndpoint": backend.url, **plan}
    exposition = manifests.resource("Exposition", name, {"configurationPlan": name})
    return [manifests.resource("ConfigurationPlan", name, spec), exposition]


@contextmanager
def everything(site: Site) -> Iterator[tuple[Shop, list[Document]]]:
    with Backend() as backend, Issuer() as issuer, Authorizer() as authorizer, Backend() as pay:
        backend.on("GET /orders/7", ORDER)
        backend.on("/stock", {"nails": 3, "glue": None})
        backend.on("/depot/stock", lambda request: {"as": request.headers["Authorization"]})
        backend.on("/manual.md", "Read me")
        backend.on("/notes/3", "Fragile")
        workload = {"authorizer": authorizer.url, "handoffs": {"payments": pay.url}}
        arguments = [{"name": "sku", "required": True, "completions": ["nail", "glue"]}]
        manual = {"remoteContent": f"{backend.url}/manual.md", "remoteSecret": "depot"}
        resources = {
            "shop://terms.md": {"name": "terms", "text": "Pay.", "annotations": {"priority": 0.5}},
            "shop://manual": {"name": "manual", **manual},
            "ui://card": {"name": "card", "text": "<p>", "tools": [{"rush": None}]},
        }
        protected = {"oauth2Configuration": issuer.protects(), "toolExposureMode": "HYBRID"}
        documents = [
            manifests.custom_tools(TOOLS),
            manifests.custom_tools({"reports.revenue": giving("9")}, "reports", service="api:1"),
            manifests.filters(FILTERS),
            manifests.prompts({"restock": {"arguments": arguments, "result": "Reorder ${sku}."}}),
            manifests.resources(resources, {"file:///notes/{id}": {"name": "note"}}),
            manifests.skills({"refunds": {"inline": {"SKILL.md": SKILL}}}),
            *manifests.exposed(SHOP, backend.url, **protected),
            *manifests.exposed(
                SHOP, f"{backend.url}/depot", name="depot", credential={"token": "key"}, **protected
            ),
            *another_plan("runtimes", backend, workload=workload),
            *another_plan("reports", backend, artifacts=["reports"]),
        ]
        yield Shop(site, backend, issuer, authorizer, pay), documents


class TestServing:
    def test_a_handler_is_listed_as_written_and_runs(self, shop):
        listed = shop.client().tools()["summary"]
        for key in ("title", "description", "inputSchema", "outputSchema", "_meta"):
            assert listed[key] == SUMMARY[key]
        assert listed["annotations"]["readOnlyHint"] is True
        result = shop.client().call("summary", {"id": "7"})
        assert (result.text, result["structuredContent"]) == ("2 lines", {"lines": 2})

    def test_a_declarative_tool_hides_its_target_and_sends_every_scalar(self, shop):
        assert "post_orders" not in shop.client().tools()
        shop.client().call("rush", {"id": "7"}).json()
        assert shop.backend.last.json() == {**FIXED, "id": "7"}

    def test_a_script_reaches_what_it_declares_five_levels_deep(self, shop):
        client = shop.client()
        assert client.call("strays").json() is False
        assert client.call("borrows").json() == {"as": "Bearer key"}
        assert client.call("dives", {"n": 4}).json() == 0
        assert "nesting depth" in client.call("dives", {"n": 5}).text

    def test_access_and_scopes_gate_a_tool(self, shop):
        assert "dropped" not in shop.client().tools()
        before = len(shop.backend.requests)
        for client in (shop.client(role="guest"), shop.client(scope="other")):
            response = client.send("tools/call", {"name": "summary", "arguments": {"id": "7"}})
            assert b"2 lines" not in response.body
        assert "summary" not in shop.client(role="guest").tools()
        assert len(shop.backend.requests) == before

    def test_input_is_validated_and_gets_its_defaults(self, shop):
        client = shop.client()
        assert client.tools()["defaults"]["inputSchema"] == NULLS
        assert client.call("defaults").json() == {"size": 20, "a.b": None}
        assert client.call("defaults", {"size": 101}).code == "invalid_input"
        assert client.call("facts", {"extra": 1}).code == "invalid_input"

    def test_a_handler_knows_its_caller_but_no_credential(self, shop):
        facts = shop.client().call("facts").json()
        assert (facts["who"], facts["transport"], facts["accessMode"]) == ("ana", "http", "user")
        assert facts["requestId"] == 1
        assert "content-type" in facts["request"]["headers"]
        assert "authorization" not in facts["request"]["headers"]

    @races_a_deadline
    def test_a_handler_reports_progress_and_is_told_of_a_cancellation(self, shop):
        client = shop.client()
        params = {"name": "waits", "_meta": {"progressToken": 1}}
        message, headers = client.prepare("tools/call", params)
        with OpenRequest(client.url, headers, message) as request:
            assert request.start().next_event()["params"]["message"] == "half"
        eventually(lambda: shop.backend.last.path == "/orders/aborted")

    def test_resuming_after_a_question_repeats_no_call(self, shop):
        can_answer = {"io.modelcontextprotocol/clientCapabilities": {"elicitation": {}}}
        params = {"name": "confirms", "_meta": can_answer}
        state = shop.client().request("tools/call", params)["requestState"]
        params |= {"requestState": state, "inputResponses": {"sure": {"action": "decline"}}}
        result = ToolResult(shop.client().request("tools/call", params))
        assert result.json() == [True, {"action": "decline"}]
        assert [request.path for request in shop.backend.requests].count("/orders/once") == 1

    def test_a_result_is_checked_and_only_rs_fail_tells_the_caller(self, shop):
        client = shop.client()
        image = {"type": "image", "mimeType": "image/png", "data": "AA=="}
        assert client.call("returns", {"result": {"content": [image]}})["content"] == [image]
        wrong = {"content": [], "structuredContent": {"lines": "hush"}}
        for tool, arguments in [
            ("returns", {"result": {}}),
            ("typed", {"result": wrong}),
            ("throws", {}),
        ]:
            result = client.call(tool, arguments)
            assert result.code == "internal"
            assert "hush" not in str(result)
        assert "Closed today" in client.call("fails").error

    def test_resources_add_to_one_catalog_that_code_mode_shows(self, shop):
        client = shop.client()
        found = client.call("search_tools", {"query": "revenue"}).json()["tools"]
        assert found[0]["name"] == "reports.revenue"
        assert "lines: number" in client.call("get_api_types", {"tools": ["summary"]}).text
        assert client.execute("return api['reports.revenue']().content").json() == 9

    def test_a_plan_applies_only_the_artifacts_that_it_names(self, shop):
        client = shop.site.client("reports")
        assert {"reports.revenue", "post_orders"} <= set(client.tools())
        assert "summary" not in client.tools()
        assert client.call("get_orders_id", {"id": "7"}).json() == ORDER

    def test_a_workload_gets_what_its_authorizer_and_handoffs_allow(self, shop):
        def runtime(envelope):
            return shop.site.client("runtimes", {"Toolgate-Envelope": envelope})

        assert set(runtime("count refund").tools()) == {"count", "refund", "ship"}
        assert set(runtime("refund").tools()) == {"refund"}
        assert runtime("count").call("count").json() == "workload"
        asked = shop.authorizer.asked("call")[-1]
        assert (asked["envelope"], asked["name"], asked["capabilities"]) == (
            "count",
            "count",
            ["count"],
        )
        assert runtime("refund").call("count").code == "access_denied"
        assert runtime("count").call("ship").code == "access_denied"
        for answer, agrees in [
            ({"allow": False}, False),
            (Reply(status=500), False),
            (Reply({"allow": True}, delay=30), False),
            ({"allow": True}, True),
        ]:
            shop.payments.default = answer
            assert runtime("refund").call("refund").is_error is not agrees

    def test_filters_apply_to_direct_and_scripted_calls_and_fail_closed(self, shop):
        client = shop.client()
        filtered = {
            "id": "7",
            "lines": ["a", "b"],
            "note": "",
            "seen": {"by": [None, 1], "at": None},
        }
        assert client.call("get_orders_id", {"id": "7"}).json() == filtered
        assert client.execute("return api.get_orders_id({id: '7'}).content").json() == filtered
        assert client.call("get_stock").text == "nails: 3"
        shop.backend.on("GET /orders/8", "card 4111")
        assert "4111" not in client.call("get_orders_id", {"id": "8"}).error

    def test_prompts_are_filled_in_and_completed(self, shop):
        client = shop.client()
        prompt = client.request("prompts/get", {"name": "restock", "arguments": {"sku": "glue"}})
        assert prompt["messages"][0]["content"]["text"] == "Reorder glue."
        typed = {
            "ref": {"type": "ref/prompt", "name": "restock"},
            "argument": {"name": "sku", "value": "n"},
        }
        assert client.request("completion/complete", typed)["completion"]["values"] == ["nail"]

    def test_resources_templates_apps_and_skills_are_read(self, shop):
        client = shop.client()
        for uri, text in {
            "shop://terms.md": "Pay.",
            "shop://manual": "Read me",
            "file:///notes/3": "Fragile",
            "ui://card": "<p>",
            "skill://refunds/SKILL.md": SKILL,
        }.items():
            [content] = client.request("resources/read", {"uri": uri})["contents"]
            assert content["text"] == text
        [fetched] = [request for request in shop.backend.requests if request.path == "/manual.md"]
        assert fetched.headers["Authorization"] == "Bearer key"
        listed = {each["uri"]: each for each in client.request("resources/list")["resources"]}
        assert listed["shop://terms.md"]["annotations"] == {"priority": 0.5}
        assert client.tools()["rush"]["_meta"]["ui"]["resourceUri"] == "ui://card"
        assert len(client.request("skills/list")["skills"]) == 1
