"""Output filters."""

import json

import pytest
from jsonschema import Draft202012Validator

from support import manifests
from support.backend import Reply
from support.waiting import eventually

TEXT = {"type": "string"}
USER = {
    "type": "object",
    "properties": {"id": TEXT, "name": TEXT, "pin": TEXT},
    "required": ["id", "name", "pin"],
}
ANSWERS = {"200": {"description": "A user", "content": {"application/json": {"schema": USER}}}}
ADA = {"id": "1", "name": "Ada", "pin": "hush"}

FILTERS = {
    "get_kept": {"jsonRetain": ["/id", "/items/n", "/items/a~1b", "/items/0/m~0", "/absent/x"]},
    "get_patched": {
        "jsonPatches": [
            {"op": "test", "path": "/id", "value": "1"},
            {"op": "replace", "path": "/pin", "value": None},
            {"op": "move", "from": "/name", "path": "/called"},
            {"op": "add", "path": "/tags", "value": ["b"]},
            {"op": "copy", "from": "/id", "path": "/tags/0"},
            {"op": "remove", "path": "/id"},
        ]
    },
    "get_compacted": {"compact": True},
    "get_toon": {"compact": True, "convertToToon": True},
    "get_all": {
        "jsonRetain": ["/rows/id", "/rows/note"],
        "jsonPatches": [{"op": "move", "from": "/rows", "path": "/found"}],
        "compact": True,
        "convertToToon": True,
    },
    "get_grown": {"jsonPatches": [{"op": "copy", "from": "", "path": "/-"}] * 60},
}
PATHS = [name.removeprefix("get_") for name in FILTERS] + ["plain"]
API = manifests.openapi({f"/{path}": {"get": {"responses": ANSWERS}} for path in PATHS})
ID_ONLY = {"jsonRetain": ["/id"]}


@pytest.fixture(scope="module")
def server(module_toolgate, module_backend):
    plan = {"toolExposureMode": "HYBRID", "structuredOutput": True}
    documents = manifests.exposed(API, module_backend.url, **plan)
    return module_toolgate.serve_manifests([*documents, manifests.filters(FILTERS)])


@pytest.fixture
def through(server, module_backend):
    """Calls a tool whose backend gives this answer: the result, and what a script gets."""

    def call(tool, answer):
        module_backend.default = answer
        client = server.client()
        return client.call(tool), client.execute(f"return api.{tool}()").json()

    return call


def json_text(text, status=200):
    return Reply(text.encode(), status, {"Content-Type": "application/json"})


@pytest.mark.parametrize(
    ("tool", "answer", "expected"),
    [
        (
            "get_kept",
            {"items": [{"pin": 1, "m~": 2, "a/b": 3, "n": 4}, {"n": 5, "m~": 6}], **ADA},
            {"items": [{"m~": 2, "a/b": 3, "n": 4}, {"n": 5}], "id": "1"},
        ),
        ("get_kept", [ADA, ADA], [{"id": "1"}, {"id": "1"}]),
        ("get_patched", ADA, {"pin": None, "called": "Ada", "tags": ["1", "b"]}),
        (
            "get_compacted",
            {"z": 0, "a": {"b": [None, {"c": ""}]}, "d": [False, [], " "]},
            {"z": 0, "d": [False, " "]},
        ),
        (
            "get_all",
            {"rows": [{**ADA, "note": None}, {"id": "x,y", "note": ""}]},
            'found[2]{id}:\n  "1"\n  "x,y"',
        ),
    ],
)
def test_the_steps_apply_to_direct_and_scripted_calls(through, tool, answer, expected):
    direct, scripted = through(tool, answer)
    text = expected if isinstance(expected, str) else json.dumps(expected, separators=(",", ":"))
    assert (direct.text, direct.is_error) == (text, False)
    assert scripted["content"] == expected
    assert "hush" not in json.dumps(direct)


def test_numbers_keep_their_digits(through):
    numbers = "[340282366920938463463374607431768211457,0.12345678901234567890123]"
    answer = json_text(f'{{"id": {numbers}}}')
    assert through("get_kept", answer)[0].text == f'{{"id":{numbers}}}'
    assert through("get_toon", answer)[0].text == f"id[2]: {numbers[1:-1]}"


@pytest.mark.parametrize(("answer", "toon"), [("[]", "[]"), ("42", "42"), ('"a:b"', '"a:b"')])
def test_toon_is_a_string_even_where_it_reads_as_json(through, answer, toon):
    direct, scripted = through("get_toon", json_text(answer))
    assert direct.text == scripted["content"] == direct["structuredContent"]["result"] == toon


@pytest.mark.parametrize(
    ("tool", "answer", "cause"),
    [
        ("get_kept", "pin=hush", "not JSON"),
        ("get_kept", json_text('{"id": "hush"} hush'), "not JSON"),
        ("get_kept", json_text('{"id": "hush", "pin": '), "not JSON"),
        ("get_kept", Reply(b"hush", headers={"Content-Type": "image/png"}), "not JSON"),
        ("get_kept", json_text('"hush"'), "neither an object nor an array"),
        ("get_patched", {**ADA, "id": "hush"}, "fails the test of patch 1"),
        ("get_patched", {"id": "1", "pin": "hush"}, "lacks the place that patch 3 names"),
        ("get_toon", json_text("[" * 9999 + '"hush"' + "]" * 9999), "128 levels"),
        ("get_grown", ["hush" * 1000], "grows past the limit"),
    ],
)
def test_a_filter_that_fails_lets_nothing_through(through, server, tool, answer, cause):
    direct, scripted = through(tool, answer)
    assert cause in direct.error
    assert "The call succeeded" in direct.error
    assert not scripted["ok"]
    assert cause in scripted["error"]["message"]
    assert "hush" not in json.dumps([direct, scripted]) + server.stderr


def test_an_empty_body_succeeds(through):
    direct, scripted = through("get_patched", Reply(status=204))
    assert (direct.text, direct.is_error) == ("HTTP 204 No Content", False)
    assert (scripted["ok"], scripted["status"]) == (True, 204)


def test_an_error_is_filtered_or_else_loses_its_body(through):
    direct, scripted = through("get_kept", Reply(ADA, 409))
    assert direct.error == 'HTTP 409 Conflict\n{"id":"1"}'
    assert (scripted["status"], scripted["content"]) == (409, {"id": "1"})
    direct, scripted = through("get_kept", Reply("<p>hush</p>", 502))
    assert direct.error == "HTTP 502 Bad Gateway (its body is withheld: it is not JSON)"
    assert (scripted["ok"], scripted["status"], scripted["content"]) == (False, 502, None)


def test_a_large_answer_is_filtered(through):
    direct, scripted = through("get_kept", [{**ADA, "bio": "hush" * 500}] * 1000)
    assert direct.json() == scripted["content"] == [{"id": "1"}] * 1000


def test_schemas_and_types_describe_the_filtered_answer(server, through):
    client = server.client()
    schemas = {name: tool.get("outputSchema") for name, tool in client.tools().items()}
    assert list(schemas["get_plain"]["properties"]) == ["id", "name", "pin"]
    assert list(schemas["get_kept"]["properties"]) == ["id"]
    assert list(schemas["get_toon"]["properties"]) == ["result"]
    assert "properties" not in schemas["get_patched"]
    for tool in ["get_kept", "get_toon", "get_patched"]:
        Draft202012Validator(schemas[tool]).validate(through(tool, ADA)[0]["structuredContent"])

    def types(tool):
        return client.call("get_api_types", {"tools": [tool]}).text.split("declare const api")[1]

    assert "pin: string" in types("get_plain")
    assert "pin?: string" in types("get_compacted")
    assert "id?: string" in types("get_kept")
    assert "pin" not in types("get_kept")
    assert "ToolResult<string>" in types("get_toon")
    assert "pin" not in types("get_patched")


LONG = "/teams/{team}/members/with-a-rather-long-path/that-goes-on/and-on/until-cut"
NAMED = manifests.openapi(
    {
        "/user.json": {"get": {"operationId": "users/read"}},
        LONG.replace("{team}", "all"): {"get": {"operationId": "members"}},
    }
)


def test_every_spelling_of_a_tool_finds_it_under_every_naming(toolgate, backend):
    backend.default = ADA
    user, members = toolgate.serve(NAMED, backend.url).client().tools()
    plans = [{}, {"toolNaming": "operationId"}, {"maxToolNameLength": 20}]
    keys = [(user, members), ("GET /user.json", "members"), ("users_read", members)]
    documents = []
    for at, pair in enumerate(keys):
        documents.append(manifests.filters(dict.fromkeys(pair, ID_ONLY), name=f"keys-{at}"))
        for number, plan in enumerate(plans):
            name = f"plan-{at}-{number}"
            service, *rest = manifests.exposed(NAMED, backend.url, artifacts=[f"keys-{at}"], **plan)
            rest[0]["metadata"]["name"] = rest[1]["metadata"]["name"] = name
            rest[1]["spec"]["configurationPlan"] = name
            documents += rest
    server = toolgate.serve_manifests([service, *documents])
    for at in range(len(keys)):
        for number in range(len(plans)):
            client = server.client(f"/mcp/default/plan-{at}-{number}")
            assert [client.call(name).json() for name in client.tools()] == [{"id": "1"}] * 2


def test_custom_tools_are_filtered_and_so_is_what_they_call(toolgate, backend):
    backend.default = ADA
    handler = {"access": True, "scopes": False}
    text = "{type: 'text', text: JSON.stringify(user)}"
    user = f"const user = {json.dumps(ADA)};"
    tools = {
        "inner": {"tools": [{"tool": "get_kept"}], "script": "return rs.callTool('get_kept', {})"},
        "mapped": {"tool": "GET /compacted", "arguments": {}},
        "mapped_own": {"tool": "GET /toon", "arguments": {}},
        "scripted": {"script": f"{user} return user"},
        "handled": {
            **handler,
            "outputSchema": USER,
            "handler": f"{user} return {{content: [{text}], structuredContent: user}}",
        },
        "pictured": {
            **handler,
            "handler": "return {content: [{type: 'image', mimeType: 'image/png', data: 'hush'}]}",
        },
    }
    filters = dict.fromkeys(
        ["get_kept", "get_compacted", "scripted", "handled", "pictured"], ID_ONLY
    )
    filters |= {"get_toon": {"convertToToon": True}, "mapped_own": {"jsonRetain": ["/name"]}}
    documents = manifests.exposed(API, backend.url, excludedOperations=["GET /kept"])
    client = toolgate.serve_manifests(
        [*documents, manifests.custom_tools(tools), manifests.filters(filters)]
    ).client()
    assert client.call("inner").json()["content"] == {"id": "1"}
    assert client.call("mapped").json() == client.call("scripted").json() == {"id": "1"}
    assert client.call("mapped_own").json() == {"name": "Ada"}
    handled = client.call("handled")
    assert handled.json() == handled["structuredContent"] == {"id": "1"}
    Draft202012Validator(client.tools()["handled"]["outputSchema"]).validate({"id": "1"})
    pictured = client.call("pictured")
    assert "not JSON" in pictured.error
    assert "hush" not in json.dumps(pictured)


def test_a_handler_keeps_its_types_under_toon_and_its_failure_under_any_filter(toolgate, backend):
    user = f"return {{content: [], structuredContent: {json.dumps(ADA)}}}"
    failure = "return {isError: true, content: [{type: 'text', text: 'hush'}]}"
    tools = {"user": manifests.handler(user, outputSchema=USER), "fail": manifests.handler(failure)}
    filters = {"user": {**ID_ONLY, "convertToToon": True}, "fail": ID_ONLY}
    documents = manifests.exposed(API, backend.url, toolExposureMode="HYBRID")
    documents += [manifests.custom_tools(tools), manifests.filters(filters)]
    client = toolgate.serve_manifests(documents).client()
    assert list(client.tools()["user"]["outputSchema"]["properties"]) == ["result"]
    assert client.call("user")["structuredContent"] == {"result": 'id: "1"'}
    assert client.execute("return api.user().content").json() == 'id: "1"'
    assert client.call("fail").error == "The tool failed (its answer is withheld: it is not JSON)"


def test_filtered_structured_content_takes_the_place_of_prose(toolgate, backend):
    prose = {"type": "text", "text": "The pin is hush"}
    image = {"type": "image", "mimeType": "image/png", "data": "hush"}
    result = {"content": [prose, image], "structuredContent": {**ADA, "note": None}}
    filters = {
        "kept": ID_ONLY,
        "toon": {**ID_ONLY, "convertToToon": True},
        "compacted": {"compact": True},
    }
    tools = dict.fromkeys(filters, manifests.handler(f"return {json.dumps(result)}"))
    documents = [manifests.custom_tools(tools), manifests.filters(filters)]
    client = toolgate.serve_manifests([*manifests.exposed(API, backend.url), *documents]).client()
    kept, toon, compacted = map(client.call, filters)
    assert kept.json() == kept["structuredContent"] == {"id": "1"}
    assert toon.text == toon["structuredContent"]["result"] == 'id: "1"'
    assert "hush" not in json.dumps([kept, toon])
    assert (compacted["content"], compacted["structuredContent"]) == ([prose, image], ADA)


def test_a_custom_tool_named_like_a_generated_one_does_not_shed_the_filter(toolgate, backend):
    backend.default = ADA
    tools = {
        "get_kept": {"script": f"return {json.dumps(ADA)}"},
        "get_toon": {"tool": "GET /plain", "arguments": {}},
    }
    documents = [manifests.custom_tools(tools), manifests.filters(dict.fromkeys(tools, ID_ONLY))]
    client = toolgate.serve_manifests([*manifests.exposed(API, backend.url), *documents]).client()
    assert [client.call(name).json() for name in tools] == [{"id": "1"}] * 2


def patch(**fields):
    return {"get_kept": {"jsonPatches": [fields]}}


@pytest.mark.parametrize(
    ("filters", "cause"),
    [
        ({"get_kept": {"jsonRetain": ["id"]}}, "must start with /"),
        ({"get_kept": {"jsonRetain": ["/a~b"]}}, "write ~0 for a ~"),
        ({"get_kept": {"jsonRetain": []}}, "give 1 to 1000 pointers"),
        ({"get_kept": {"jsonRetian": ["/id"]}}, "jsonRetian"),
        (patch(op="delete", path="/pin"), "delete"),
        (patch(op="move", path="/a"), "jsonPatches[0].from"),
        (patch(op="move", path="/a/b", **{"from": "/a"}), "into itself"),
        (patch(op="remove", path="/a", value=1), "only add, replace and test"),
        ({"get_kept": ID_ONLY, "GET /kept": {"compact": True}}, "already has another filter"),
    ],
)
def test_a_faulty_filter_is_refused(toolgate, filters, cause):
    file = toolgate.write([*manifests.exposed(API, "http://shop.test"), manifests.filters(filters)])
    done = toolgate.run("validate", "-f", file)
    assert done.returncode == 1
    assert cause in done.stdout + done.stderr


def test_two_resources_cannot_filter_one_tool_differently(toolgate):
    documents = [
        *manifests.exposed(API, "http://shop.test"),
        manifests.filters({"get_kept": ID_ONLY}, name="a"),
    ]

    def validate(second):
        return toolgate.run(
            "validate", "-f", toolgate.write([*documents, manifests.filters(second, name="b")])
        )

    assert validate({"get_kept": ID_ONLY}).returncode == 0
    done = validate({"get_kept": {"compact": True}})
    assert done.returncode == 1
    assert 'of ToolsOutputFilters "a"' in done.stdout + done.stderr
    done = validate({"get_kpet": ID_ONLY})
    assert done.returncode == 0
    assert '"get_kpet"' in done.stdout + done.stderr


def test_a_new_filter_that_is_broken_closes_its_tool(toolgate, backend):
    backend.default = ADA
    documents = manifests.exposed(API, backend.url)
    server = toolgate.serve_manifests(documents)
    client = server.client()
    manifests.write(
        server.manifest, [*documents, manifests.filters({"get_kept": {"jsonRetain": ["id"]}})]
    )
    eventually(lambda: client.call("get_kept").is_error)
    backend.requests.clear()
    assert "was not called" in client.call("get_kept").error
    assert not backend.requests
    assert client.call("get_plain").json() == ADA
