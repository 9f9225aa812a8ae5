"""Prompts: their lists, their messages, completion, and asking the user for an argument."""

import asyncio
import json

import pytest
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult, PromptReference

from support import manifests
from support.client import REVISIONS, STATELESS, WITH_SESSION
from support.content import complaints, listen, offering, refusal
from support.paths import BINARY
from support.streams import Stdio
from support.waiting import eventually

SOUND = {"type": "audio", "mimeType": "audio/wav", "data": "UklG\nRg=="}
LINK = {"type": "resource_link", "name": "Order", "uri": "shop://orders/${id}"}
PROMPTS = {
    "restock": {
        "title": "Restock",
        "description": "Orders more of an item.",
        "arguments": [
            {"name": "sku", "required": True, "completions": ["TEA-pot", "pot", "cup", "Potato"]},
            {"name": "note", "completions": [f"n{number}" for number in range(150)]},
        ],
        "result": "Reorder ${sku} (${note}) from ${HOME}.",
    },
    "review": {
        "arguments": [{"name": "id"}],
        "messages": [{"content": SOUND}, {"role": "assistant", "content": LINK}],
    },
    "refund": {
        "arguments": [{"name": "order"}, {"name": "why", "required": True, "ask": "Why?"}],
        "result": "Refund ${order}: ${why}",
    },
}
CAN_ANSWER = {"io.modelcontextprotocol/clientCapabilities": {"elicitation": {}}}


@pytest.fixture(scope="module")
def server(module_toolgate, module_backend):
    return module_toolgate.serve_manifests(offering(module_backend.url, manifests.prompts(PROMPTS)))


def get(client, name, **arguments):
    return client.request("prompts/get", {"name": name, "arguments": arguments})["messages"]


def text_of(client, name, **arguments):
    [message] = get(client, name, **arguments)
    assert message["role"] == "user"
    return message["content"]["text"]


@pytest.mark.parametrize("revision", REVISIONS)
def test_a_prompt_is_listed_with_only_what_mcp_defines(server, revision):
    result = server.client(revision=revision).request("prompts/list")
    assert result["prompts"][1] == {
        "name": "restock",
        "title": "Restock",
        "description": "Orders more of an item.",
        "arguments": [{"name": "sku", "required": True}, {"name": "note", "required": False}],
    }
    assert ("ttlMs" in result) == (revision == STATELESS)


def test_arguments_are_inserted_once_and_other_placeholders_stay(server):
    client = server.client()
    said = text_of(client, "restock", sku='${note} "$1\\', note="${sku}")
    assert said == 'Reorder ${note} "$1\\ (${sku}) from ${HOME}.'
    assert text_of(client, "restock", sku=7, note=None) == "Reorder 7 () from ${HOME}."


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"name": "restock"}, "missing: sku"),
        ({"name": "restock", "arguments": {"sku": ["a"]}}, "must be strings"),
        ({"name": "restock", "arguments": "sku"}, "must be an object"),
        ({"name": "other"}, "Unknown prompt"),
    ],
)
def test_a_bad_request_is_invalid_params(server, params, cause):
    error = refusal(server.client(), "prompts/get", **params)
    assert error.code == -32602
    assert cause in error.message


def test_each_revision_gets_the_content_types_that_it_has(server):
    assert get(server.client(), "review", id="7") == [
        {"role": "user", "content": {**SOUND, "data": "UklGRg=="}},
        {"role": "assistant", "content": {**LINK, "uri": "shop://orders/7"}},
    ]
    sound, link = get(server.client(revision="2024-11-05"), "review", id="7")
    assert sound["content"]["resource"]["blob"] == "UklGRg=="
    assert link["content"] == {"type": "text", "text": "Order: shop://orders/7"}


def test_completion_puts_prefixes_first_and_gives_a_hundred_at_most(server):
    def complete(name, value):
        params = {"ref": {"type": "ref/prompt", "name": "restock"}}
        params["argument"] = {"name": name, "value": value}
        return server.client().request("completion/complete", params)["completion"]

    assert complete("sku", "PO")["values"] == ["pot", "Potato", "TEA-pot"]
    many = complete("note", "")
    assert (len(many["values"]), many["total"], many["hasMore"]) == (100, 150, True)
    assert complete("other", "") == {"values": [], "total": 0, "hasMore": False}
    assert refusal(server.client(), "completion/complete", ref={"type": "x"}).code == -32602


def test_the_user_is_asked_for_a_missing_argument_and_can_set_no_other(server):
    client = server.client()
    params = {"name": "refund", "arguments": {"order": "7"}, "_meta": CAN_ANSWER}
    asked = client.request("prompts/get", params)
    [(key, question)] = asked["inputRequests"].items()
    assert (asked["resultType"], question["params"]["message"]) == ("input_required", "Why?")

    params["requestState"] = asked["requestState"]
    answer = {"action": "accept", "content": {"why": "broken", "order": "8"}}
    done = client.request("prompts/get", {**params, "inputResponses": {key: answer}})
    assert done["messages"][0]["content"]["text"] == "Refund 7: broken"
    declined = refusal(client, "prompts/get", **params, inputResponses={key: {"action": "decline"}})
    assert "missing: why" in declined.message


@pytest.mark.parametrize("revision", [WITH_SESSION, STATELESS])
def test_a_client_that_cannot_be_asked_is_told_what_is_missing(server, revision):
    client = server.client(revision=revision)
    assert "missing: why" in refusal(client, "prompts/get", name="refund").message
    assert text_of(client, "refund", why="late") == "Refund : late"


@pytest.mark.parametrize(("transport", "mode"), [("http", "auto"), ("stdio", "legacy")])
def test_the_official_client_lists_completes_and_answers(server, transport, mode):
    async def answer(_, question):
        return ElicitResult(action="accept", content={"why": f"you asked {question.message}"})

    async def session(target):
        async with Client(target, mode=mode, elicitation_callback=answer) as client:
            listed = await client.list_prompts()
            reference = PromptReference(type="ref/prompt", name="restock")
            completed = await client.complete(reference, {"name": "sku", "value": "c"})
            prompt = await client.get_prompt("refund", {"order": "7"})
            return len(listed.prompts), completed.completion.values, prompt.messages[0].content.text

    arguments = ["serve", "--stdio", "-f", str(server.manifest)]
    stdio = StdioServerParameters(command=str(BINARY), args=arguments)
    seen = asyncio.run(session(server.url if transport == "http" else stdio))
    assert seen == (3, ["cup"], "Refund 7: you asked Why?")


def test_an_answer_on_standard_input_counts_while_an_edit_is_broken(toolgate, backend):
    manifest = toolgate.write(offering(backend.url, manifests.prompts(PROMPTS)))
    with Stdio("-f", manifest) as stdio:
        hello = {"protocolVersion": WITH_SESSION, "capabilities": {"elicitation": {}}}
        stdio.send("initialize", hello, id=1)
        stdio.receive()
        stdio.send("prompts/get", {"name": "refund"}, id=2)
        question = stdio.receive()

        def is_closed():
            stdio.send("ping", id=3)
            return "error" in stdio.receive()

        broken = [{"tools": ["*"], "access": "caller.subject =="}]
        manifests.write(manifest, offering(backend.url, toolPolicies=broken))
        eventually(is_closed)
        answer = {"action": "accept", "content": {"why": "late"}}
        stdio.write(json.dumps({"jsonrpc": "2.0", "id": question["id"], "result": answer}).encode())
        assert stdio.receive()["result"]["messages"][0]["content"]["text"] == "Refund : late"


def test_of_two_prompts_with_one_name_the_first_wins_and_both_are_named(toolgate, backend):
    first = manifests.prompts({"hi": {"result": "first"}}, "a-team")
    second = manifests.prompts({"hi": {"result": "second"}, "bye": {"result": "bye"}}, "b-team")
    server = toolgate.serve_manifests(offering(backend.url, first, second))
    assert [text_of(server.client(), name) for name in ("hi", "bye")] == ["first", "bye"]
    server.wait_for("hi is in both Prompts a-team and Prompts b-team")


def test_a_stream_hears_of_a_changed_list_only_if_it_asked(toolgate, backend):
    server = toolgate.serve_manifests(offering(backend.url))
    with listen(server.client(), promptsListChanged=True, resourcesListChanged=False) as stream:
        assert stream.next_event()["params"]["notifications"] == {"promptsListChanged": True}
        added = [
            manifests.resources({"a:b": {"name": "b", "text": ""}}),
            manifests.prompts(PROMPTS),
        ]
        manifests.write(server.manifest, offering(backend.url, *added))
        assert stream.next_event()["method"] == "notifications/prompts/list_changed"
        manifests.write(server.manifest, offering(backend.url, added[0]))
        assert stream.next_event()["method"] == "notifications/prompts/list_changed"


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        ({}, "either result or messages"),
        ({"result": "", "arguments": [{"name": "a"}, {"name": "a"}]}, "a is declared twice"),
        ({"messages": [{"content": {"type": "video"}}]}, "whose type is text, image"),
        ({"messages": [{"content": {**SOUND, "data": "no!"}}]}, "data is not base64"),
        ({"messages": [{"content": {"type": "resource"}}]}, "needs resource.uri"),
    ],
)
def test_a_faulty_prompt_is_refused_with_its_cause(toolgate, backend, prompt, cause):
    said = complaints(toolgate, offering(backend.url, manifests.prompts({"bad": prompt})))
    assert "spec.prompts[bad]" in said
    assert cause in said
