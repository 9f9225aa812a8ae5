use proptest::prelude::*;
use serde_json::{Map, Value, json};

use crate::{
    Api, Catalog, schema,
    testing::{catalog, compile, gather, json_of, seeded},
};

/// One operation whose body is `S0`.
fn with_schemas(schemas: impl IntoIterator<Item = Value>) -> String {
    let schemas: Map<_, _> = schemas
        .into_iter()
        .enumerate()
        .map(|(n, s)| (format!("S{n}"), s))
        .collect();
    let content = json!({"content": {"application/json": {"schema": to(0)}}});
    let paths = json!({"/a": {"post": {"requestBody": content, "responses": {"200": content}}}});
    json!({"openapi": "3.0.3", "paths": paths, "components": {"schemas": schemas}}).to_string()
}

fn to(n: usize) -> Value {
    json!({"$ref": format!("#/components/schemas/S{n}")})
}

/// Shows every tool in every way, and calls it.
fn exercise(catalog: &Catalog, arguments: &Value) {
    for tool in catalog.tools() {
        let input = catalog.operation(tool).input.parse();
        let budget = schema::Budget {
            bytes: 128 << 10,
            description_bytes: 100,
        };
        let full = schema::linked(&catalog.api().definitions, &input, budget).into();
        for shown in [
            catalog.input_schema(tool),
            catalog.output_schema(tool),
            full,
        ] {
            assert_eq!(shown["type"], "object");
            // Clients have to be able to parse it, too.
            let shown: Value = serde_json::from_str(&shown.to_string()).unwrap();
            jsonschema::draft202012::meta::validate(&shown).unwrap();
        }
        assert!(catalog.input_schema(tool).to_string().len() < 256 << 10);
        let _ = catalog.request(tool, arguments.clone());
    }
}

#[test]
fn long_chains_of_references_overflow_no_stack() {
    let links: [fn(usize) -> Value; 4] = [
        |n| to(n + 1),
        |n| json!({"allOf": [to(n + 1), {"minProperties": 1}]}),
        |n| json!({"anyOf": [to(n + 1), {"type": "string"}]}),
        |n| json!({"properties": {"next": to(n + 1)}}),
    ];
    for link in links {
        let text = with_schemas((0..2000).map(link).chain([json!({"type": "integer"})]));
        exercise(&catalog(&text), &json!({"body": 1.5}));
    }
}

#[test]
fn schemas_that_double_at_each_step_stay_small() {
    let steps: [fn(usize) -> Value; 3] = [
        |n| json!({"properties": {"a": to(n + 1), "b": to(n + 1)}}),
        |n| json!({"anyOf": [to(n + 1), to(n + 1), {"items": to(n + 1)}]}),
        |n| json!({"allOf": [to(n + 1), to(n + 1)]}),
    ];
    for step in steps {
        let text = with_schemas((0..60).map(step).chain([json!({"type": "integer"})]));
        exercise(&catalog(&text), &json!({"body": "x"}));
    }
}

#[test]
fn the_deepest_schema_that_can_be_written_compiles() {
    let wrap = |inner, _| json!({"nullable": true, "items": inner, "oneOf": [{}], "anyOf": [{}]});
    exercise(
        &catalog(&with_schemas([(0..92).fold(json!({}), wrap)])),
        &json!({"body": [[]]}),
    );
}

#[test]
fn a_deep_wrong_value_of_a_recursive_union_is_refused_promptly() {
    let variant = |tag: &str| json!({"properties": {"next": to(0), tag: {"type": "string"}}});
    let catalog = catalog(&with_schemas([
        json!({"anyOf": [variant("a"), variant("b"), variant("c"), variant("d")]}),
    ]));
    for depth in [3, 7, 15, 60] {
        let body = (0..depth).fold(
            json!({"a": 1, "b": 1, "c": 1, "d": 1}),
            |next, _| json!({"next": next}),
        );
        assert!(
            catalog
                .request(&catalog.tools()[0], json!({"body": body}))
                .is_err()
        );
    }
}

#[test]
fn a_dangling_reference_spoils_every_definition_in_its_circle() {
    let mut document: Value = serde_json::from_str(&with_schemas([
        json!({"properties": {"next": to(1), "lost": to(9)}}),
        json!({"properties": {"back": to(0)}}),
    ]))
    .unwrap();
    let content = json!({"content": {"application/json": {"schema": to(1)}}});
    document["paths"]["/b"] =
        json!({"post": {"requestBody": content}, "get": {"responses": {"200": content}}});
    let api = compile(&document.to_string()).unwrap();
    assert_eq!(
        Vec::from_iter(api.skipped.iter().map(|s| &s.operation)),
        ["POST /a", "POST /b"]
    );
    assert_eq!(api.operations[0].name, "GET /b");
}

#[test]
fn the_server_is_made_absolute() {
    let file = "file:///api.yaml";
    let web = "http://user:secret@specs.test:81/docs/api.yaml?key=secret";
    let variables =
        "servers: [{url: '{s}://a.test:{p}/', variables: {s: {default: https}, p: {default: 8}}}]";
    for (origin, fields, expected) in [
        (file, variables, Some("https://a.test:8")),
        (file, "servers: [{url: /v1}]", None),
        (
            file,
            "servers: [{url: 'https://{unknown}.test'}, {url: 'https://b.test'}]",
            Some("https://b.test"),
        ),
        (
            file,
            "paths: {/a: {servers: [{url: 'https://c.test/x'}], get: {}}}",
            Some("https://c.test/x"),
        ),
        (
            web,
            "servers: [{url: /v1/}]",
            Some("http://specs.test:81/v1"),
        ),
        (
            web,
            "servers: [{url: v1}]",
            Some("http://specs.test:81/docs/v1"),
        ),
        (web, "servers: []", Some("http://specs.test:81")),
        (web, "basePath: /v2/", Some("http://specs.test:81/v2")),
        (
            file,
            "basePath: /v2\nhost: d.test\nschemes: [http, https]",
            Some("https://d.test/v2"),
        ),
        (
            file,
            "basePath: /\nhost: d.test\nschemes: [http]",
            Some("http://d.test"),
        ),
        (file, "basePath: /v2", None),
    ] {
        let version = if fields.starts_with("basePath") {
            "swagger: 2.0"
        } else {
            "openapi: 3.1.0"
        };
        let text = format!("{version}\npaths: {{}}\n{fields}");
        let api = Api::compile(&gather(&[(origin, &text)]).unwrap()).unwrap();
        assert_eq!(api.server.as_deref(), expected, "{fields}");
    }
}

/// JSON made of the words of OpenAPI, in any order and nesting.
fn jumble() -> impl Strategy<Value = Value> {
    let words = |words: &'static str| {
        prop::sample::select(Vec::from_iter(words.split(' ').map(String::from)))
    };
    let keys = words(
        "type properties items allOf oneOf anyOf $ref enum const required nullable default format \
         additionalProperties discriminator mapping propertyName minimum exclusiveMinimum pattern \
         minLength readOnly description prefixItems patternProperties multipleOf a b",
    );
    let texts = words(
        "string integer object array null file binary a b ( 1 #/components/schemas/S0 \
         #/components/schemas/S1 #/components/schemas/S2",
    );
    let scalars = prop_oneof![
        4 => texts.prop_map(Value::from),
        2 => (0..3usize).prop_map(to),
        1 => any::<bool>().prop_map(Value::from),
        1 => prop::sample::select(vec![json!(-1), json!(2), json!(0.5), Value::Null]),
    ];
    json_of(keys, scalars)
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn any_schemas_give_valid_tools_or_a_reason(schemas in [jumble(), jumble(), jumble()], arguments in jumble()) {
        let mut document: Value = serde_json::from_str(&with_schemas(schemas.clone())).unwrap();
        let [one, two, three] = schemas;
        let media = json!({"schema": one, "encoding": two});
        document["paths"]["/{a}"] = json!({
            "get": {"parameters": [{"name": "b", "in": "query", "schema": two}], "responses": three},
            "put": {"requestBody": {"content": {"multipart/form-data": media}}},
            "post": {"requestBody": {"content": {"application/x-www-form-urlencoded": media}}},
            "patch": {"parameters": three, "requestBody": {"content": two}},
            "head": {},
        });
        exercise(&catalog(&document.to_string()), &arguments);
    }
}
