//! The input schema that every model provider takes: no references, a bounded size, and only the
//! keywords that all of them know. Other limits move into descriptions.

use std::collections::BinaryHeap;

use serde_json::{Value, json};

use super::{
    Budget, Object, Shape, Types,
    expand::{Limits, inlined},
    for_each_child, keyword, list, note,
};
use crate::Definitions;

/// Levels of objects and of descriptions, from the most that an argument shows to the least.
const STEPS: [(usize, usize); 9] = [
    (12, 12),
    (12, 3),
    (12, 2),
    (12, 1),
    (6, 1),
    (4, 1),
    (3, 1),
    (2, 1),
    (1, 1),
];
/// An argument of this size is never worth cutting.
const SMALL_BYTES: usize = 1024;

/// While the schema is over its budget, its largest argument shows less.
pub fn portable(definitions: &Definitions, schema: &Value, budget: Budget) -> Object {
    let root = Shape::of(definitions, &[schema]);
    let arguments = root.properties();
    // Bounds the work on a tool with very many large arguments.
    let bytes = (16 * budget.bytes / arguments.len().max(16)).max(SMALL_BYTES);
    let write = |schemas: &[&Value], step: usize| {
        let (levels, described_levels) = STEPS[step];
        inlined(
            definitions,
            schemas,
            Limits {
                levels,
                described_levels,
                budget: Budget { bytes, ..budget },
            },
        )
    };

    let (mut written, sizes): (Vec<_>, Vec<_>) =
        arguments.values().map(|schemas| write(schemas, 0)).unzip();
    let mut total: usize = sizes.iter().sum();
    let mut largest: BinaryHeap<_> = sizes
        .into_iter()
        .enumerate()
        .map(|(at, size)| (size, at, 0))
        .collect();
    while let Some((size, at, step)) = largest.pop() {
        if size <= SMALL_BYTES || size <= bytes && total <= budget.bytes {
            break;
        }
        if step + 1 < STEPS.len() {
            let smaller;
            (written[at], smaller) = write(&arguments[at], step + 1);
            total = total - size + smaller;
            largest.push((smaller, at, step + 1));
        }
    }

    let mut schema = keyword("type", "object");
    schema.extend(
        root.get("description")
            .map(|text| ("description".into(), text.clone())),
    );
    schema.insert(
        "properties".into(),
        arguments.keys().copied().zip(written).collect(),
    );
    schema.insert("required".into(), root.required().into_iter().collect());
    let additional = match root.additional() {
        Some(_) => write(&root.all("additionalProperties"), 0).0.into(),
        None => Value::Bool(!root.is_closed()),
    };
    schema.insert("additionalProperties".into(), additional);
    simplify(&mut schema);
    schema
}

fn simplify(schema: &mut Object) {
    let types = Types::stated(schema);
    exclusive_bound(schema, "exclusiveMinimum", "minimum", "Greater than", 1);
    exclusive_bound(schema, "exclusiveMaximum", "maximum", "Less than", -1);
    enumeration(schema);
    format(schema);
    if let Some(step) = schema.shift_remove("multipleOf") {
        note(schema, &format!("A multiple of {step}."));
    }
    for (flag, sentence) in [
        ("uniqueItems", "No duplicates."),
        ("deprecated", "Deprecated."),
    ] {
        if schema.shift_remove(flag).is_some() {
            note(schema, sentence);
        }
    }
    if types != Types::ANY && types.has(Types::ARRAY) {
        schema.entry("items").or_insert(json!({}));
    }
    if schema.get("additionalProperties") == Some(&json!({})) {
        schema["additionalProperties"] = true.into();
    }
    for_each_child(schema, simplify);
}

fn exclusive_bound(schema: &mut Object, exclusive: &str, inclusive: &str, words: &str, step: i64) {
    let Some(bound) = schema.shift_remove(exclusive) else {
        return;
    };
    note(schema, &format!("{words} {bound}."));
    let whole = bound
        .as_i64()
        .filter(|_| Types::stated(schema).is(Types::INTEGER));
    let nearest = whole.map_or(bound, |bound| bound.saturating_add(step).into());
    schema.entry(inclusive).or_insert(nearest);
}

fn enumeration(schema: &mut Object) {
    let values = list(schema.get("enum"));
    if values
        .iter()
        .all(|value| value.is_string() || value.is_null())
    {
        return;
    }
    let spelled: Vec<_> = values.iter().map(Value::to_string).collect();
    let present = values.iter().filter(|value| !value.is_null());
    let whole: Vec<_> = present
        .map(Value::as_i64)
        .collect::<Option<_>>()
        .unwrap_or_default();
    if let Some((least, most)) = whole.iter().min().zip(whole.iter().max()) {
        schema.insert("minimum".into(), (*least).into());
        schema.insert("maximum".into(), (*most).into());
    }
    schema.shift_remove("enum");
    note(schema, &format!("One of: {}.", spelled.join(", ")));
}

fn format(schema: &mut Object) {
    let sentence = match schema.get("format").and_then(Value::as_str) {
        None | Some("date-time") => return,
        Some("int32" | "float" | "double") => None,
        Some(format @ ("int64" | "uint64")) if Types::stated(schema).is(Types::INTEGER) => {
            Some(format!("Format: {format}; may be given as a string."))
        }
        Some(format) => Some(format!("Format: {format}.")),
    };
    schema.shift_remove("format");
    if let Some(sentence) = sentence {
        note(schema, &sentence);
    }
}
