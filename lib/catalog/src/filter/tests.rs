use proptest::prelude::*;
use serde_json::{Map, Value, json};

use super::*;
use crate::testing::{json_of, seeded};

const ROOM: usize = 1 << 20;

fn filter(entry: Value) -> Filter {
    Filter::new(&serde_json::from_value(entry).unwrap()).unwrap()
}

fn run(entry: Value, json: &str) -> Result<String, FilterError> {
    filter(entry).apply(json, ROOM)
}

#[test]
fn several_paths_go_through_one_array() {
    let json = r#"{"a": [{"x": 1, "y": 2, "z": 3}, "loose", {"z": 4}, [{"y": 5}]], "b": {"z": 6}}"#;
    let kept = run(
        json!({"jsonRetain": ["/a/y", "/a/x", "/a/0/z", "/b/x"]}),
        json,
    );
    assert_eq!(kept.unwrap(), r#"{"a":[{"x":1,"y":2,"z":3},{},[{"y":5}]]}"#);
}

#[test]
fn a_key_is_found_however_it_is_escaped_or_repeated() {
    let json = r#"{"a\/b": 1, "m~n": 2, "pin": 3, "p\u0069n": 4}"#;
    let kept = run(json!({"jsonRetain": ["/a~1b", "/m~0n"]}), json);
    assert_eq!(kept.unwrap(), r#"{"a\/b":1,"m~n":2}"#);
    let patches = json!({"jsonPatches": [{"op": "remove", "path": "/pin"}]});
    assert_eq!(run(patches, json).unwrap(), r#"{"a/b":1,"m~n":2}"#);
}

#[test]
fn numbers_keep_their_digits_through_every_step() {
    let (long, fine) = (
        "123456789012345678901234567890",
        "0.1000000000000000055511151231",
    );
    let json = format!(r#"{{"a": [{long}, {fine}, 1e999], "b": null}}"#);
    let mut entry = json!({
        "jsonRetain": ["/a", "/b"],
        "jsonPatches": [{"op": "move", "from": "/a/0", "path": "/c"}],
        "compact": true,
    });
    let expected = format!(r#"{{"a":[{fine},1e999],"c":{long}}}"#);
    assert_eq!(run(entry.clone(), &json).unwrap(), expected);
    entry["convertToToon"] = true.into();
    let expected = format!("a[2]: {fine},1e999\nc: {long}");
    assert_eq!(run(entry, &json).unwrap(), expected);
}

#[test]
fn a_test_compares_values_and_not_their_spelling() {
    let test = |value| json!({"jsonPatches": [{"op": "test", "path": "", "value": value}]});
    let json = r#"{"n": 1.50e1, "s": "\u00e9"}"#;
    assert!(run(test(json!({"s": "é", "n": 15})), json).is_ok());
    let other = run(test(json!({"s": "é", "n": 1.5})), json);
    assert_eq!(other, Err(FilterError::Differs(1)));
}

#[test]
fn growth_and_depth_are_capped() {
    let doubling = vec![json!({"op": "copy", "from": "", "path": "/-"}); 100];
    let grown = run(json!({"jsonPatches": doubling}), "[1]");
    assert_eq!(grown, Err(FilterError::TooLarge(ROOM)));
    let sink = [
        json!({"op": "add", "path": "/b", "value": {}}),
        json!({"op": "move", "from": "/a", "path": "/b/a"}),
        json!({"op": "move", "from": "/b", "path": "/a"}),
    ];
    let sinking = Vec::from_iter(sink.iter().cycle().take(900));
    let sunk = run(json!({"jsonPatches": sinking}), r#"{"a":1}"#);
    assert_eq!(sunk, Err(FilterError::TooDeep));
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    for entry in [
        json!({"jsonRetain": ["/a"]}),
        json!({"convertToToon": true}),
    ] {
        assert_eq!(run(entry, &deep), Err(FilterError::TooDeep));
    }
    let wide = format!("[{}1]", "1e400,".repeat(10_000));
    let spelled_out = run(json!({"convertToToon": true}), &wide);
    assert_eq!(spelled_out, Err(FilterError::TooLarge(ROOM)));
}

#[test]
fn a_schema_loses_what_the_filter_takes() {
    let text = json!({"type": "string"});
    let owner =
        json!({"type": "object", "properties": {"name": text, "pin": text}, "required": ["pin"]});
    let pet = json!({"type": "object", "properties": {"id": text, "tag": text, "owner": owner}});
    let outline = |entry| filter(entry).output(&Definitions::default(), Some(pet.clone()));
    let trimmed = outline(json!({
        "jsonRetain": ["/id", "/owner"],
        "jsonPatches": [{"op": "remove", "path": "/owner/pin"}],
    }));
    let owner = json!({"type": "object", "properties": {"name": text}});
    let expected = json!({"type": "object", "properties": {"id": text, "owner": owner}});
    assert_eq!(trimmed, Some(expected));
    let compacted = outline(json!({"compact": true})).unwrap();
    assert!(!compacted.to_string().contains("required"));
    let moved = json!({"jsonPatches": [{"op": "move", "from": "/id", "path": "/tag"}]});
    assert_eq!(outline(moved), None);
}

fn keys() -> impl Strategy<Value = String> + Clone {
    prop::sample::select(&["a", "b", "0", "1", "a/b", "~", "", "-"][..]).prop_map(String::from)
}

fn documents() -> impl Strategy<Value = Value> {
    let scalars = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (-2..3i64).prop_map(Value::from),
        (-999..999, -30..12).prop_map(|(n, e)| ((f64::from(n) + 0.5) * 10f64.powi(e)).into()),
        "[a1 ,:\"\\\\\né#\u{feff}-]{0,3}".prop_map(Value::from),
    ];
    json_of(keys(), scalars)
}

/// Values that repeat, which is what makes TOON's tables.
fn regular_documents() -> impl Strategy<Value = Value> {
    documents().prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            inner.clone().prop_map(|one| json!([one, one])),
            inner.clone().prop_map(|one| json!({"x": one, "y y": one})),
            (inner.clone(), inner).prop_map(|(a, b)| json!([{"a": a, "b": b}, {"b": b, "a": a}, ])),
        ]
    })
}

fn paths() -> impl Strategy<Value = Vec<String>> {
    prop::collection::vec(keys(), 0..3)
}

fn pointer_of(path: &[String]) -> String {
    let escape = |key: &String| format!("/{}", key.replace('~', "~0").replace('/', "~1"));
    path.iter().map(escape).collect()
}

fn plain_retain(value: &Value, paths: &[&[String]]) -> Option<Value> {
    if paths.iter().any(|path| path.is_empty()) {
        return Some(value.clone());
    }
    match value {
        _ if paths.is_empty() => None,
        Value::Object(members) => {
            let kept = members.iter().filter_map(|(key, member)| {
                let inner = paths.iter().filter(|p| p[0] == *key).map(|p| &p[1..]);
                let inner = Vec::from_iter(inner);
                let is_whole = inner.iter().any(|path| path.is_empty());
                let kept = plain_retain(member, &inner).filter(|v| is_whole || *v != json!({}));
                Some((key.clone(), kept?))
            });
            Some(Map::from_iter(kept).into())
        }
        Value::Array(elements) => {
            let kept = elements.iter().enumerate().filter_map(|(at, element)| {
                let inner = paths.iter().filter_map(|p| match p[0].parse::<usize>() {
                    Ok(index) => (index == at).then_some(&p[1..]),
                    Err(_) => Some(*p),
                });
                plain_retain(element, &Vec::from_iter(inner))
            });
            Some(kept.collect())
        }
        _ => None,
    }
}

fn plain_compact(value: &mut Value) -> bool {
    match value {
        Value::Object(members) => members.retain(|_, member| plain_compact(member)),
        Value::Array(elements) => elements.retain_mut(plain_compact),
        _ => {}
    }
    ![json!(null), json!(""), json!([]), json!({})].contains(value)
}

fn patches() -> impl Strategy<Value = Value> {
    let ops = prop::sample::select(&["add", "remove", "replace", "move", "copy", "test"][..]);
    (ops, paths(), paths(), documents()).prop_map(|(op, path, from, value)| {
        let mut patch = json!({"op": op, "path": pointer_of(&path)});
        match op {
            "move" | "copy" => patch["from"] = pointer_of(&from).into(),
            "remove" => {}
            _ => patch["value"] = value,
        }
        patch
    })
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn retain_and_compact_agree_with_plain_ones(
        document in documents(),
        paths in prop::collection::vec(paths(), 1..5),
        compact: bool,
    ) {
        let pointers = Vec::from_iter(paths.iter().map(|path| pointer_of(path)));
        let found = run(json!({"jsonRetain": pointers, "compact": compact}), &format!("{document:#}"));
        let mut expected = plain_retain(&document, &Vec::from_iter(paths.iter().map(Vec::as_slice)))
            .or(document.is_null().then_some(Value::Null));
        if let Some(expected) = expected.as_mut().filter(|_| compact) {
            plain_compact(expected);
        }
        prop_assert_eq!(found.ok(), expected.map(|value| value.to_string()));
    }

    #[test]
    fn patches_agree_with_the_json_patch_crate(
        mut document in documents(),
        candidates in prop::collection::vec(patches(), 1..8),
    ) {
        let (original, mut applied) = (document.to_string(), Vec::new());
        // RFC 6902 allows this move, and the crate does not.
        let idle = json!({"op": "move", "path": "", "from": ""});
        for patch in candidates.into_iter().filter(|patch| *patch != idle) {
            applied.push(patch.clone());
            let entry = serde_json::from_value(json!({"jsonPatches": applied})).unwrap();
            let found = Filter::new(&entry).ok().and_then(|f| f.apply(&original, ROOM).ok());
            let reference = [serde_json::from_value(patch).unwrap()];
            // The crate does not undo a move that fails.
            let mut next = document.clone();
            let expected = json_patch::patch(&mut next, &reference).ok().map(|()| next);
            let found: Option<Value> = found.map(|json| serde_json::from_str(&json).unwrap());
            prop_assert_eq!(&found, &expected, "{:?}", applied);
            match expected {
                Some(next) => document = next,
                None => _ = applied.pop(),
            }
        }
    }

    #[test]
    fn toon_agrees_with_the_toon_format_crate(document in regular_documents()) {
        let found = run(json!({"convertToToon": true}), &document.to_string());
        prop_assert_eq!(found.unwrap(), toon_format::encode_default(&document).unwrap());
    }

    #[test]
    fn damaged_json_passes_only_if_it_is_still_json(at in 0..44usize, byte in 0..128u8) {
        let mut json = br#"{"a":[1,{"b":"x\n"},[]],"c":{"d":-1.5e3,"e":null}}"#.to_vec();
        json[at] = byte;
        let json = String::from_utf8(json).unwrap();
        let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&json).is_ok();
        for entry in [json!({"jsonRetain": ["/a/b"]}), json!({"compact": true})] {
            prop_assert_eq!(run(entry, &json).is_ok(), is_json);
        }
    }
}
