"""GraphQL services, against a server built on graphql-core."""

import gzip
import json
import re
import subprocess
from pathlib import Path

import pytest
from graphql import introspection_from_schema
from jsonschema import Draft202012Validator

from support import graphql_server, manifests, samples
from support.backend import Reply
from support.client import RpcError
from support.graphql_server import SDL
from support.paths import shared, tool

TOOLS = ["book", "search", "node", "reviews", "echo", "shelf", "secret", "stock"]
TOOLS += ["addBook", "Mutation_stock"]


@pytest.fixture(scope="module")
def library(module_backend):
    module_backend.on("/graphql/", graphql_server.answer)
    return module_backend


@pytest.fixture(scope="module")
def server(module_toolgate, library):
    return module_toolgate.serve(SDL, f"{library.url}/graphql/", toolExposureMode="HYBRID")


@pytest.fixture(scope="module")
def client(server):
    return server.client()


def data(client, name, arguments=None):
    [value] = client.call(name, arguments).json()["data"].values()
    return value


def test_each_root_field_is_a_tool_and_only_queries_are_read_only(server, client):
    tools = client.tools()
    assert [name for name in tools if name in TOOLS] == TOOLS
    assert [name for name in TOOLS if not tools[name]["annotations"]["readOnlyHint"]] == TOOLS[-2:]
    assert tools["book"]["description"] == "One book, by its id."
    assert tools["search"]["description"] == "Books and authors\nthat match."
    assert tools["secret"]["description"].startswith("Deprecated.")
    assert "bookAdded is skipped: it is a subscription" in server.stderr


def test_arguments_have_their_types(client):
    schema = client.tools()["echo"]["inputSchema"]
    valid = Draft202012Validator(schema).is_valid
    assert valid({"numbers": [1], "filter": {"genres": ["NOVEL"], "and": [{"title": "a"}]}})
    assert all(valid({"any": value}) for value in [{"a": 1}, [1], "a", 1.5, None])
    assert not any(map(valid, [{"numbers": ["a"]}, {"filter": {"genres": ["POEM"]}}, {"x": 1}]))
    assert schema["properties"]["limit"]["default"] == 7
    assert client.tools()["book"]["inputSchema"]["required"] == ["id"]


def test_values_travel_as_variables(client, library):
    text = '") { secret } #\n\\ é'
    given = {"filter": {"not": {"and": [{"not": {"title": text}}]}}, "any": {"a": [2**62, None]}}
    assert data(client, "echo", given) == {**given, "limit": 7}
    assert library.last.json()["variables"] == given
    assert '"' not in library.last.json()["query"]


def test_null_is_sent_and_differs_from_leaving_out(client):
    assert data(client, "echo", {"limit": None, "filter": {"not": None}}) == {
        "limit": None,
        "filter": {"not": None},
    }


def test_one_item_stands_for_a_list_and_a_number_for_an_id(client, library):
    assert data(client, "echo", {"numbers": 4})["numbers"] == [4]
    client.call("addBook", {"input": {"title": "T", "authorId": 5, "tags": "a,b"}}).json()
    assert library.last.json()["variables"]["input"] == {
        "title": "T",
        "authorId": "5",
        "tags": ["a,b"],
    }


def test_a_fault_deep_in_a_recursive_input_is_found_before_sending(client, library):
    before = len(library.requests)
    error = client.call("echo", {"filter": {"and": [{"not": {"genres": ["POEM"]}}]}}).error
    assert "NOVEL" in error
    assert len(library.requests) == before


def test_the_default_selection_covers_objects_unions_and_interfaces(client):
    book = data(client, "book", {"id": "7"})
    assert (book["title"], book["author"]["name"]) == ("Les Misérables", "Hugo")
    assert "reviews" not in book
    hits = data(client, "search", {"text": "a"})
    assert [hit["__typename"] for hit in hits] == ["Book", "Author"]
    assert (hits[0]["title"], hits[1]["Author_title"]) == ("Les Misérables", "M.")
    assert data(client, "node", {"id": "a1"})["name"] == "Hugo"


def test_a_connection_gets_a_page_size_unless_it_has_one(client, library):
    page = data(client, "reviews")
    assert (len(page["edges"]), page["totalCount"], page["pageInfo"]["hasNextPage"]) == (
        20,
        50,
        True,
    )
    assert len(data(client, "reviews", {"first": 2})["edges"]) == 2
    client.call("reviews", {"last": 2})
    assert library.last.json()["variables"] == {"last": 2}


def test_a_relation_adds_its_field(client):
    book = data(client, "book", {"id": 7, "__relation_reviews": {"first": 3, "minStars": 5}})
    assert [edge["node"]["stars"] for edge in book["reviews"]["edges"]] == [5, 5, 5]
    assert book["genre"] == "NOVEL"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"__fields": "genre by: author { name }"}, {"genre": "NOVEL", "by": {"name": "Hugo"}}),
        ({"__fields": ["id", "genre"]}, {"id": "7", "genre": "NOVEL"}),
        ({"__fields": "{ reviews(minStars: 5) { totalCount } }"}, {"reviews": {"totalCount": 10}}),
        (
            {"__fields": "reviews { totalCount }", "__relation_reviews": {"minStars": 4}},
            {"reviews": {"totalCount": 20}},
        ),
    ],
)
def test_a_caller_names_the_fields_that_it_wants(client, arguments, expected):
    assert data(client, "book", {"id": "7", **arguments}) == expected


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ("book { titel }", "Did you mean `title`?"),
        ("book { reviews(frist: 1) }", "it takes (first, minStars)"),
        ('book { reviews(first: "x") }', "does not fit the schema"),
        ("book { reviews(first: $input) }", "as a constant"),
        ("query { secret }", "a root field is a tool of its own"),
        ("query { __schema { types { name } } }", "a root field is a tool of its own"),
        ("... on Query { secret }", "a root field is a tool of its own"),
        ("book { id } } stock(count: 0) { id", "is not a selection"),
        ("book { id } } query { secret", "must be one selection"),
        ("book {" + "author { books {" * 7 + "id" + "}}" * 7 + "}", "more than 12 levels"),
    ],
)
def test_named_fields_are_checked_and_never_reach_a_root_field(client, library, fields, cause):
    before = len(library.requests)
    assert cause in client.call("addBook", {"input": {"title": "T"}, "__fields": fields}).error
    assert len(library.requests) == before


def test_errors_under_http_200_fail_the_call_and_keep_all_partial_data(client):
    line, body = client.call("shelf").error.split("\n", 1)
    answer = json.loads(body)
    assert line == "GraphQL errors"
    assert answer["errors"][0]["extensions"] == {"code": "FORBIDDEN"}
    assert answer["data"] == {"shelf": {"label": "x" * 40_000, "lock": None}}


def test_only_a_graphql_answer_without_errors_is_a_success(toolgate, backend):
    credential = {"token": "the-backend-token"}
    client = toolgate.serve(SDL, backend.url, credential=credential).client()
    for fine in [{"data": {"stock": 1}, "errors": []}, {"data": {"errors": [1]}}]:
        backend.default = fine
        assert client.call("stock").json() == fine
    for wrong in [Reply("<html>Sign in</html>"), Reply(status=302), Reply({"data": None})]:
        backend.default = wrong
        assert "not a GraphQL answer" in client.call("stock").error
    backend.default = lambda request: {"errors": [{"message": request.headers["authorization"]}]}
    assert "Bearer [redacted]" in client.call("stock").error


def test_scripts_search_and_declarations(client):
    script = """
        const book = api.book({id: "7", __fields: "author { id }"}).content.data.book;
        const shelf = api.shelf({});
        return [api.node({id: book.author.id}).content.data.node.name,
                shelf.ok, shelf.content.data.shelf.label.length];"""
    assert client.execute(script).json() == ["Hugo", False, 40_000]
    assert "addBook" in client.call("search_tools", {"query": "add a book"}).text[:200]


def test_real_answers_have_their_declared_types(client, tmp_path):
    calls = {"book": {"id": "7"}, "search": {"text": "a"}, "node": {"id": "a1"}, "reviews": {}}
    source = client.call("get_api_types", {"tools": list(calls)}).text
    for name, arguments in calls.items():
        call = f"api.{name}({json.dumps(arguments)})"
        source += f"{{ let got = {call}.content; got = {client.call(name, arguments).text}; }}\n"
    source += "// @ts-expect-error\napi.reviews({}).content.data.reviews.totalCount.length;"
    (tmp_path / "check.ts").write_text(source)
    command = [tool("tsc"), "--strict", "--noEmit", "--lib", "es2023", "check.ts"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("plan", "offered"),
    [
        ({"readOnly": True}, TOOLS[:-2]),
        ({"includedOperations": ["stock"]}, ["stock"]),
        ({"includedOperations": ["Mutation.stock"]}, ["Mutation_stock"]),
        ({"includedTags": ["Mutation"], "excludedOperations": ["stock"]}, ["addBook"]),
    ],
)
def test_plans_select_root_fields(toolgate, backend, plan, offered):
    client = toolgate.serve(SDL, backend.url, **plan).client()
    assert list(client.tools()) == offered
    with pytest.raises(RpcError):
        client.call(next(name for name in TOOLS if name not in offered))


def test_structured_output_fits_its_schema(toolgate, library):
    client = toolgate.serve(SDL, f"{library.url}/graphql/", structuredOutput=True).client()
    schema, result = client.tools()["book"]["outputSchema"], client.call("book", {"id": "7"})
    assert result["structuredContent"] == result.json()
    assert "title" in schema["properties"]["data"]["properties"]["book"]["properties"]
    Draft202012Validator(schema).validate(result["structuredContent"])


def test_a_service_says_how_its_custom_scalars_are_written(toolgate, library):
    scalars = {"scalars": {"Money": "integer", "DateTime": "any"}}
    client = toolgate.serve(SDL, f"{library.url}/graphql/", service=scalars).client()
    assert data(client, "echo", {"price": 5, "filter": {"since": 0}})["price"] == 5
    assert "integer" in client.call("echo", {"price": {}}).error


@pytest.fixture(scope="module")
def tailored(module_toolgate, library):
    key = {"type": "object", "properties": {"key": {"type": "string"}}, "required": ["key"]}
    book = "rs.callTool('book', {id: input.key}).content.data.book"
    code = {"inputSchema": key, "tools": [{"tool": "book"}]}
    tools = {
        "mapped": {
            "inputSchema": key,
            "tool": "node",
            "arguments": {"id": "${key}", "__fields": "... on Author { called: name }"},
        },
        "scripted": {**code, "script": f"return {book}"},
        "handled": {
            **code,
            "access": True,
            "scopes": False,
            "handler": f"return {{content: [{{type: 'text', text: JSON.stringify({book})}}]}}",
        },
    }
    filters = {
        "book": {"jsonRetain": ["/data/book/id", "/data/book/author/name"]},
        "search": {"jsonPatches": [{"op": "remove", "path": "/data/search/0/author"}]},
        "shelf": {"jsonRetain": ["/errors/message"]},
    }
    documents = manifests.exposed(SDL, f"{library.url}/graphql/", toolExposureMode="HYBRID")
    documents += [manifests.custom_tools(tools), manifests.filters(filters)]
    return module_toolgate.serve_manifests(documents).client()


def test_filters_and_custom_tools_work_directly_and_from_a_script(tailored):
    book = {"id": "7", "author": {"name": "Hugo"}}
    for name, arguments, expected in [
        ("book", {"id": "7"}, {"data": {"book": book}}),
        ("mapped", {"key": "a1"}, {"data": {"node": {"called": "Hugo"}}}),
        ("scripted", {"key": "7"}, book),
        ("handled", {"key": "7"}, book),
    ]:
        assert tailored.call(name, arguments).json() == expected
        script = f"return api.{name}({json.dumps(arguments)}).content"
        assert tailored.execute(script).json() == expected
    failed = tailored.call("shelf").error
    assert failed == 'GraphQL errors\n{"errors":[{"message":"the lock is private"}]}'


def test_named_fields_do_not_get_around_a_filter(tailored):
    assert data(tailored, "book", {"id": "7", "__fields": "id title"}) == {"id": "7"}
    for fields in ["id: title", ["id: title"], "... on Book { author { name: title } }"]:
        refused = tailored.call("book", {"id": "7", "__fields": fields})
        assert "cannot hold aliases" in refused.error
    as_text = json.dumps({"id": "7", "__fields": "id: title"})
    for arguments in [as_text, json.dumps(as_text)]:
        assert not tailored.execute(f"return api.book({json.dumps(arguments)}).ok").json()
    detour = {"text": "", "__fields": "... on Book { author { id } } ... on Author { books }"}
    assert "`__fields` cannot be given" in tailored.call("search", detour).error


def test_a_default_that_is_not_graphql_does_not_spoil_introspection(toolgate, backend, tmp_path):
    saved = introspection_from_schema(graphql_server.SCHEMA)
    [query] = [each for each in saved["__schema"]["types"] if each["name"] == "Query"]
    [echo] = [field for field in query["fields"] if field["name"] == "echo"]
    echo["args"][2]["defaultValue"] = '{"a": 1}'
    (tmp_path / "schema").write_text(json.dumps(saved))
    tools = toolgate.serve(tmp_path / "schema", backend.url).client().tools()
    assert tools["echo"]["inputSchema"]["properties"]["limit"]["default"] == 7


def test_an_endpoint_is_introspected_and_is_the_default_backend(toolgate, library, client):
    introspected = toolgate.start("serve", f"{library.url}/graphql/").client()
    assert data(introspected, "book", {"id": "7"}) == data(client, "book", {"id": "7"})
    from_sdl = client.tools()
    for name, listed in introspected.tools().items():
        assert listed["inputSchema"] == from_sdl[name]["inputSchema"]
    assert list(introspected.tools()) == TOOLS


def test_introspection_carries_the_credential_of_the_service(toolgate, backend):
    def guarded(request):
        allowed = request.headers["authorization"] == "Bearer open-sesame"
        return graphql_server.answer(request) if allowed else Reply(status=401)

    backend.default = guarded
    url = f"{backend.url}/graphql"
    assert "secretRef" in toolgate.run("serve", url).stderr
    credential = {"token": "open-sesame"}
    server = toolgate.serve(url, url, service={"secretRef": "api"}, credential=credential)
    assert data(server.client(), "stock") == 3


def test_refused_introspection_says_what_to_do(toolgate, backend):
    backend.default = graphql_server.answer_without_introspection
    done = toolgate.run("serve", f"{backend.url}/graphql")
    assert done.returncode == 1
    assert re.search("introspection has been disabled.*give the schema as a file", done.stderr)


@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"data": introspection_from_schema(graphql_server.SCHEMA)}, indent=1).encode(),
        "\ufeff".encode() + SDL.replace("\n", "\r\n").encode(),
    ],
    ids=["saved introspection", "byte-order mark and CRLF"],
)
def test_files_as_users_save_them(toolgate, backend, tmp_path, content):
    (tmp_path / "schema").write_bytes(content)
    assert list(toolgate.serve(tmp_path / "schema", backend.url).client().tools()) == TOOLS


@pytest.mark.parametrize(
    ("text", "service", "cause"),
    [
        ("type Query {\n  a: Int\n  b Int\n}", {}, "line 3"),
        ("type Book { id: ID }", {}, "no Query or Mutation"),
        ("# Notes\n\nHello: to: all", {}, "not an OpenAPI description, a GraphQL schema, a .proto"),
        (SDL, {"scalars": {"Mony": "string"}}, '"Mony", which is not a custom scalar'),
    ],
    ids=["syntax", "no root", "no format", "unknown scalar"],
)
def test_a_bad_description_is_refused_with_its_cause(toolgate, backend, text, service, cause):
    documents = manifests.exposed(text, backend.url, service=service)
    done = toolgate.run("validate", "-f", toolgate.write(documents))
    assert done.returncode == 1
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("file", "queries", "mutations", "subscriptions"),
    [
        ("github.graphql.gz", 31, 266, 0),
        ("linear.graphql.gz", 164, 371, 80),
        ("swapi.graphql", 13, 0, 0),
    ],
)
def test_every_query_for_a_published_schema_is_valid(
    toolgate, backend, file, queries, mutations, subscriptions
):
    path = shared(f"corpus/graphql/{file}")
    server = toolgate.serve(path, backend.url, schemaDialect="full")
    client = server.client()
    tools = client.tools()
    reads = sum(listed["annotations"]["readOnlyHint"] for listed in tools.values())
    assert (reads, len(tools) - reads) == (queries, mutations)
    assert server.stderr.count("is skipped") == subscriptions

    backend.default = {"data": {}}
    for name, listed in tools.items():
        schema = listed["inputSchema"]
        required = samples.arguments(schema, name, everything=False)
        client.call(name, required).json()
        assert len(backend.last.json()["query"]) < 6000
        if relations := [key for key in schema["properties"] if key.startswith("__relation_")]:
            with_relations = {**schema, "required": [*schema["required"], *relations]}
            client.call(name, samples.arguments(with_relations, name, everything=False)).json()

    sdl = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    given = {"sdl": sdl.decode(), "requests": [request.json() for request in backend.requests]}
    command = [tool("node"), Path(__file__).parent / "support/validate_queries.mjs"]
    done = subprocess.run(command, input=json.dumps(given), capture_output=True, text=True)
    assert json.loads(done.stdout or "null") == [], done.stderr
