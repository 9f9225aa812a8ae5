"""Published descriptions: every operation becomes a sound tool that sends the right request."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import pytest
from jsonschema import Draft202012Validator
from openapi_core import Config, OpenAPI
from openapi_core.testing import MockRequest

from support import corpus, described, samples, wire
from support.backend import Backend
from support.client import Client
from support.toolgate import Toolgate

TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
# openapi-core reads only OpenAPI 3, and no multipart body whose fields have a list of types.
VALIDATED = ["open-meteo", "petstore", "museum", "twilio", "qdrant", "github"]
RECURSIVE = ["openai", "qdrant", "polaris", "digitalocean", "discord"]
# These take exactly one of several arguments, which a flat schema cannot say. Given all of them,
# toolgate leaves the refusal to the backend.
EXCLUSIVE = [
    "POST /orgs/{org}/projectsV2/{project_number}/items",
    "POST /users/{username}/projectsV2/{project_number}/items",
    "POST /repos/{owner}/{repo}/code-scanning/codeql/variant-analyses",
]


class Api(NamedTuple):
    name: str
    file: Path
    client: Client
    backend: Backend
    tools: list[dict]
    operations: list[described.Operation]

    def pairs(self):
        """Tools are listed in the description's order."""
        return zip(self.operations, self.tools, strict=True)


@pytest.fixture(scope="module", params=corpus.OPENAPI)
def api(request, tmp_path_factory):
    file = corpus.path(request.param)
    with Backend() as backend, Toolgate(tmp_path_factory.mktemp("corpus")) as toolgate:
        client = toolgate.start("serve", file, "--backend", backend.url).client("/mcp")
        tools = list(client.tools().values())
        yield Api(request.param, file, client, backend, tools, described.operations(file))


def check_each(api, check):
    """Runs a check on every operation, and reports all that fail it."""
    failures = []
    for operation, tool in api.pairs():
        try:
            check(operation, tool)
        except AssertionError as error:
            failures.append(f"{operation}: {str(error)[:700]}")
    if failures:
        summary = f"{len(failures)} of {len(api.tools)} operations fail"
        pytest.fail("\n".join([summary, *failures[:20]]), pytrace=False)


def reshapr_name(operation):
    spaced = re.sub("[ /]", "_", f"{operation.method} {operation.path}")
    return re.sub("[{}]", "", spaced).replace("__", "_").lower()


def test_every_operation_is_one_tool(api):
    assert len(api.tools) == len(api.operations) == corpus.OPENAPI[api.name].operations


def test_names_are_valid_and_are_reshaprs_where_clients_accept_those(api):
    uses = Counter(map(reshapr_name, api.operations))

    def check(operation, tool):
        assert TOOL_NAME.fullmatch(tool["name"])
        usual = reshapr_name(operation)
        if TOOL_NAME.fullmatch(usual) and uses[usual] == 1:
            assert tool["name"] == usual

    check_each(api, check)


def subschemas(schema):
    if isinstance(schema, dict):
        yield schema
        inner = [schema.get(key) for key in ("items", "additionalProperties", "not")]
        inner += [each for key in ("allOf", "anyOf", "oneOf") for each in schema.get(key, [])]
        inner += [each for key in ("properties", "$defs") for each in schema.get(key, {}).values()]
        for each in inner:
            yield from subschemas(each)


def test_schemas_are_valid_stand_alone_and_lose_no_parameter(api):
    meta = Draft202012Validator(Draft202012Validator.META_SCHEMA)

    def check(operation, tool):
        schema = tool["inputSchema"]
        assert [error.message for error in meta.iter_errors(schema)] == []
        assert schema["type"] == "object"
        assert not {"allOf", "anyOf", "oneOf", "$schema"} & set(schema)
        offered = set(schema.get("properties", {}))
        assert all(map(ARGUMENT_NAME.fullmatch, offered))
        assert set(schema.get("required", [])) <= offered
        assert set(wire.parameter_arguments(operation)) <= offered
        own_definitions = {f"#/$defs/{name}" for name in schema.get("$defs", {})}
        for part in subschemas(schema):
            assert "$ref" not in part or part["$ref"] in own_definitions
            assert "items" in part or part.get("type") != "array"
            assert "nullable" not in part
            assert "Recursive:" not in part.get("description", "") or api.name in RECURSIVE

    check_each(api, check)


def call(api, tool, everything):
    """Calls a tool with generated arguments. Gives them, and the one request that resulted."""
    arguments = samples.arguments(tool["inputSchema"], tool["name"], everything)
    api.backend.requests.clear()
    result = api.client.call(tool["name"], arguments)
    assert not result.is_error, result.text
    assert len(api.backend.requests) == 1
    return arguments, api.backend.last


@pytest.mark.parametrize("everything", [False, True], ids=["required", "all"])
def test_generated_arguments_arrive_where_the_description_puts_them(api, everything):
    check_each(api, lambda operation, tool: wire.check(operation, *call(api, tool, everything)))


def independent_validator(api):
    """openapi-core, for the mock's address and with no credentials to ask for."""
    document = described.parse(api.file)
    operations = [
        operation
        for item in document["paths"].values()
        for method, operation in item.items()
        if method in described.METHODS
    ]
    for holder in [document, *document["paths"].values(), *operations]:
        holder.pop("security", None)
        holder.pop("servers", None)
    return OpenAPI.from_dict(document, Config(spec_validator_cls=None)).request_validator


@pytest.mark.filterwarnings("ignore:.* parameter is deprecated")
@pytest.mark.parametrize("api", VALIDATED, indirect=True)
def test_an_independent_validator_accepts_the_requests(api):
    validator = independent_validator(api)

    def check(operation, tool):
        _, sent = call(api, tool, everything=True)
        request = MockRequest(
            api.backend.url,
            sent.method,
            "/".join(unquote(part).replace("/", "%2F") for part in sent.path.split("/")),
            args=sent.query,
            headers=sent.headers.items(),
            data=sent.body,
            content_type=sent.headers.get("Content-Type", ""),
        )
        errors = [f"{error}: {error.__cause__}" for error in validator.iter_errors(request)]
        # openapi-core takes a path parameter whose schema is marked readOnly for a forbidden write.
        excused = ["Invalid path parameter.*read-only"]
        excused += ["is valid under each of"] if str(operation) in EXCLUSIVE else []
        errors = [error for error in errors if not re.search("|".join(excused), error)]
        assert not errors, errors[0]

    check_each(api, check)
