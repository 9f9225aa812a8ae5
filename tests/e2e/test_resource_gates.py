"""A resource that reads an operation is no way around what guards its tool."""

import json

import pytest

from support import manifests
from support.content import read, refusal
from support.issuer import Issuer

ADA = {"id": "1", "pin": "hush"}
ID_ONLY = {"jsonRetain": ["/id"]}
NO_PIN = {"jsonPatches": [{"op": "remove", "path": "/pin"}]}


def reading(path):
    names = [part.split("}")[0] for part in path.split("{")[1:]]
    return {"get": {"parameters": [{"name": name, "in": "path"} for name in names]}}


PATHS = [
    "/users/{id}",
    "/users/me",
    "/users/export",
    "/users/{id}/pay",
    "/files/{file}",
    "/notes/{id}",
    "/teams",
    "/teams/",
    "/internal",
]
API = manifests.openapi({path: reading(path) for path in PATHS})
TEMPLATES = {
    "shop://users/{id}": {"name": "user", "mimeType": "application/json"},
    "shop://files/{+file}": {"name": "file"},
    "shop://notes/{id}": {"name": "note"},
    "file:///{+anything}": {"name": "anything"},
}
FILTERS = {
    "GET /users/{id}": {**ID_ONLY, "convertToToon": True},
    "GET /files/{file}": ID_ONLY,
    "GET /teams": NO_PIN,
    "GET /teams/": NO_PIN,
}


@pytest.fixture(scope="module")
def caller(module_toolgate, module_backend):
    module_backend.default = ADA
    with Issuer() as issuer:
        documents = manifests.exposed(
            API,
            module_backend.url,
            service={"excludedOperations": ["GET /internal"]},
            oauth2Configuration=issuer.protects(),
            excludedOperations=["GET /users/export", "GET /notes/{id}"],
            toolPolicies=[{"tools": ["get_users_id_pay"], "scopes": "payroll"}],
        )
        documents += [manifests.resources({}, TEMPLATES), manifests.filters(FILTERS)]
        server = module_toolgate.serve_manifests(documents)
        yield lambda scope="other": server.client(headers=issuer.bearer(scope=scope))


@pytest.mark.parametrize(
    "uri",
    [
        "shop://users/1",
        "file:///Users/1",
        "shop://users/ME",
        "shop://files/a/b.json",
        "file:///teams",
    ],
)
def test_a_resource_gets_the_filter_of_its_operation_but_stays_json(caller, uri):
    assert json.loads(read(caller(), uri)["text"]) == {"id": "1"}


@pytest.mark.parametrize("uri", ["shop://users/me", "file:///terms.json"])
def test_another_path_is_not_filtered(caller, uri):
    assert json.loads(read(caller(), uri)["text"]) == ADA


def test_a_resource_that_cannot_be_filtered_is_withheld(caller, module_backend):
    module_backend.on("/users/2", "pin=hush")
    error = refusal(caller(), "resources/read", uri="shop://users/2")
    assert error.message.startswith("The resource is withheld")
    assert "hush" not in f"{error.message}{error.data}"


@pytest.mark.parametrize(
    "uri", ["file:///users/1/pay", "file:///users/1/PAY", "shop://users/1%2Fpay"]
)
def test_a_resource_is_behind_the_policies_of_its_operation(caller, module_backend, uri):
    before = len(module_backend.requests)
    error = refusal(caller(), "resources/read", uri=uri)
    assert error.data["_meta"]["toolgate/error"]["code"] == "access_denied"
    assert len(module_backend.requests) == before
    assert json.loads(read(caller("payroll"), uri)["text"])["id"] == "1"


@pytest.mark.parametrize(
    "uri",
    ["shop://users/export", "shop://users/Exp%6Frt", "file:///notes/1", "file:///internal"],
)
def test_values_cannot_lead_to_an_operation_that_is_not_offered(caller, module_backend, uri):
    before = len(module_backend.requests)
    assert refusal(caller(), "resources/read", uri=uri).code == -32602
    assert len(module_backend.requests) == before


def test_an_entry_can_name_an_operation_that_is_not_offered(caller):
    assert json.loads(read(caller(), "shop://notes/1")["text"]) == ADA
