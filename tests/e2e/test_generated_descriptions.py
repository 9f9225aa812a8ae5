"""What generators and recorders write is understood, even where it bends the standard."""

import json

import pytest

from support import manifests
from test_requests import (
    INTEGER,
    MULTIPART,
    STRING,
    array,
    operation,
    parameter,
    parts,
    record,
)

PET = {"$ref": "#/components/schemas/Pet"}
ID = parameter("id", "path", INTEGER)
ROUTES = {
    "/express/:id.json": "/express/7.json",
    "/jersey/{id:[0-9]{1,3}}/x": "/jersey/7/x",
    "/google/{+id}:cancel": "/google/7:cancel",
    "/spring/{id}{?page,size}": "/spring/7",
    "/literal/{id}/:other": "/literal/7/:other",
}
NULLABLE = {
    "untyped": {"nullable": True, "properties": {"a": INTEGER}},
    "list": {"nullable": True, "items": STRING},
    "reference": {"type": ["object", "null"], **PET},
    "wrapped": {"type": ["object", "null"], "allOf": [PET]},
    "constants": {"type": ["string", "null"], "oneOf": [{"const": "a"}, {"const": "b"}]},
}
BODIES = {
    "bare": {"requestBody": PET},
    "schema": {"requestBody": {"schema": PET}},
    "short": operation(content={"$ref": "Pet"})["post"],
    "moved": operation(content={"$ref": "#/definitions/Pet"})["post"],
    "slash": operation(content={"$ref": "#/components/schemas/pets/Pet"})["post"],
    "required": operation(content=record(["a"], b=STRING))["post"],
    "then": operation(content={**record(b=STRING), "if": {}, "then": record(a=INTEGER)})["post"],
}
PATHS = {
    **{path: operation(ID, operationId=path.split("/")[1]) for path in ROUTES},
    **{f"/{name}": {"post": body} for name, body in BODIES.items()},
    "/users/{id}.json": operation(operationId="user"),
    "/clear": operation(content=record(**NULLABLE)),
    "/auto": operation(content=record(n={"anyOf": [INTEGER, {"enum": ["auto"]}]})),
    "/upload": operation(
        content=[
            (
                f"{MULTIPART}; boundary=recorded",
                record(title=STRING, images=array({})),
                {"images": {"contentType": "image/png"}},
            )
        ]
    ),
}


@pytest.fixture(scope="module")
def client(module_toolgate, module_backend):
    schemas = {"Pet": record(a=INTEGER), "pets/Pet": record(a=INTEGER)}
    description = manifests.openapi(PATHS, "3.1.0", components={"schemas": schemas})
    return module_toolgate.serve(description, module_backend.url, toolNaming="operationId").client()


@pytest.fixture
def sent(client, module_backend):
    def call(tool, /, **arguments):
        client.call(tool, arguments).json()
        return module_backend.last

    return call


@pytest.mark.parametrize(("path", "target"), ROUTES.items())
def test_a_route_in_a_frameworks_spelling_takes_its_parameter(sent, path, target):
    assert sent(path.split("/")[1], id=7).target == target


def test_an_empty_value_is_refused_beside_other_text_in_its_segment(client):
    assert "`id`" in client.call("user", {"id": ""}).error


def test_a_post_without_a_body_states_its_length(sent):
    assert sent("user", id="a").headers["Content-Length"] == "0"


@pytest.mark.parametrize("name", BODIES)
def test_a_field_is_offered_and_sent_however_it_is_declared(client, sent, name):
    assert "a" in client.tools()[f"post_{name}"]["inputSchema"]["properties"]
    assert sent(f"post_{name}", a=1).json() == {"a": 1}


def test_null_is_sent_for_every_spelling_of_nullable(sent):
    nulls = dict.fromkeys(NULLABLE)
    assert sent("post_clear", **nulls).json() == nulls


def test_a_string_that_no_enum_holds_is_converted(sent):
    assert sent("post_auto", n="5").json() == {"n": 5}
    assert sent("post_auto", n="auto").json() == {"n": "auto"}


def test_a_recorded_upload(sent):
    request = sent("post_upload", title=7, images=["aGk="])
    assert "recorded" not in request.headers["Content-Type"]
    assert parts(request) == [("title", None, None, b"7"), ("images", "images", "image/png", b"hi")]


def test_swagger_as_dotnet_and_spring_write_it(toolgate, backend, tmp_path):
    def post(consumes, *parameters):
        return {"post": {"consumes": consumes, "parameters": list(parameters)}}

    price = record(n={"type": "number", "maximum": "LARGEST"})
    file = {"name": "file", "in": "formdata", "type": "file"}
    paths = {
        "/price": post([], parameter("price", "body", price), {"name": 1, "in": "query"}),
        "/name": post("application/json", parameter("name", "body")),
        "/parts": post([MULTIPART], parameter("meta", "body", record(a=INTEGER)), file),
    }
    text = json.dumps({"swagger": "2.0", "info": {"title": "t", "version": "1"}, "paths": paths})
    (tmp_path / "api.json").write_text(text.replace('"LARGEST"', "1.79769313486232E+308"))
    client = toolgate.start("serve", tmp_path / "api.json", "--backend", backend.url).client("/mcp")

    client.call("post_price", {"n": 1.5, "1": "a"}).json()
    assert (backend.last.target, backend.last.json()) == ("/price?1=a", {"n": 1.5})
    client.call("post_name", {"body": "a"}).json()
    assert backend.last.body == b'"a"'
    client.call("post_parts", {"meta": {"a": 1}, "file": "aGk="}).json()
    assert parts(backend.last) == [
        ("meta", None, "application/json", b'{"a":1}'),
        ("file", "file", "application/octet-stream", b"hi"),
    ]
