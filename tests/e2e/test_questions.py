"""Handlers that ask the client for input, and how they resume."""

import asyncio
import json

import mcp
import pytest

from support import web
from support.backend import Reply
from support.client import STATELESS, WITH_SESSION, RpcError, ToolResult
from support.custom import ANY_INPUT, giving, shop
from support.manifests import handler
from support.paths import BINARY
from support.streams import Stdio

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
TOOLS = {
    "confirms": CONFIRMS,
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
}
CAN_ANSWER = {"elicitation": {}, "sampling": {}, "roots": {}}
YES = {"action": "accept", "content": {"note": "go"}}


@pytest.fixture(scope="module")
def server(module_toolgate, module_backend):
    documents = shop(module_backend.url, TOOLS, toolExposureMode="HYBRID")
    return module_toolgate.serve_manifests(documents)


@pytest.fixture(autouse=True)
def shop_backend(module_backend):
    module_backend.requests.clear()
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
        "sampling/createMessage": {
            "role": "assistant",
            "content": {"type": "text", "text": "a"},
            "model": "m",
        },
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
