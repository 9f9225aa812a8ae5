//! Output filters, which work on text, against the same steps done on a tree.
//!
//! The input is `{"filter": ..., "answer": ...}`. An answer that is a string stands for its text.

use std::sync::LazyLock;

use serde::de::IgnoredAny;
use serde_json::Value;
use toolgate_catalog::{Artifact, Artifacts, Catalog, Filters};
use toolgate_crds::{JsonPatch, OutputFilter, PatchOp, SchemaDialect};

use crate::description::{catalog, compile};

const MOST_BYTES: usize = 1 << 16;

static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    let api = compile(br#"{"openapi": "3.1.0", "paths": {"/a": {"get": {}}}}"#);
    catalog(api.expect("a good description"), SchemaDialect::Portable)
});

#[derive(serde::Deserialize)]
struct Case {
    filter: OutputFilter,
    answer: Value,
}

pub fn filter(input: &[u8]) {
    let Ok(Case { filter, answer }) = serde_json::from_slice(input) else {
        return;
    };
    let artifacts = Artifacts {
        filters: vec![Artifact {
            name: "fuzzed".into(),
            entries: [("get_a".into(), filter.clone())].into(),
        }],
        ..Artifacts::default()
    };
    let filters = Filters::new(&artifacts, &CATALOG).unwrap_or_default();
    let Some(compiled) = filters.of(0) else {
        return;
    };
    let text = (answer.as_str()).map_or_else(|| answer.to_string(), String::from);
    let Ok(json) = compiled.apply(&text, MOST_BYTES) else {
        return;
    };
    serde_json::from_str::<IgnoredAny>(&text).expect("what is not JSON does not pass");
    if filter.convert_to_toon {
        return assert!(!json.lines().any(|line| line.ends_with(' ')), "{json}");
    }
    serde_json::from_str::<IgnoredAny>(&json).expect(&json);

    let (Ok(given), Ok(got)) = (text.parse::<Value>(), json.parse::<Value>()) else {
        return;
    };
    match &filter.json_retain {
        Some(_) if !filter.json_patches.is_empty() => {}
        Some(pointers) => {
            let paths = pointers.iter().map(|to| to.split('/').skip(1).collect());
            let paths: Vec<Vec<_>> = paths.collect();
            let paths: Vec<_> = paths.iter().map(Vec::as_slice).collect();
            assert!(got.is_null() || is_within(&got, &paths), "{got}");
        }
        // With a repeated key, text and tree differ on which value an empty one hides.
        None if filter.compact && answer.is_string() => {}
        None => {
            let mut expected = given;
            patch(&mut expected, &filter.json_patches);
            if filter.compact {
                compact(&mut expected);
            }
            assert_eq!(got, expected);
        }
    }
}

/// Whether some path allows each scalar of `kept`.
fn is_within(kept: &Value, paths: &[&[&str]]) -> bool {
    let is_index = |segment: &str| segment.parse::<usize>().is_ok();
    match kept {
        _ if paths.iter().any(|path| path.is_empty()) => true,
        Value::Object(members) => members.iter().all(|(name, member)| {
            let name = name.replace('~', "~0").replace('/', "~1");
            let inner = paths.iter().filter(|path| path[0] == name);
            let inner: Vec<_> = inner.map(|path| &path[1..]).collect();
            !inner.is_empty() && is_within(member, &inner)
        }),
        Value::Array(items) => {
            let indexed = paths.iter().filter(|path| is_index(path[0]));
            let inner = indexed.map(|path| &path[1..]).chain(paths.iter().copied());
            let inner: Vec<_> = inner.collect();
            items.iter().all(|item| is_within(item, &inner))
        }
        _ => false,
    }
}

/// Leaves out `test`, since the library tells 1 from 1.0.
fn patch(tree: &mut Value, patches: &[JsonPatch]) {
    for patch in patches.iter().filter(|patch| patch.op != PatchOp::Test) {
        let mut step = serde_json::to_value(patch).expect("plain data serialises");
        step["value"] = step["value"].take();
        let step = serde_json::from_value(step).expect("a valid patch");
        json_patch::patch(tree, &[step]).expect("what applies to the text applies to the tree");
    }
}

/// Says whether anything is left.
fn compact(value: &mut Value) -> bool {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| compact(member));
            !members.is_empty()
        }
        Value::Array(items) => {
            items.retain_mut(compact);
            !items.is_empty()
        }
        _ => !value.is_null() && value != "",
    }
}
