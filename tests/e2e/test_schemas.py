"""Input schemas: what clients are shown, and how arguments are checked against them."""

import json
import re

import pytest
from jsonschema import Draft202012Validator

from support import manifests
from support.schemas import record, ref

STRING, INTEGER = {"type": "string"}, {"type": "integer"}


def tagged(tag, **properties):
    return record(["kind", *properties], kind={"const": tag}, **properties)


def post(schema):
    content = {"application/json": {"schema": schema}}
    return {"post": {"requestBody": {"required": True, "content": content}}}


SCHEMAS = {
    "Order": record(lines={"type": "array", "items": ref("Line")}),
    "Line": record(["sku"], sku=ref("Sku"), count={**INTEGER, "minimum": 1}),
    "Sku": {**STRING, "pattern": "^[A-Z]+$"},
    "Folder": record(name=STRING, children={"type": "array", "items": ref("Folder")}),
    "Card": tagged("card", number=STRING),
    "Iban": tagged("iban", iban=STRING),
    "Shape": {**record(["kind"], kind=STRING), "discriminator": {"propertyName": "kind"}},
    "Circle": {"allOf": [ref("Shape"), record(["radius"], radius={"type": "number"})]},
    "Square": {
        "allOf": [ref("Shape"), record(["side"], side={"type": "number"})],
        "x-discriminator-value": "square",
    },
    "Pet": {
        **record(["type"], type=STRING),
        "oneOf": [ref("Cat"), ref("Dog")],
        "discriminator": {"propertyName": "type", "mapping": {"cat": "Cat", "dog": "Dog"}},
    },
    "Cat": {"allOf": [ref("Pet"), record(lives=INTEGER)]},
    "Dog": {"allOf": [ref("Pet"), record(tricks=INTEGER)]},
    "Id": {**INTEGER, "readOnly": True},
    "User": record(["id", "name"], id=ref("Id"), name=STRING),
    "Closed": {**record(a=INTEGER), "additionalProperties": False},
    **{f"Wide{n}": record(**{f"f{k}": ref(f"Wide{n + 1}") for k in range(8)}) for n in range(20)},
    "Wide20": INTEGER,
}

# As written, as shown by default, and as shown in full if that differs.
KEYWORDS = {
    "nullable": (
        {**STRING, "enum": ["a"], "nullable": True},
        {"type": ["string", "null"], "enum": ["a", None]},
    ),
    "not_nullable": ({**STRING, "nullable": False}, STRING),
    "nullable_reference": (
        {"allOf": [ref("Sku")], "nullable": True},
        {"type": ["string", "null"], "pattern": "^[A-Z]+$"},
        {"anyOf": [{"$ref": "#/$defs/Sku"}, {"type": "null"}]},
    ),
    "exclusive": (
        {"type": "number", "minimum": 1, "exclusiveMinimum": True},
        {"type": "number", "minimum": 1, "description": "Greater than 1."},
        {"type": "number", "exclusiveMinimum": 1},
    ),
    "no_items": (
        {"type": "array", "items": {"type": "array"}},
        {"type": "array", "items": {"type": "array", "items": {}}},
    ),
    "limits": (
        {**INTEGER, "format": "uint", "enum": [1, 2], "exclusiveMinimum": 0},
        {
            **INTEGER,
            "minimum": 1,
            "maximum": 2,
            "description": "Greater than 0. One of: 1, 2. Format: uint.",
        },
        {**INTEGER, "format": "uint", "enum": [1, 2], "exclusiveMinimum": 0},
    ),
    "tuple": (
        {"type": "array", "prefixItems": [STRING, INTEGER]},
        {"type": "array", "items": {"anyOf": [STRING, INTEGER]}},
    ),
    "constants": (
        {"oneOf": [{"const": "r", "title": "Red"}, {"const": "g"}]},
        {**STRING, "enum": ["r", "g"], "description": '"r": Red'},
    ),
    "extras": ({**STRING, "$schema": "x", "example": 1, "x-go-name": "A", "xml": {}}, STRING),
    "misquoted": (
        {"type": "Integer", "maximum": "5", "default": "2", "minLength": -1},
        {**INTEGER, "maximum": 5, "default": 2},
    ),
    "foreign_pattern": (
        {**STRING, "pattern": "(?i)\\Aa"},
        {**STRING, "description": "Pattern: (?i)\\Aa"},
    ),
}

# Values that a backend takes although a strict reading of its description forbids them.
SLOPPY = {
    "overlap": ({"oneOf": [record(a=INTEGER), record(b=INTEGER)]}, {"a": 1}),
    "format": ({**STRING, "format": "date-time"}, "2024-01-02"),
    "bad_pattern": ({**STRING, "pattern": "(["}, "a"),
    "slashed_pattern": ({**STRING, "pattern": "/a/i"}, "a"),
    "ghost": (record(["a", "ghost"], a=INTEGER), {"a": 1}),
    "closed_part": ({"allOf": [ref("Closed"), record(b=INTEGER)]}, {"a": 1, "b": 2}),
    "closed_variant": (
        {**record(b=INTEGER), "oneOf": [ref("Closed"), ref("Card")]},
        {"a": 1, "b": 2},
    ),
    "mistyped_union": ({"type": "object", "oneOf": [STRING, INTEGER]}, "a"),
    "cents": ({"type": "number", "multipleOf": 0.01}, 19.99),
    "enum_on_array": ({"type": "array", "enum": ["a", "b"]}, ["b"]),
}

PATHS = {
    "/keywords": post(record(**{name: case[0] for name, case in KEYWORDS.items()})),
    "/sloppy": post(record(**{name: schema for name, (schema, _) in SLOPPY.items()})),
    "/orders": post(ref("Order")),
    "/folders": post(ref("Folder")),
    "/payments": post({"oneOf": [ref("Card"), ref("Iban")]}),
    "/merged": post({"allOf": [ref("Line"), record(["note"], note=STRING)]}),
    "/shapes": post(ref("Shape")),
    "/drawings": post(record(shape=ref("Shape"), pet=ref("Pet"))),
    "/labels": post({**record(name=STRING), "additionalProperties": INTEGER}),
    "/users": post(ref("User")),
    "/teams": post(record(lead=ref("User"))),
    "/users/{id}": {
        "put": post(ref("User"))["post"],
        "parameters": [{"name": "id", "in": "path", "schema": ref("Id")}],
    },
    "/wide": post(record(wide=ref("Wide0"), small=ref("Order"))),
    "/either": post(
        {"type": "object", "oneOf": [record(["a"], a=STRING), record(["b"], b=STRING)]}
    ),
    "/needs": post(
        {**record(a=STRING, b=STRING, c=STRING), "oneOf": [{"required": [n]} for n in "ab"]}
    ),
    "/colours": post(record(colour={**STRING, "enum": ["red", "green"]}, page_size=INTEGER)),
}
DESCRIPTION = manifests.openapi(PATHS, "3.0.3", components={"schemas": SCHEMAS})


@pytest.fixture(scope="module")
def client(module_toolgate, module_backend):
    return module_toolgate.serve(DESCRIPTION, module_backend.url).client()


@pytest.fixture(scope="module")
def portable(client):
    return {name: tool["inputSchema"] for name, tool in client.tools().items()}


@pytest.fixture(scope="module")
def full(module_toolgate, module_backend):
    server = module_toolgate.serve(DESCRIPTION, module_backend.url, schemaDialect="full")
    return {name: tool["inputSchema"] for name, tool in server.client().tools().items()}


@pytest.fixture
def arrives(client, module_backend, portable, full):
    def check(tool, arguments):
        """Both schemas accept the arguments. Gives the body that the backend received."""
        for schemas in portable, full:
            Draft202012Validator(schemas[tool]).validate(arguments)
        client.call(tool, arguments).json()
        return module_backend.last.json()

    return check


def test_every_schema_is_a_plain_object_that_stands_alone(portable, full):
    for schema in [*portable.values(), *full.values()]:
        Draft202012Validator.check_schema(schema)
        assert schema["type"] == "object"
        assert not {"oneOf", "anyOf", "allOf", "$schema", "$ref"} & set(schema)
        referred = set(re.findall(r'"\$ref": "#/\$defs/(.*?)"', json.dumps(schema)))
        assert referred == set(schema.get("$defs", {}))
    assert "$ref" not in json.dumps(portable)
    assert set(full["post_orders"]["$defs"]) == {"Line", "Sku"}
    assert (
        portable["post_orders"]["properties"]["lines"]["items"]["properties"]["sku"]
        == SCHEMAS["Sku"]
    )


@pytest.mark.parametrize("name", KEYWORDS)
def test_keywords_are_translated(portable, full, name):
    assert portable["post_keywords"]["properties"][name] == KEYWORDS[name][1]
    assert full["post_keywords"]["properties"][name] == KEYWORDS[name][-1]


def test_a_recursive_schema_is_finite_and_takes_any_depth(portable, arrives):
    child = portable["post_folders"]["properties"]["children"]["items"]
    assert "Recursive" in child["properties"]["children"]["items"]["description"]
    folder = {"name": "leaf"}
    for _ in range(20):
        folder = {"children": [folder]}
    assert arrives("post_folders", folder) == folder


def test_a_huge_schema_is_cut_short_and_still_checked(portable, client):
    assert len(json.dumps(portable["post_wide"], separators=",:")) < 48_000
    arguments = portable["post_wide"]["properties"]
    assert "left out" in json.dumps(arguments["wide"])
    assert arguments["small"]["properties"] == portable["post_orders"]["properties"]
    deep = {"wide": {"f0": {"f1": {"f2": {"f3": {"f4": {"f5": 1}}}}}}}
    assert "`wide.f0.f1.f2.f3.f4.f5` must be an object" in client.call("post_wide", deep).error


def test_every_variant_shows_what_it_needs(portable):
    variants = portable["post_either"]["properties"]["body"]["anyOf"]
    assert variants == [record(["a"], a=STRING), record(["b"], b=STRING)]
    assert portable["post_needs"]["description"] == "Needs one of: a; b."


def test_a_union_goes_inside_a_property_and_all_of_is_merged(portable, arrives):
    assert len(portable["post_payments"]["properties"]["body"]["anyOf"]) == 2
    iban = {"kind": "iban", "iban": "DE02"}
    assert arrives("post_payments", {"body": iban}) == iban
    assert list(portable["post_merged"]["properties"]) == ["sku", "count", "note"]
    assert portable["post_merged"]["required"] == ["sku", "note"]


def test_fields_of_subtypes_are_offered_and_sent(portable, arrives):
    assert list(portable["post_shapes"]["properties"]) == ["kind", "radius", "side"]
    assert portable["post_shapes"]["required"] == ["kind"]
    assert "Circle, square" in portable["post_shapes"]["properties"]["kind"]["description"]
    circle = {"kind": "circle", "radius": 2}
    assert arrives("post_shapes", circle) == circle

    assert all(field in json.dumps(portable["post_drawings"]) for field in ["radius", "lives"])
    drawing = {"shape": circle, "pet": {"type": "dog", "tricks": 3}}
    assert arrives("post_drawings", drawing) == drawing


def test_a_free_form_map_keeps_its_keys(arrives, client):
    assert arrives("post_labels", {"name": "a", "x y": 1}) == {"name": "a", "x y": 1}
    assert "`x` must be an integer" in client.call("post_labels", {"x": "a"}).error
    assert "not null" in client.call("post_labels", {"x": None}).error


def test_fields_that_the_server_assigns_are_neither_offered_nor_required(portable, arrives):
    for user in portable["post_users"], portable["post_teams"]["properties"]["lead"]:
        assert (list(user["properties"]), user["required"]) == (["name"], ["name"])
    assert arrives("post_teams", {"lead": {"name": "a"}}) == {"lead": {"name": "a"}}
    assert arrives("put_users_id", {"id": 7, "name": "a"}) == {"name": "a"}


def test_a_record_that_was_read_can_be_sent_back(client, module_backend):
    client.call("post_users", {"id": 7, "name": "a"}).json()
    assert module_backend.last.json() == {"id": 7, "name": "a"}


@pytest.mark.parametrize("name", SLOPPY)
def test_a_sloppy_description_forbids_no_good_call(arrives, name):
    arguments = {name: SLOPPY[name][1]}
    assert arrives("post_sloppy", arguments) == arguments


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("post_users", {}, "`name` is required (a string)."),
        ("post_users", {"name": None}, "`name` is required"),
        ("post_users", {"name": 5}, "`name` must be a string, not 5."),
        ("post_colours", {"pageSize": 1}, "Did you mean `page_size`? It takes: colour, page_size."),
        (
            "post_colours",
            {"colour": "gren"},
            'one of "red", "green", not "gren". Did you mean `green`?',
        ),
        ("post_colours", {"page_size": 1.5}, "`page_size` must be an integer, not 1.5."),
        ("post_orders", {"lines": [{"sku": "A"}, {}]}, "`lines[1].sku` is required"),
        (
            "post_orders",
            {"lines": [{"sku": "a"}]},
            "`lines[0].sku` must match the pattern ^[A-Z]+$",
        ),
        ("post_orders", {"lines": [{"sku": "A", "count": 0}]}, "count` must be at least 1."),
        ("post_orders", {"lines": [{"sku": "A"}] * 9000 + [{}]}, "`lines[9000].sku` is required"),
        ("post_keywords", {"exclusive": 1}, "`exclusive` must be greater than 1."),
        ("post_keywords", {"limits": 3}, "`limits` must be one of 1, 2, not 3."),
        ("post_payments", {"body": {"kind": "iban"}}, "`body.iban` is required"),
        ("post_payments", {"body": {"kind": "cash"}}, '`body.kind` must be one of "card", "iban"'),
        ("post_payments", {"body": 1}, "`body` must be an object, not 1."),
        (
            "post_drawings",
            {"pet": {"type": "dog", "tricks": "x"}},
            "`pet.tricks` must be an integer",
        ),
        ("post_users", {"name": json.loads("[" * 70 + "]" * 70)}, "more than 64 levels"),
    ],
)
def test_a_wrong_call_is_explained_and_not_sent(client, module_backend, tool, arguments, message):
    module_backend.requests.clear()
    assert message in client.call(tool, arguments).error
    assert module_backend.requests == []
