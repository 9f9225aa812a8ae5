"""Descriptions load in every version, format and layout, and fail clearly past each limit."""

import json

import pytest
import yaml

from support import manifests
from support.backend import Reply

NOWHERE = "http://127.0.0.1:9"
LIMIT = {"name": "limit", "in": "query", "schema": {"type": "integer"}}


def ref(target):
    return {"$ref": target}


def body(schema):
    return {"requestBody": {"content": {"application/json": {"schema": schema}}}}


def write(folder, files):
    """Writes documents, and gives the path of the first."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False)
        (folder / name).write_text(text, newline="")
    return folder / next(iter(files))


def refusal(toolgate, description):
    manifest = toolgate.write(manifests.exposed(description, NOWHERE))
    result = toolgate.run("validate", "-f", manifest)
    assert result.returncode == 1, result
    return result.stdout + result.stderr


def test_references_are_relative_to_the_file_that_holds_them(toolgate, backend, tmp_path):
    files = {
        "api.yaml": manifests.openapi({"/a/{id}": ref("paths/all.yaml#/paths/~1a~1%7Bid%7D")}),
        "paths/all.yaml": {"paths": {"/a/{id}": {"get": ref("get.yaml")}}},
        "paths/get.yaml": {"parameters": [ref("../shared/common file.json#/Limit")]},
        "shared/common file.json": json.dumps({"Limit": {**LIMIT, "schema": ref("count.yaml")}}),
        "shared/count.yaml": {"type": "integer", "maximum": 9},
    }
    client = toolgate.serve(write(tmp_path, files), backend.url).client()
    arguments = client.tools()["get_a_id"]["inputSchema"]["properties"]
    assert arguments == {"id": {"type": "string"}, "limit": {"type": "integer", "maximum": 9}}
    client.call("get_a_id", {"id": "x", "limit": 3}).json()
    assert backend.last.target == "/a/x?limit=3"


def test_a_missing_document_skips_only_the_operations_that_need_it(toolgate, backend):
    answer = {"200": {"content": {"application/json": {"schema": ref("gone.yaml#/Answer")}}}}
    paths = {
        "/needs": {"get": {"parameters": [ref("gone.yaml#/Limit")]}},
        "/answers": {"get": {"parameters": [ref("common.yaml#/Limit")], "responses": answer}},
    }
    backend.on("/v1/api.json", manifests.openapi(paths))
    backend.on("/v1/common.yaml", yaml.safe_dump({"Limit": LIMIT}))
    backend.on("/v1/gone.yaml", Reply(status=404))
    server = toolgate.serve(f"{backend.url}/v1/api.json", backend.url)
    assert list(server.client().tools()) == ["get_answers"]
    server.wait_for(r"GET /needs.*gone\.yaml#/Limit.*404")


def test_an_unavailable_document_fails_the_whole_description(toolgate, backend):
    paths = {"/a": {"get": {"parameters": [ref("common.yaml#/Limit")]}}, "/b": {"get": {}}}
    backend.on("/api.json", manifests.openapi(paths))
    backend.on("/common.yaml", Reply(status=503))
    message = refusal(toolgate, f"{backend.url}/api.json")
    assert "common.yaml" in message
    assert "503" in message


def test_only_the_mapping_of_a_discriminator_holds_references(toolgate, backend):
    mapping = {"name": "mapping", "in": "query", "example": f"{backend.url}/page"}
    paths = {"/a": {"get": {"parameters": [ref("#/components/parameters/mapping")]}}}
    description = manifests.openapi(paths, components={"parameters": {"mapping": mapping}})
    backend.on("/page", Reply(status=503))
    manifest = toolgate.write(manifests.exposed(description, NOWHERE))
    assert toolgate.run("validate", "-f", manifest).returncode == 0
    assert not backend.requests


def test_a_description_from_the_network_reads_no_file(toolgate, backend, tmp_path):
    local = write(tmp_path, {"local.yaml": LIMIT})
    paths = {"/a": {"get": {"parameters": [ref(local.as_uri())]}}, "/b": {"get": {}}}
    backend.on("/api.json", manifests.openapi(paths))
    server = toolgate.serve(f"{backend.url}/api.json", backend.url)
    assert list(server.client().tools()) == ["get_b"]
    server.wait_for("may not refer to `file:`")


def test_swagger_with_repeated_ids_and_a_dangling_reference(toolgate, backend):
    lost = {"name": "b", "in": "body", "schema": ref("#/definitions/Lost")}
    paths = {
        "/cats": {"get": {"operationId": "list"}},
        "/dogs": {"get": {"operationId": "list"}, "post": {"parameters": [lost]}},
    }
    server = toolgate.serve(
        {"swagger": "2.0", "paths": paths}, backend.url, toolNaming="operationId"
    )
    for name in server.client().tools():
        assert name.startswith("list_")
        server.client().call(name).json()
    assert [request.target for request in backend.requests] == ["/cats", "/dogs"]
    server.wait_for("POST /dogs.*#/definitions/Lost")


def test_each_bad_operation_is_reported_and_the_rest_is_served(toolgate, backend):
    bad = {
        "/nameless": ({"get": {"parameters": [{"in": "query"}]}}, "no `name`"),
        "/circle": ({"get": {"parameters": [ref("#/x-circle")]}}, "circular"),
        "/open/{id": ({"get": {}}, "without a `}`"),
        "/up/../admin": ({"get": {}}, "holds `..`"),
        "/echo": ({"trace": {}}, "credential"),
        "/dense": ({"post": body({"enum": [0] * 250_001})}, "250000 values"),
        "/item": (ref("#/nothing"), "cannot be resolved"),
        "/wide": (
            {"get": {"parameters": [{**LIMIT, "name": f"p{n}"} for n in range(2001)]}},
            "2000",
        ),
    }
    paths = {path: item for path, (item, _) in bad.items()} | {
        "/good": {"get": {"parameters": [{"name": "", "in": "header"}]}},
        "x-note": 1,
    }
    webhooks = {"event": {"post": {}}}
    description = manifests.openapi(paths, webhooks=webhooks, **{"x-circle": ref("#/x-circle")})
    server = toolgate.serve(description, backend.url)
    assert list(server.client().tools()) == ["get_good"]
    lines = server.stderr.splitlines()
    for path, (_, reason) in bad.items():
        assert any(path in line and reason in line for line in lines), path


CLEAN = """\
openapi: 3.0.3
info: {title: Shop, version: "1.10"}
paths:
  /a:
    get:
      description: |
        One.
        Two.
      parameters:
        - {name: "on", in: query, schema: {type: string, enum: ["no", "007", "1", "2024-01-02"]}}
        - {name: v, in: query, schema: {enum: ["1.10", "+1", "1e3", "True"], type: string}}
"""
SHARED = "x-base: &base {in: query, name: other}\npaths:"


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        f"# A note.\n---\n---\n{CLEAN}...\n---\n",
        CLEAN.replace('"', ""),
        CLEAN.replace("paths:", SHARED).replace("in: query, schema", "<<: *base, schema"),
        "\ufeff" + json.dumps(yaml.safe_load(CLEAN), indent="\t").replace('"1.10"', "1.10", 1),
    ],
    ids=["windows", "empty documents", "unquoted", "merge key", "json"],
)
def test_a_description_means_the_same_however_it_is_saved(toolgate, tmp_path, saved):
    file = write(tmp_path, {"api.txt": saved})
    client = toolgate.serve(file, NOWHERE).client(revision="2025-11-25")
    assert client.initialize()["serverInfo"]["version"] == "1.10"
    tool = client.tools()["get_a"]
    assert tool["description"] == "One.\nTwo."
    assert tool["inputSchema"]["properties"]["on"]["enum"] == ["no", "007", "1", "2024-01-02"]
    assert tool["inputSchema"]["properties"]["v"]["enum"] == ["1.10", "+1", "1e3", "True"]


def aliases():
    levels = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12))
    return "\n".join([CLEAN, "a0: &a0 x", *levels])


def repeated_references():
    large = {**LIMIT, "example": "x" * 1_000_000}
    paths = {f"/{n}": {"get": {"parameters": [ref("#/x-large")]}} for n in range(100)}
    return json.dumps(manifests.openapi(paths, **{"x-large": large}))


def many_operations():
    return json.dumps(manifests.openapi({f"/{n}": {"trace": {}} for n in range(50_001)}))


def many_documents():
    return json.dumps(manifests.openapi({f"/{n}": ref(f"{n}.json") for n in range(10_000)}))


REFUSED = {
    "empty": (lambda: "# Nothing.\n", "is empty"),
    "another format": (lambda: "<html>Sign in</html>", "not an OpenAPI description"),
    "another version": (lambda: "swagger: '1.2'\npaths: {}", "version 1.2"),
    "no paths": (lambda: "openapi: 3.0.0", "no `paths`"),
    "broken YAML": (lambda: CLEAN.replace("    get:", "    get: [", 1), "line "),
    "broken JSON": (lambda: '{\n"openapi": "3.0.0",\n}', "line 3"),
    "two documents": (lambda: f"{CLEAN}---\n{CLEAN}", "2 YAML documents"),
    "nothing to serve": (lambda: json.dumps(manifests.openapi({"/a": ref("#/b")})), "#/b"),
    "deep JSON": (lambda: '{"a":' * 101 + "1" + "}" * 101, "100 levels"),
    "deep YAML": (lambda: "a: " + "[" * 101 + "]" * 101, "100 levels"),
    "large": (lambda: " " * (64 << 20) + CLEAN, "64 MiB"),
    "aliases": (aliases, "aliases"),
    "repeated references": (repeated_references, "references expand past"),
    "operations": (many_operations, "50000 operations"),
    "documents": (many_documents, "10000 documents"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_names_the_document_and_the_cause(toolgate, tmp_path, case):
    text, cause = REFUSED[case]
    file = write(tmp_path, {"shop.txt": text()})
    message = refusal(toolgate, file)
    file.unlink()
    assert "shop.txt" in message
    assert cause in message


def test_a_file_in_another_encoding_is_refused_by_line(toolgate, tmp_path):
    (tmp_path / "api.yaml").write_bytes(CLEAN.replace("Shop", "Café").encode("latin-1"))
    assert "line 2 is not UTF-8" in refusal(toolgate, tmp_path / "api.yaml")


def test_schemas_that_refer_to_themselves_across_files_load(toolgate, backend, tmp_path):
    files = {
        "api.yaml": manifests.openapi({"/folders": {"post": body(ref("folder.yaml"))}}),
        "folder.yaml": {"properties": {"children": {"items": ref("child.yaml")}}},
        "child.yaml": {"properties": {"size": {"type": "integer"}, "folder": ref("folder.yaml")}},
    }
    client = toolgate.serve(write(tmp_path, files), backend.url).client()
    assert "$ref" not in json.dumps(client.tools())

    def nest(size):
        folder = {"children": [{"size": size}]}
        for _ in range(3):
            folder = {"children": [{"folder": folder}]}
        return folder

    client.call("post_folders", nest("7")).json()
    assert backend.last.json() == nest(7)
    assert (
        "folder.children[0].size` must be an integer"
        in client.call("post_folders", nest("x")).error
    )
