"""`toolgate diff`."""

import json

import pytest

from support import corpus, manifests
from support.schemas import record
from support.shell import orders

SECTIONS = ["added", "removed", "breaking", "access", "other"]
STRING = {"type": "string"}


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


def test_every_part_of_an_all_of_counts(shell):
    def describe(name, *parts):
        body = {"content": {"application/json": {"schema": record(x={"allOf": parts})}}}
        return shell.write(name, manifests.openapi({"/in": {"post": {"requestBody": body}}}))

    loose, tight = {"enum": [1, 2], "maximum": 9}, {"enum": [1], "maximum": 5}
    old = describe("old.json", loose, loose)
    for parts in [(loose, tight), (tight, loose)]:
        assert findings(shell, old, describe("new.json", *parts))["breaking"] == [
            "post_in: argument x can no longer be 2",
            "post_in: argument x changes maximum: 9 → 5",
        ]


def test_another_base_path_and_another_format_of_an_answer(shell):
    new = {**orders(), "servers": [{"url": "/v2"}]}
    new["components"]["schemas"]["Order"]["properties"]["id"]["format"] = "uuid"
    found = findings(shell, shell.write("old.json", orders()), shell.write("new.json", new))
    assert found["other"][:2] == [
        "the description's paths are below /v2/ in place of /",
        "get_orders: answer field [].id changes format: none → uuid",
    ]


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


def test_what_widens_a_custom_tool_is_told(shell):
    def with_tool(entry):
        return [*exposed(), manifests.custom_tools({"mine": entry})]

    def scoped(*scopes):
        return with_tool(manifests.handler("return 1", "delete_orders_id", scopes=list(scopes)))

    def fixed(**arguments):
        return with_tool({"tool": "GET /orders", "arguments": arguments})

    assert between(shell, exposed(), scoped("a"))["added"][0].endswith("calls delete_orders_id")
    assert set(between(shell, scoped("a", "b"), scoped("a"))) == {"access"}
    assert set(between(shell, scoped("a"), scoped("a", "b"))) == {"breaking"}
    assert between(shell, fixed(status="open"), fixed()) == {
        "access": ["mine: its arguments are changed"]
    }


def test_whose_credential_goes_where(shell):
    def plan(backend="http://a", **entry):
        source = {
            "apiVersion": "reshapr.io/v1alpha1",
            "kind": "SecretSource",
            "metadata": {"name": "keys"},
            "spec": {"secrets": [{"name": "key", **entry}]},
        }
        return [*manifests.exposed(orders(), backend, backendSecretRef="key"), source]

    assert between(shell, plan(useElicitation=True), plan("http://b", token="hush")) == {
        "access": [
            "backendEndpoint: http://a → http://b",
            "backendSecret.useElicitation: true → false",
        ]
    }


def test_an_answer_that_is_no_longer_described_breaks(shell):
    new = orders()
    new["paths"]["/orders"]["post"]["responses"] = {"201": {"description": "Done"}}
    assert findings(shell, shell.write("old.json", orders()), shell.write("new.json", new)) == {
        "breaking": ["post_orders: its answer is no longer described"]
    }


def test_a_change_in_how_an_argument_is_sent(shell):
    new = orders()
    new["paths"]["/orders"]["get"]["parameters"][0]["in"] = "header"
    content = new["paths"]["/orders"]["post"]["requestBody"]["content"]
    content["application/x-www-form-urlencoded"] = content.pop("application/json")
    found = findings(shell, shell.write("old.json", orders()), shell.write("new.json", new))
    assert found["other"] == [
        "get_orders: argument status is sent as header status in place of query parameter status",
        (
            "post_orders: the body is sent as application/x-www-form-urlencoded "
            "in place of application/json"
        ),
    ]
    proto = """syntax = "proto3"; enum E { X = 0; Y = 1; } message M { E a = 1; }
        service S { rpc Get(M) returns (M); }"""
    files = shell.write("old.proto", proto), shell.write("new.proto", proto.replace("= 1", "= 2"))
    assert findings(shell, *files)["other"] == [
        "Get: field M.a is sent as enum number 2 in place of enum number 1",
        "Get: value Y is sent as number 2 in place of number 1",
    ]


def test_manifests_from_a_pipe_unless_they_name_a_file(shell):
    shell.write("new.yaml", manifests.dump(exposed(readOnly=True)))
    old = exposed()
    assert "2 removed tools" in shell("diff", "-", "new.yaml", stdin=manifests.dump(old))
    next(it for it in old if it["kind"] == "Service")["spec"] = {"url": "orders.json"}
    shell.write("orders.json", orders())
    refused = shell.run("diff", "-", "new.yaml", stdin=manifests.dump(old), code=1)
    assert "git worktree" in refused.stderr
    assert "is empty" in shell.error("diff", "-", "new.yaml")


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
