use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::testing::{gather, json_of, seeded};

fn read(text: &str) -> Result<Value, String> {
    let description = gather(&[("inline:///api", text)]).map_err(|error| error.to_string())?;
    Ok(serde_json::from_str(description.text(description.root(0))).unwrap())
}

fn asked(documents: &[(&str, &str)]) -> Vec<String> {
    gather(documents)
        .unwrap()
        .locations()
        .skip(1)
        .map(Url::to_string)
        .collect()
}

#[test]
fn yaml_keeps_what_its_author_meant() {
    let text = "info: {version: 1.10}\nbase: &base {a: 1, b: 2}\nmerged: {<<: *base, b: 3}\n\
                200: ok\nnull: n\nwords: [no, on, 007, 1_000, 2024-01-02]\nlow: -9223372036854776000\n";
    let expected = json!({
        "info": {"version": "1.10"},
        "base": {"a": 1, "b": 2},
        "merged": {"a": 1, "b": 3},
        "200": "ok",
        "null": "n",
        "words": ["no", "on", "007", "1_000", "2024-01-02"],
        "low": -9223372036854776000.0,
    });
    assert_eq!(read(text), Ok(expected));
}

#[test]
fn unquoted_values_of_a_string_keep_their_spelling() {
    let text = "é: &a 2.50\r\n\
        a: {enum: [1.10, *a, &b +1, 0x1F, True, null, x], default: 1.10, type: [string, 'null']}\r\n\
        b: {type: number, enum: [1.10], properties: {default: {type: string, const: 1.20}}}\r\n\
        c: {type: string, items: {enum: [1.10]}, <<: {default: 1.30}}\r\n\
        variables:\r\n  v:\r\n    default: 1.10 # note\r\n";
    let read = read(text).unwrap();
    let values = json!(["1.10", "2.50", "+1", "0x1F", "True", null, "x"]);
    assert_eq!(read["a"]["enum"], values);
    assert_eq!(read["a"]["default"], "1.10");
    assert_eq!(read["b"]["enum"], json!([1.1]));
    assert_eq!(read["b"]["properties"]["default"]["const"], "1.20");
    assert_eq!(read["c"]["items"]["enum"], json!([1.1]));
    assert_eq!(read["c"]["default"], "1.30");
    assert_eq!(read["variables"]["v"]["default"], "1.10");
}

#[test]
fn the_way_a_file_is_saved_does_not_change_its_digest() {
    let digest = |text| gather(&[("inline:///api", text)]).unwrap().digest();
    let clean = digest("a: [1, two]\n");
    for text in [
        "\u{feff}a: [1, two]\r\n",
        "# note\n---\n---\na:\n  - 1\n  - two # note\n...\n---\n",
        "\u{feff}{\r\n\t\"a\": [1, \"two\"]\r\n}",
        "{a: [1, two]}",
    ] {
        assert_eq!(digest(text), clean, "{text:?}");
    }
    assert_ne!(digest("a: [1, three]"), clean);
}

#[test]
fn errors_name_the_line() {
    for text in [
        "a: 1\nb: 2\n c: 3\n",
        "{\n\"a\": 1,\n}",
        "{\n\"a\": 1,\n// note\n\"b\": 2}",
    ] {
        assert!(
            read(text).unwrap_err().contains("line 3"),
            "{:?}",
            read(text)
        );
    }
}

#[test]
fn nesting_is_taken_up_to_its_limit() {
    for key in ["\"a\"", "a", "default"] {
        let nested = |depth: usize| {
            format!(
                "{}1{}",
                format!("{{{key}: ").repeat(depth),
                "}".repeat(depth)
            )
        };
        assert!(read(&nested(MAX_NESTING)).is_ok());
        assert!(read(&nested(MAX_NESTING + 1)).is_err());
        assert!(read(&nested(100_000)).is_err());
    }
}

#[test]
fn only_references_that_tools_need_are_fetched() {
    let entry = "
        x-shared: {Used: {$ref: used.yaml}, Unused: {$ref: unused.yaml}}
        paths:
          /a:
            get:
              x-codeSamples: [{$ref: sample.yaml}]
              parameters:
                - $ref: '#/x-shared/Used'
                - $ref: 'common.yaml#/Wanted'
                - example: {$ref: example.yaml}
                  schema: {properties: {example: {$ref: property.yaml}}}";
    let common = "{Wanted: {$ref: sub/wanted.yaml}, Other: {$ref: other.yaml}}";
    let mut found = asked(&[("file:///api.yaml", entry), ("file:///common.yaml", common)]);
    found.sort();
    let expected =
        ["common", "property", "sub/wanted", "used"].map(|name| format!("file:///{name}.yaml"));
    assert_eq!(found, expected);
}

#[test]
fn a_subtype_that_only_a_mapping_names_is_fetched() {
    let entry = "openapi: 3.1.0\nPet: {discriminator: {mapping: {cat: '#/Cat', dog: dog.yaml}}}";
    assert_eq!(asked(&[("file:///api.yaml", entry)]), ["file:///dog.yaml"]);
}

#[test]
fn a_document_from_the_network_reaches_nothing_local() {
    let remote = "[{$ref: 'file:///local.yaml'}, {$ref: 'configmap:///key'}, {$ref: near.yaml}]";
    let documents = [
        ("file:///api.yaml", "$ref: https://specs.test/a.yaml"),
        ("https://specs.test/a.yaml", remote),
    ];
    assert_eq!(
        asked(&documents),
        ["https://specs.test/a.yaml", "https://specs.test/near.yaml"]
    );
}

#[test]
fn an_unavailable_document_fails_without_showing_credentials() {
    let url = "https://user:secret@specs.test/b.yaml?token=secret";
    let error = gather(&[
        ("file:///api.yaml", &format!("$ref: {url}")),
        (url, "unavailable"),
    ]);
    assert_eq!(
        error.unwrap_err().to_string(),
        "cannot read https://specs.test/b.yaml: status 503"
    );
}

#[test]
fn the_first_stored_format_still_opens() {
    let stored = "{\"format\":1,\"documents\":[{\"url\":\"file:///a\"},\
                  {\"url\":\"file:///b\",\"missing\":\"no such document\"}]}\n{\"$ref\":\"b\"}";
    let description = gather(&[("file:///a", "$ref: b")]).unwrap();
    assert_eq!(
        Description::from_bytes(stored.as_bytes()).as_ref(),
        Ok(&description)
    );
    assert_eq!(description.to_bytes(), stored.as_bytes());
    let later = Description::from_bytes(b"{\"format\":2}").unwrap_err();
    assert!(later.to_string().contains("format 2"));
}

fn any_json() -> impl Strategy<Value = Value> {
    let scalars = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        "[ \"\\\\\n{}a-cé]{0,6}".prop_map(Value::from),
    ];
    json_of("[a-c~/% \"]{1,3}".boxed(), scalars)
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn json_and_yaml_give_the_same_text(value in any_json()) {
        let pretty = serde_json::to_string_pretty(&json!({"root": value})).unwrap();
        let compact = json!({"root": value}).to_string();
        prop_assert_eq!(json::compact(&pretty), Ok(compact.clone()));
        prop_assert_eq!(yaml::to_json(&pretty), Ok(compact));
    }

    #[test]
    fn pointers_find_what_a_tree_would(value in any_json()) {
        let tree = json!({"root": value});
        let description = gather(&[("inline:///api", &tree.to_string())]).unwrap();
        let (mut index, mut pending) = (Index::default(), vec![("#".to_owned(), &tree)]);
        while let Some((pointer, expected)) = pending.pop() {
            let span = index.resolve(&description, 0, &pointer).unwrap();
            prop_assert_eq!(description.text(span), expected.to_string());
            let escape = |key: &str| key.replace('~', "~0").replace('/', "~1").replace('%', "%25");
            let members = expected.as_object().into_iter().flatten().map(|(k, v)| (escape(k), v));
            let items = expected.as_array().into_iter().flatten().enumerate();
            let children = members.chain(items.map(|(at, item)| (at.to_string(), item)));
            pending.extend(children.map(|(step, child)| (format!("{pointer}/{step}"), child)));
        }
    }
}
