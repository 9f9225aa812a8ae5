"""`toolgate diff`."""

import json

import pytest

from support import corpus, manifests
from support.shell import Shell, orders

SECTIONS = ["added", "removed", "breaking", "access", "other"]
STRING = {"type": "string"}


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)


def findings(shell, old, new):
    """Of the only Exposition that differs."""
    (found,) = shell.json("diff", old, new)["expositions"]

    def line(change):
        return ": ".join(change.values()).replace("`", "")

    return {name: [line(change) for change in found[name]] for name in SECTIONS if found[name]}


def between(shell, old, new):
    """Compares two sets of manifests."""
    shell.write("old/all.yaml", manifests.dump(old))
    shell.write("new/all.yaml", manifests.dump(new))
    return findings(shell, "old", "new/all.yaml")


def exposed(**fields):
    return manifests.exposed(orders(), "http://a", **fields)


def test_a_description_against_its_next_version(shell):
    shell.write("old.json", orders())
    new = orders()
    new["paths"]["/refunds"] = {"post": {}}
    del new["paths"]["/orders/{id}"]["delete"]
    new["paths"]["/orders"]["get"]["parameters"][0]["required"] = True
    new["paths"]["/orders"]["get"]["summary"] = "Find orders"
    del new["components"]["schemas"]["Order"]["properties"]["replaces"]
    shell.write("new.json", new)
    assert shell("diff", "old.json", "new.json") == (
        "## API\n\n"
        "**1 removed tool**\n\n"
        "- `delete_orders_id`: `DELETE /orders/{id}`\n\n"
        "**4 breaking changes**\n\n"
        "- `get_orders`: argument `status` is now required\n"
        "- `get_orders`: answer field `[].replaces` is removed\n"
        "- `post_orders`: answer field `replaces` is removed\n"
        "- `get_orders_id`: answer field `replaces` is removed\n\n"
        "**1 added tool**\n\n"
        "- `post_refunds`: `POST /refunds`\n\n"
        "**1 other change**\n\n"
        "- `get_orders`: its description is changed\n"
    )
    assert "breaking" in shell.error(
        "diff", "old.json", "new.json", "--fail-on", "breaking", code=5
    )
    assert (
        shell("diff", "-", "old.json", "--fail-on=any", stdin=json.dumps(orders()))
        == "No changes.\n"
    )


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        ({"type": "integer"}, {"type": "number"}),
        (STRING, {"type": ["string", "null"]}),
        (record(a=STRING), {"anyOf": [record(a=STRING), {"type": "null"}]}),
        (record(["a"], a=STRING), {"allOf": [record(a=STRING)]}),
        (
            {"type": "array", "items": STRING},
            {"type": "array", "items": {"oneOf": [STRING, {"type": "boolean"}]}},
        ),
    ],
)
def test_arguments_may_widen_and_answers_may_narrow(shell, narrow, wide):
    def describe(name, schema):
        body = {
            "content": {
                "application/json": {"schema": record(x={"$ref": "#/components/schemas/X"})}
            }
        }
        paths = {
            "/in": {"post": {"requestBody": body}},
            "/out": {"get": {"responses": {"200": body}}},
        }
        return shell.write(name, manifests.openapi(paths, components={"schemas": {"X": schema}}))

    def broken(old, new):
        return {line.split(":")[0] for line in findings(shell, old, new)["breaking"]}

    files = describe("narrow.json", narrow), describe("wide.json", wide)
    assert broken(*files) == {"get_out"}
    assert broken(*reversed(files)) == {"post_in"}


def test_alternatives_are_paired_by_likeness_and_not_by_order(shell):
    def describe(name, *alternatives):
        body = {"content": {"application/json": {"schema": record(x={"oneOf": alternatives})}}}
        return shell.write(name, manifests.openapi({"/in": {"post": {"requestBody": body}}}))

    old = describe("old.json", record(cat=STRING), record(dog=STRING), STRING)
    new = describe("new.json", record(dog=STRING, age=STRING), record(cat=STRING))
    assert findings(shell, old, new) == {
        "breaking": ["post_in: argument x loses the alternative string"],
        "other": ["post_in: argument x.age is new"],
    }


def test_bounds_and_values_of_arguments(shell):
    shell.write("old.json", orders())
    new = orders()
    status, limit = new["paths"]["/orders"]["get"]["parameters"]
    status["schema"]["enum"] = ["open", "`sent`\n# \x1b"]
    limit["schema"].update(maximum=200, minimum=1)
    shell.write("new.json", new)
    assert findings(shell, "old.json", "new.json") == {
        "breaking": [
            "get_orders: argument limit changes minimum: none → 1",
            'get_orders: argument status can no longer be "paid"',
        ],
        "other": [
            "get_orders: argument limit changes maximum: 100 → 200",
            "get_orders: argument status can now be \"'sent'\\n# \\u001b\"",
        ],
    }


def test_gates_and_modes_are_compared_without_their_secrets(shell):
    policy = {"tools": ["delete_*"], "scopes": "admin"}
    locked = exposed(apiKey=True, backendSecretRef="absent", toolPolicies=[policy])
    assert between(shell, locked, exposed(toolExposureMode="HYBRID")) == {
        "access": [
            "apiKey: true → none",
            "backendSecretRef: absent → none",
            'toolPolicies loses {"tools":["delete_*"],"scopes":"admin"}',
        ],
        "other": ["toolExposureMode: TOOLS → HYBRID"],
    }
    assert len(between(shell, exposed(), locked)["breaking"]) == 2
    assert between(shell, exposed(), exposed(toolExposureMode="CODE")) == {
        "breaking": ["toolExposureMode: TOOLS → CODE"]
    }
    assert len(between(shell, exposed(), exposed(readOnly=True))["removed"]) == 2
    issuer = {"authorizationServers": ["https://a"], "jwksUri": "https://a/keys?key=hush"}
    assert "hush" not in str(between(shell, exposed(), exposed(oauth2Configuration=issuer)))


def test_custom_tools_and_filters(shell):
    def with_tool(code, **fields):
        return [*exposed(), manifests.custom_tools({"mine": manifests.handler(code, **fields)})]

    old = [
        *with_tool("return 1", scopes="admin"),
        manifests.filters({"get_orders": {"compact": True}}),
    ]
    found = between(shell, old, with_tool("return 2"))
    assert found["access"] == ["output filter get_orders is removed", "mine: scopes: admin → false"]
    assert "mine: its handler is changed" in found["other"]
    assert between(shell, exposed(), with_tool("return 1")) == {
        "added": ["mine: a custom tool, with access true and scopes false"]
    }


def test_each_exposition_is_told_apart(shell):
    shell.write("old.yaml", manifests.dump(exposed(name="kept") + exposed(name="gone")))
    shell.write("new.yaml", manifests.dump(exposed(name="kept") + exposed(name="fresh")))
    report = shell.json("diff", "old.yaml", "new.yaml")
    states = {found["name"]: found["state"] for found in report["expositions"]}
    assert states == {"default/fresh": "added", "default/gone": "removed"}
    assert report["breaking"]
    assert "callers need no key or token" in shell("diff", "old.yaml", "new.yaml")


def test_a_side_that_does_not_compile_is_an_error_with_its_line(shell):
    shell.write("old.yaml", manifests.dump(exposed()))
    shell.write("new.yaml", manifests.dump(exposed()).replace("Plan: api", "Plan: other"))
    assert shell.error("diff", "old.yaml", "new.yaml").startswith("error: new.yaml:")
    assert "nothing.yaml" in shell.error("diff", "old.yaml", "nothing.yaml")


def test_graphql(shell):
    shell.write(
        "old.graphql", "type Query { pet(id: ID): Pet } type Pet { name: String, age: Int }"
    )
    shell.write("new.graphql", "type Query { pet(id: ID!): Pet } type Pet { name: String }")
    breaking = findings(shell, "old.graphql", "new.graphql")["breaking"]
    assert "pet: argument id is now required" in breaking
    assert any("age is removed" in line for line in breaking)


def test_a_change_to_a_type_that_much_of_githubs_api_shares(shell):
    description = json.loads(corpus.path("github").read_text())
    del description["components"]["schemas"]["simple-user"]["properties"]["gravatar_id"]
    found = findings(shell, corpus.path("github"), shell.write("new.json", description))
    assert set(found) == {"breaking"}
    assert all(line.endswith("gravatar_id is removed") for line in found["breaking"])
    assert len(found["breaking"]) > 100
