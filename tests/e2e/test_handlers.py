"""Handlers: what they are given, what they may return, and how they talk to the client."""

import asyncio
import json

import mcp
import pytest

from support import official, web
from support.backend import Reply
from support.client import REVISIONS, STATELESS, WITH_SESSION, RpcError, ToolResult
from support.custom import ANY_INPUT, giving, shop
from support.manifests import handler
from support.paths import BINARY
from support.streams import OpenRequest, Stdio
from support.waiting import eventually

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
FORM = "{message: 'Sure?', requestedSchema: {type: 'object', properties: {note: {type: 'string'}}}}"
CONFIRMS = handler(
    f"""const first = ctx.api.post_orders({{key: Math.random(), at: Date.now(), n: input.n}});
    ctx.progress(1);
    const answer = await ctx.elicit({FORM}, 'confirm');
    if (answer.action === 'accept') ctx.api.delete_orders_id({{id: first.content.id}});
    ctx.progress(2);
    return {{content: [{{type: 'text', text: JSON.stringify([first.content.id, answer])}}]}};""",
    "post_orders",
    "delete_orders_id",
    inputSchema=ANY_INPUT,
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
    "confirms": CONFIRMS,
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
    "asks_all": giving(
        f"""await Promise.all([ctx.elicit({FORM}), ctx.roots(),
        ctx.sample({{messages: [], maxTokens: 5}})])"""
    ),
    "wanders": handler(
        f"""ctx.api.post_orders({{size: request.headers['content-length']}});
        await ctx.elicit({FORM}, 'confirm'); return {{content: []}}""",
        "post_orders",
    ),
    "signs": giving(
        "[ctx.api.post_orders({requestId, correlationId}).ok, await ctx.elicit({message: 'OK?'})]",
        "post_orders",
    ),
    "asks_about_one": giving(
        f"""await Promise.all([1, 2].map(async n => {{
            await ctx.api.get_stock();
            if (n === 1) await ctx.elicit({FORM}, 'confirm');
            return ctx.api.post_orders({{n, key: Math.random()}}).ok;
        }}))""",
        "get_stock",
        "post_orders",
    ),
    "asks_about_each": giving(
        """await Promise.all(['slow', '7'].map(async id => {
            await ctx.api.get_orders_id({id});
            return (await ctx.elicit({message: id})).content.id;
        }))""",
        "get_orders_id",
    ),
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
CAN_ANSWER = {"elicitation": {}, "sampling": {}, "roots": {}}
YES = {"action": "accept", "content": {"note": "go"}}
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
    module_backend.on("POST /orders", lambda _: {"id": f"made-{len(module_backend.requests)}"})
    module_backend.on("/stock", {})
    return module_backend


def sent(backend):
    return [f"{request.method} {request.path}" for request in backend.requests]


def ask(client, name, arguments=None, earlier=None, capabilities=CAN_ANSWER, **answers):
    params = {"name": name, "arguments": arguments or {}}
    params["_meta"] = {"io.modelcontextprotocol/clientCapabilities": capabilities}
    if earlier:
        params |= {"requestState": earlier["requestState"], "inputResponses": answers}
    return ToolResult(client.request("tools/call", params))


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
    assert tools["confirms"]["annotations"]["destructiveHint"] is True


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
    assert both["_meta"]["toolgate/error"]["code"] == "invalid_input"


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
def test_the_signal_is_aborted(toolgate, backend, ending, nested):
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


def test_resuming_after_a_question_repeats_no_call(server, shop_backend):
    client = server.client()
    asked = ask(client, "confirms")
    assert asked["resultType"] == "input_required"
    assert asked["inputRequests"]["confirm"]["params"]["message"] == "Sure?"
    assert "made" not in json.dumps(asked)
    again = ask(client, "confirms", earlier=asked, other=YES)
    assert list(again["inputRequests"]) == ["confirm"]
    done = ask(client, "confirms", earlier=again, capabilities={}, confirm=YES)
    assert done.json() == ["made-1", YES]
    assert sent(shop_backend) == ["POST /orders", "DELETE /orders/made-1"]


def test_each_question_of_a_script_gets_an_answer_of_its_own(server, shop_backend):
    client = server.client()
    code = {
        "code": "api.post_orders({t: Date.now()});"
        "return [1, 2].map(n => api.confirms({n}).content[1].action)"
    }
    first = ask(client, "execute_code", code)
    second = ask(client, "execute_code", code, first, confirm=YES)
    [key] = second["inputRequests"]
    done = ask(client, "execute_code", code, second, **{key: {"action": "decline"}})
    assert done.json() == ["accept", "decline"]
    assert sent(shop_backend) == [
        "POST /orders",
        "POST /orders",
        "DELETE /orders/made-2",
        "POST /orders",
    ]


def test_a_write_that_would_differ_on_resuming_is_not_sent(server, shop_backend):
    client = server.client()
    ask(client, "wanders", earlier=ask(client, "wanders"), confirm=YES)
    assert sent(shop_backend) == ["POST /orders"]


def test_a_resumed_handler_is_told_the_same_ids(server, shop_backend):
    client = server.client()
    asked = ask(client, "signs")
    [(key, question)] = asked["inputRequests"].items()
    assert question["params"]["requestedSchema"] == {"type": "object", "properties": {}}
    assert ask(client, "signs", earlier=asked, **{key: YES}).json() == [True, YES]
    assert sent(shop_backend) == ["POST /orders"]


def test_an_answered_branch_does_not_overtake_those_that_had_run(server, shop_backend):
    client = server.client()
    done = ask(client, "asks_about_one", earlier=ask(client, "asks_about_one"), confirm=YES)
    assert done.json() == [True, True]
    assert [request.json()["n"] for request in shop_backend.requests[2:]] == [2, 1]


def test_questions_that_come_in_another_order_are_not_asked_again(server, shop_backend):
    shop_backend.on("GET /orders/slow", Reply({}, delay=0.2))
    client = server.client()
    asked = ask(client, "asks_about_each")
    answers = {
        key: {"action": "accept", "content": {"id": request["params"]["message"]}}
        for key, request in asked["inputRequests"].items()
    }
    assert ask(client, "asks_about_each", earlier=asked, **answers).json() == ["slow", "7"]


@pytest.mark.parametrize("call", [("t", {}), ("execute_code", {"code": "api.t()"})])
def test_a_credential_that_is_lost_meanwhile_does_not_start_the_request_anew(
    toolgate, backend, issuer, call
):
    plan = {"credential": {"useElicitation": True}, "oauth2Configuration": issuer.protects()}
    documents = shop(backend.url, {"t": CONFIRMS}, toolExposureMode="HYBRID", **plan)
    user, able = issuer.bearer(), {"elicitation": {"form": {}, "url": {}}}
    client = toolgate.serve_manifests(documents).client(headers=user)
    [request] = ask(client, *call, capabilities=able)["inputRequests"].values()
    page, query = request["params"]["url"].split("?")
    web.request("POST", page.rsplit("/", 1)[0] + "/complete", f"{query}&token=t".encode(), user)
    asked = ask(client, *call, capabilities=able)
    backend.on("/stock", Reply({}, 401))
    client.call("get_stock")
    assert ask(client, *call, asked, able, confirm=YES)["resultType"] == "complete"
    assert sent(backend) == ["POST /orders", "GET /stock"]


def test_questions_that_are_gathered_are_asked_together(server):
    asked = ask(server.client(), "asks_all")
    answers = {
        "elicitation/create": YES,
        "roots/list": {"roots": []},
        "sampling/createMessage": {"role": "assistant", "content": BLOCKS[0], "model": "m"},
    }
    given = {key: answers[request["method"]] for key, request in asked["inputRequests"].items()}
    assert ask(server.client(), "asks_all", earlier=asked, **given).json() == list(answers.values())


def test_a_state_is_good_only_for_its_own_request_and_user(toolgate, backend, issuer):
    documents = shop(
        backend.url, {"a": CONFIRMS, "b": CONFIRMS}, oauth2Configuration=issuer.protects()
    )
    server = toolgate.serve_manifests(documents)
    ana, bo = (server.client(headers=issuer.bearer(sub=user)) for user in ("ana", "bo"))
    asked = ask(ana, "a", {"n": 1})
    changed = {"requestState": asked["requestState"][:-2]}
    for client, name, n, state in [
        (bo, "a", 1, asked),
        (ana, "b", 1, asked),
        (ana, "a", 2, asked),
        (ana, "a", 1, changed),
    ]:
        with pytest.raises(RpcError, match="requestState"):
            ask(client, name, {"n": n}, state, confirm=YES)
    assert len(backend.requests) == 1


def test_a_client_that_cannot_be_asked_is_told_why(server):
    with pytest.raises(RpcError) as refused:
        ask(server.client(), "confirms", capabilities={"sampling": {}})
    assert (refused.value.status, refused.value.code) == (400, -32021)
    assert "elicitation" in refused.value.data["requiredCapabilities"]
    assert STATELESS in server.client(revision=WITH_SESSION).call("confirms").error


@pytest.mark.parametrize(
    ("transport", "mode"), [("http", "auto"), ("stdio", "auto"), ("stdio", "legacy")]
)
def test_the_official_client_answers_a_question(server, shop_backend, transport, mode):
    stdio = mcp.StdioServerParameters(
        command=str(BINARY), args=["serve", "--stdio", "-f", str(server.manifest)]
    )
    progress = []

    async def answer(_context, _params):
        return mcp.types.ElicitResult(**YES)

    async def note(done, _total, _message):
        progress.append(done)

    async def main():
        target = server.url if transport == "http" else stdio
        async with mcp.Client(target, mode=mode, elicitation_callback=answer) as client:
            return await client.call_tool("confirms", {}, progress_callback=note)

    assert json.loads(asyncio.run(main()).content[0].text) == ["made-1", YES]
    assert sent(shop_backend) == ["POST /orders", "DELETE /orders/made-1"]
    assert progress[0] == 1


def test_a_client_on_standard_input_can_refuse_a_question(toolgate, backend):
    path = toolgate.write(shop(backend.url, {"t": CONFIRMS}))
    with Stdio("-f", path) as stdio:
        stdio.send(
            "initialize", {"protocolVersion": WITH_SESSION, "capabilities": CAN_ANSWER}, id=0
        )
        stdio.receive()
        stdio.send("tools/call", {"name": "t"}, id=1)
        question = stdio.receive()
        assert question["method"] == "elicitation/create"
        stdio.write(
            json.dumps(
                {"jsonrpc": "2.0", "id": question["id"], "error": {"code": -1, "message": "busy"}}
            ).encode()
        )
        assert "busy" in ToolResult(stdio.receive()["result"]).error


def test_a_client_on_standard_input_can_answer_in_a_batch(toolgate, backend):
    path = toolgate.write(shop(backend.url, {"t": giving("await ctx.roots()")}))
    with Stdio("-f", path) as stdio:
        stdio.send(
            "initialize", {"protocolVersion": "2025-03-26", "capabilities": CAN_ANSWER}, id=0
        )
        stdio.receive()
        stdio.send("tools/call", {"name": "t"}, id=1)
        answer = {"jsonrpc": "2.0", "id": stdio.receive()["id"], "result": {"roots": []}}
        stdio.write(json.dumps([answer]).encode())
        assert ToolResult(stdio.receive()["result"]).json() == {"roots": []}
