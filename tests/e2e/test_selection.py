"""Which operations a plan offers, under which names and with which hints."""

import re

import pytest

from support import manifests
from support.client import RpcError

PETS = manifests.openapi(
    {
        "/pets": {
            "get": {"tags": ["pets"], "summary": "List pets"},
            "post": {"tags": ["pets"], "responses": {"201": {"description": "Made"}}},
        },
        "/pets/{id}": {
            "get": {
                "tags": ["pets"],
                "deprecated": True,
                "description": "See [this](https://a.test).",
            },
            "delete": {"tags": ["pets", "admin"]},
        },
        "/search": {"post": {}},
        "/logout": {"get": {"tags": ["admin"]}},
    }
)
ALL = {"get_pets", "post_pets", "get_pets_id", "delete_pets_id", "post_search", "get_logout"}
READS = {"get_pets", "get_pets_id", "get_logout"}


def gets(paths):
    return manifests.openapi({path: {"get": {"operationId": name}} for path, name in paths.items()})


def routes(server, backend):
    """The path that each tool leads to."""
    client, found = server.client(), {}
    for name, tool in client.tools().items():
        client.call(name, dict.fromkeys(tool["inputSchema"]["required"], "7")).json()
        found[name] = backend.last.path
    return found


@pytest.mark.parametrize(
    ("plan", "offered"),
    [
        ({"includedOperations": ["GET /pets", "GET /unknown"]}, {"get_pets"}),
        ({"includedOperations": ["GET /unknown"]}, set()),
        ({"excludedOperations": ["* /pets*"]}, {"post_search", "get_logout"}),
        ({"includedOperations": ["GET /pets"], "excludedOperations": ["GET /pets"]}, {"get_pets"}),
        ({"includedOperations": ["*{id}"], "excludedOperations": ["DELETE *"]}, {"get_pets_id"}),
        ({"includedTags": ["admin"]}, {"delete_pets_id", "get_logout"}),
        ({"includedTags": ["admin"], "includedOperations": ["GET *"]}, {"get_logout"}),
        ({"excludedTags": ["admin"]}, ALL - {"delete_pets_id", "get_logout"}),
        ({"readOnly": True}, READS),
        ({"readOnly": True, "includedOperations": ["DELETE /pets/{id}"]}, set()),
        ({"readOnly": True, "toolHints": [{"operations": ["*"], "readOnly": True}]}, READS),
        (
            {"readOnly": True, "toolHints": [{"operations": ["GET /logout"], "readOnly": False}]},
            READS - {"get_logout"},
        ),
        (
            {
                "service": {"excludedOperations": ["GET /pets"]},
                "includedOperations": ["GET /pets*"],
            },
            {"get_pets_id"},
        ),
    ],
)
def test_only_selected_operations_are_listed_or_callable(toolgate, backend, plan, offered):
    client = toolgate.serve(PETS, backend.url, **plan).client()
    assert set(client.tools()) == offered
    for name in ALL - offered:
        with pytest.raises(RpcError) as refusal:
            client.call(name)
        assert refusal.value.code == -32602
    assert backend.requests == []


def hints(server):
    """Read-only, destructive and idempotent, for each tool."""
    keys = ["readOnlyHint", "destructiveHint", "idempotentHint"]
    tools = server.client().tools().items()
    return {name: tuple(tool["annotations"][key] for key in keys) for name, tool in tools}


def test_hints_are_spelled_out_and_can_be_corrected(toolgate, backend):
    usual = hints(toolgate.serve(PETS, backend.url))
    assert usual["get_pets"] == (True, False, True)
    assert usual["delete_pets_id"] == (False, True, True)
    assert usual["post_pets"] == (False, False, False)
    assert usual["post_search"] == (False, True, False)

    corrections = [
        {"operations": ["POST /search"], "readOnly": True},
        {"operations": ["GET /logout"], "readOnly": False, "destructive": False},
        {"operations": ["DELETE *"], "idempotent": False},
    ]
    assert hints(toolgate.serve(PETS, backend.url, toolHints=corrections)) == usual | {
        "post_search": (True, False, True),
        "get_logout": (False, False, False),
        "delete_pets_id": (False, True, False),
    }


def test_titles_and_descriptions_come_from_the_operation(toolgate, backend):
    tools = toolgate.serve(PETS, backend.url).client().tools()
    assert (tools["get_pets"]["title"], tools["get_pets"]["description"]) == ("List pets",) * 2
    assert tools["get_pets_id"]["description"] == "Deprecated. See this."
    assert tools["post_search"]["description"] == "POST /search"


def test_names_are_reshaprs_and_its_other_spellings_still_resolve(toolgate, backend):
    long = "/" + "very/" * 20 + "long"
    paths = ["/shops/{shopId}/items", "/items/", "/", "/_meta", "/gift-cards/v2.1", long]
    server = toolgate.serve(gets(dict.fromkeys(paths)), backend.url)
    *short, shortened = routes(server, backend)
    assert short == [
        "get_shops_shopid_items",
        "get_items_",
        "get_",
        "get__meta",
        "get_gift-cards_v2_1",
    ]
    assert re.fullmatch("get_very_.*_long_[0-9a-f]{6}", shortened)
    assert len(shortened) <= 64
    for path in paths[-2:]:
        server.client().call("get" + path.replace("/", "_")).json()
        assert backend.last.path == path


def test_a_name_means_the_same_whatever_is_selected(toolgate, backend):
    description = gets(dict.fromkeys(["/a.b", "/a/b", "/a/{b}"]))
    everything = routes(toolgate.serve(description, backend.url), backend)
    assert len(everything) == 3
    assert everything["get_a_b"] == "/a/b"

    narrowed = toolgate.serve(description, backend.url, excludedOperations=["GET /a/b"])
    assert routes(narrowed, backend) | {"get_a_b": "/a/b"} == everything
    with pytest.raises(RpcError):
        narrowed.client().call("get_a_b")


@pytest.mark.parametrize("limit", [64, 40, 16])
def test_ids_become_safe_unique_and_stable_names(toolgate, backend, limit):
    ids = {"/1": "x" * 79 + "a", "/2": "x" * 79 + "b", "/3": "a.b/c", "/4": "listPets", "/5": None}
    plan = {"toolNaming": "operationId", "maxToolNameLength": limit}
    names = routes(toolgate.serve(gets(ids), backend.url, **plan), backend)
    assert list(names)[2:] == ["a_b_c", "listPets", "get_5"]
    assert len(names) == 5
    assert all(re.fullmatch(f"[A-Za-z0-9_-]{{1,{limit}}}", name) for name in names)

    changed = {"/0": "x" * 79 + "c"} | dict(reversed(ids.items()))
    later = routes(toolgate.serve(gets(changed), backend.url, **plan), backend)
    assert names.items() < later.items()


def test_an_entry_that_matches_nothing_gets_a_warning(toolgate):
    api = manifests.openapi({"/pets": {"get": {"tags": ["pets"]}, "delete": {}}})

    def warnings(**plan):
        done = toolgate.run(
            "validate", "-f", toolgate.write(manifests.exposed(api, "http://shop", **plan))
        )
        assert done.returncode == 0
        return done.stderr

    assert "matches no" not in warnings(excludedOperations=["DELETE *"], includedTags=["pets"])
    assert 'did you mean "DELETE /pets"' in warnings(excludedOperations=["delete_pets"])
    assert 'did you mean "GET /pets"' in warnings(includedOperations=["GET /pet"])
    assert '"Pets" matches no tag' in warnings(excludedTags=["Pets"])
    hint = {"operations": ["GET /pet"], "readOnly": False}
    assert 'spec.toolHints: "GET /pet" matches no' in warnings(toolHints=[hint])
    assert "Service's excludedOperations" in warnings(service={"excludedOperations": ["GET /pet"]})


def test_an_operation_on_another_server_gets_a_warning(toolgate):
    usual, uploads = [{"url": "http://shop"}], [{"url": "http://uploads/"}]
    paths = {
        "/pets": {"get": {}, "put": {"servers": uploads + usual}},
        "/photos": {"servers": uploads, "post": {}, "get": {"servers": usual}},
        "/films": {"post": {"servers": uploads}},
    }

    def warnings(backend, **plan):
        documents = manifests.exposed(manifests.openapi(paths, servers=usual), backend, **plan)
        done = toolgate.run("validate", "-f", toolgate.write(documents))
        assert done.returncode == 0
        return done.stderr

    assert '"POST /photos" and 1 more have `servers`' in warnings("http://mirror")
    assert '"POST /films" has `servers`' in warnings("http://shop", includedOperations=["*films"])
    assert "servers" not in warnings("http://shop", excludedOperations=["POST *"])
    assert "servers" not in warnings("http://mirror", includedOperations=["POST *"])


def test_a_declarative_tool_that_does_not_fit_its_operation_gets_a_warning(toolgate):
    size = {"name": "page[size]", "in": "query"}
    body = {"content": {"application/json": {"schema": {"properties": {"id": {}, "name": {}}}}}}
    api = manifests.openapi({"/pets/{id}": {"put": {"parameters": [size], "requestBody": body}}})

    def warnings(arguments):
        tool = {"input": {"type": "object"}, "tool": "PUT /pets/{id}", "arguments": arguments}
        documents = [*manifests.exposed(api, "http://shop"), manifests.custom_tools({"t": tool})]
        done = toolgate.run("validate", "-f", toolgate.write(documents))
        assert done.returncode == 0
        return done.stderr

    assert "does not fit" not in warnings({"id": "${pet}", "page[size]": "${n}", "name": "Rex"})
    assert "does not fit" not in warnings({"id": 7, "body": "${pet}"})
    assert "Did you mean `page_size`?" in warnings({"id": "${pet}", "page_sise": 1})
    assert "`id` is required" in warnings({})


@pytest.mark.parametrize("guard", ["plan", "service", "policy", "filter", None])
def test_an_argument_is_no_way_to_a_guarded_operation(toolgate, backend, guard):
    user = {"parameters": [{"name": "id", "in": "path", "schema": {"type": "string"}}], "get": {}}
    api = manifests.openapi(
        {"/users/{id}": user, "/users/{id}/keys": user, "/users/export": {"get": {}}}
    )
    guarded = ["GET /users/export", "GET /users/{id}/keys"]
    plan = {
        "plan": {"excludedOperations": guarded},
        "service": {"service": {"excludedOperations": guarded}},
        "policy": {"toolPolicies": [{"tools": guarded, "scopes": "admin"}]},
    }
    documents = manifests.exposed(api, backend.url, **plan.get(guard, {}))
    if guard == "filter":
        documents.append(manifests.filters({name: {"jsonRetain": ["/id"]} for name in guarded}))
    client = toolgate.serve_manifests(documents).client()

    for harmless in ["7", "exporter", "a/b", "keys"]:
        assert not client.call("get_users_id", {"id": harmless}).is_error
    for spelled in ["export", "Export", "7/keys", "export/"]:
        assert client.call("get_users_id", {"id": spelled}).is_error == (guard is not None)
    assert len(backend.requests) == (4 if guard else 8)


@pytest.mark.parametrize(
    ("offered", "guarded", "spelled"),
    [
        ("/users/:id", "/users/export", "export"),
        ("/users/{id:[a-z]{1,9}}", "/users/export", "export"),
        ("/users/{id}", "/users/export{?page}", "export"),
        ("/users/{id}", "/users/{id}.csv", "7.csv"),
        ("/users/{id}/keys", "/users/admin/{id}", "admin"),
        ("/users/{id}", "/users/skipped", "skipped"),
    ],
)
def test_an_operation_is_guarded_however_its_path_is_written(
    toolgate, backend, offered, guarded, spelled
):
    get = {"operationId": "open", "parameters": [{"name": "id", "in": "path"}]}
    other = {"parameters": [{"$ref": "#/nothing"}]} if spelled == "skipped" else {}
    api = manifests.openapi({offered: {"get": get}, guarded: {"get": other}})
    plan = {"toolNaming": "operationId", "excludedOperations": [f"GET {guarded}"]}
    client = toolgate.serve(api, backend.url, **plan).client()
    assert not client.call("open", {"id": "ada"}).is_error
    assert "another operation" in client.call("open", {"id": spelled}).error
    assert len(backend.requests) == 1
